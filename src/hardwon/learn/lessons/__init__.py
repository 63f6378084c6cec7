"""The lessons that a chat model writes of a run: workflows, summaries and insights.

They are kept among the run's findings, so they go wherever those go and end when the run does.
"""

from collections.abc import Iterable

from hardwon.core.evidence import Finding
from hardwon.learn.lessons.records import summarise
from hardwon.learn.thread_analysis import ThreadAnalysis

__all__ = ["extract", "summarise"]


def extract(analysis: ThreadAnalysis) -> Iterable[Finding]:
    """Rules find none. `findings.carry_over` carries over what a model wrote."""
    return ()
