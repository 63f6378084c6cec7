"""The connection interface that each engine provides to the parts of a transaction, and the names of the locks.

The parts write the SQL that SQLite and PostgreSQL have in common, with `?`, `?1` or `:name` for values. They may also
use `IN {EACH}`, `{SKIP_DELETING}`, and `+column` to stop the planner from using that column's index.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from hardwon.core.errors import UsageError
from hardwon.core.record import Scope

# Passes a list of any length as one parameter: `WHERE id IN {EACH}` with `(each(ids),)`.
EACH = "(SELECT value FROM json_each(?))"
# Append this to a SELECT of rows that a foreign key will refer to. It skips rows that another transaction is deleting.
SKIP_DELETING = "/* skip deleting */"

Values = Sequence[Any] | Mapping[str, Any]
Scopes = Collection[tuple[Scope, str]]
"""Pairs of a scope and its id, such as `(Scope.PROJECT, "acme/shop")`."""


class JsonList(str):
    """A JSON-encoded list. The type tells an engine that it may send the value as an array."""

    __slots__ = ()


def each(values: Iterable[object]) -> JsonList:
    """Encode values as the parameter of `IN {EACH}`."""
    return JsonList(json.dumps(list(values)))


class Row(Protocol):
    """A result row, indexed by column number or name."""

    def __getitem__(self, column: int | str, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...


class RowCursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


class StoreConnection(Protocol):
    """A database connection with an open transaction. Its cursors return `Row`s."""

    engine: str
    """The name of the subpackage with the engine's own parts: `sqlite` or `postgres`."""
    locked: Scopes | None
    """The scopes that the transaction may change, or None if it is not limited to particular scopes."""

    def execute(self, sql: str, values: Values = ..., /) -> RowCursor: ...
    def executemany(self, sql: str, rows: Iterable[Values], /) -> RowCursor: ...

    def acquire_lock(self, lock: str) -> None:
        """Wait for a named lock, and hold it until the transaction ends."""

    def try_acquire_lock(self, lock: str) -> bool:
        """Take a named lock if it is free, and return whether it was taken."""


class NotLockedError(Exception):
    """A write was about to change a scope that it has not locked. `write_in` retries it with more locks."""

    def __init__(self, scopes: Scopes | None = None) -> None:
        super().__init__(f"The write has not locked {scopes or 'its whole organization'}.")
        self.scopes = scopes
        """The additional scopes to lock, or None if the write needs the whole organization."""


@contextmanager
def reject_unstorable_values() -> Iterator[None]:
    """Raise UsageError for values that neither engine can store: lone surrogates and integers beyond 64 bits."""
    try:
        yield
    except UnicodeEncodeError as error:
        raise UsageError(
            f"A text holds {error.object[error.start]!a}, which is no character. Check how it was decoded."
        ) from error
    except OverflowError as error:
        raise UsageError(f"A number is too large for the store: {error}.") from error


# The names of the locks, in the order in which they are taken. On SQLite, a writer implicitly holds all of them.


def write_lock(organization: str) -> str:
    """Return the name of an organization's write lock.

    A `Store.write` with scopes takes it in shared mode, and one without scopes takes it exclusively.
    """
    return f"writing {organization}"


def scope_locks(organization: str, scopes: Scopes) -> list[str]:
    """Return the names of the scopes' locks, sorted so that every writer takes them in the same order."""
    return sorted({f"{write_lock(organization)}\x00{scope}\x00{scope_id}" for scope, scope_id in scopes})


def side_write_lock(organization: str) -> str:
    """Return the name of an organization's lock for side writes.

    Every `Store.side_write` takes it in shared mode. A `write` that changes the same tables takes it exclusively.
    """
    return f"asides {organization}"


GLOBAL_INDEX = "global index"
"""The lock for the passages of global records, which are the only rows that organizations share."""
