"""The worker process. It learns the queued logs, updates a team's replica, runs reflection, and exits."""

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
# A hook holds the lock only while it starts a worker. If it is held for longer, another worker has it.
_LOCK_SECONDS = 2.0
# Agents write a turn's last lines just after its Stop hook. A log that keeps growing is already in its next turn, and
# is queued again when that ends.
_QUIET_SECONDS, _MAX_WAIT_SECONDS = 1.0, 5.0
# A worker may be killed for unrelated reasons, but repeated deaths point to the log.
_MAX_TRIES = 3
_MAX_REASON_LENGTH = 400
# More commits than a pull usually brings, and few enough to list after every turn.
_RECENT_COMMITS = 100


def work(home: Path, *, wait: bool = False) -> list[QueuedLog] | None:
    """Process the queue, and return its entries, each failure with its reason. Return None if another worker has it.

    With `wait`, keep running until the conversations that are waiting for the chat model have gone quiet.
    """
    try:
        done = _drain(home, Queue(home))
        _update_replica(home)
        if done is not None:
            reflect(home, [entry for entry in done if entry.has_ended], wait=wait)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Cannot use the queue in {home}: {error}. Check its permissions and the disk.") from error
    return done


def _update_replica(home: Path) -> None:
    """Sync the team's replica, if there is one, even while another worker has the queue, which may take minutes."""
    login = Login.load(str(home.absolute()))
    if login is None or not Path(login.folder).is_dir():
        return
    from hardwon.remote.team_client import sync_replica

    try:
        sync_replica(login, Settings.load(home))
    except ServerError as error:  # The next worker retries, and `doctor` shows how old the replica is.
        logger.warning("%s", error)


def _drain(home: Path, queue: Queue) -> list[QueuedLog] | None:
    """Process entries until the queue is empty, and return them. Return None if another worker has the lock."""
    done: list[QueuedLog] | None = None
    while True:
        with queue.working(_LOCK_SECONDS) as has_lock:
            if not has_lock:
                return done
            done = done or []
            while entries := queue.take():
                done += [_process(home, queue, entry) for entry in entries]
        # A hook that found the lock held has queued its entry without starting a worker.
        if not queue.entries(WAITING):
            return done


def _process(home: Path, queue: Queue, entry: QueuedLog) -> QueuedLog:
    """Learn one entry and mark it as finished. Return it with the reason for its failure, if any."""
    failure = f"The worker died {entry.tries} times while learning it."
    if entry.tries < _MAX_TRIES:
        queue.put(entry._replace(tries=entry.tries + 1), TAKEN)
        try:
            failure = _learn(home, entry)
        except (StoreError, UsageError, TokenError) as error:
            # The error is not specific to this log, so all logs would fail. They wait for the next worker.
            queue.put(entry._replace(reason=_redact_and_shorten(str(error))), TAKEN)
            raise
        except AccessError as error:
            failure = str(error)
        except Exception as error:  # noqa: BLE001 (nobody watches this process, and one log must not stop the rest)
            failure = f"hardwon failed on it: {describe_without_message(error)}"
    queue.finish(entry, _redact_and_shorten(failure))
    return entry._replace(reason=_redact_and_shorten(failure))


def _learn(home: Path, entry: QueuedLog) -> str:
    """Learn a queued log. Return the reason if that fails, and otherwise ""."""
    login = Login.load(str(home.absolute())) if entry.server else None
    if entry.server and not (login and login.url == entry.server):
        return f"It was meant for {entry.server}, and this worker is not logged in there."
    checkout = named_folder(entry.folder)
    if entry.is_past:
        return _learn_past(home, entry.project, checkout) if checkout else ""
    _wait_until_written(Path(entry.log), entry.time)
    logs = parts_of(with_subagents(Path(entry.log)), entry.project, began_here=True)
    skipped = _learn_into(home, entry.project, checkout, logs, is_shared=bool(entry.server))
    for visit in visits_in(home, logs):
        skipped += _learn_into(home, visit.project, visit.checkout, visit.logs, is_shared=visit.is_shared)
    if not skipped:
        tool_call_journal.discard(str(home), entry.log)
    return _describe_skipped(skipped, entry.log)


def _learn_into(
    home: Path, project: str, checkout: Path | None, logs: Sequence[Log], *, is_shared: bool
) -> list[Skipped]:
    """Learn logs into one project, with its new commits unless it is shared. Return what was skipped."""
    with Memory.open(home, project=project, checkout=checkout, use_login=is_shared) as memory:
        if memory.caller.role is Role.READER:  # Not a failure of this log; `doctor` reports the role once.
            return []
        # A team's server decides by itself when to ask its model.
        report = memory.learn(logs, ask_model=is_shared)
        # Commits may not have been pushed yet, so they are not sent to the team.
        if checkout and not is_shared and _has_new_commits(memory, checkout):
            report.skipped += memory.learn(git=checkout, commits=_RECENT_COMMITS, ask_model=False).skipped
    if not is_shared:
        defer_reflection(home, project, report.runs)
    return report.skipped


def _has_new_commits(memory: Memory, checkout: Path) -> bool:
    """Return whether the checkout has commits after the last learned one. False if none was ever learned."""
    try:
        commits = git_history.commits(checkout, _RECENT_COMMITS)
    except LogError:  # A project need not be a repository.
        return False
    latest = next((commit for commit in reversed(commits) if _is_learned(memory, commit)), None)
    return latest is not None and latest != commits[-1]


def _is_learned(memory: Memory, commit: str) -> bool:
    try:
        return memory.runs.get(git_history.run_id(commit)).run.project == memory.project
    except (NotFoundError, UsageError):  # UsageError: several projects have this commit, so it is ambiguous.
        return False


def _learn_past(home: Path, project: str, checkout: Path) -> str:
    """Learn a checkout's existing logs and history, as `init` does. Return the reason for any failure.

    The chat model is not used: nobody expects a first conversation to spend money on a whole history.
    """
    from hardwon.agents.setup.project_checkout import ProjectCheckout

    site = ProjectCheckout(checkout)
    logs = [log for client in clients.all_clients() for log in site.logs(client, home)]
    with Memory.open(home, project=project, checkout=checkout, use_login=False) as memory:
        report = memory.learn(logs, git=checkout, ask_model=False)
    return _describe_skipped(report.skipped + learn_past_visits(home, logs), "")


def _describe_skipped(skipped: Sequence[Skipped], log: str) -> str:
    causes = (cause.reason if cause.path == log else f"{cause.path}: {cause.reason}" for cause in skipped)
    return "; ".join(dict.fromkeys(causes))


def _wait_until_written(log: Path, queued: float) -> None:
    """Wait until a log has stopped changing, for at most `_MAX_WAIT_SECONDS` after it was queued."""
    deadline = min(queued, time.time()) + _MAX_WAIT_SECONDS
    while (remaining := min(max(queued, _modified_time(log)) + _QUIET_SECONDS, deadline) - time.time()) > 0:
        time.sleep(remaining)


def _modified_time(log: Path) -> float:
    try:
        return log.stat().st_mtime
    except (OSError, ValueError):  # Learning the log will report the error.
        return 0


def _redact_and_shorten(failure: str) -> str:
    return shorten(redact(failure), _MAX_REASON_LENGTH)
