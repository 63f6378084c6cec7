"""Types for filtering, sorting and paging through records."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import auto

from hardwon.core.enum_base import Choice
from hardwon.core.record import Kind, Record, Scope, Status


class Order(Choice):
    """The sort order: by number of witnesses, by recency or by confidence."""

    ATTESTED = auto()
    RECENT = auto()
    CONFIDENT = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Search:
    """The filters and the page of a search among records. An empty filter matches everything."""

    words: tuple[str, ...] = ()
    """Each word must occur in the content, in any case, or be a prefix of the id."""
    ids: tuple[str, ...] = ()
    """The ids of records that match regardless of `words`."""
    kinds: frozenset[Kind] = frozenset()
    statuses: frozenset[Status] = frozenset()
    scopes: frozenset[Scope] = frozenset()
    order: Order = Order.ATTESTED
    limit: int
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Page:
    """One page of the records that match a search."""

    records: Sequence[Record]
    total: int
    """How many records match, on all pages."""


@dataclass(frozen=True, slots=True)
class Count:
    """The number of records with one scope, kind and status."""

    scope: Scope
    scope_id: str
    kind: Kind
    status: Status
    number: int
