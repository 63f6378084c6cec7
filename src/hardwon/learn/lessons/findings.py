"""Store a model's lessons among a run's findings, and drop them when they are out of date.

A run has one finding for each lesson, and a marker of what the model was asked. A lesson that contrasts two runs also
leaves a stub on the passing run, so that the lesson is removed when either run is.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Self

from hardwon.core.evidence import Evidence, Finding
from hardwon.core.lesson import WRITTEN_KINDS, Recipe
from hardwon.core.record import Kind, Sensitivity
from hardwon.core.run import Outcome, Run
from hardwon.learn.artifact_descriptions import fingerprint
from hardwon.learn.lessons.model_writer import LessonWriter, WrittenLesson
from hardwon.learn.lessons.reply_schemas import text_of
from hardwon.learn.lessons.transcript import VisibleRun, distinguishing_steps
from hardwon.learn.step_summary import lesson_origin
from hardwon.signals import lesson_matching
from hardwon.signals.stuck_detection import WINDOW, detect_struggle, step_fingerprint

_MAX_ERRORS = 8


@dataclass(frozen=True, slots=True, kw_only=True)
class DistillationMarker:
    """Notes what a model was asked about a run, so that it is not asked again. It has no text and makes no record."""

    of: str = ""
    """The run's fingerprint."""
    opinion: str = ""
    """The model's verdict on how the run ended."""
    outcome: str = ""
    """The outcome for which its lessons were written."""
    asked: Mapping[str, str] = field(default_factory=dict)
    """The kinds of lesson that were requested, each with the id of the run that it was contrasted with, if any."""
    unaccounted: str = ""
    """The model that was asked about the run's artifacts and gave no usable description."""
    insights: Sequence[str] = ()
    """The topics of all the insights that the run has had. If one is forgotten, the model is not asked for another."""

    @classmethod
    def among(cls, findings: Iterable[Finding]) -> Self:
        """Return the marker in a run's findings, or an empty one."""
        return next((cls(**finding.detail) for finding in findings if _is_marker(finding)), cls())

    def label(self, run: Run, recipe: Recipe) -> Outcome:
        """Return the outcome for which a run's lessons are written: its known outcome, or else the model's verdict.

        The published recipes always use the model's verdict.
        """
        if run.outcome is Outcome.UNKNOWN or recipe.is_published:
            return Outcome(self.opinion or Outcome.UNKNOWN)
        return run.outcome

    def put_in(self, findings: Iterable[Finding], run_id: str) -> list[Finding]:
        """Return the findings with this marker in place of any earlier one."""
        marker = Finding(kind=Kind.SUMMARY, topic=f"{run_id}/receipt", run=run_id, detail=asdict(self))
        return [*(finding for finding in findings if finding.topic != marker.topic), marker]


def of_lesson(
    author: LessonWriter, kind: Kind, topic: str, lesson: WrittenLesson, outcome: Outcome, sensitivity: Sensitivity
) -> Iterator[Finding]:
    """Yield a lesson's finding, and its stub if it contrasts two runs."""
    run, rival = author.subject.run, author.rival
    detail = {
        **lesson._asdict(),
        "of": fingerprint(run),
        "outcome": outcome,
        "by": author.model.name,
        "recipe": author.recipe,
        "rival": rival.run.id if rival else "",
        "origin": lesson_origin(run, author.subject.turns),
        "anchors": sorted(_anchors(author.subject, rival, text_of(lesson.words))),
        "sensitivity": sensitivity,
    }
    yield Finding(kind=kind, topic=topic, run=run.id, detail=detail)
    if rival:
        stub = {"of": fingerprint(rival.run), "outcome": Outcome.SUCCESS, "rival_of": run.id}
        yield Finding(kind=kind, topic=topic, run=rival.run.id, detail=stub)


def has_any(findings: Iterable[Finding]) -> bool:
    """Return whether the findings include a lesson, a stub or a marker."""
    return any(finding.kind in WRITTEN_KINDS for finding in findings)


def is_lesson(finding: Finding) -> bool:
    return finding.kind in WRITTEN_KINDS and "words" in finding.detail


def is_lesson_of(finding: Finding, run_id: str) -> bool:
    """Return whether a finding is a lesson about a run, or the stub of one."""
    return (is_lesson(finding) and finding.run == run_id) or finding.detail.get("rival_of") == run_id


def carry_over(earlier: Sequence[Finding], run: Run, recipe: Recipe) -> list[Finding]:
    """Return a run's earlier lessons that are still valid, with an updated marker.

    The run may since have grown, had text forgotten, or been given another grade.
    """
    written = [finding for finding in earlier if finding.kind in WRITTEN_KINDS]
    current, marker = fingerprint(run), DistillationMarker.among(written)
    if marker.of != current:
        marker = DistillationMarker(of=current, insights=marker.insights)
    label = marker.label(run, recipe)
    if marker.outcome != label:
        marker = replace(marker, outcome=label, asked={})
    still_valid = (own for own in written if (own.detail["of"], own.detail["outcome"]) == (current, label))
    return marker.put_in((_with_current_origin(finding, run) for finding in still_valid), run.id)


def orphans(evidence: Sequence[Evidence]) -> list[Evidence]:
    """Return the lessons whose stub is gone, and the stubs whose lesson is gone."""
    contrasts = {(item.run, item.detail["rival"]): item for item in evidence if item.detail.get("rival")}
    stubs = {(item.detail["rival_of"], item.run): item for item in evidence if "rival_of" in item.detail}
    return [(contrasts | stubs)[pair] for pair in contrasts.keys() ^ stubs.keys()]


def without(findings: Sequence[Finding], orphan: Finding) -> list[Finding]:
    """Return a run's findings without an orphan. An orphaned lesson's kind will then be requested again."""
    gone = orphan.kind, orphan.topic, orphan.detail
    rest = [finding for finding in findings if (finding.kind, finding.topic, finding.detail) != gone]
    if not is_lesson(orphan):
        return rest
    marker = DistillationMarker.among(rest)
    asked = {kind: rival for kind, rival in marker.asked.items() if kind != orphan.kind}
    return replace(marker, asked=asked).put_in(rest, orphan.run)


def _is_marker(finding: Finding) -> bool:
    return finding.kind is Kind.SUMMARY and "asked" in finding.detail


def _with_current_origin(finding: Finding, run: Run) -> Finding:
    """Update a lesson's origin, since its run may have a new domain or its project a new name."""
    if not is_lesson(finding):
        return finding
    return replace(
        finding, detail={**finding.detail, "origin": [run.project, run.domain, *finding.detail["origin"][2:]]}
    )


def _anchors(subject: VisibleRun, rival: VisibleRun | None, text: str) -> set[str]:
    """Return a lesson's index anchors: the tools before which to give it, and the errors or loops that call for it."""
    turns = [*subject.turns, *(rival.turns if rival else ())]
    relevant = [step_summary for step_summary in subject.turns if step_summary.changes_service]
    if rival:
        differing = (*distinguishing_steps(subject, rival).values(), *distinguishing_steps(rival, subject).values())
        relevant = [step_summary for step_summary in differing if step_summary.changes_service] or relevant
    named = [
        step_summary
        for step_summary in turns
        if not step_summary.step.action and "_" in step_summary.step.tool and step_summary.step.tool in text
    ]
    errors = list(dict.fromkeys(step_summary.error.signature for step_summary in subject.turns if step_summary.error))[
        :_MAX_ERRORS
    ]
    moves = [
        step_fingerprint(step_summary.call, step_summary.step.observation, failed=step_summary.has_failed)
        for step_summary in subject.turns
    ]
    was_stuck = any(detect_struggle(moves[max(end - WINDOW, 0) : end]) for end in range(1, len(moves) + 1))
    return {
        *(lesson_matching.tool(step_summary.step.tool) for step_summary in (*relevant, *named)),
        *map(lesson_matching.error, errors),
        *([lesson_matching.STUCK] if was_stuck else []),
    }
