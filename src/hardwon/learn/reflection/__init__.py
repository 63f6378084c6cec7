"""Reflection: a chat model reads one conversation, and says what is worth knowing in the next.

`conversation_digest` and `related_records` choose what the model reads, and `reply_parsing` asks it. `grounding` checks
its answer against the log, `note_acceptance` turns the notes that pass into `findings` of the runs, and `records`
summarises those into candidates.
"""

from collections.abc import Iterable

from hardwon.core.evidence import Finding
from hardwon.learn.reflection.records import summarise
from hardwon.learn.thread_analysis import ThreadAnalysis

__all__ = ["extract", "summarise"]


def extract(analysis: ThreadAnalysis) -> Iterable[Finding]:
    """Return nothing, since only a model makes these findings."""
    return ()
