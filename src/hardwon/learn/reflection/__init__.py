"""Reflection: a chat model reads one conversation, and says what is worth knowing in the next.

`conversation_digest` and `related_records` choose what the model reads, `reply_parsing` asks it, `grounding` checks its
answer against the log, `note_acceptance` turns what holds into `findings` of the runs, and `records` adds those up to
records.
"""

from collections.abc import Iterable

from hardwon.core.evidence import Finding
from hardwon.learn.reflection.records import summarise
from hardwon.learn.thread_analysis import ThreadAnalysis

__all__ = ["extract", "summarise"]


def extract(analysis: ThreadAnalysis) -> Iterable[Finding]:
    """Nothing: only a model makes these findings."""
    return ()
