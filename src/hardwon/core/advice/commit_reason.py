"""The advice taken from a commit message: why some code is as it is."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts

SUBJECT_MARK = " — "
"""Separates a commit's subject from a sentence that would make no sense without it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CommitReasonAdvice:
    file: str
    reason: str
    """The sentence of the commit message that gives the reason."""

    def text(self, counts: Counts) -> str:
        return f"A commit to `{self.file}` says: “{self.reason}”"

    def rule(self) -> str:
        return ""

    def quotes(self) -> Iterable[str]:
        return self.reason.split(SUBJECT_MARK, 1)[-1:]
