"""The advice of a workflow, a summary or an insight: what a model wrote of some runs."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts, advice_of, counts_of, runs
from hardwon.core.advice.trajectory import TrajectoryAdvice
from hardwon.core.record import Kind, Record
from hardwon.core.run import Outcome

_ENDINGS = {Outcome.SUCCESS: "succeeded", Outcome.FAILURE: "failed"}


@dataclass(frozen=True, slots=True, kw_only=True)
class LessonAdvice:
    """Its counts are of runs, by outcome: `success`, and of those `success:proven`, `:graded` and `:contrasted`."""

    kind: Kind
    title: str
    explanation: str
    conditions: str = ""
    """Where it applies, and where it does not."""

    def heading(self, counts: Counts) -> str:
        """Such as "Insight from 2 runs that succeeded and a run that failed (by its own tests)"."""
        parts = [
            f"{runs(number) if number > 1 else 'a run'} that {ending}{_proof(counts, outcome)}"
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
        """What the model gave as code."""
        return self.body().split("`")[1::2]


def heading_and_body(lesson: Record) -> tuple[str, str]:
    """What says how a lesson's runs ended, and what the lesson itself says."""
    advice = advice_of(lesson)
    if isinstance(advice, LessonAdvice | TrajectoryAdvice) and "content" not in lesson.curated:
        return advice.heading(counts_of(lesson)), advice.body()
    return lesson.kind.capitalize(), lesson.content


def _proof(counts: Counts, outcome: Outcome) -> str:
    number = counts[outcome]
    proven, graded, contrasted = (counts.get(f"{outcome}:{name}", 0) for name in ("proven", "graded", "contrasted"))
    if not proven:
        return " (in a model's opinion)"
    if proven < number:
        return " (partly in a model's opinion)"
    if not graded:
        return f" (by {'its' if number == 1 else 'their'} own tests)"
    return " where another passed" if contrasted == number else ""
