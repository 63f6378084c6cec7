"""The `StoreConnection` for PostgreSQL."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import psycopg

from hardwon.core.hashing import digest
from hardwon.store.connection import Scopes, Values
from hardwon.store.postgres import dialect

Raw = psycopg.Connection[Any]


class PostgresConnection:
    """A wrapper around a psycopg connection that translates SQL and values. It lasts for one transaction."""

    engine = "postgres"

    def __init__(self, raw: Raw, locked: Scopes | None = None) -> None:
        self.raw, self.locked = raw, locked
        self.pending_counts: Counter[tuple[str, str]] = Counter()
        """The changes to `term_counts`, by audience and term, that `commit` will apply."""

    def execute(self, sql: str, values: Values = (), /, *, binary: bool = False) -> psycopg.RawCursor[Any]:
        statement = dialect.statement(sql)
        return self._cursor().execute(statement.sql, statement.parameters(values), binary=binary)

    def executemany(self, sql: str, rows: Iterable[Values], /) -> psycopg.RawCursor[Any]:
        statement, cursor = dialect.statement(sql), self._cursor()
        match [statement.parameters(values) for values in rows]:
            case []:
                pass
            case [only]:
                cursor.execute(statement.sql, only)
            case several:
                cursor.executemany(statement.sql, several)
        return cursor

    def acquire_lock(self, lock: str) -> None:
        self.execute("SELECT pg_advisory_xact_lock(?)", (lock_number(lock),))

    def try_acquire_lock(self, lock: str) -> bool:
        [(is_held,)] = self.execute("SELECT pg_try_advisory_xact_lock(?)", (lock_number(lock),))
        return bool(is_held)

    def commit(self) -> None:
        self._apply_pending_counts()
        self.raw.commit()

    def _apply_pending_counts(self) -> None:
        """Update `term_counts`.

        An organization's writers share these rows, so each locks them last and in sorted order, to avoid deadlocks.
        """
        changes = sorted((*key, change) for key, change in self.pending_counts.items() if change)
        if not changes:
            return
        unused = self.execute(
            "WITH counted AS (INSERT INTO term_counts SELECT * FROM unnest(?::text[], ?::text[], ?::bigint[])"
            " ON CONFLICT (audience, term) DO UPDATE SET passages = term_counts.passages + excluded.passages"
            " RETURNING *) SELECT audience, term FROM counted WHERE passages = 0",
            [list(column) for column in zip(*changes, strict=True)],
        ).fetchall()
        self.executemany("DELETE FROM term_counts WHERE audience = ? AND term = ?", unused)

    def _cursor(self) -> psycopg.RawCursor[Any]:
        return psycopg.RawCursor(self.raw, row_factory=dialect.rows)


def lock_number(lock: str) -> int:
    """Return the 63-bit key of the advisory lock with this name."""
    return int(digest("hardwon", lock), 16) >> 1
