"""A record: one unit of memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import auto
from typing import Any, Self

from hardwon.core.enum_base import Choice
from hardwon.core.kinds import Kind as Kind


class Type(Choice):
    SEMANTIC = auto()
    EPISODIC = auto()
    PROCEDURAL = auto()
    USER_PREFERENCE = auto()
    PROJECT_KNOWLEDGE = auto()
    TASK_SUMMARY = auto()


class Scope(Choice):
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
    PENDING = auto()
    ACTIVE = auto()
    DEPRECATED = auto()
    ARCHIVED = auto()


class SourceKind(Choice):
    """A newer record replaces one that it contradicts only if its source is at least as strong."""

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
    kind: SourceKind
    reference: str = ""
    """Which one of that kind, such as a run or "CI build 4312"."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", SourceKind(self.kind))

    def __str__(self) -> str:
        return f"{self.kind} ({self.reference})" if self.reference else self.kind


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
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
    """What to do or know, in the fields of its kind. It holds no counts, so more evidence leaves it as it is."""
    cues: tuple[str, ...] = ()
    """When it is given; see `core.cue`."""
    source: Source
    confidence: float
    witnesses: int = 1
    """How many independent runs or people bear it out."""
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    status: Status = Status.ACTIVE
    artifacts: tuple[str, ...] = ()
    topic: str = ""
    """Names the evidence behind it: an error's signature, an artifact's id, what a command is for.

    Empty for a note, which rests on testimony instead.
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
        """The artifacts that a note is about, without the documents in which it stands."""
        # Of several sources only the strongest is named, and the others may be documents too.
        others = (".md", ".mdc", ".markdown", ".rst", ".txt", "rules") if self.witnesses > 1 else ()
        return tuple(own for own in self.artifacts if own != self.source.reference and not own.endswith(others))

    def has_expired(self, now: datetime) -> bool:
        return self.expires is not None and self.expires <= now

    def curate(self, **values: Any) -> Self:
        return replace(self, **values, curated=tuple(sorted({*self.curated, *values})))

    def held(self, reason: str) -> Self:
        return replace(self, status=Status.PENDING, metadata={**self.metadata, "held": reason})

    def released(self) -> Self:
        metadata = {
            name: value for name, value in self.metadata.items() if name not in ("held", "contradicts", "superseded_by")
        }
        return replace(self, status=Status.ACTIVE, metadata=metadata)


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """An entry of the audit."""

    subject: str
    """The id of a record or a run."""
    time: datetime
    user: str
    action: str
    reason: str
    before: Mapping[str, Any]
    after: Mapping[str, Any]
    """The fields that changed."""
    is_automatic: bool = False
    """It followed from evidence or from time, and nobody chose it."""
