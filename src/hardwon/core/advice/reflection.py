"""The advice of a note that a model wrote after reading a conversation."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import auto

from hardwon.core.advice import Counts
from hardwon.core.enum_base import Choice


class Category(Choice):
    PREFERENCE = auto()
    CONVENTION = auto()
    ENVIRONMENT = auto()
    PROCEDURE = auto()
    CAUSE = auto()
    DECISION = auto()
    DEAD_END = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class ReflectedAdvice:
    statement: str
    category: Category
    reason: str = ""
    """Why the note was worth keeping. It is shown to reviewers, and not to agents."""

    def text(self, counts: Counts) -> str:
        return self.statement

    def rule(self) -> str:
        return self.statement

    def quotes(self) -> Iterable[str]:
        """Return the statement, which is in the model's words. The quotation behind it is in the evidence."""
        return [self.statement]
