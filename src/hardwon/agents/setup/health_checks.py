"""What `doctor` finds of the store, the models, the hooks' errors and the queue. It changes and spends nothing."""

import os
import shlex
import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from enum import auto
from http import HTTPStatus
from pathlib import Path

from hardwon.agents.hook import error_log
from hardwon.agents.setup.project_checkout import ProjectCheckout
from hardwon.core.caller import Caller
from hardwon.core.enum_base import Choice
from hardwon.core.errors import HardwonError, ModelError, StoreError, UsageError
from hardwon.core.optional_dependencies import requiring_extra
from hardwon.core.project_id import ids_of
from hardwon.core.record import Scope
from hardwon.core.settings import NO_MODEL, Settings
from hardwon.flows.learning import retention
from hardwon.flows.learning.log_queue import FAILED, TAKEN, WAITING, Queue
from hardwon.flows.models.daily_budget import DailyBudget
from hardwon.memory import Memory
from hardwon.providers.coding_agent_chat import AGENTS
from hardwon.providers.command_chat import CommandChat
from hardwon.providers.openai_endpoint import Endpoint, OpenAIChat, OpenAIEmbedder
from hardwon.signals.redaction import redact
from hardwon.signals.text_cleaning import count
from hardwon.store import FILE_NAME, health
from hardwon.store.opening import open_store
from hardwon.store.sqlite.error_messages import RECOVERY, require_recent_library

# A worker that asks a slow chat model may take minutes over a log.
_STALLED_SECONDS = 15 * 60
_ENDPOINT_SECONDS = 10
_RUNS_NAMED = 5
_FAULTS = {
    "SQLITE_BUSY": ("is locked by another process", "Wait for a running `hardwon` command, or end the one that hangs."),
    "SQLITE_CORRUPT": ("is damaged", RECOVERY),
    "SQLITE_NOTADB": ("is damaged", RECOVERY),
}


class CheckStatus(Choice):
    OK = auto()
    WARNING = auto()
    PROBLEM = auto()


@dataclass(frozen=True, slots=True)
class HealthCheck:
    name: str
    status: CheckStatus
    detail: str
    fix: str = ""


def check_store(home: Path, site: ProjectCheckout, settings: Settings) -> list[HealthCheck]:
    name = "The database" if settings.database_url else str(home / FILE_NAME)
    if unusable := _of_database(settings.database_url) if settings.database_url else _of_file(home / FILE_NAME):
        return [unusable]
    try:
        with Memory.open(home, project=site.project, settings=settings) as memory:
            runs, records = memory.runs.projects().get(memory.project, 0), len(memory.records.list())
            strays = _under_former_ids(memory, site)
            waiting = memory.lessons.waiting() if memory.settings.has_chat_model else ()
            allowance = DailyBudget.of(home, memory.settings, memory.lessons.spending())
            caller = memory.caller
        unsound = list(_of_soundness(home, settings, caller))
    except HardwonError as error:
        return [
            HealthCheck(
                "store", CheckStatus.PROBLEM, str(error), "Do as that says, or set HARDWON_HOME to another folder."
            )
        ]
    held = f"{count(runs, 'run')} and {count(records, 'record')}"
    own = HealthCheck("store", CheckStatus.OK, f"{name} has {held} for {memory.project}.")
    return [own, *unsound, *strays, *_of_model_work(allowance, len(waiting))]


def _of_file(path: Path) -> HealthCheck | None:
    try:
        require_recent_library()
    except StoreError as error:
        return HealthCheck("store", CheckStatus.PROBLEM, str(error), "Until then nothing is learned or recalled.")
    if not path.exists():
        fix = "Run `hardwon init` in a repository."
        return HealthCheck("store", CheckStatus.WARNING, f"There is none in {path.parent} yet.", fix)
    if fault := health.fault(path):
        state, fix = _FAULTS.get(fault, (f"cannot be written ({fault})", "Check its permissions and the free space."))
        return HealthCheck("store", CheckStatus.PROBLEM, f"{path} {state}.", fix)
    return None


def _of_database(url: str) -> HealthCheck | None:
    try:
        with requiring_extra("postgres", "A PostgreSQL store"):
            from hardwon.store.postgres.health import fault
        found = fault(url)
    except HardwonError as error:
        found = str(error)
    return (
        HealthCheck("store", CheckStatus.PROBLEM, found, "Do as that says, or unset HARDWON_DATABASE_URL.")
        if found
        else None
    )


def _of_soundness(home: Path, settings: Settings, caller: Caller) -> Iterator[HealthCheck]:
    if settings.database_url:
        from hardwon.store.postgres.health import outdated_pgvector

        if version := outdated_pgvector(settings.database_url):
            detail = f"The database has pgvector {version}. Before 0.8.4, vacuuming an HNSW index had faults."
            yield HealthCheck(
                "store", CheckStatus.WARNING, detail, "Update it, and run `ALTER EXTENSION vector UPDATE`."
            )
    elif kind := health.network_file_system(home):
        detail = f"{home} is on a network file system ({kind}), where SQLite's locks can fail and damage the store."
        yield HealthCheck("store", CheckStatus.WARNING, detail, "Set HARDWON_HOME to a local disk, or use PostgreSQL.")
    with closing(open_store(home, settings)) as opened, opened.read(caller) as store:
        damaged, reports = store.runs.damaged(), retention.recent_reports(store)
    if damaged:
        detail = f"The checksum fails for {count(len(damaged), 'stored run')}: {', '.join(damaged[:_RUNS_NAMED])}."
        yield HealthCheck("store", CheckStatus.PROBLEM, detail, "Restore a backup that was made before the damage.")
    for report in reports:
        yield HealthCheck(
            "retention", CheckStatus.WARNING, f"{report.time:%Y-%m-%d}: {report.reason}", retention.REMEDY
        )


def _under_former_ids(memory: Memory, site: ProjectCheckout) -> list[HealthCheck]:
    """A first commit or remote changes the project's id, and hooks then find nothing of what was learned before."""
    records = memory.records.list(all_projects=True)
    known = {*memory.runs.projects(), *(record.scope_id for record in records if record.scope is Scope.PROJECT)}
    return [
        HealthCheck(
            "project",
            CheckStatus.WARNING,
            f"What is stored for {former} may be this project's, and is not given here.",
            f"If so, run `{shlex.join(['hardwon', 'project', 'merge', former, memory.project])}`.",
        )
        for former in dict.fromkeys(ids_of(site.checkout) if site.git_folder else ())
        if former in known and former != memory.project
    ]


def check_embedder(settings: Settings) -> HealthCheck:
    name, model = "embedding model", settings.embedding_model
    if model.lower() == NO_MODEL:
        return HealthCheck(name, CheckStatus.OK, "None is set, so recall works by keywords.")
    if settings.embedding_base_url:
        endpoint = OpenAIEmbedder(model, settings.embedding_base_url, settings.embedding_api_key, _ENDPOINT_SECONDS, 0)
        return _of_endpoint(name, "EMBEDDING", endpoint)
    from hardwon.providers.embedding import OnnxEmbedder

    try:
        OnnxEmbedder(model).embed(["Does it work?"])
    except ModelError as error:
        fix = "Until then recall works by keywords. HARDWON_EMBEDDING_MODEL=none keeps it so."
        return HealthCheck(name, CheckStatus.WARNING, str(error), fix)
    return HealthCheck(name, CheckStatus.OK, f"{model} runs.")


def check_chat_model(settings: Settings) -> HealthCheck:
    name = "chat model"
    if settings.llm_base_url:
        endpoint = OpenAIChat(settings.llm_model, settings.llm_base_url, settings.llm_api_key, _ENDPOINT_SECONDS, 0)
        return _of_endpoint(name, "LLM", endpoint)
    if settings.llm_command:
        return _of_command(name, settings.llm_command)
    if not settings.chat_agent:
        offer = "`hardwon init --model claude-code` or `codex` has your agent reflect too."
        return HealthCheck(name, CheckStatus.OK, f"None is set, so rules do all the learning. {offer}")
    agent = AGENTS[settings.chat_agent]
    if not shutil.which(agent.program):
        fix = "Install it, or run `hardwon init --model none`."
        return HealthCheck(
            name, CheckStatus.PROBLEM, f"{agent.title} is to reflect, but `{agent.program}` is not found.", fix
        )
    return HealthCheck(
        name, CheckStatus.OK, f"{agent.title} reflects on this project, on your sign-in; it was not run."
    )


def _of_command(name: str, line: str) -> HealthCheck:
    try:
        command = CommandChat(line)
    except UsageError as error:
        return HealthCheck(name, CheckStatus.PROBLEM, str(error), "Check HARDWON_LLM_COMMAND.")
    if not shutil.which(os.path.expanduser(command.program)):  # noqa: PTH111 (pathlib's drops a leading ./)
        return HealthCheck(
            name, CheckStatus.PROBLEM, "The program of its command is not found.", "Check HARDWON_LLM_COMMAND."
        )
    if warning := command.billing_warning():
        return HealthCheck(name, CheckStatus.WARNING, warning)
    return HealthCheck(name, CheckStatus.OK, f"{command.program} is there; it was not run.")


def _of_model_work(allowance: DailyBudget, waiting: int) -> Iterator[HealthCheck]:
    if allowance.paused:
        fix = "Nothing is lost. The work goes on after your next conversation, or with `hardwon learn`."
        yield HealthCheck("spending", CheckStatus.WARNING, f"{allowance.text} {allowance.paused}", fix)
    elif allowance.text:
        yield HealthCheck("spending", CheckStatus.OK, allowance.text)
    if waiting:
        fix = "`hardwon learn` goes on, or tells what stops it."
        yield HealthCheck(
            "lessons", CheckStatus.WARNING, f"The chat model has yet to read {count(waiting, 'run')}.", fix
        )


def check_hook_errors(home: Path) -> Iterator[HealthCheck]:
    recent = error_log.recent(home)
    if not recent:
        yield HealthCheck("hook errors", CheckStatus.OK, "There were none lately.")
    for fault in recent:
        last = time.strftime("%Y-%m-%d %H:%M", time.localtime(fault.time))
        when = ", ".join(filter(None, (fault.agent, fault.event, count(fault.times, "time"), f"last {last}")))
        yield HealthCheck("hook errors", CheckStatus.WARNING, f"{fault.message} ({when})", fault.remedy)


def check_queue(home: Path) -> Iterator[HealthCheck]:
    queue = Queue(home)
    waiting = queue.entries(WAITING, TAKEN)
    cause = next((entry.reason for entry in waiting if entry.reason), "")
    logs = count(len({entry.log for entry in waiting}), "log")
    if cause or (waiting and time.time() - waiting[0].time > _STALLED_SECONDS):
        detail = f"It is stalled with {logs}. {cause or 'The worker has stopped, or is very slow.'}"
        yield HealthCheck(
            "queue", CheckStatus.PROBLEM, detail, "Run `hardwon worker`, which learns them or tells what stops it."
        )
    else:
        yield HealthCheck(
            "queue", CheckStatus.OK, f"{logs} to be learned in a moment." if waiting else "No log is waiting."
        )
    for entry in queue.entries(FAILED):
        fix = "`hardwon worker --retry` tries again, and `hardwon worker --clear` drops it."
        yield HealthCheck("queue", CheckStatus.WARNING, f"{entry.log} was not learned: {entry.reason}", fix)


def _of_endpoint(name: str, prefix: str, endpoint: Endpoint) -> HealthCheck:
    where = redact(endpoint.base_url)
    try:
        status = endpoint.probe()
    except ModelError as error:
        fix = f"Start the server, or correct HARDWON_{prefix}_BASE_URL."
        return HealthCheck(
            name, CheckStatus.PROBLEM, f"{where} does not answer ({type(error.__cause__).__name__}).", fix
        )
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return HealthCheck(name, CheckStatus.PROBLEM, f"{where} refuses the key.", f"Correct HARDWON_{prefix}_API_KEY.")
    if status != HTTPStatus.OK:
        fix = f"Not every server has that list. If learning fails, check HARDWON_{prefix}_BASE_URL."
        return HealthCheck(name, CheckStatus.WARNING, f"{where} answers {status} when asked for its models.", fix)
    return HealthCheck(name, CheckStatus.OK, f"{where} answers; {endpoint.name} was not called.")
