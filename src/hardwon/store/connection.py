"""What the parts ask of an engine.

Their SQL is what SQLite and PostgreSQL have in common, with `?`, `?1` or `:name` for values. Beyond that they may use
`IN {EACH}`, `{UNLESS_GOING}`, and `+column` to keep the planner off that column's index.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from hardwon.core.errors import UsageError
from hardwon.core.record import Scope

# Any number of values as one parameter: `WHERE id IN {EACH}` with `(each(ids),)`.
EACH = "(SELECT value FROM json_each(?))"
# Ends a SELECT for rows that are about to be referred to: it passes over those that another transaction is deleting.
UNLESS_GOING = "/* unless going */"

Values = Sequence[Any] | Mapping[str, Any]
Scopes = Collection[tuple[Scope, str]]
"""Each with its id, such as `(Scope.PROJECT, "acme/shop")`."""


class JsonList(str):
    """A list in JSON, which an engine may pass on as an array."""

    __slots__ = ()


def each(values: Iterable[object]) -> JsonList:
    return JsonList(json.dumps(list(values)))


class Row(Protocol):
    def __getitem__(self, column: int | str, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...


class RowCursor(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


class StoreConnection(Protocol):
    """One that is in a transaction. Its cursors give `Row`s."""

    engine: str
    """The package of the parts that each engine has for itself."""
    locked: Scopes | None
    """The only scopes that the transaction may change. None if it is not limited to any."""

    def execute(self, sql: str, values: Values = ..., /) -> RowCursor: ...
    def executemany(self, sql: str, rows: Iterable[Values], /) -> RowCursor: ...

    def hold(self, lock: str) -> None:
        """Waits for a lock, and has it until the transaction ends."""

    def try_hold(self, lock: str) -> bool:
        """Like `hold`, unless that would have to wait."""


class NotLockedError(Exception):
    """A write was about to change something outside its scopes. `write_in` then starts it again with more locks."""

    def __init__(self, scopes: Scopes | None = None) -> None:
        super().__init__(f"The write has not locked {scopes or 'its whole organization'}.")
        self.scopes = scopes
        """Those that it needs too. None if it needs the whole organization."""


@contextmanager
def refusing_bad_values() -> Iterator[None]:
    """Around a transaction, for what neither engine can be given."""
    try:
        yield
    except UnicodeEncodeError as error:
        raise UsageError(
            f"A text holds {error.object[error.start]!a}, which is no character. Check how it was decoded."
        ) from error
    except OverflowError as error:
        raise UsageError(f"A number is too large for the store: {error}.") from error


# The locks, in the order in which they are taken. A writer of SQLite has them all.


def write_lock(organization: str) -> str:
    """Shared by every `Store.write` that names its scopes. Any other holds it alone."""
    return f"writing {organization}"


def scope_locks(organization: str, scopes: Scopes) -> list[str]:
    """One lock for each scope, in the order in which every writer takes them."""
    return sorted({f"{write_lock(organization)}\x00{scope}\x00{scope_id}" for scope, scope_id in scopes})


def side_write_lock(organization: str) -> str:
    """Shared by every `Store.side_write`. A `write` that changes their tables holds it alone."""
    return f"asides {organization}"


GLOBAL_INDEX = "global index"
"""For the passages of global records, which are the only rows that organizations share."""
