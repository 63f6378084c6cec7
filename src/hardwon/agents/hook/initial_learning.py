"""Hooks that serve every project have each one's past learned when they first meet it, as `init` would."""

import os
import time

from hardwon.core.folder_lookup import main_checkout
from hardwon.core.hashing import digest

# Enough for a small history, so that the first request is briefed already, and well within the hook's deadline.
_WAIT_SECONDS, _NAP_SECONDS = 4.0, 0.1


def learn_past_once(home: str, checkout: str) -> None:
    """Queues the checkout for the worker. A folder outside git has no past that could be told from others'."""
    if os.path.exists(_mark(home, checkout)) or not os.path.exists(os.path.join(checkout, ".git")):
        return
    from pathlib import Path

    from hardwon.core.login import Login
    from hardwon.core.project_id import from_folder
    from hardwon.core.settings import Settings
    from hardwon.flows.learning.log_queue import TAKEN, WAITING, Queue, QueuedLog

    project = from_folder(checkout)
    if Settings.load(Path(home)).for_project(project).disable:
        return
    login, queue = Login.load(home), Queue(Path(home))
    # To send a whole history to a team is for the user to decide, by `init`.
    if not (login and login.shares(project)):
        queue.put(QueuedLog(checkout, project, checkout, time.time(), is_past=True), WAITING)
        queue.start_worker()
    note_learned(home, checkout)
    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline and any(entry.log == checkout for entry in queue.entries(WAITING, TAKEN)):
        time.sleep(_NAP_SECONDS)


def note_learned(home: str, checkout: str) -> None:
    path = _mark(home, checkout)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    os.close(os.open(path, os.O_CREAT, 0o600))


def _mark(home: str, checkout: str) -> str:
    """One for all worktrees of a repository."""
    return os.path.join(home, "met", digest(os.path.realpath(main_checkout(checkout))))
