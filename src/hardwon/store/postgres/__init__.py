"""A team's store: PostgreSQL with pgvector."""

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

_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# Not a snapshot, which would be taken before the lock is granted and so miss what its last holder wrote.
_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED"
# A plan that was made for a small table must not be kept while one transaction fills it.
_PLANNING_ANEW = "SET LOCAL plan_cache_mode = force_custom_plan"
# Time for another's commit, but not for a batch of runs.
_USE_WAIT = "50ms"
# Of one organization in one process. They may all be waiting for a long `forget`, and the rest of the pool must serve.
_SCOPED_WRITERS = 4


class PostgresStore:
    """A `Store` with one writer at a time in each scope, such as a project."""

    def __init__(self, url: str, home: Path, *, wait: float = WAIT_SECONDS) -> None:
        self._database, self._wait = Database(url), wait
        self.home, self.name = home, self._database.name
        with self._database.explained():
            schema.migrate(self._database)
        self._pool = PostgresPool(self._database, wait)
        self._turns: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._turns_lock = threading.Lock()

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def read(self, caller: Caller) -> Iterator[Transaction]:
        with self._transaction(_READING) as connection:
            yield Transaction(connection, caller)

    @contextmanager
    def write(self, caller: Caller, scopes: Scopes | None = None, *, dry_run: bool = False) -> Iterator[Transaction]:
        caller.require(Role.WRITER)
        everybody = write_lock(caller.organization)
        shared, own = ([], [everybody]) if scopes is None else ([everybody], scope_locks(caller.organization, scopes))
        opening = f"{_WRITING}; {_PLANNING_ANEW}; {_locking(shared, own)}"
        with ExitStack() as turns:
            for lock in own:
                turns.enter_context(self._turn(lock))
            if shared:
                turns.enter_context(self._turn(f"sharing {everybody}", _SCOPED_WRITERS))
            with self._transaction(opening, scopes, dry_run=dry_run) as connection:
                yield Transaction(connection, caller)

    @contextmanager
    def side_write(self, caller: Caller) -> Iterator[Transaction]:
        everybody = side_write_lock(caller.organization)
        own = f"{everybody}\x00{caller.user}"
        opening = f"{_WRITING}; {_locking([everybody], [own])}"
        with self._turn(own), self._transaction(opening) as connection:
            yield Transaction(connection, caller)

    def note_use(self, caller: Caller, records: Iterable[Record]) -> None:
        """Only a writer that has changed one of these records is in its way."""
        with self._transaction(f"{_WRITING}; SET LOCAL lock_timeout = '{_USE_WAIT}'") as connection:
            for record in sorted(records, key=lambda record: record.id):
                Transaction(connection, caller).records.note_use(record)

    def wipe(self) -> None:
        """Frees deleted rows and their index entries, without holding anybody up. Their bytes may outlast this."""
        with self._database.explained(), self._database.connect() as raw:
            tables = raw.execute(
                "SELECT relid::regclass::text FROM pg_stat_user_tables WHERE schemaname = current_schema()"
            ).fetchall()
            raw.execute(f"VACUUM (INDEX_CLEANUP ON, SKIP_LOCKED) {', '.join(name for (name,) in tables)}")

    @contextmanager
    def _turn(self, lock: str, at_once: int = 1) -> Iterator[None]:
        """Threads queue here, or those that wait for one lock would use up the connections of everybody else."""
        with self._turns_lock:
            turn = self._turns.setdefault(lock, threading.Semaphore(at_once))
        if not turn.acquire(timeout=self._wait):
            raise self._database.failure("another writer is holding it", "Try again.")
        try:
            yield
        finally:
            turn.release()

    @contextmanager
    def _transaction(
        self, opening: str, scopes: Scopes | None = None, *, dry_run: bool = False
    ) -> Iterator[PostgresConnection]:
        with self._database.explained(), self._pool.transaction(opening) as raw:
            connection = PostgresConnection(raw, scopes)
            yield connection
            if not dry_run:
                connection.commit()


def _locking(shared: Iterable[str], own: Iterable[str]) -> str:
    """The statements that wait for some locks, in the order given."""
    calls = [f"pg_advisory_xact_lock_shared({lock_number(lock)})" for lock in shared]
    calls += [f"pg_advisory_xact_lock({lock_number(lock)})" for lock in own]
    return "; ".join(f"SELECT {call}" for call in calls)
