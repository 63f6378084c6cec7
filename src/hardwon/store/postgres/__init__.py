"""The store on PostgreSQL with pgvector, for teams."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from weakref import WeakValueDictionary

from hardwon.core.caller import Caller, Role
from hardwon.core.optional_dependencies import requiring_extra
from hardwon.core.record import Record
from hardwon.store.connection import Scopes, scope_locks, side_write_lock, write_lock
from hardwon.store.protocol import WAIT_SECONDS
from hardwon.store.transaction import Transaction

with requiring_extra("postgres", "A store in PostgreSQL"):
    from hardwon.store.postgres import schema
    from hardwon.store.postgres.connection import PostgresConnection, lock_number
    from hardwon.store.postgres.connection_pool import PostgresPool
    from hardwon.store.postgres.database import Database

_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# Not REPEATABLE READ: its snapshot would be taken before the lock is granted, and miss the last holder's writes.
_BEGIN_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"
# Plan each query anew, since a plan cached for a small table becomes slow while the transaction fills that table.
_NO_CACHED_PLANS = "SET LOCAL plan_cache_mode = force_custom_plan"
# How long `note_use` waits for a lock: long enough for another writer's commit, but not for a batch of runs.
_NOTE_USE_TIMEOUT = "50ms"
# The most concurrent scoped writes of one organization in one process. All of them may be blocked by a long `forget`,
# and the rest of the pool must stay available.
_MAX_SCOPED_WRITERS = 4


class PostgresStore:
    """A `Store` with one writer at a time in each scope, such as a project."""

    def __init__(self, url: str, home: Path, *, wait: float = WAIT_SECONDS) -> None:
        self._database, self._wait = Database(url), wait
        self.home, self.name = home, self._database.name
        with self._database.translate_errors():
            schema.migrate(self._database)
        self._pool = PostgresPool(self._database, wait)
        self._semaphores: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._semaphores_lock = threading.Lock()

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def read(self, caller: Caller) -> Iterator[Transaction]:
        with self._transaction(_BEGIN_READ) as connection:
            yield Transaction(connection, caller)

    @contextmanager
    def write(self, caller: Caller, scopes: Scopes | None = None, *, dry_run: bool = False) -> Iterator[Transaction]:
        caller.require(Role.WRITER)
        organization_lock = write_lock(caller.organization)
        shared, exclusive = (
            ([], [organization_lock])
            if scopes is None
            else ([organization_lock], scope_locks(caller.organization, scopes))
        )
        begin_sql = f"{_BEGIN_WRITE}; {_NO_CACHED_PLANS}; {_lock_statements(shared, exclusive)}"
        with ExitStack() as local_locks:
            for lock in exclusive:
                local_locks.enter_context(self._local_lock(lock))
            if shared:
                local_locks.enter_context(self._local_lock(f"sharing {organization_lock}", _MAX_SCOPED_WRITERS))
            with self._transaction(begin_sql, scopes, dry_run=dry_run) as connection:
                yield Transaction(connection, caller)

    @contextmanager
    def side_write(self, caller: Caller) -> Iterator[Transaction]:
        organization_lock = side_write_lock(caller.organization)
        user_lock = f"{organization_lock}\x00{caller.user}"
        begin_sql = f"{_BEGIN_WRITE}; {_lock_statements([organization_lock], [user_lock])}"
        with self._local_lock(user_lock), self._transaction(begin_sql) as connection:
            yield Transaction(connection, caller)

    def note_use(self, caller: Caller, records: Iterable[Record]) -> None:
        """Store when records were last used. Only a writer that has changed one of them can make this fail."""
        with self._transaction(f"{_BEGIN_WRITE}; SET LOCAL lock_timeout = '{_NOTE_USE_TIMEOUT}'") as connection:
            for record in sorted(records, key=lambda record: record.id):
                Transaction(connection, caller).records.note_use(record)

    def wipe(self) -> None:
        """Vacuum deleted rows and their index entries, without blocking other connections. Their bytes may remain."""
        with self._database.translate_errors(), self._database.connect() as raw:
            tables = raw.execute(
                "SELECT relid::regclass::text FROM pg_stat_user_tables WHERE schemaname = current_schema()"
            ).fetchall()
            raw.execute(f"VACUUM (INDEX_CLEANUP ON, SKIP_LOCKED) {', '.join(name for (name,) in tables)}")

    @contextmanager
    def _local_lock(self, lock: str, max_holders: int = 1) -> Iterator[None]:
        """Hold a lock within this process, which `max_holders` threads may have at once.

        Threads wait here before they take a connection. Otherwise those that wait for one database lock could use up
        the pool.
        """
        with self._semaphores_lock:
            semaphore = self._semaphores.setdefault(lock, threading.Semaphore(max_holders))
        if not semaphore.acquire(timeout=self._wait):
            raise self._database.failure("another writer is holding it", "Try again.")
        try:
            yield
        finally:
            semaphore.release()

    @contextmanager
    def _transaction(
        self, begin_sql: str, scopes: Scopes | None = None, *, dry_run: bool = False
    ) -> Iterator[PostgresConnection]:
        with self._database.translate_errors(), self._pool.transaction(begin_sql) as raw:
            connection = PostgresConnection(raw, scopes)
            yield connection
            if not dry_run:
                connection.commit()


def _lock_statements(shared: Iterable[str], exclusive: Iterable[str]) -> str:
    """Return the SQL that takes advisory locks in the order given, the shared ones first."""
    calls = [f"pg_advisory_xact_lock_shared({lock_number(lock)})" for lock in shared]
    calls += [f"pg_advisory_xact_lock({lock_number(lock)})" for lock in exclusive]
    return "; ".join(f"SELECT {call}" for call in calls)
