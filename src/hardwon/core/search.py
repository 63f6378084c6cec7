"""A person's search among records, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import auto

from hardwon.core.enum_base import Choice
from hardwon.core.record import Kind, Record, Scope, Status


class Order(Choice):
    """What comes first."""

    ATTESTED = auto()
    RECENT = auto()
    CONFIDENT = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Search:
    """A filter that is left empty lets everything through."""

    words: tuple[str, ...] = ()
    """Each stands somewhere in the content, in any case, or begins the id."""
    ids: tuple[str, ...] = ()
    """These match whatever the words."""
    kinds: frozenset[Kind] = frozenset()
    statuses: frozenset[Status] = frozenset()
    scopes: frozenset[Scope] = frozenset()
    order: Order = Order.ATTESTED
    limit: int
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Page:
    records: Sequence[Record]
    total: int
    """How many match, on all pages."""


@dataclass(frozen=True, slots=True)
class Count:
    scope: Scope
    scope_id: str
    kind: Kind
    status: Status
    number: int
