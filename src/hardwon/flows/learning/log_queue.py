"""The queue of logs waiting to be learned: one small file each, in a folder beside the store.

An entry is `waiting`, then `taken` by the worker, and then removed or `failed`. Each move is atomic, so a crash loses
nothing. The worker checks the queue once more after releasing its lock, so a process that adds an entry and finds the
lock held need not start another. Hooks import this module, so it must stay quick to import.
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
# A worker that has not taken its lock after this long is assumed to have died on start-up.
_START_SECONDS = 30
# Limits on how many failures are kept for `doctor` to show, and for how long.
_FAILURES_KEPT = 50
_FAILURE_SECONDS = 14 * 24 * 3600


class QueuedLog(NamedTuple):
    """One entry of the queue. It is saved as a JSON array, so the order of the fields matters."""

    log: str
    project: str
    folder: str
    """The folder in which the agent worked. It may no longer exist."""
    time: float
    tries: int = 0
    reason: str = ""
    """Why the last attempt to learn the log failed."""
    server: str = ""
    """The team's server that the project used while the agent worked. The worker's environment may name another."""
    has_ended: bool = False
    """Whether the conversation is over, so that a model can reflect on it without waiting for it to go idle."""
    is_past: bool = False
    """Whether `log` is a checkout, all of whose old logs and commits are to be learned."""


def enqueue(
    home: Path, log: str | Path, *, project: str, folder: str | Path, server: str = "", has_ended: bool = False
) -> None:
    """Queue a log and its subagents' logs to be learned into a project, start a detached worker, and return at once.

    Raises OSError or sqlite3.Error if hardwon's folder cannot be written.
    """
    queue = Queue(home)
    queue.put(
        QueuedLog(str(Path(log).absolute()), project, str(folder), time.time(), server=server, has_ended=has_ended),
        WAITING,
    )
    queue.start_worker()


class Queue:
    """The queue in one hardwon home folder, and the locks that its workers take."""

    def __init__(self, home: Path) -> None:
        self._home = home.absolute()
        self._folder = self._home / "queue"
        self._starting = self._folder / "starting"

    def put(self, entry: QueuedLog, state: str) -> None:
        """Write an entry in the given state, replacing any entry for the same log in that state."""
        self._make_folder()
        with atomic_write(self._path(entry, state), is_durable=False) as file:
            file.write(json.dumps(entry).encode())

    def entries(self, *states: str) -> list[QueuedLog]:
        """Return the entries in these states, oldest first."""
        found = (_read(path) for state in states for path in self._folder.glob(f"*.{state}"))
        return sorted(filter(None, found), key=lambda entry: entry.time)

    def take(self) -> list[QueuedLog]:
        """Mark the waiting entries as taken, and return them with any that an earlier worker left.

        Requires the lock.
        """
        for path in self._folder.glob(f"*.{WAITING}"):
            with suppress(FileNotFoundError):  # Its project has just been forgotten.
                path.replace(path.with_suffix(f".{TAKEN}"))
        return self.entries(TAKEN)

    def finish(self, entry: QueuedLog, failure: str = "") -> None:
        """Remove a taken entry, or mark it as failed with the given reason. Old failures are pruned."""
        if failure:
            self.put(entry._replace(reason=failure), FAILED)
        else:
            self._path(entry, FAILED).unlink(missing_ok=True)
        self._path(entry, TAKEN).unlink(missing_ok=True)
        for number, old in enumerate(reversed(self.entries(FAILED))):
            if number >= _FAILURES_KEPT or time.time() - old.time > _FAILURE_SECONDS:
                self._path(old, FAILED).unlink(missing_ok=True)

    def drop(self, project: str | None = None, states: tuple[str, ...] = (WAITING, TAKEN, FAILED)) -> None:
        """Remove one project's entries, or all entries if `project` is None."""
        for state in states:
            for entry in self.entries(state):
                if project in (None, entry.project):
                    self._path(entry, state).unlink(missing_ok=True)

    def start_worker(self) -> None:
        """Start a detached worker, unless one is already running or starting."""
        with self._lock(wait=0) as is_acquired:
            if is_acquired and not self._is_starting():
                _detach([sys.executable, "-P", "-m", "hardwon", "worker", "--once", "--wait"], self._home)
                self._starting.touch()

    @contextmanager
    def working(self, wait: float) -> Iterator[bool]:
        """Try to take the lock for learning logs, waiting up to `wait` seconds, and yield whether it was acquired."""
        with self._lock(wait) as is_acquired:
            self._starting.unlink(missing_ok=True)
            yield is_acquired

    def reflecting(self, wait: float) -> AbstractContextManager[bool]:
        """Try to take the lock for calling the chat model. Another worker can learn logs while it is held."""
        return self._lock(wait, "reflecting")

    def watching(self) -> AbstractContextManager[bool]:
        """Try to take the lock for waiting until conversations go idle."""
        return self._lock(0, "watching")

    @contextmanager
    def _lock(self, wait: float, name: str = "lock") -> Iterator[bool]:
        """Try to take a named lock, and yield whether it was acquired.

        It is SQLite's lock on an empty file, which works on every system, is released when its process dies, and needs
        no further import.
        """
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
    except FileNotFoundError:  # It was renamed or removed after the folder was listed.
        return None
    except (ValueError, TypeError):  # A power cut can leave an empty file. `hardwon init` finds the log again.
        path.unlink(missing_ok=True)
        return None


def _detach(command: list[str], home: Path) -> None:
    """Start a command in its own process group, without our standard streams.

    An agent waits for any process that holds its hook's streams, and kills its hook's process group.
    """
    import subprocess

    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    devnull = subprocess.DEVNULL
    subprocess.Popen(
        command,
        stdin=devnull,
        stdout=devnull,
        stderr=devnull,
        cwd=home,
        env={**os.environ, "HARDWON_HOME": str(home)},
        start_new_session=True,
        creationflags=flags,
    )
