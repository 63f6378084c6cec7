"""A pool of PostgreSQL connections that threads share. It reconnects after the server restarts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

from hardwon.store.postgres.connection import Raw
from hardwon.store.postgres.database import Database
from hardwon.store.postgres.dialect import NumberLoader

# One Python process cannot keep more busy, and PostgreSQL's default limit of 100 then serves about six processes.
_MAX_CONNECTIONS = 12
# Long enough to wait out a restart, and short enough for hardwon's server to report an outage promptly.
_OUTAGE_SECONDS = 3
# The pool retries connecting for only this long after each request, so that no back-off outlasts an outage.
_ATTEMPT_SECONDS = 1
_SETTINGS = {
    # The queries are written to use indexes. A sequential scan planned for a small table would stay cached as it grows.
    "enable_seqscan": "off",
    "jit": "off",
    # Keepalives make the server release the locks of a client that has vanished.
    "tcp_keepalives_idle": 30,
    "tcp_keepalives_interval": 10,
    "tcp_keepalives_count": 3,
}


class PostgresPool:
    def __init__(self, database: Database, wait: float) -> None:
        self._database, self._wait = database, wait
        self._connections: ConnectionPool[Raw] = ConnectionPool(
            kwargs=database.options,
            min_size=0,
            max_size=_MAX_CONNECTIONS,
            configure=self._configure,
            reconnect_timeout=_ATTEMPT_SECONDS,
            num_workers=1,
            name=database.name,
            open=True,
        )

    def close(self) -> None:
        self._connections.close()

    @contextmanager
    def transaction(self, begin_sql: str) -> Iterator[Raw]:
        """Yield a connection on which `begin_sql` has started a transaction. Roll back whatever is not committed."""
        raw = self._begin(begin_sql)
        try:
            yield raw
        finally:
            self._release(raw)

    def _begin(self, begin_sql: str) -> Raw:
        """Take a connection and start a transaction on it.

        If the connection is broken, try another: all that were idle during a restart are.
        """
        deadline = time.monotonic() + self._wait + _OUTAGE_SECONDS
        while True:
            raw = self._get_connection()
            try:
                raw.execute(begin_sql, prepare=False)
            except BaseException as error:
                is_dead = raw.broken and isinstance(error, psycopg.Error)
                self._release(raw)
                if not is_dead or time.monotonic() > deadline:
                    raise
            else:
                return raw

    def _get_connection(self) -> Raw:
        start = time.monotonic()
        while True:
            try:
                return self._connections.getconn(_ATTEMPT_SECONDS)
            except PoolTimeout:
                waited = time.monotonic() - start
            if waited > _OUTAGE_SECONDS:
                # The pool does not say why it has no connection. If the server is the cause, this raises that error.
                self._database.connect().close()
            if waited > self._wait + _OUTAGE_SECONDS:
                raise self._database.failure(f"all {_MAX_CONNECTIONS} connections are in use", "Try again.")

    def _release(self, raw: Raw) -> None:
        try:
            raw.rollback()
        except psycopg.OperationalError:  # The server rolls back the transaction of a lost connection.
            raw.close()
        finally:
            self._connections.putconn(raw)

    def _configure(self, raw: Raw) -> None:
        raw.adapters.register_loader("numeric", NumberLoader)
        settings = {**_SETTINGS, "lock_timeout": max(round(self._wait * 1000), 1)}
        raw.execute("; ".join(f"SET {name} = {value}" for name, value in settings.items()))
