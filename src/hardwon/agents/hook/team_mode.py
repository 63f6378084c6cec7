"""The hook's extra work on a machine that is logged in to a team's server. Every step runs it, so it imports little."""

# ruff: noqa: PTH110, PTH116, PTH118, PTH123

import os
import time
from contextlib import suppress

from hardwon.core.hashing import digest
from hardwon.core.login import SYNC_SECONDS, Login
from hardwon.store import FILE_NAME


def project_at(login: Login, root: str, *, is_midway: bool) -> str:
    """Return the project of a checkout, which decides what store a step uses.

    Computing it may run git, so it is cached in a file. Steps (`is_midway`) use the cached value.
    """
    path, cached = os.path.join(login.home, "teams", "places", digest(root)), ""
    with suppress(OSError), open(path, encoding="utf-8", errors="surrogateescape") as file:
        cached = file.read()
    if cached and is_midway:
        return cached
    from pathlib import Path

    from hardwon.core import private_files
    from hardwon.core.project_id import from_folder

    if (project := from_folder(root)) != cached:
        private_files.write(Path(path), project.encode("utf-8", "surrogateescape"), is_durable=False)
    return project


def sync_in_background(login: Login, *, is_urgent: bool = False) -> None:
    """Start the worker to update the replica, at most once per `SYNC_SECONDS` unless `is_urgent`.

    This way deletions also reach a long conversation.
    """
    path = os.path.join(login.folder, "tended")
    with suppress(FileNotFoundError):
        if not is_urgent and abs(time.time() - os.stat(path).st_mtime) < SYNC_SECONDS:
            return
    from pathlib import Path

    from hardwon.core import private_files
    from hardwon.flows.learning.log_queue import Queue

    is_new = not os.path.exists(os.path.join(login.folder, FILE_NAME))
    private_files.write(Path(path), is_durable=False)
    if is_urgent or not is_new:  # The hook itself fills a new replica.
        Queue(Path(login.home)).start_worker()
