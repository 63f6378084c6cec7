"""The learner for the lessons that a chat model writes about a run: workflows, summaries and insights.

They are stored among the run's findings, so they are copied and deleted together with the run.
"""

from collections.abc import Iterable

from hardwon.core.evidence import Finding
from hardwon.learn.lessons.records import summarise
from hardwon.learn.thread_analysis import ThreadAnalysis

__all__ = ["extract", "summarise"]


def extract(analysis: ThreadAnalysis) -> Iterable[Finding]:
    """Return nothing, since rules find no lessons. `findings.carry_over` preserves those that a model wrote."""
    return ()
