"""The worker: learns the queued logs, updates a team's replica, has the chat model reflect, and exits."""

import logging
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path

from hardwon import clients
from hardwon.agents.background_reflection import defer_reflection, reflect
from hardwon.agents.hook import tool_call_journal
from hardwon.agents.other_repositories import learn_past_visits, visits_in
from hardwon.core.caller import Role
from hardwon.core.errors import (
    AccessError,
    LogError,
    NotFoundError,
    ServerError,
    StoreError,
    TokenError,
    UsageError,
    describe_without_message,
)
from hardwon.core.login import Login
from hardwon.core.project_id import named_folder
from hardwon.core.settings import Settings
from hardwon.flows.learning.log_queue import TAKEN, WAITING, Queue, QueuedLog
from hardwon.memory import Memory
from hardwon.signals.redaction import redact
from hardwon.signals.text_cleaning import shorten
from hardwon.traces import Log, Skipped, git_history
from hardwon.traces.project_log import parts_of
from hardwon.traces.session_discovery import with_subagents

logger = logging.getLogger("hardwon")
# A hook holds the lock only while it starts a worker. Whoever holds it longer is a worker.
_LOCK_SECONDS = 2.0
# Agents write a turn's last lines just after its Stop hook. A log that goes on growing is in its next turn,
# whose end queues it again.
_QUIET_SECONDS, _LONGEST_WAIT_SECONDS = 1.0, 5.0
# A worker may be killed through no fault of the log's, but not time after time.
_MOST_TRIES = 3
_REASON_LENGTH = 400
# More than a pull usually brings, and few enough to list after every turn.
_RECENT_COMMITS = 100


def work(home: Path, *, wait: bool = False) -> list[QueuedLog] | None:
    """Returns the entries that it dealt with, each failure with its reason. None if another worker has the queue.

    With `wait` it stays while a conversation that waits for the chat model has yet to go quiet.
    """
    try:
        done = _drain(home, Queue(home))
        _tend_replica(home)
        if done is not None:
            reflect(home, [entry for entry in done if entry.has_ended], wait=wait)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Cannot use the queue in {home}: {error}. Check its permissions and the disk.") from error
    return done


def _tend_replica(home: Path) -> None:
    """Also while another worker has the queue, which may take minutes."""
    login = Login.load(str(home.absolute()))
    if login is None or not Path(login.folder).is_dir():
        return
    from hardwon.remote.team_client import sync_replica

    try:
        sync_replica(login, Settings.load(home))
    except ServerError as error:  # The next worker tries again, and `doctor` tells how far behind it is.
        logger.warning("%s", error)


def _drain(home: Path, queue: Queue) -> list[QueuedLog] | None:
    done: list[QueuedLog] | None = None
    while True:
        with queue.working(_LOCK_SECONDS) as is_alone:
            if not is_alone:
                return done
            done = done or []
            while entries := queue.take():
                done += [_try(home, queue, entry) for entry in entries]
        # A hook that found the lock held has left its entry to us.
        if not queue.entries(WAITING):
            return done


def _try(home: Path, queue: Queue, entry: QueuedLog) -> QueuedLog:
    failure = f"The worker died {entry.tries} times while learning it."
    if entry.tries < _MOST_TRIES:
        queue.put(entry._replace(tries=entry.tries + 1), TAKEN)
        try:
            failure = _learn(home, entry)
        except (StoreError, UsageError, TokenError) as error:
            # The fault is not the log's, so every log would fail. They all wait for the next worker.
            queue.put(entry._replace(reason=_reason(str(error))), TAKEN)
            raise
        except AccessError as error:
            failure = str(error)
        except Exception as error:  # noqa: BLE001 (nobody watches this process, and one log must not stop the rest)
            failure = f"hardwon failed on it: {describe_without_message(error)}"
    queue.finish(entry, _reason(failure))
    return entry._replace(reason=_reason(failure))


def _learn(home: Path, entry: QueuedLog) -> str:
    """Returns why it could not, if so."""
    login = Login.load(str(home.absolute())) if entry.server else None
    if entry.server and not (login and login.url == entry.server):
        return f"It was meant for {entry.server}, and this worker is not logged in there."
    checkout = named_folder(entry.folder)
    if entry.is_past:
        return _learn_past(home, entry.project, checkout) if checkout else ""
    _await_last_lines(Path(entry.log), entry.time)
    logs = parts_of(with_subagents(Path(entry.log)), entry.project, began_here=True)
    skipped = _learn_into(home, entry.project, checkout, logs, is_shared=bool(entry.server))
    for visit in visits_in(home, logs):
        skipped += _learn_into(home, visit.project, visit.checkout, visit.logs, is_shared=visit.is_shared)
    if not skipped:
        tool_call_journal.discard(str(home), entry.log)
    return _causes(skipped, entry.log)


def _learn_into(
    home: Path, project: str, checkout: Path | None, logs: Sequence[Log], *, is_shared: bool
) -> list[Skipped]:
    with Memory.open(home, project=project, checkout=checkout, use_login=is_shared) as memory:
        if memory.caller.role is Role.READER:  # That is no fault of any one log's, and `doctor` says it once.
            return []
        # A team's server decides by itself when to ask its model.
        report = memory.learn(logs, ask_model=is_shared)
        # A commit that is not pushed yet is not the team's to read.
        if checkout and not is_shared and _has_new_commits(memory, checkout):
            report.skipped += memory.learn(git=checkout, commits=_RECENT_COMMITS, ask_model=False).skipped
    if not is_shared:
        defer_reflection(home, project, report.runs)
    return report.skipped


def _has_new_commits(memory: Memory, checkout: Path) -> bool:
    """Whether the checkout's history was learned, and has grown since. One that never was is left alone."""
    try:
        commits = git_history.commits(checkout, _RECENT_COMMITS)
    except LogError:  # A project need not be a repository.
        return False
    latest = next((commit for commit in reversed(commits) if _is_learned(memory, commit)), None)
    return latest is not None and latest != commits[-1]


def _is_learned(memory: Memory, commit: str) -> bool:
    try:
        return memory.runs.get(git_history.run_id(commit)).run.project == memory.project
    except (NotFoundError, UsageError):  # The latter if several projects hold it, which leaves it open whose it is.
        return False


def _learn_past(home: Path, project: str, checkout: Path) -> str:
    """As `init` does. No model is asked: nobody expects a first conversation to spend on a whole history."""
    from hardwon.agents.setup.project_checkout import ProjectCheckout

    site = ProjectCheckout(checkout)
    logs = [log for client in clients.all_clients() for log in site.logs(client, home)]
    with Memory.open(home, project=project, checkout=checkout, use_login=False) as memory:
        report = memory.learn(logs, git=checkout, ask_model=False)
    return _causes(report.skipped + learn_past_visits(home, logs), "")


def _causes(skipped: Sequence[Skipped], log: str) -> str:
    causes = (cause.reason if cause.path == log else f"{cause.path}: {cause.reason}" for cause in skipped)
    return "; ".join(dict.fromkeys(causes))


def _await_last_lines(log: Path, queued: float) -> None:
    deadline = min(queued, time.time()) + _LONGEST_WAIT_SECONDS
    while (rest := min(max(queued, _last_written(log)) + _QUIET_SECONDS, deadline) - time.time()) > 0:
        time.sleep(rest)


def _last_written(log: Path) -> float:
    try:
        return log.stat().st_mtime
    except (OSError, ValueError):  # Learning it will tell the cause.
        return 0


def _reason(failure: str) -> str:
    return shorten(redact(failure), _REASON_LENGTH)
