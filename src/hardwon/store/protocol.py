"""The interface that both engines implement."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from hardwon.core.caller import Caller
from hardwon.core.record import Record
from hardwon.store.connection import Scopes
from hardwon.store.transaction import Transaction

# How long to wait for a lock by default. Another process may be in the middle of a batch of runs.
WAIT_SECONDS = 60


class Store(Protocol):
    """An open database.

    Threads may share one `Store`, and any number of processes may open the same database. Transactions do not nest.
    Every database failure is raised as a StoreError.
    """

    home: Path
    """hardwon's folder on this machine."""
    name: str
    """The store's name in messages: a path, or a URL without its password."""

    def read(self, caller: Caller) -> AbstractContextManager[Transaction]:
        """Open a read-only transaction, which sees one snapshot of the store."""

    def write(
        self, caller: Caller, scopes: Scopes | None = None, *, dry_run: bool = False
    ) -> AbstractContextManager[Transaction]:
        """Open a write transaction that locks the caller's organization, or only `scopes`.

        No other writer can change what is locked until it ends. To use scopes, call `write_in`, which handles
        NotLockedError. A dry run is rolled back at the end.
        """

    def side_write(self, caller: Caller) -> AbstractContextManager[Transaction]:
        """Open a transaction for a small write that changes no run or record, such as to the conversation log.

        The reader role is enough. Each user has one at a time. It need not wait for a `write`.
        """

    def note_use(self, caller: Caller, records: Iterable[Record]) -> None:
        """Store when records were last used. The reader role is enough. This fails rather than wait for a writer."""

    def wipe(self) -> None:
        """Clear deleted data from the database's files, as far as the engine can."""

    def close(self) -> None: ...
