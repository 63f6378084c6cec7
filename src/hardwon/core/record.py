"""A record: one unit of memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import auto
from typing import Any

from hardwon.core.choice import Choice


class Kind(Choice):
    PITFALL = auto()
    COMMAND = auto()
    ARTIFACT = auto()
    PAIR = auto()
    TRAJECTORY = auto()
    WORKFLOW = auto()
    SUMMARY = auto()
    INSIGHT = auto()
    NOTE = auto()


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


class Source(Choice):
    """Where a record comes from."""

    TASK_SUMMARY = auto()
    ISSUE = auto()
    TOOL_OBSERVATION = auto()
    DOCUMENT = auto()
    USER_STATEMENT = auto()
    HUMAN_CONFIRMATION = auto()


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
    """The text that an agent would read."""
    source: Source
    reference: str = ""
    """Which one of that source, such as a run or "CI build 4312"."""
    confidence: float
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    status: Status = Status.ACTIVE
    artifacts: tuple[str, ...] = ()
    topic: str = ""
    """Names the evidence behind it: an error's signature, an artifact's id, what a command is for."""
    created: datetime
    updated: datetime
    last_accessed: datetime | None = None
    expires: datetime | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """An entry of a record's history."""

    time: datetime
    user: str
    action: str
    reason: str
    before: Mapping[str, Any]
    after: Mapping[str, Any]
    """The fields that changed."""
