"""Why a format transfers, from the folder of an experiment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hardwon.core import confidence_intervals
from hardwon.core.confidence_intervals import Estimate
from hardwon.core.errors import ModelError
from hardwon.core.lesson import LESSON_KINDS
from hardwon.core.optional_dependencies import requiring_extra
from hardwon.core.progress import Progress, silent
from hardwon.lab.analysis.outcome_explanations import OutcomeExplanation, reasons
from hardwon.lab.experiment.insight_specificity import specificity
from hardwon.lab.experiment.lesson_pools import PooledLesson, extremes, lessons_in, pools
from hardwon.lab.experiment.workspace import ANALYSIS, Workspace, write_json

with requiring_extra("lab", "The analysis"):
    from hardwon.lab.analysis.lesson_formats import LEAST_IN_A_DOMAIN, FormatMetrics, measured


@dataclass(frozen=True, slots=True, kw_only=True)
class Specificity:
    pool: str
    all: Estimate
    top: Estimate
    bottom: Estimate
    insights: Sequence[dict[str, object]]
    """The most specific first."""


@dataclass
class Analysis:
    formats: list[FormatMetrics] = field(default_factory=list)
    specificity: list[Specificity] = field(default_factory=list)
    reasons: list[OutcomeExplanation] = field(default_factory=list)
    """Model-labelled."""
    left_out: list[str] = field(default_factory=list)
    stopped: str = ""
    """Why a model's part is not complete."""


def analyze(folder: Path, *, ask_model: bool = True, progress: Progress = silent) -> Analysis:
    """The experiment's own models do the work, within what is left of its cap."""
    result = Analysis()
    with Workspace.open(folder) as workspace:
        lessons = {pool: lessons_in(workspace, pool) for pool in pools(workspace)}
        if not lessons:
            result.left_out.append("The experiment has built no pool of lessons, so there are no formats to compare.")
        try:
            for pool, own in lessons.items():
                _measure(workspace, pool, own, result, progress)
            if ask_model:
                for pool, own in lessons.items():
                    result.specificity += filter(None, [_specificity(workspace, pool, own, progress)])
                result.reasons.extend(reasons(workspace, progress))
        except ModelError as error:
            result.stopped = workspace.explained(error)
        write_json(folder / "analysis.json", result)
    return result


def _measure(
    workspace: Workspace, pool: str, lessons: Sequence[PooledLesson], result: Analysis, progress: Progress
) -> None:
    kinds = sorted({lesson.record.kind for lesson in lessons}, key=lambda kind: kind.rank)
    for done, kind in enumerate(kinds):
        progress(f"Measuring {pool}", done, len(kinds))
        if own := measured(workspace, pool, kind, lessons):
            result.formats.append(own)
        else:
            need = f"two domains of {LEAST_IN_A_DOMAIN} lessons or more, which are not all the same"
            result.left_out.append(f"{pool}, {kind}: it takes {need}.")
    if unwritten := ", ".join(sorted(LESSON_KINDS.difference(kinds))):
        result.left_out.append(f"{pool} holds no {unwritten}: a format is written once an arm uses it.")


def _specificity(
    workspace: Workspace, pool: str, lessons: Sequence[PooledLesson], progress: Progress
) -> Specificity | None:
    if not (scores := specificity(workspace, lessons, ANALYSIS, progress)):
        return None
    scored = sorted((each for each in lessons if each.record.id in scores), key=lambda each: -scores[each.record.id])

    def mean(some: Sequence[PooledLesson]) -> Estimate:
        return confidence_intervals.mean(((each.domain, each.task), scores[each.record.id]) for each in some)

    return Specificity(
        pool=pool,
        all=mean(scored),
        top=mean(extremes(scored, scores, "top")),
        bottom=mean(extremes(scored, scores, "bottom")),
        insights=[
            {"domain": each.domain, "task": each.task, "specificity": scores[each.record.id], "text": each.words}
            for each in scored
        ],
    )
