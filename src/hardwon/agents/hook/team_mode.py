"""The hook on a machine that is logged in to a team's server. Every step passes through here, so it is light."""

# ruff: noqa: PTH110, PTH116, PTH118, PTH123

import os
import time
from contextlib import suppress

from hardwon.core.hashing import digest
from hardwon.core.login import SYNC_SECONDS, Login
from hardwon.store import FILE_NAME


def project_at(login: Login, root: str, *, is_midway: bool) -> str:
    """It decides which store a step asks. Working it out may run git, so it is noted for the steps to come."""
    path, noted = os.path.join(login.home, "teams", "places", digest(root)), ""
    with suppress(OSError), open(path, encoding="utf-8", errors="surrogateescape") as file:
        noted = file.read()
    if noted and is_midway:
        return noted
    from pathlib import Path

    from hardwon.core import private_files
    from hardwon.core.project_id import from_folder

    if (project := from_folder(root)) != noted:
        private_files.write(Path(path), project.encode("utf-8", "surrogateescape"), is_durable=False)
    return project


def sync_in_background(login: Login, *, is_urgent: bool = False) -> None:
    """Now and then has the worker bring the replica level, so that a long conversation too gets deletions."""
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
