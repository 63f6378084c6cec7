"""From runs to records: a run gives findings, and the findings on one topic add up to a candidate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from hardwon.core.advice import Advice, Counts
from hardwon.core.cue import Cue
from hardwon.core.record import Kind, Sensitivity, SourceKind, Type
from hardwon.core.run import Outcome, OutcomeSource

RULES_VERSION = 2
"""Of the rules that derive findings and records. Raise it in a release that changes what they derive from the same
runs, or a finding's detail: each store then rebuilds itself."""


class Place(NamedTuple):
    run: str
    step: int
    """Counted from 1."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """What one run shows about one topic."""

    kind: Kind
    topic: str
    run: str
    places: tuple[Place, ...] = ()
    detail: Mapping[str, Any] = field(default_factory=dict)
    """Its shape is the kind's own."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence(Finding):
    """A finding, with what is known today of its run."""

    task: str
    owner: str
    witness: str
    """Retries of one task, and turns of one conversation, are one witness."""
    outcome: Outcome
    outcome_source: OutcomeSource
    environment: str
    time: datetime | None
    arrival: int = 0
    """Higher for a run that was stored later."""
    machine: str = ""
    """Where the run's commands ran: a name from `core.machine_name`, or a container's image.

    The store always gives one.
    """
    person: str = ""
    """Who typed: the owner, unless the log is evidently somebody else's. The store always gives one."""

    @property
    def is_graded_failure(self) -> bool:
        return self.outcome is Outcome.FAILURE and self.outcome_source.is_grade


@dataclass(frozen=True, slots=True)
class EndUserQuestion:
    """An end user's request. A record is found by it as by any passage, but it is quoted only to that user."""

    text: str
    weight: float
    asker: str
    is_shared: bool = True
    """Other users' requests are matched with it too."""


@dataclass(frozen=True, slots=True, kw_only=True)
class IndexKeys:
    """What a record is filed under in the index, beside its cues."""

    anchors: frozenset[str] = frozenset()
    """Looked up exactly; see `signals.index_anchors`."""
    passages: Mapping[str, float] = field(default_factory=dict)
    """Texts that are searched by words and by meaning, each with how much a match counts, from -1 to 1."""
    questions: tuple[EndUserQuestion, ...] = ()

    @property
    def texts(self) -> list[str]:
        return [*self.passages, *(question.text for question in self.questions)]

    def asked_by(self, is_wanted: Callable[[str], bool]) -> "IndexKeys":
        """Keeps only the questions of some users."""
        return replace(self, questions=tuple(question for question in self.questions if is_wanted(question.asker)))


def description(artifact: str, text: str = "") -> str:
    """A passage that tells of an artifact itself. Its first line, the id, sets it apart from the tasks."""
    return f"{artifact}\n{text.removeprefix(f'{artifact}:').strip()}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """A record as the evidence would have it, before the policy has its say."""

    kind: Kind
    type: Type
    topic: str
    variant: str = ""
    """Tells apart several candidates on one topic."""
    advice: Advice
    counts: Counts = field(default_factory=dict)
    """The numbers with which the advice is rendered."""
    cues: Sequence[Cue] = ()
    support: Sequence[Evidence]
    """The evidence for what it says."""
    against: int = 0
    """How many independent runs speak against it."""
    keys: IndexKeys
    artifacts: tuple[str, ...] = ()
    hold: str = ""
    """Why it should wait for a person or for better evidence."""
    source: SourceKind | None = None
    """Whose word a note rests on. The source of any other record follows from its kind."""
    is_opinion: bool = False
    """Only a model's judgement says how its runs ended."""
    user: str = ""
    """The user whom it follows from project to project. If empty, it stays in its own."""
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def witnesses(self) -> int:
        return len({evidence.witness for evidence in self.support})
