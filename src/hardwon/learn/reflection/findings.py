"""Store a reflection as findings of the runs that it quotes, so that it is copied and deleted together with them.

Apart from verdicts on pitfalls and proposed pairs, the findings are of the kind `note`, and a topic's prefix identifies
the type of their detail.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import auto
from typing import NamedTuple, Self

import msgspec

from hardwon.core.advice.reflection import Category
from hardwon.core.enum_base import Choice
from hardwon.core.evidence import Finding, Place
from hardwon.core.record import Kind, Scope, Sensitivity, Type
from hardwon.core.run import Run
from hardwon.learn.pitfall import is_judgement

REFLECTED = "reflection:"
NOTE = f"{REFLECTED}note:"
"""The topic prefix for each `ReflectedStatement` about one note of the project."""
TESTIMONY = f"{REFLECTED}testimony:"
"""The topic prefix for a `ReflectedTestimony`."""
RETIREMENT = f"{REFLECTED}retirement:"
"""The topic prefix for each `ReflectedRetirement` of the record whose id follows."""
_PROGRESS = f"{REFLECTED}read:"


class QuoteBasis(Choice):
    """The source of a quotation, from weakest to strongest."""

    AGENT = auto()
    STEP = auto()
    PERSON = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class ReflectedStatement:
    """What one conversation says about a note.

    Without a text it confirms the note. Without a quotation it only affects the note's cues.
    """

    quote: str = ""
    basis: QuoteBasis = QuoteBasis.AGENT
    text: str = ""
    category: Category = Category.CONVENTION
    reason: str = ""
    cues: tuple[str, ...] = ()
    cites: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The files that it describes, each with the names in that file on which the text relies."""
    is_local: bool = False
    """Whether it is true of only one machine."""
    inherited: tuple[str, ...] = ()
    """The cues of a duplicate habit that this note replaces."""
    fired: tuple[str, ...] = ()
    """The note's cues that fired in the conversation."""
    was_idle: bool = False
    """Whether the note's subject never came up although those cues fired."""
    model: str = ""
    sensitivity: Sensitivity = Sensitivity.INTERNAL


@dataclass(frozen=True, slots=True, kw_only=True)
class ReflectedTestimony:
    """A user's statement found by reflection. It goes to the gate as an event, like one that the rules find."""

    quote: str
    text: str
    type: Type
    scope: Scope
    cues: tuple[str, ...] = ()
    hold: str = ""
    sensitivity: Sensitivity = Sensitivity.INTERNAL


@dataclass(frozen=True, slots=True, kw_only=True)
class ReflectedRetirement:
    """A conversation's evidence that a record is wrong or has been replaced."""

    quote: str = ""
    is_replaced: bool
    """Whether a note replaces it. If so, more evidence does not bring it back."""


class ReflectionProgress(NamedTuple):
    """How much of a run has been reflected on."""

    steps: int = 0
    said: int = 0

    @classmethod
    def whole(cls, run: Run) -> Self:
        return cls(len(run.steps), len(run.said))

    @classmethod
    def among(cls, findings: Iterable[Finding]) -> Self | None:
        """Return the progress stored in a run's findings, or None if it has never been reflected on."""
        return next((cls(**each.detail) for each in findings if each.topic.startswith(_PROGRESS)), None)

    def put_in(self, findings: Iterable[Finding], run_id: str) -> list[Finding]:
        """Return the findings with this progress in place of any earlier one."""
        marker = Finding(kind=Kind.NOTE, topic=f"{_PROGRESS}{run_id}", run=run_id, detail=self._asdict())
        return [*(each for each in findings if each.topic != marker.topic), marker]


def finding(
    topic: str,
    run: str,
    detail: ReflectedStatement | ReflectedTestimony | ReflectedRetirement,
    place: Place | None = None,
) -> Finding:
    places = (place,) if place else ()
    return Finding(kind=Kind.NOTE, topic=topic, run=run, places=places, detail=msgspec.to_builtins(detail))


def is_reflected(finding: Finding) -> bool:
    """Return whether a finding came from reflection, and so cannot be derived again by the rules."""
    is_own_topic = finding.kind is Kind.NOTE and finding.topic.startswith(REFLECTED)
    return is_own_topic or is_judgement(finding) or "is_proposed" in finding.detail
