"""The interface that both engines implement."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from hardwon.core.caller import Caller
from hardwon.core.record import Record
from hardwon.store.connection import Scopes
from hardwon.store.transaction import Transaction

# Another process may be in the middle of a batch of runs.
WAIT_SECONDS = 60


class Store(Protocol):
    """Threads may share one, and any number of processes its database. Transactions do not nest.

    Whatever goes wrong with the database is raised as a StoreError.
    """

    home: Path
    """hardwon's folder on this machine."""
    name: str
    """For messages: a path, or a URL without its password."""

    def read(self, caller: Caller) -> AbstractContextManager[Transaction]:
        """Sees the store as it was at one moment."""

    def write(
        self, caller: Caller, scopes: Scopes | None = None, *, dry_run: bool = False
    ) -> AbstractContextManager[Transaction]:
        """Locks the caller's organization, or only some of its scopes. What it reads of what it locked stays true.

        Pass scopes through `write_in`, which handles NotLockedError. A dry run is rolled back at its end.
        """

    def side_write(self, caller: Caller) -> AbstractContextManager[Transaction]:
        """A small write that any reader may make and that leaves runs and records alone, such as a conversation's log.

        A user has one at a time. It need not wait for a `write`.
        """

    def note_use(self, caller: Caller, records: Iterable[Record]) -> None:
        """Any reader may do this. It fails rather than wait for a writer."""

    def wipe(self) -> None:
        """Clears the database's files of what was deleted, as far as the engine can."""

    def close(self) -> None: ...
