"""Analyse the folder of an experiment, to show why some formats of lesson transfer better than others."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hardwon.core import confidence_intervals
from hardwon.core.confidence_intervals import Estimate
from hardwon.core.errors import ModelError
from hardwon.core.lesson import LESSON_KINDS
from hardwon.core.optional_dependencies import requiring_extra
from hardwon.core.progress import Progress, silent
from hardwon.lab.analysis.outcome_explanations import OutcomeExplanation, explain_outcomes
from hardwon.lab.experiment.insight_specificity import specificity
from hardwon.lab.experiment.lesson_pools import PooledLesson, extremes, lessons_in, pools
from hardwon.lab.experiment.workspace import ANALYSIS, Workspace, write_json

with requiring_extra("lab", "The analysis"):
    from hardwon.lab.analysis.lesson_formats import MIN_LESSONS_PER_DOMAIN, FormatMetrics, measure_format


@dataclass(frozen=True, slots=True, kw_only=True)
class Specificity:
    """How task-specific the insights of one pool are: the mean of all, and of the most and least specific."""

    pool: str
    all: Estimate
    top: Estimate
    bottom: Estimate
    insights: Sequence[dict[str, object]]
    """Each insight with its score, the most specific first."""


@dataclass
class Analysis:
    """The results of `analyze`, as `analysis.json` holds them."""

    formats: list[FormatMetrics] = field(default_factory=list)
    specificity: list[Specificity] = field(default_factory=list)
    reasons: list[OutcomeExplanation] = field(default_factory=list)
    """Model-labelled reasons why memory fixed or broke each task."""
    left_out: list[str] = field(default_factory=list)
    """One sentence for each measurement that could not be made."""
    stopped: str = ""
    """The model error that ended the analysis early, if any."""


def analyze(folder: Path, *, ask_model: bool = True, progress: Progress = silent) -> Analysis:
    """Analyse an experiment, and write the results to `analysis.json` in its folder.

    It uses the experiment's own models, within what remains of the experiment's spending cap.
    """
    result = Analysis()
    with Workspace.open(folder) as workspace:
        lessons = {pool: lessons_in(workspace, pool) for pool in pools(workspace)}
        if not lessons:
            result.left_out.append("The experiment has built no pool of lessons, so there are no formats to compare.")
        try:
            for pool, pool_lessons in lessons.items():
                _measure(workspace, pool, pool_lessons, result, progress)
            if ask_model:
                for pool, pool_lessons in lessons.items():
                    result.specificity += filter(None, [_specificity(workspace, pool, pool_lessons, progress)])
                result.reasons.extend(explain_outcomes(workspace, progress))
        except ModelError as error:
            result.stopped = workspace.explain_stop(error)
        write_json(folder / "analysis.json", result)
    return result


def _measure(
    workspace: Workspace, pool: str, lessons: Sequence[PooledLesson], result: Analysis, progress: Progress
) -> None:
    """Add the metrics of each lesson format in a pool to `result`, or the reason why it has none."""
    kinds = sorted({lesson.record.kind for lesson in lessons}, key=lambda kind: kind.rank)
    for done, kind in enumerate(kinds):
        progress(f"Measuring {pool}", done, len(kinds))
        if metrics := measure_format(workspace, pool, kind, lessons):
            result.formats.append(metrics)
        else:
            need = f"two domains of {MIN_LESSONS_PER_DOMAIN} lessons or more, which are not all the same"
            result.left_out.append(f"{pool}, {kind}: it takes {need}.")
    if unwritten := ", ".join(sorted(LESSON_KINDS.difference(kinds))):
        result.left_out.append(f"{pool} holds no {unwritten}: a format is written once an arm uses it.")


def _specificity(
    workspace: Workspace, pool: str, lessons: Sequence[PooledLesson], progress: Progress
) -> Specificity | None:
    if not (scores := specificity(workspace, lessons, ANALYSIS, progress)):
        return None
    scored = sorted(
        (lesson for lesson in lessons if lesson.record.id in scores), key=lambda lesson: -scores[lesson.record.id]
    )

    def mean(subset: Sequence[PooledLesson]) -> Estimate:
        return confidence_intervals.mean(((lesson.domain, lesson.task), scores[lesson.record.id]) for lesson in subset)

    return Specificity(
        pool=pool,
        all=mean(scored),
        top=mean(extremes(scored, scores, "top")),
        bottom=mean(extremes(scored, scores, "bottom")),
        insights=[
            {
                "domain": lesson.domain,
                "task": lesson.task,
                "specificity": scores[lesson.record.id],
                "text": lesson.words,
            }
            for lesson in scored
        ],
    )
