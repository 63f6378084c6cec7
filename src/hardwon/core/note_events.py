"""The events that may become notes (statements, documents and CI results), and the gate's decisions on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import auto

from hardwon.core.artifact import State
from hardwon.core.cue import normalise_cues
from hardwon.core.enum_base import Choice
from hardwon.core.errors import UsageError
from hardwon.core.evidence import IndexKeys
from hardwon.core.record import Record, Scope, Sensitivity, Source, SourceKind, Type
from hardwon.core.times import parse_expiry

_USER_SOURCE = Source(SourceKind.USER_STATEMENT)


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A statement submitted to the gate. The gate fills in the fields that are None."""

    text: str
    source: Source = _USER_SOURCE
    is_request: bool = False
    """Whether somebody asked for it to be remembered. A person's request is rejected only for secrets or size."""
    type: Type | None = None
    scope: Scope | None = None
    scope_id: str | None = None
    confidence: float | None = None
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    expires: datetime | None = None
    artifacts: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    """When the note is to be given; see `core.cue`. If empty, the gate derives cues from the text."""
    states: tuple[State, ...] = ()
    """Snapshots of the artifacts at the time of the statement."""
    hold: str = ""
    """The reason, if any, why a person should review the note before it is used."""
    run: str = ""
    """The stored run in which it was said."""
    witness: str = ""
    """Statements with the same witness count once. Defaults to who said it, and where."""
    time: datetime | None = None
    """When it was said, if not now."""
    id: str = ""
    """An idempotency key, so that an event which reaches a server twice counts once."""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or not isinstance(self.source, Source):
            raise UsageError("A statement is text, and its source is a Source, such as Source('user_statement').")
        for name, choice in (("type", Type), ("scope", Scope), ("sensitivity", Sensitivity)):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, choice(value))
        if self.expires is not None:
            object.__setattr__(self, "expires", parse_expiry(self.expires))
        object.__setattr__(self, "artifacts", _ids(self.artifacts))
        object.__setattr__(self, "cues", normalise_cues(self.cues))
        if self.confidence is not None and not 0 <= self.confidence <= 1:
            raise UsageError(f"The confidence is {self.confidence}; it must be from 0 to 1.")


@dataclass(frozen=True, slots=True, kw_only=True)
class CiResult:
    """The result of a CI build. Only a confirmed cause is stored, and never the log."""

    build: str
    cause: str = ""
    """Why the build failed and what to do about it, worded so that it also applies to later changes."""
    is_confirmed: bool = False
    """Whether the cause was confirmed, by a person or by a build that then passed."""
    log: str = ""
    confidence: float | None = None
    artifacts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "artifacts", _ids(self.artifacts))


def _ids(given: Iterable[str]) -> tuple[str, ...]:
    """Return ids as a tuple. A single string is one id, and not a sequence of characters."""
    return (given,) if isinstance(given, str) else tuple(given)


@dataclass(frozen=True, slots=True, kw_only=True)
class Testimony:
    """One occasion on which a note was stated or contradicted."""

    id: str
    text: str
    source: Source
    user: str
    witness: str
    run: str = ""
    confidence: float
    agrees: bool = True
    time: datetime


@dataclass(frozen=True, slots=True)
class ImportedRecord:
    """A record from another store."""

    record: Record
    keys: IndexKeys
    testimony: tuple[Testimony, ...]
    for_review: bool
    neighbours: frozenset[str] = frozenset()
    """The ids of the notes that existed before the import. Notes from the same export need not be compared again."""


class Ruling(Choice):
    """What the gate can do with a statement."""

    REJECTED = auto()
    HELD = auto()
    WRITTEN = auto()
    MERGED = auto()
    SUPERSEDED = auto()


@dataclass(frozen=True, slots=True)
class Decision:
    """What the gate did, or in a dry run would do."""

    decision: Ruling
    reason: str
    record: Record | None = None
    is_change: bool = True
    """Whether the store was changed."""

    @property
    def id(self) -> str | None:
        return self.record.id if self.record else None
