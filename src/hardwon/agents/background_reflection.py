"""The worker's use of the chat model. A hook queues a log after every turn, but a conversation is reflected on only
once it has ended or gone quiet."""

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
# Another worker may be working off a day's budget of the past.
_LOCK_SECONDS = 3600
# So often a waiting worker looks whether its store is still there.
_NAP_SECONDS = 5


def defer_reflection(home: Path, project: str, run_ids: Sequence[str]) -> None:
    """Has new runs wait for the chat model, if their project has one."""
    if run_ids and Settings.load(home).for_project(project).has_chat_model:
        with _opened(home, project) as context:
            reflection.defer(context, run_ids)


def reflect(home: Path, ended: Sequence[QueuedLog], *, wait: bool) -> None:
    """Works off what waits for the model. With `wait`, one worker stays until every conversation is quiet."""
    queue = Queue(home)
    quiet_at = _work_off(home, queue, ended)
    while wait and quiet_at:
        with queue.watching() as is_watcher:
            if not is_watcher:
                return
            while (rest := (quiet_at - now()).total_seconds()) > 0 and home.is_dir():
                time.sleep(min(rest, _NAP_SECONDS))
        # Without the lock, or a conversation that begins now would find it held and be left with no watcher.
        quiet_at = _work_off(home, queue, ())


def _work_off(home: Path, queue: Queue, ended: Sequence[QueuedLog]) -> datetime | None:
    """Returns when the next conversation that it had to leave will be quiet."""
    settings = Settings.load(home)
    is_model_set = any(settings.for_project(name).has_chat_model for name in ("", *settings.projects))
    if not (is_model_set and (settings.database_url or (home / FILE_NAME).is_file())):
        return None
    with queue.reflecting(_LOCK_SECONDS) as is_alone, _opened(home, "") as everywhere:
        if not is_alone:
            return None
        left = []
        for project in sorted({run.project for run in reflection.waiting(everywhere)}):
            with _opened(home, project) as context:
                if model := LocalBackend(context).model:
                    report = Report()
                    progress = _while_allowed(home, context)
                    process_with_model(context, model, _runs_of(context, ended), report, progress, estimate=False)
                    for skipped in report.skipped:
                        logger.warning("Skipped %s: %s", skipped.path, skipped.reason)
                    left += [] if report.stopped else reflection.quiet_times(context)
        return min(left, default=None)


def _while_allowed(home: Path, context: Context) -> Progress:
    """Stops the work before its next call if the user has since withdrawn consent to use their agent."""

    def check(stage: str, done: int, total: int) -> None:
        agent = context.policy.chat_agent
        if agent and Settings.load(home).for_project(context.project).chat_agent != agent:
            raise ModelError(f"Reflection with {agent} was turned off.")

    return check


def _runs_of(context: Context, entries: Sequence[QueuedLog]) -> list[str]:
    """Those of the logs' runs that wait."""
    with context.read() as store:
        waiting = set(store.model_backlog.waiting())
        return [
            run for run in store.model_backlog.read_from((redact(entry.log) for entry in entries), ()) if run in waiting
        ]


@contextmanager
def _opened(home: Path, project: str) -> Iterator[Context]:
    settings = Settings.load(home)
    with closing(open_store(home, settings)) as store:
        yield Context.open(store, settings, project, home, is_in_project=False)
