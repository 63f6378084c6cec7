"""Logs that wait to be learned: one small file each, in a folder beside the store. Hooks import this, so it is light.

An entry is `waiting`, then `taken` by the worker, and then gone or `failed`. Each move is a rename, so a crash
loses nothing. The worker looks at the queue once more after it has let go of its lock, so whoever adds an entry
and finds the lock held may leave.
"""

import json
import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from hardwon.core.atomic_write import atomic_write
from hardwon.core.hashing import digest

WAITING, TAKEN, FAILED = "waiting", "taken", "failed"
# A worker that has not taken its lock by then died as it started.
_START_SECONDS = 30
# Failures are kept for `doctor` to show, not for ever.
_FAILURES_KEPT = 50
_FAILURE_SECONDS = 14 * 24 * 3600


class QueuedLog(NamedTuple):
    log: str
    project: str
    folder: str
    """Where the agent worked. It may be gone by now."""
    time: float
    tries: int = 0
    reason: str = ""
    """Why the last try did not learn it."""
    server: str = ""
    """Where its project was shared as the agent worked. The worker may have been started with other variables."""
    has_ended: bool = False
    """The conversation is over, so a model can reflect on it without waiting for it to go quiet."""
    is_past: bool = False
    """`log` is a checkout, of which all old logs and the commits are to be learned."""


def enqueue(
    home: Path, log: str | Path, *, project: str, folder: str | Path, server: str = "", has_ended: bool = False
) -> None:
    """Has a log, and those of its subagents, learned into a project by a detached worker. Returns at once.

    Raises OSError or sqlite3.Error if hardwon's folder cannot be written.
    """
    queue = Queue(home)
    queue.put(
        QueuedLog(str(Path(log).absolute()), project, str(folder), time.time(), server=server, has_ended=has_ended),
        WAITING,
    )
    queue.start_worker()


class Queue:
    def __init__(self, home: Path) -> None:
        self._home = home.absolute()
        self._folder = self._home / "queue"
        self._starting = self._folder / "starting"

    def put(self, entry: QueuedLog, state: str) -> None:
        """A log has at most one entry in each state."""
        self._make_folder()
        with atomic_write(self._path(entry, state), is_durable=False) as file:
            file.write(json.dumps(entry).encode())

    def entries(self, *states: str) -> list[QueuedLog]:
        """Oldest first."""
        found = (_read(path) for state in states for path in self._folder.glob(f"*.{state}"))
        return sorted(filter(None, found), key=lambda entry: entry.time)

    def take(self) -> list[QueuedLog]:
        """All that is to be learned, with what an earlier worker left. Only the lock's holder calls this."""
        for path in self._folder.glob(f"*.{WAITING}"):
            with suppress(FileNotFoundError):  # Its project has just been forgotten.
                path.replace(path.with_suffix(f".{TAKEN}"))
        return self.entries(TAKEN)

    def finish(self, entry: QueuedLog, failure: str = "") -> None:
        if failure:
            self.put(entry._replace(reason=failure), FAILED)
        else:
            self._path(entry, FAILED).unlink(missing_ok=True)
        self._path(entry, TAKEN).unlink(missing_ok=True)
        for number, old in enumerate(reversed(self.entries(FAILED))):
            if number >= _FAILURES_KEPT or time.time() - old.time > _FAILURE_SECONDS:
                self._path(old, FAILED).unlink(missing_ok=True)

    def drop(self, project: str | None = None, states: tuple[str, ...] = (WAITING, TAKEN, FAILED)) -> None:
        """Removes a project's entries, or everybody's."""
        for state in states:
            for entry in self.entries(state):
                if project in (None, entry.project):
                    self._path(entry, state).unlink(missing_ok=True)

    def start_worker(self) -> None:
        """Unless one is at work or on its way."""
        with self._lock(wait=0) as is_free:
            if is_free and not self._is_starting():
                _detach([sys.executable, "-P", "-m", "hardwon", "worker", "--once", "--wait"], self._home)
                self._starting.touch()

    @contextmanager
    def working(self, wait: float) -> Iterator[bool]:
        """Whether the caller is now the one worker."""
        with self._lock(wait) as is_free:
            self._starting.unlink(missing_ok=True)
            yield is_free

    def reflecting(self, wait: float) -> AbstractContextManager[bool]:
        """Whether the caller is now the one worker that asks the chat model. Another can learn logs meanwhile."""
        return self._lock(wait, "reflecting")

    def watching(self) -> AbstractContextManager[bool]:
        """Whether the caller is now the one worker that waits for conversations to go quiet."""
        return self._lock(0, "watching")

    @contextmanager
    def _lock(self, wait: float, name: str = "lock") -> Iterator[bool]:
        """SQLite's lock on an empty file: it works on every system, dies with its process, and costs no import."""
        self._make_folder()
        with closing(sqlite3.connect(self._folder / name, wait, isolation_level=None)) as lock:
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
            yield lock.in_transaction

    def _is_starting(self) -> bool:
        try:
            return abs(time.time() - self._starting.stat().st_mtime) < _START_SECONDS
        except FileNotFoundError:
            return False

    def _make_folder(self) -> None:
        self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def _path(self, entry: QueuedLog, state: str) -> Path:
        return self._folder / f"{digest(entry.log)}.{state}"


def _read(path: Path) -> QueuedLog | None:
    try:
        return QueuedLog(*json.loads(path.read_bytes()))
    except FileNotFoundError:  # It has moved on since the folder was listed.
        return None
    except (ValueError, TypeError):  # A power cut can leave an empty file. `hardwon init` finds the log again.
        path.unlink(missing_ok=True)
        return None


def _detach(command: list[str], home: Path) -> None:
    """An agent waits for whatever holds its hook's streams, and ends its hook's process group."""
    import subprocess

    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    nowhere = subprocess.DEVNULL
    subprocess.Popen(
        command,
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
        cwd=home,
        env={**os.environ, "HARDWON_HOME": str(home)},
        start_new_session=True,
        creationflags=flags,
    )
