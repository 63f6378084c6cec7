"""What `doctor` finds of the store, the models, the hooks' errors and the queue. It changes and spends nothing."""

import shlex
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from enum import auto
from pathlib import Path

from hardwon.agents.hook import faults
from hardwon.agents.setup.site import Site
from hardwon.core.choice import Choice
from hardwon.core.errors import HardwonError, ModelError
from hardwon.core.extras import needing
from hardwon.core.project import ids_of
from hardwon.core.record import Scope
from hardwon.core.settings import NO_MODEL, Settings
from hardwon.flows.learning.queue import FAILED, TAKEN, WAITING, Queue
from hardwon.memory import Memory
from hardwon.signals.redaction import redact
from hardwon.signals.text import count
from hardwon.store import FILE_NAME, health
from hardwon.store.sqlite.faults import RECOVERY

# A worker that asks a slow chat model may take minutes over a log.
_STALLED_SECONDS = 15 * 60
_ENDPOINT_SECONDS = 10
_FAULTS = {
    "SQLITE_BUSY": ("is locked by another process", "Wait for a running `hardwon` command, or end the one that hangs."),
    "SQLITE_CORRUPT": ("is damaged", RECOVERY),
    "SQLITE_NOTADB": ("is damaged", RECOVERY),
}


class Verdict(Choice):
    OK = auto()
    WARNING = auto()
    PROBLEM = auto()


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    status: Verdict
    detail: str
    fix: str = ""


def of_store(home: Path, site: Site, settings: Settings) -> list[Check]:
    name = "The database" if settings.database_url else str(home / FILE_NAME)
    if unusable := _of_database(settings.database_url) if settings.database_url else _of_file(home / FILE_NAME):
        return [unusable]
    try:
        with Memory.open(home, project=site.project, settings=settings) as memory:
            runs, records = memory.runs.projects().get(memory.project, 0), len(memory.records.list())
            strays = _under_former_ids(memory, site)
            waiting = memory.lessons.waiting() if settings.has_chat_model else ()
    except HardwonError as error:
        return [Check("store", Verdict.PROBLEM, str(error), "Do as that says, or set HARDWON_HOME to another folder.")]
    held = f"{count(runs, 'run')} and {count(records, 'record')}"
    checks = [Check("store", Verdict.OK, f"{name} has {held} for {memory.project}."), *strays]
    if waiting:
        fix = "`hardwon learn --distill` goes on, or tells what stops it."
        checks.append(
            Check("lessons", Verdict.WARNING, f"The chat model has yet to read {count(len(waiting), 'run')}.", fix)
        )
    return checks


def _of_file(path: Path) -> Check | None:
    if not path.exists():
        fix = "Run `hardwon init` in a repository."
        return Check("store", Verdict.WARNING, f"There is none in {path.parent} yet.", fix)
    if fault := health.fault(path):
        state, fix = _FAULTS.get(fault, (f"cannot be written ({fault})", "Check its permissions and the free space."))
        return Check("store", Verdict.PROBLEM, f"{path} {state}.", fix)
    return None


def _of_database(url: str) -> Check | None:
    try:
        with needing("postgres", "A PostgreSQL store"):
            from hardwon.store.postgres.health import fault
        found = fault(url)
    except HardwonError as error:
        found = str(error)
    return Check("store", Verdict.PROBLEM, found, "Do as that says, or unset HARDWON_DATABASE_URL.") if found else None


def _under_former_ids(memory: Memory, site: Site) -> list[Check]:
    """A first commit or remote changes the project's id, and hooks then find nothing of what was learned before."""
    records = memory.records.list(all_projects=True)
    known = {*memory.runs.projects(), *(record.scope_id for record in records if record.scope is Scope.PROJECT)}
    return [
        Check(
            "project",
            Verdict.WARNING,
            f"What is stored for {former} may be this project's, and is not given here.",
            f"If so, run `{shlex.join(['hardwon', 'project', 'merge', former, memory.project])}`.",
        )
        for former in dict.fromkeys(ids_of(site.checkout) if site.git_folder else ())
        if former in known and former != memory.project
    ]


def of_embedder(settings: Settings) -> Check:
    name, model = "embedding model", settings.embedding_model
    if model.lower() == NO_MODEL:
        return Check(name, Verdict.OK, "None is set, so recall works by keywords.")
    if settings.embedding_base_url:
        return _of_endpoint(name, "EMBEDDING", settings.embedding_base_url, model, settings.embedding_api_key)
    from hardwon.providers.embedding import OnnxEmbedder

    try:
        OnnxEmbedder(model).embed(["Does it work?"])
    except ModelError as error:
        fix = "Until then recall works by keywords. HARDWON_EMBEDDING_MODEL=none keeps it so."
        return Check(name, Verdict.WARNING, str(error), fix)
    return Check(name, Verdict.OK, f"{model} runs.")


def of_chat_model(settings: Settings) -> Check:
    name = "chat model"
    if settings.llm_base_url:
        return _of_endpoint(name, "LLM", settings.llm_base_url, settings.llm_model, settings.llm_api_key)
    if not settings.llm_command:
        return Check(name, Verdict.OK, "None is set, so rules do all the learning.")
    try:
        program = next(word for word in shlex.split(settings.llm_command) if "=" not in word)
    except (ValueError, StopIteration):
        program = ""
    if not shutil.which(program):
        return Check(name, Verdict.PROBLEM, "The program of its command is not found.", "Check HARDWON_LLM_COMMAND.")
    return Check(name, Verdict.OK, f"{program} is there; it was not run.")


def of_hook_errors(home: Path) -> Iterator[Check]:
    recent = faults.recent(home)
    if not recent:
        yield Check("hook errors", Verdict.OK, "There were none lately.")
    for fault in recent:
        last = time.strftime("%Y-%m-%d %H:%M", time.localtime(fault.time))
        when = ", ".join(filter(None, (fault.agent, fault.event, count(fault.times, "time"), f"last {last}")))
        yield Check("hook errors", Verdict.WARNING, f"{fault.message} ({when})", fault.remedy)


def of_queue(home: Path) -> Iterator[Check]:
    queue = Queue(home)
    waiting = queue.entries(WAITING, TAKEN)
    cause = next((entry.reason for entry in waiting if entry.reason), "")
    logs = count(len({entry.log for entry in waiting}), "log")
    if cause or (waiting and time.time() - waiting[0].time > _STALLED_SECONDS):
        detail = f"It is stalled with {logs}. {cause or 'The worker has stopped, or is very slow.'}"
        yield Check("queue", Verdict.PROBLEM, detail, "Run `hardwon worker`, which learns them or tells what stops it.")
    else:
        yield Check("queue", Verdict.OK, f"{logs} to be learned in a moment." if waiting else "No log is waiting.")
    for entry in queue.entries(FAILED):
        fix = "`hardwon worker --retry` tries again, and `hardwon worker --clear` drops it."
        yield Check("queue", Verdict.WARNING, f"{entry.log} was not learned: {entry.reason}", fix)


def _of_endpoint(name: str, prefix: str, url: str, model: str, key: str) -> Check:
    """Asks for its list of models, which is free."""
    import httpx2

    where = redact(url)
    try:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        status = httpx2.get(f"{url.rstrip('/')}/models", headers=headers, timeout=_ENDPOINT_SECONDS).status_code
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        fix = f"Start the server, or correct HARDWON_{prefix}_BASE_URL."
        return Check(name, Verdict.PROBLEM, f"{where} does not answer ({type(error).__name__}).", fix)
    if status in (httpx2.codes.UNAUTHORIZED, httpx2.codes.FORBIDDEN):
        return Check(name, Verdict.PROBLEM, f"{where} refuses the key.", f"Correct HARDWON_{prefix}_API_KEY.")
    if status != httpx2.codes.OK:
        fix = f"Not every server has that list. If learning fails, check HARDWON_{prefix}_BASE_URL."
        return Check(name, Verdict.WARNING, f"{where} answers {status} when asked for its models.", fix)
    return Check(name, Verdict.OK, f"{where} answers; {model} was not called.")
