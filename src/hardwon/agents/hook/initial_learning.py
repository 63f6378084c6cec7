"""Learn a project's existing logs and history, as `init` would, the first time that a global hook runs in it."""

import os
import time

from hardwon.core.folder_lookup import main_checkout
from hardwon.core.hashing import digest

# Long enough to learn a small history before the first request is briefed, and well within the hook's deadline.
_WAIT_SECONDS, _POLL_SECONDS = 4.0, 0.1


def learn_past_once(home: str, checkout: str) -> None:
    """Queue a checkout's past for the worker and wait briefly for it, unless that was done before.

    A folder outside git is skipped, since its logs cannot be told apart from those of other folders.
    """
    if os.path.exists(_marker_path(home, checkout)) or not os.path.exists(os.path.join(checkout, ".git")):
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
    # Only the user may decide to send a whole history to a team, by running `init`.
    if not (login and login.shares(project)):
        queue.put(QueuedLog(checkout, project, checkout, time.time(), is_past=True), WAITING)
        queue.start_worker()
    mark_learned(home, checkout)
    deadline = time.monotonic() + _WAIT_SECONDS
    while time.monotonic() < deadline and any(entry.log == checkout for entry in queue.entries(WAITING, TAKEN)):
        time.sleep(_POLL_SECONDS)


def mark_learned(home: str, checkout: str) -> None:
    """Record that a checkout's past needs no initial learning."""
    path = _marker_path(home, checkout)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    os.close(os.open(path, os.O_CREAT, 0o600))


def _marker_path(home: str, checkout: str) -> str:
    """Return the path of the marker file, which all worktrees of a repository share."""
    return os.path.join(home, "met", digest(os.path.realpath(main_checkout(checkout))))
