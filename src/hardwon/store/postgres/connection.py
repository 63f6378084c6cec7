"""PostgreSQL's connection, as the parts know it."""

from collections.abc import Callable, Iterable
from typing import Any

import psycopg

from hardwon.core.hashing import digest
from hardwon.store.connection import Values
from hardwon.store.postgres import dialect

Raw = psycopg.Connection[Any]


class PostgresConnection:
    """It lasts for one transaction."""

    engine = "postgres"

    def __init__(self, raw: Raw) -> None:
        self.raw = raw
        self.before_commit: list[Callable[[], None]] = []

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

    def hold(self, lock: str) -> None:
        self.execute("SELECT pg_advisory_xact_lock(?)", (lock_number(lock),))

    def try_hold(self, lock: str) -> bool:
        [(is_held,)] = self.execute("SELECT pg_try_advisory_xact_lock(?)", (lock_number(lock),))
        return bool(is_held)

    def commit(self) -> None:
        for finish in self.before_commit:
            finish()
        self.raw.commit()

    def _cursor(self) -> psycopg.RawCursor[Any]:
        return psycopg.RawCursor(self.raw, row_factory=dialect.rows)


def lock_number(lock: str) -> int:
    return int(digest("hardwon", lock), 16) >> 1
