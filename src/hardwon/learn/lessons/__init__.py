"""The lessons that a chat model writes of a run: workflows, summaries and insights.

They are kept among the run's findings, so they go wherever those go and end when the run does.
"""

from collections.abc import Iterable

from hardwon.core.evidence import Finding
from hardwon.learn.lessons.wording import summarise
from hardwon.learn.story import Story

__all__ = ["extract", "summarise"]


def extract(story: Story) -> Iterable[Finding]:
    """Rules find none. `findings.kept` carries over what a model wrote."""
    return ()
