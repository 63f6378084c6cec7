"""The `doctor` checks of the store, the models, hook errors and the queue. They change and spend nothing."""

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
_ENDPOINT_TIMEOUT_SECONDS = 10
_MAX_RUNS_LISTED = 5
_SQLITE_ERRORS = {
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
    """The result of one check: what was found, and how to fix it if something is wrong."""

    name: str
    status: CheckStatus
    detail: str
    fix: str = ""


def check_store(home: Path, site: ProjectCheckout, settings: Settings) -> list[HealthCheck]:
    """Check that the store opens and is undamaged, and report what it holds for the project."""
    name = "The database" if settings.database_url else str(home / FILE_NAME)
    if (
        unusable := _check_postgres(settings.database_url)
        if settings.database_url
        else _check_sqlite_file(home / FILE_NAME)
    ):
        return [unusable]
    try:
        with Memory.open(home, project=site.project, settings=settings) as memory:
            runs, records = memory.runs.projects().get(memory.project, 0), len(memory.records.list())
            former_ids = _check_former_ids(memory, site)
            waiting = memory.lessons.waiting() if memory.settings.has_chat_model else ()
            budget = DailyBudget.of(home, memory.settings, memory.lessons.spending())
            caller = memory.caller
        integrity = list(_check_integrity(home, settings, caller))
    except HardwonError as error:
        return [
            HealthCheck(
                "store", CheckStatus.PROBLEM, str(error), "Do as that says, or set HARDWON_HOME to another folder."
            )
        ]
    counts = f"{count(runs, 'run')} and {count(records, 'record')}"
    summary = HealthCheck("store", CheckStatus.OK, f"{name} has {counts} for {memory.project}.")
    return [summary, *integrity, *former_ids, *_check_model_work(budget, len(waiting))]


def _check_sqlite_file(path: Path) -> HealthCheck | None:
    """Return why the SQLite store cannot be used, or None if it can."""
    try:
        require_recent_library()
    except StoreError as error:
        return HealthCheck("store", CheckStatus.PROBLEM, str(error), "Until then nothing is learned or recalled.")
    if not path.exists():
        fix = "Run `hardwon init` in a repository."
        return HealthCheck("store", CheckStatus.WARNING, f"There is none in {path.parent} yet.", fix)
    if fault := health.fault(path):
        state, fix = _SQLITE_ERRORS.get(
            fault, (f"cannot be written ({fault})", "Check its permissions and the free space.")
        )
        return HealthCheck("store", CheckStatus.PROBLEM, f"{path} {state}.", fix)
    return None


def _check_postgres(url: str) -> HealthCheck | None:
    """Return why the PostgreSQL store cannot be used, or None if it can."""
    try:
        with requiring_extra("postgres", "A PostgreSQL store"):
            from hardwon.store.postgres.health import fault
        problem = fault(url)
    except HardwonError as error:
        problem = str(error)
    return (
        HealthCheck("store", CheckStatus.PROBLEM, problem, "Do as that says, or unset HARDWON_DATABASE_URL.")
        if problem
        else None
    )


def _check_integrity(home: Path, settings: Settings, caller: Caller) -> Iterator[HealthCheck]:
    """Report risks to the stored data, damaged runs, and recent warnings from retention."""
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
        detail = f"The checksum fails for {count(len(damaged), 'stored run')}: {', '.join(damaged[:_MAX_RUNS_LISTED])}."
        yield HealthCheck("store", CheckStatus.PROBLEM, detail, "Restore a backup that was made before the damage.")
    for report in reports:
        yield HealthCheck(
            "retention", CheckStatus.WARNING, f"{report.time:%Y-%m-%d}: {report.reason}", retention.REMEDY
        )


def _check_former_ids(memory: Memory, site: ProjectCheckout) -> list[HealthCheck]:
    """Warn about data that is stored under an earlier id of the project.

    A first commit or remote changes the project's id, and the hooks then find nothing of what was learned before.
    """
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
    """Check that the local embedding model runs, or that its endpoint answers."""
    name, model = "embedding model", settings.embedding_model
    if model.lower() == NO_MODEL:
        return HealthCheck(name, CheckStatus.OK, "None is set, so recall works by keywords.")
    if settings.embedding_base_url:
        endpoint = OpenAIEmbedder(
            model, settings.embedding_base_url, settings.embedding_api_key, _ENDPOINT_TIMEOUT_SECONDS, 0
        )
        return _check_endpoint(name, "EMBEDDING", endpoint)
    from hardwon.providers.embedding import OnnxEmbedder

    try:
        OnnxEmbedder(model).embed(["Does it work?"])
    except ModelError as error:
        fix = "Until then recall works by keywords. HARDWON_EMBEDDING_MODEL=none keeps it so."
        return HealthCheck(name, CheckStatus.WARNING, str(error), fix)
    return HealthCheck(name, CheckStatus.OK, f"{model} runs.")


def check_chat_model(settings: Settings) -> HealthCheck:
    """Check that the chat model's endpoint answers or that its program exists, without calling the model."""
    name = "chat model"
    if settings.llm_base_url:
        endpoint = OpenAIChat(
            settings.llm_model, settings.llm_base_url, settings.llm_api_key, _ENDPOINT_TIMEOUT_SECONDS, 0
        )
        return _check_endpoint(name, "LLM", endpoint)
    if settings.llm_command:
        return _check_command(name, settings.llm_command)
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


def _check_command(name: str, line: str) -> HealthCheck:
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


def _check_model_work(budget: DailyBudget, waiting: int) -> Iterator[HealthCheck]:
    """Report today's spending, and how many runs are waiting for the chat model."""
    if budget.paused:
        fix = "Nothing is lost. The work goes on after your next conversation, or with `hardwon learn`."
        yield HealthCheck("spending", CheckStatus.WARNING, f"{budget.text} {budget.paused}", fix)
    elif budget.text:
        yield HealthCheck("spending", CheckStatus.OK, budget.text)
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
    """Check that the queue is not stalled, and report the logs that could not be learned."""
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


def _check_endpoint(name: str, prefix: str, endpoint: Endpoint) -> HealthCheck:
    """Check an endpoint by listing its models. `prefix` is the part of its variables' names after `HARDWON_`."""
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
