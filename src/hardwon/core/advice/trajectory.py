"""A trajectory's advice: a task, and an outline of the steps that one run took."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts
from hardwon.core.run import Outcome

_ENDINGS = {Outcome.SUCCESS: "succeeded", Outcome.FAILURE: "failed", Outcome.UNKNOWN: "has no known outcome"}


@dataclass(frozen=True, slots=True, kw_only=True)
class TrajectoryAdvice:
    task: str
    outcome: Outcome
    basis: str = ""
    """How the outcome is known, unless the run was graded: ", going by its own tests"."""
    steps: str

    def heading(self, counts: Counts) -> str:
        return f"A run that {_ENDINGS[self.outcome]}{self.basis}"

    def body(self) -> str:
        return f"{self.task}\n{self.steps}" if self.steps else self.task

    def text(self, counts: Counts) -> str:
        return f"{self.heading(counts)}. Task: {self.body()}"

    def rule(self) -> str:
        return ""

    def quotes(self) -> Iterable[str]:
        """Return nothing, since forgetting a trajectory forgets its whole run."""
        return ()
