"""The types between runs and records: a run yields findings, and the findings on one topic make a candidate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from hardwon.core.advice import Advice, Counts
from hardwon.core.cue import Cue
from hardwon.core.record import Kind, Sensitivity, SourceKind, Type
from hardwon.core.run import Outcome, OutcomeSource

RULES_VERSION = 2
"""The version of the rules that derive findings and records.

Raise it in a release that changes what they derive from the same runs, or a finding's detail. Each store then rebuilds
itself.
"""


class Place(NamedTuple):
    """A reference to one step of a run."""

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
    """Data whose shape is defined by the kind's learner."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence(Finding):
    """A finding, together with the current facts about its run."""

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
    """Who typed the requests: the owner, unless the log is evidently somebody else's. The store always gives one."""

    @property
    def is_graded_failure(self) -> bool:
        return self.outcome is Outcome.FAILURE and self.outcome_source.is_grade


@dataclass(frozen=True, slots=True)
class EndUserQuestion:
    """An end user's request. It is indexed like any passage, but quoted only to that user."""

    text: str
    weight: float
    asker: str
    is_shared: bool = True
    """Whether other users' requests are matched against it too."""


@dataclass(frozen=True, slots=True, kw_only=True)
class IndexKeys:
    """The keys under which a record is indexed, apart from its cues."""

    anchors: frozenset[str] = frozenset()
    """Keys that are looked up exactly; see `signals.index_anchors`."""
    passages: Mapping[str, float] = field(default_factory=dict)
    """Texts for keyword and semantic search, each with the weight of a match, from -1 to 1."""
    questions: tuple[EndUserQuestion, ...] = ()

    @property
    def texts(self) -> list[str]:
        return [*self.passages, *(question.text for question in self.questions)]

    def asked_by(self, is_wanted: Callable[[str], bool]) -> "IndexKeys":
        """Return a copy with only the questions of the users that `is_wanted` accepts."""
        return replace(self, questions=tuple(question for question in self.questions if is_wanted(question.asker)))


def description(artifact: str, text: str = "") -> str:
    """Return a passage that describes an artifact. Its first line is the id, which tells it from a task's passage."""
    return f"{artifact}\n{text.removeprefix(f'{artifact}:').strip()}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """A record proposed by the evidence, before the gate decides on it."""

    kind: Kind
    type: Type
    topic: str
    variant: str = ""
    """Distinguishes several candidates on one topic."""
    advice: Advice
    counts: Counts = field(default_factory=dict)
    """The numbers with which the advice is rendered."""
    cues: Sequence[Cue] = ()
    support: Sequence[Evidence]
    """The evidence that supports the advice."""
    against: int = 0
    """How many independent runs contradict the advice."""
    keys: IndexKeys
    artifacts: tuple[str, ...] = ()
    hold: str = ""
    """The reason, if any, to hold the record for review or for better evidence."""
    source: SourceKind | None = None
    """The source of a note. The source of any other record follows from its kind."""
    is_opinion: bool = False
    """Whether its runs' outcomes were judged only by a model."""
    user: str = ""
    """The user whom the record follows from project to project. If empty, it stays in its own project."""
    sensitivity: Sensitivity = Sensitivity.INTERNAL
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def witnesses(self) -> int:
        return len({evidence.witness for evidence in self.support})
