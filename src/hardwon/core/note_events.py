"""What may become a note: something said, read in a document, or shown by CI."""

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

_A_PERSON = Source(SourceKind.USER_STATEMENT)


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """A statement on its way to the gate. What is left as None, the gate decides."""

    text: str
    source: Source = _A_PERSON
    is_request: bool = False
    """Somebody asked for it to be remembered. A person's request is refused only for secrets or size."""
    type: Type | None = None
    scope: Scope | None = None
    scope_id: str | None = None
    confidence: float | None = None
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    expires: datetime | None = None
    artifacts: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()
    """When the note is to be given; see `core.cue`. With none, the gate works them out from its words."""
    states: tuple[State, ...] = ()
    """How those artifacts were when it was said."""
    hold: str = ""
    """Why a person should look at it before it is used."""
    run: str = ""
    """The stored run in which it was said."""
    witness: str = ""
    """Statements with the same witness count once. Defaults to who said it, and where."""
    time: datetime | None = None
    """When it was said, if not now."""
    id: str = ""
    """Names this one occasion, so that an event which reaches a server twice counts once."""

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
    """A build, and what was found out about it. Only a confirmed cause is kept, and never the log."""

    build: str
    cause: str = ""
    """Why it failed, and what to do about it, in words that will hold for the next change."""
    is_confirmed: bool = False
    """A person, or a build that then passed, bore the cause out."""
    log: str = ""
    confidence: float | None = None
    artifacts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "artifacts", _ids(self.artifacts))


def _ids(given: Iterable[str]) -> tuple[str, ...]:
    """One id by itself would otherwise be taken for its letters."""
    return (given,) if isinstance(given, str) else tuple(given)


@dataclass(frozen=True, slots=True, kw_only=True)
class Testimony:
    """One occasion on which a note was said, or contradicted."""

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
    """The ids of the notes that were here before. Those of one export have been compared already."""


class Ruling(Choice):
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
    """False if the store is as it was."""

    @property
    def id(self) -> str | None:
        return self.record.id if self.record else None
