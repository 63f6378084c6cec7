"""How a reflection is kept: as findings of the runs that it quotes, so that it goes wherever they go.

Apart from verdicts on pitfalls and proposed pairs, they are of the kind `note`, and a topic's prefix tells their form.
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
"""Each `ReflectedStatement` about one note of the project."""
TESTIMONY = f"{REFLECTED}testimony:"
"""A person's `ReflectedTestimony` for a note that the gate for statements keeps."""
RETIREMENT = f"{REFLECTED}retirement:"
"""Each `ReflectedRetirement` of the record whose id follows."""
_RECEIPT = f"{REFLECTED}read:"


class QuoteBasis(Choice):
    """What a quotation is, weakest first."""

    AGENT = auto()
    STEP = auto()
    PERSON = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class ReflectedStatement:
    """What one conversation says of a note. Without a text it confirms the note; without a quotation it only bears
    on the note's cues."""

    quote: str = ""
    basis: QuoteBasis = QuoteBasis.AGENT
    text: str = ""
    category: Category = Category.CONVENTION
    reason: str = ""
    cues: tuple[str, ...] = ()
    cites: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The files that it describes, each with the names in it that the text relies on."""
    is_local: bool = False
    """It is true of one machine."""
    inherited: tuple[str, ...] = ()
    """The cues of a habit that the note says too, and stands in for."""
    fired: tuple[str, ...] = ()
    was_idle: bool = False
    """Those cues fired, and the note's subject never came up."""
    model: str = ""
    sensitivity: Sensitivity = Sensitivity.INTERNAL


@dataclass(frozen=True, slots=True, kw_only=True)
class ReflectedTestimony:
    quote: str
    text: str
    type: Type
    scope: Scope
    cues: tuple[str, ...] = ()
    hold: str = ""
    sensitivity: Sensitivity = Sensitivity.INTERNAL


@dataclass(frozen=True, slots=True, kw_only=True)
class ReflectedRetirement:
    quote: str = ""
    is_replaced: bool
    """A note says it better, so more evidence for it does not bring it back."""


class ReflectionProgress(NamedTuple):
    """How much of a run has been reflected on."""

    steps: int = 0
    said: int = 0

    @classmethod
    def whole(cls, run: Run) -> Self:
        return cls(len(run.steps), len(run.said))

    @classmethod
    def among(cls, findings: Iterable[Finding]) -> Self | None:
        return next((cls(**each.detail) for each in findings if each.topic.startswith(_RECEIPT)), None)

    def put_in(self, findings: Iterable[Finding], run_id: str) -> list[Finding]:
        receipt = Finding(kind=Kind.NOTE, topic=f"{_RECEIPT}{run_id}", run=run_id, detail=self._asdict())
        return [*(each for each in findings if each.topic != receipt.topic), receipt]


def finding(
    topic: str,
    run: str,
    detail: ReflectedStatement | ReflectedTestimony | ReflectedRetirement,
    place: Place | None = None,
) -> Finding:
    places = (place,) if place else ()
    return Finding(kind=Kind.NOTE, topic=topic, run=run, places=places, detail=msgspec.to_builtins(detail))


def is_reflected(finding: Finding) -> bool:
    """Whether reflection made a finding, so that rules cannot make it again."""
    is_own_topic = finding.kind is Kind.NOTE and finding.topic.startswith(REFLECTED)
    return is_own_topic or is_judgement(finding) or "is_proposed" in finding.detail
