"""A worked query's advice: the SQL that answered a kind of question."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkedQueryAdvice:
    query: str
    """The SQL. It is stored with `?` for each value, and recall restores the values for the user who asked."""
    is_proven: bool
    """Whether a run that ended with this query was graded a success."""
    corrections: tuple[str, ...] = ()
    """What the user said to get from an earlier query to this one. Recall adds these; they are never stored here."""

    def text(self, counts: Counts) -> str:
        basis = "" if self.is_proven else " (nobody graded the answer)"
        corrections = "".join(f" The user had corrected it: “{words}”" for words in self.corrections)
        return f"A question like this was answered by `{self.query}`{basis}.{corrections}"

    def rule(self) -> str:
        return ""

    def quotes(self) -> Iterable[str]:
        return [self.query]
