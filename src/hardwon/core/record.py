"""The record, which is one unit of memory, and the enums that describe it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import auto
from typing import Any, Self

from hardwon.core.enum_base import Choice
from hardwon.core.kinds import Kind as Kind


class Type(Choice):
    """The category of memory that a record belongs to."""

    SEMANTIC = auto()
    EPISODIC = auto()
    PROCEDURAL = auto()
    USER_PREFERENCE = auto()
    PROJECT_KNOWLEDGE = auto()
    TASK_SUMMARY = auto()


class Scope(Choice):
    """Who is given a record."""

    USER = auto()
    PROJECT = auto()
    TEAM = auto()
    ORGANIZATION = auto()
    GLOBAL = auto()


class Sensitivity(Choice):
    PUBLIC = auto()
    INTERNAL = auto()
    CONFIDENTIAL = auto()


class Status(Choice):
    """Where a record is in its life cycle. Only active records are recalled."""

    PENDING = auto()
    ACTIVE = auto()
    DEPRECATED = auto()
    ARCHIVED = auto()


class SourceKind(Choice):
    """Where a record came from, weakest first.

    A newer record replaces one that it contradicts only if its source is at least as strong.
    """

    TASK_SUMMARY = auto()
    """An agent's own account of its work."""
    ISSUE = auto()
    TOOL_OBSERVATION = auto()
    DOCUMENT = auto()
    USER_STATEMENT = auto()
    HUMAN_CONFIRMATION = auto()

    @property
    def is_a_person(self) -> bool:
        return self in (SourceKind.USER_STATEMENT, SourceKind.HUMAN_CONFIRMATION)


@dataclass(frozen=True, slots=True)
class Source:
    """Where a record came from."""

    kind: SourceKind
    reference: str = ""
    """Identifies the particular source, such as a run or "CI build 4312"."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", SourceKind(self.kind))

    def __str__(self) -> str:
        return f"{self.kind} ({self.reference})" if self.reference else self.kind


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One unit of memory, with its scope, confidence, status and expiry."""

    id: str
    kind: Kind
    type: Type
    organization: str
    owner: str
    scope: Scope
    scope_id: str
    content: str
    """The text that an agent would read. It is rendered from the advice and its support, and never parsed."""
    advice: Mapping[str, Any] = field(default_factory=dict)
    """What to do or know, in the fields of its kind. It holds no counts, so more evidence does not change it."""
    cues: tuple[str, ...] = ()
    """When the record is given to an agent; see `core.cue`."""
    source: Source
    confidence: float
    witnesses: int = 1
    """How many independent runs or people support the record."""
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    status: Status = Status.ACTIVE
    artifacts: tuple[str, ...] = ()
    topic: str = ""
    """The key of the record's evidence: an error's signature, an artifact's id, or a command's purpose.

    Empty for a stated note, which rests on testimony instead.
    """
    created: datetime
    updated: datetime
    last_accessed: datetime | None = None
    expires: datetime | None = None
    curated: tuple[str, ...] = ()
    """The fields that a person has set, and that learning therefore leaves alone."""
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def subjects(self) -> tuple[str, ...]:
        """The artifacts that a note is about, without the documents that it was taken from."""
        # Only the strongest of several sources is named, and the others may be documents too.
        others = (".md", ".mdc", ".markdown", ".rst", ".txt", "rules") if self.witnesses > 1 else ()
        return tuple(
            artifact
            for artifact in self.artifacts
            if artifact != self.source.reference and not artifact.endswith(others)
        )

    def has_expired(self, now: datetime) -> bool:
        return self.expires is not None and self.expires <= now

    def curate(self, **values: Any) -> Self:
        """Return a copy with these fields set, and marked as set by a person."""
        return replace(self, **values, curated=tuple(sorted({*self.curated, *values})))

    def held(self, reason: str) -> Self:
        """Return a copy that is pending, with the reason why it is held."""
        return replace(self, status=Status.PENDING, metadata={**self.metadata, "held": reason})

    def released(self) -> Self:
        """Return a copy that is active, without the metadata on why it was held or replaced."""
        metadata = {
            name: value for name, value in self.metadata.items() if name not in ("held", "contradicts", "superseded_by")
        }
        return replace(self, status=Status.ACTIVE, metadata=metadata)


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """An entry in the audit log."""

    subject: str
    """The id of a record or a run."""
    time: datetime
    user: str
    action: str
    reason: str
    before: Mapping[str, Any]
    after: Mapping[str, Any]
    """`before` and `after` hold only the fields that changed."""
    is_automatic: bool = False
    """Whether the change was caused by evidence or by time, rather than made by a person."""
