"""Lessons: which kinds there are, how they are made, and which of them a query may draw on."""

from collections.abc import Collection, Sequence
from enum import auto
from typing import NamedTuple

from hardwon.core.enum_base import Choice
from hardwon.core.kinds import KINDS

WRITTEN_KINDS = tuple(kind for kind, traits in KINDS.items() if traits.is_written)
"""The kinds of lesson that a model writes."""
LESSON_KINDS = frozenset(kind for kind, traits in KINDS.items() if traits.is_lesson)
KEY_WEIGHT = 1.0
"""The weight of a lesson's key. None of its other passages has this weight."""


class LessonOrigin(NamedTuple):
    """Where a lesson was learned. It is stored as a list under `origins` in the record's metadata."""

    project: str
    domain: str
    model: str
    """The model that the agent used."""
    toolchains: Sequence[str]


class Struggle(Choice):
    """How an agent is stuck."""

    FAILING = auto()
    CIRCLING = auto()


class Method(Choice):
    """How lessons are retrieved. All but the first need a store that was built as a pool."""

    DEFAULT = auto()
    PAPER = auto()
    """Memory Transfer Learning, arXiv 2604.14004."""
    RERANK = auto()
    REWRITE = auto()
    """The paper's two ablations."""
    REASONINGBANK = auto()
    AGENTKB = auto()

    @property
    def domains(self) -> "Domains":
        """The domains that a published method uses by default."""
        return {Method.REASONINGBANK: Domains.SAME, Method.AGENTKB: Domains.ALL}.get(self, Domains.OTHER)


class Recipe(Choice):
    """How lessons are made. In the published ones a judge labels every run, and nothing is held or merged."""

    DEFAULT = auto()
    PAPER = auto()
    REASONINGBANK = auto()

    @property
    def is_published(self) -> bool:
        return self is not Recipe.DEFAULT


class Domains(Choice):
    """Which domains' lessons to use, relative to the task's domain."""

    SAME = auto()
    OTHER = auto()
    ALL = auto()


class Pool(NamedTuple):
    """The lessons that a query may draw on."""

    domains: Domains | str | None = None
    """Which domains to use. By default: other domains for the paper's method, the same for ReasoningBank, else all."""
    domain: str | None = None
    """The task's domain. By default that of the project's latest run, or else the project."""
    model: str | None = None
    """Only lessons from the runs of this model."""
    lessons: Collection[str] | None = None
    """Only the lessons with these ids."""

    @classmethod
    def of(cls, given: "Pool | str | None") -> "Pool":
        """Validate and normalise a caller's `pool` argument, which may be just a value of `Domains`."""
        pool = given if isinstance(given, Pool) else cls(given)
        ids = [pool.lessons] if isinstance(pool.lessons, str) else pool.lessons
        return pool._replace(
            domains=pool.domains and Domains(pool.domains), lessons=None if ids is None else frozenset(ids)
        )
