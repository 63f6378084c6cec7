"""Extract findings from runs, and summarise the evidence on a topic into candidates.

There is one module per kind of record. Nothing in this package writes to the store.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Protocol, cast

from hardwon.core.evidence import Candidate, Evidence, Finding
from hardwon.core.kinds import KINDS, learner_of
from hardwon.learn import note
from hardwon.learn.outcome_from_tests import tested_outcome
from hardwon.learn.personal_values import without_personal_values
from hardwon.learn.thread_analysis import ThreadAnalysis, analyse_threads

__all__ = ["analyse_threads", "extract", "summarise", "tested_outcome"]


class _Learner(Protocol):
    """The functions that each learner module defines."""

    def extract(self, analysis: ThreadAnalysis) -> Iterable[Finding]: ...

    def summarise(self, evidence: Sequence[Evidence]) -> Iterable[Candidate]: ...


@cache
def _learner(module: str) -> _Learner:
    return cast("_Learner", import_module(f"{__name__}.{module}"))


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Run every learner on a thread and yield its findings."""
    modules = dict.fromkeys(learner.module for traits in KINDS.values() for learner in traits.learners)
    yield from without_personal_values(
        (found for module in modules for found in _learner(module).extract(analysis)), analysis
    )
    # Findings about notes are summarised into events for the gate, not into candidates: see `note.events`.
    yield from note.extract(analysis)


def summarise(evidence: Sequence[Evidence]) -> list[Candidate]:
    """Return the candidates that the evidence on one topic supports, which may be none yet."""
    if not evidence:
        return []
    return list(_learner(learner_of(evidence[0].kind, evidence[0].topic).module).summarise(evidence))
