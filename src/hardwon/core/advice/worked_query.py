"""A worked query's advice: the SQL that answered a kind of question."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkedQueryAdvice:
    query: str
    """As it is stored, it has `?` for each value. Recall puts them back for the user who asked."""
    is_proven: bool
    """A run that ended with it was graded a success."""
    corrections: tuple[str, ...] = ()
    """What the user said to get from an earlier query to this one. It is never stored: recall adds it too."""

    def text(self, counts: Counts) -> str:
        basis = "" if self.is_proven else " (nobody graded the answer)"
        corrections = "".join(f" The user had corrected it: “{words}”" for words in self.corrections)
        return f"A question like this was answered by `{self.query}`{basis}.{corrections}"

    def rule(self) -> str:
        return ""

    def quotes(self) -> Iterable[str]:
        return [self.query]
