"""The embedded store, which is one SQLite file."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hardwon.core.caller import Caller, Role
from hardwon.core.errors import StoreError
from hardwon.core.record import Record
from hardwon.store import migrations
from hardwon.store.connection import Scopes, reject_unstorable_values
from hardwon.store.location import FILE_NAME
from hardwon.store.protocol import WAIT_SECONDS
from hardwon.store.sqlite.connection import SqliteConnection
from hardwon.store.sqlite.error_messages import due, require_recent_library, translate_errors
from hardwon.store.transaction import Transaction

# The level of `PRAGMA synchronous` that syncs only at checkpoints.
_SYNCHRONOUS_NORMAL = 1
# The page cache, which fills only as needed. SQLite's default of 2 MB is less than one recall reads in a large store.
_CACHE_KILOBYTES = 32_768


class SqliteStore:
    """A `Store` with one writer at a time."""

    def __init__(self, folder: Path, *, wait: float = WAIT_SECONDS, is_durable: bool = True) -> None:
        """Open the store in `folder`, creating and migrating it as needed.

        `wait` is how many seconds to wait for another writer. With `is_durable=False` nothing is synced to disk, which
        suits a temporary store.
        """
        require_recent_library()
        self.home, self.path = folder, folder / FILE_NAME
        self.name = str(self.path)
        self._lock = threading.RLock()
        self._wait = wait
        with translate_errors(self.path):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            self._db = sqlite3.connect(
                self.path, wait, isolation_level=None, check_same_thread=False, factory=SqliteConnection
            )
            try:
                if not is_durable:
                    self._db.execute("PRAGMA synchronous = OFF")
                self._prepare()
            except BaseException:
                self._db.close()
                raise

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def read(self, caller: Caller) -> Iterator[Transaction]:
        with self._transaction("BEGIN"):
            yield Transaction(self._db, caller)

    @contextmanager
    def write(self, caller: Caller, scopes: Scopes | None = None, *, dry_run: bool = False) -> Iterator[Transaction]:
        caller.require(Role.WRITER)
        with self._transaction("BEGIN IMMEDIATE"):
            yield Transaction(self._db, caller)
            if dry_run:
                self._db.rollback()

    @contextmanager
    def side_write(self, caller: Caller) -> Iterator[Transaction]:
        with self._transaction("BEGIN IMMEDIATE"):
            yield Transaction(self._db, caller)

    def note_use(self, caller: Caller, records: Iterable[Record]) -> None:
        with self._lock, translate_errors(self.path):
            [(synchronous,)] = self._db.execute("PRAGMA synchronous")
            # Do not make the agent wait for a sync: a power cut can lose only these times of use.
            self._db.execute(f"PRAGMA synchronous = {min(synchronous, _SYNCHRONOUS_NORMAL)}")
            self._db.execute("PRAGMA busy_timeout = 0")
            try:
                with self._transaction("BEGIN IMMEDIATE"):
                    for record in records:
                        Transaction(self._db, caller).records.note_use(record)
            finally:
                self._db.execute(f"PRAGMA busy_timeout = {round(self._wait * 1000)}")
                self._db.execute(f"PRAGMA synchronous = {synchronous}")

    def wipe(self) -> None:
        """Clear deleted data from the file's free pages and from the write-ahead log."""
        try:
            with self._lock, translate_errors(self.path, "clear old pages from"):
                try:
                    self._db.execute("VACUUM")
                finally:  # The checkpoint needs no disk space, and with `secure_delete` it does most of the work.
                    is_blocked = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except StoreError as error:
            raise StoreError(
                f"It is forgotten, and no command or agent can get it. But its bytes may remain in {self.path} "
                f"({error.__cause__}). Free disk space of twice that file's size, and run `hardwon rebuild`."
            ) from error
        if is_blocked:
            raise StoreError(
                f"It is forgotten, but another process is still reading {self.path}, "
                "and old pages stay on disk until that one closes the store."
            )

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._lock, translate_errors(self.path), reject_unstorable_values(), self._db:
            self._db.execute(begin)
            yield

    def _prepare(self) -> None:
        self._db.row_factory = sqlite3.Row
        self._db.execute("PRAGMA foreign_keys = ON")
        self._db.execute("PRAGMA secure_delete = ON")
        self._db.execute(f"PRAGMA cache_size = -{_CACHE_KILOBYTES}")
        if due(self._db, self.path):
            self._use_write_ahead_log()
            with self._transaction("BEGIN IMMEDIATE"):
                for number in due(self._db, self.path):  # Another process may have migrated it meanwhile.
                    self._run_script(migrations.shared_sql(number) + migrations.engine_sql(number, self._db.engine))
                    self._db.execute(f"PRAGMA user_version = {number}")

    def _run_script(self, script: str) -> None:
        """Execute a script statement by statement. `executescript` would commit the open transaction first."""
        statement = ""
        for piece in script.split(";"):
            statement += piece + ";"
            if sqlite3.complete_statement(statement):
                self._db.execute(statement)
                statement = ""

    def _use_write_ahead_log(self) -> None:
        # This pragma ignores the busy timeout, so retry while another process is creating the same store.
        deadline = time.monotonic() + self._wait
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
