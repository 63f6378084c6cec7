"""Run reflection in the worker.

A hook queues a log after every turn, but the chat model reads a conversation only once it has ended or gone quiet.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

from hardwon.backends.local import LocalBackend
from hardwon.core.errors import ModelError
from hardwon.core.progress import Progress
from hardwon.core.settings import Settings
from hardwon.core.times import now
from hardwon.flows.context import Context
from hardwon.flows.learning.log_queue import Queue, QueuedLog
from hardwon.flows.learning.report import Report
from hardwon.flows.models import reflection
from hardwon.flows.models.lessons import process_with_model
from hardwon.signals.redaction import redact
from hardwon.store import FILE_NAME, open_store

logger = logging.getLogger("hardwon")
# Another worker may be spending a whole day's budget on past conversations.
_LOCK_SECONDS = 3600
# How often a waiting worker checks that its home folder still exists.
_POLL_SECONDS = 5


def defer_reflection(home: Path, project: str, run_ids: Sequence[str]) -> None:
    """Add new runs to the chat model's backlog, if their project has a chat model."""
    if run_ids and Settings.load(home).for_project(project).has_chat_model:
        with _open_context(home, project) as context:
            reflection.defer(context, run_ids)


def reflect(home: Path, ended: Sequence[QueuedLog], *, wait: bool) -> None:
    """Process the chat model's backlog. With `wait`, one worker keeps running until every conversation is quiet."""
    queue = Queue(home)
    quiet_at = _process_backlog(home, queue, ended)
    while wait and quiet_at:
        with queue.watching() as is_watcher:
            if not is_watcher:
                return
            while (remaining := (quiet_at - now()).total_seconds()) > 0 and home.is_dir():
                time.sleep(min(remaining, _POLL_SECONDS))
        # Release the watcher's lock first. Otherwise a conversation that begins now would find it held, and be left
        # without a watcher.
        quiet_at = _process_backlog(home, queue, ())


def _process_backlog(home: Path, queue: Queue, ended: Sequence[QueuedLog]) -> datetime | None:
    """Reflect on the conversations that have ended or are quiet. Return when the next one will be quiet, if any."""
    settings = Settings.load(home)
    is_model_set = any(settings.for_project(name).has_chat_model for name in ("", *settings.projects))
    if not (is_model_set and (settings.database_url or (home / FILE_NAME).is_file())):
        return None
    with queue.reflecting(_LOCK_SECONDS) as has_lock, _open_context(home, "") as all_projects:
        if not has_lock:
            return None
        quiet_times = []
        for project in sorted({run.project for run in reflection.waiting(all_projects)}):
            with _open_context(home, project) as context:
                if model := LocalBackend(context).model:
                    report = Report()
                    progress = _consent_check(home, context)
                    process_with_model(context, model, _waiting_runs(context, ended), report, progress, estimate=False)
                    for skipped in report.skipped:
                        logger.warning("Skipped %s: %s", skipped.path, skipped.reason)
                    quiet_times += [] if report.stopped else reflection.quiet_times(context)
        return min(quiet_times, default=None)


def _consent_check(home: Path, context: Context) -> Progress:
    """Return a progress callback that stops the work if the user withdraws consent to use their agent."""

    def check(stage: str, done: int, total: int) -> None:
        agent = context.policy.chat_agent
        if agent and Settings.load(home).for_project(context.project).chat_agent != agent:
            raise ModelError(f"Reflection with {agent} was turned off.")

    return check


def _waiting_runs(context: Context, entries: Sequence[QueuedLog]) -> list[str]:
    """Return the ids of the runs from these logs that are in the chat model's backlog."""
    with context.read() as store:
        waiting = set(store.model_backlog.waiting())
        return [
            run for run in store.model_backlog.read_from((redact(entry.log) for entry in entries), ()) if run in waiting
        ]


@contextmanager
def _open_context(home: Path, project: str) -> Iterator[Context]:
    settings = Settings.load(home)
    with closing(open_store(home, settings)) as store:
        yield Context.open(store, settings, project, home, is_in_project=False)
