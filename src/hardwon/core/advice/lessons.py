"""The advice of a workflow, a summary or an insight: what a model wrote about some runs."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts, advice_of, counts_of, runs
from hardwon.core.advice.trajectory import TrajectoryAdvice
from hardwon.core.record import Kind, Record
from hardwon.core.run import Outcome

_ENDINGS = {Outcome.SUCCESS: "succeeded", Outcome.FAILURE: "failed"}


@dataclass(frozen=True, slots=True, kw_only=True)
class LessonAdvice:
    """A lesson that a model wrote.

    Its counts are numbers of runs by outcome, such as `success`, and of those `success:proven`, `success:graded` and
    `success:contrasted`.
    """

    kind: Kind
    title: str
    explanation: str
    conditions: str = ""
    """When the lesson applies, and when it does not."""

    def heading(self, counts: Counts) -> str:
        """Return a heading such as "Insight from 2 runs that succeeded and a run that failed (by its own tests)"."""
        parts = [
            f"{runs(number) if number > 1 else 'a run'} that {ending}{_outcome_basis(counts, outcome)}"
            for outcome, ending in _ENDINGS.items()
            if (number := counts.get(outcome, 0))
        ]
        return f"{self.kind.capitalize()} from {' and '.join(parts) or 'earlier runs'}"

    def body(self) -> str:
        return "\n".join(filter(None, (self.title, self.explanation, self.conditions)))

    def text(self, counts: Counts) -> str:
        return f"{self.heading(counts)}: {self.body()}"

    def rule(self) -> str:
        return ""

    def quotes(self) -> Iterable[str]:
        """Return the parts that the model put in backticks."""
        return self.body().split("`")[1::2]


def heading_and_body(lesson: Record) -> tuple[str, str]:
    """Return a lesson's heading, which says how its runs ended, and its body."""
    advice = advice_of(lesson)
    if isinstance(advice, LessonAdvice | TrajectoryAdvice) and "content" not in lesson.curated:
        return advice.heading(counts_of(lesson)), advice.body()
    return lesson.kind.capitalize(), lesson.content


def _outcome_basis(counts: Counts, outcome: Outcome) -> str:
    number = counts[outcome]
    proven, graded, contrasted = (counts.get(f"{outcome}:{name}", 0) for name in ("proven", "graded", "contrasted"))
    if not proven:
        return " (in a model's opinion)"
    if proven < number:
        return " (partly in a model's opinion)"
    if not graded:
        return f" (by {'its' if number == 1 else 'their'} own tests)"
    return " where another passed" if contrasted == number else ""
