"""Runs to findings, and evidence to candidates. One module per kind; nothing here writes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol

from hardwon.core.evidence import Candidate, Evidence, Finding
from hardwon.core.lesson import WRITTEN_KINDS
from hardwon.core.record import Kind
from hardwon.learn import artifact, command, lessons, note, pair, pitfall, trajectory
from hardwon.learn.outcome import tested_outcome
from hardwon.learn.story import Story, stories

__all__ = ["extract", "stories", "summarise", "tested_outcome"]


class _Learner(Protocol):
    def extract(self, story: Story) -> Iterable[Finding]: ...

    def summarise(self, evidence: Sequence[Evidence]) -> Iterable[Candidate]: ...


_LEARNERS: dict[Kind, _Learner] = {
    Kind.PITFALL: pitfall,
    Kind.COMMAND: command,
    Kind.ARTIFACT: artifact,
    Kind.PAIR: pair,
    Kind.TRAJECTORY: trajectory,
    **dict.fromkeys(WRITTEN_KINDS, lessons),
}


def extract(story: Story) -> Iterator[Finding]:
    for learner in _LEARNERS.values():
        yield from learner.extract(story)
    # What people said adds up to events for the gate, not to candidates: see `note.events`.
    yield from note.extract(story)


def summarise(evidence: Sequence[Evidence]) -> list[Candidate]:
    """What all the evidence on one topic adds up to, which may be nothing yet."""
    return list(_LEARNERS[evidence[0].kind].summarise(evidence)) if evidence else []
