"""Reflection: a chat model reads one conversation, and says what is worth knowing in the next.

`digest` and `related` choose what the model reads, `reply` asks it, `grounding` checks its answer against the log,
`acceptance` turns what holds into `findings` of the runs, and `notes` adds those up to records.
"""

from collections.abc import Iterable

from hardwon.core.evidence import Finding
from hardwon.learn.reflection.notes import summarise
from hardwon.learn.story import Story

__all__ = ["extract", "summarise"]


def extract(story: Story) -> Iterable[Finding]:
    """Nothing: only a model makes these findings."""
    return ()
