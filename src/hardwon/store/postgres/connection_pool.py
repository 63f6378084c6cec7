"""Connections that are shared among threads, and made anew when the server has been away."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg_pool import ConnectionPool, PoolTimeout

from hardwon.store.postgres.connection import Raw
from hardwon.store.postgres.database import Database
from hardwon.store.postgres.dialect import NumberLoader

# Python cannot keep more busy, and PostgreSQL's default of 100 then serves half a dozen processes.
_MOST_CONNECTIONS = 12
# Long enough for a restart to pass unnoticed, and short enough for a server to answer that it cannot serve.
_OUTAGE_SECONDS = 3
# The pool tries to connect only when it is asked, so that no back-off outlasts an outage.
_ASK_SECONDS = 1
_SETTINGS = {
    # The parts' queries are written for their indexes, and a prepared plan is kept while its table grows.
    "enable_seqscan": "off",
    "jit": "off",
    # The server lets go of the locks of a client that has vanished.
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
            max_size=_MOST_CONNECTIONS,
            configure=self._configure,
            reconnect_timeout=_ASK_SECONDS,
            num_workers=1,
            name=database.name,
            open=True,
        )

    def close(self) -> None:
        self._connections.close()

    @contextmanager
    def transaction(self, opening: str) -> Iterator[Raw]:
        """Runs the statements that begin one. What is not committed by the end is rolled back."""
        raw = self._begun(opening)
        try:
            yield raw
        finally:
            self._give_back(raw)

    def _begun(self, opening: str) -> Raw:
        """Beginning is also the test of a connection: all that were idle during a restart are dead."""
        deadline = time.monotonic() + self._wait + _OUTAGE_SECONDS
        while True:
            raw = self._borrow()
            try:
                raw.execute(opening, prepare=False)
            except BaseException as error:
                is_dead = raw.broken and isinstance(error, psycopg.Error)
                self._give_back(raw)
                if not is_dead or time.monotonic() > deadline:
                    raise
            else:
                return raw

    def _borrow(self) -> Raw:
        start = time.monotonic()
        while True:
            try:
                return self._connections.getconn(_ASK_SECONDS)
            except PoolTimeout:
                waited = time.monotonic() - start
            if waited > _OUTAGE_SECONDS:
                # The pool does not tell why it has none. If the server is the reason, this raises it.
                self._database.connect().close()
            if waited > self._wait + _OUTAGE_SECONDS:
                raise self._database.failure(f"all {_MOST_CONNECTIONS} connections are in use", "Try again.")

    def _give_back(self, raw: Raw) -> None:
        try:
            raw.rollback()
        except psycopg.OperationalError:  # The server rolls back for a connection that is lost.
            raw.close()
        finally:
            self._connections.putconn(raw)

    def _configure(self, raw: Raw) -> None:
        raw.adapters.register_loader("numeric", NumberLoader)
        settings = {**_SETTINGS, "lock_timeout": max(round(self._wait * 1000), 1)}
        raw.execute("; ".join(f"SET {name} = {value}" for name, value in settings.items()))
