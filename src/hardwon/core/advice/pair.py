"""A pair's advice: why two artifacts belong together."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts, runs
from hardwon.core.artifact import Relation


@dataclass(frozen=True, slots=True, kw_only=True)
class PairAdvice:
    artifacts: tuple[str, str]
    relation: Relation
    reason: str
    """A predicate whose subject is the two artifacts: "were changed together"."""
    account: str = ""
    """A model's explanation of the relation."""

    def text(self, counts: Counts) -> str:
        first, second = self.artifacts
        # A join or a test is as true after one run as after many.
        support = "" if self.relation.is_proof else f" ({runs(counts.get('runs', 1))})"
        return f"`{first}` and `{second}` {self.reason}{support}." + (f" {self.account}." if self.account else "")

    def rule(self) -> str:
        return ""

    def quotes(self) -> Iterable[str]:
        """Return nothing. The artifacts' names are erased when their own records are forgotten."""
        return ()
