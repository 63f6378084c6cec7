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
    """Why it was worth keeping. That is for a reviewer, and an agent is not told it."""

    def text(self, counts: Counts) -> str:
        return self.statement

    def rule(self) -> str:
        return self.statement

    def quotes(self) -> Iterable[str]:
        """The words are the model's. The quotation behind them is in the evidence."""
        return [self.statement]
