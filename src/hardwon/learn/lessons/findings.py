"""How a model's work on a run is kept among the run's findings, and when it no longer holds.

A run has one finding for each lesson, and a receipt. A lesson that contrasts two runs also leaves a stub on the
passing one, so that the lesson goes when either run does.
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
    """What a model was asked about a run. It holds no text, and makes no record."""

    of: str = ""
    """The run's fingerprint."""
    opinion: str = ""
    """A judge's word on how it ended."""
    outcome: str = ""
    """The outcome for which its lessons were written."""
    asked: Mapping[str, str] = field(default_factory=dict)
    """The kinds of lesson, each with the id of the run that it was contrasted with, if any."""
    unaccounted: str = ""
    """The model that was asked about its artifacts in vain."""
    insights: Sequence[str] = ()
    """The topics of all that it has had. Once one is forgotten, the model is not asked for another."""

    @classmethod
    def among(cls, findings: Iterable[Finding]) -> Self:
        return next((cls(**finding.detail) for finding in findings if _is_receipt(finding)), cls())

    def label(self, run: Run, recipe: Recipe) -> Outcome:
        """How the run ended, as far as its lessons go."""
        if run.outcome is Outcome.UNKNOWN or recipe.is_published:
            return Outcome(self.opinion or Outcome.UNKNOWN)
        return run.outcome

    def put_in(self, findings: Iterable[Finding], run_id: str) -> list[Finding]:
        receipt = Finding(kind=Kind.SUMMARY, topic=f"{run_id}/receipt", run=run_id, detail=asdict(self))
        return [*(finding for finding in findings if finding.topic != receipt.topic), receipt]


def of_lesson(
    author: LessonWriter, kind: Kind, topic: str, lesson: WrittenLesson, outcome: Outcome, sensitivity: Sensitivity
) -> Iterator[Finding]:
    """The lesson's finding, and its stub if it has one."""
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
    return any(finding.kind in WRITTEN_KINDS for finding in findings)


def is_lesson(finding: Finding) -> bool:
    return finding.kind in WRITTEN_KINDS and "words" in finding.detail


def is_lesson_of(finding: Finding, run_id: str) -> bool:
    """Its stub counts too."""
    return (is_lesson(finding) and finding.run == run_id) or finding.detail.get("rival_of") == run_id


def carry_over(earlier: Sequence[Finding], run: Run, recipe: Recipe) -> list[Finding]:
    """What still holds of a model's work on a run, which may have grown, lost some text or got another grade."""
    written = [finding for finding in earlier if finding.kind in WRITTEN_KINDS]
    current, receipt = fingerprint(run), DistillationMarker.among(written)
    if receipt.of != current:
        receipt = DistillationMarker(of=current, insights=receipt.insights)
    label = receipt.label(run, recipe)
    if receipt.outcome != label:
        receipt = replace(receipt, outcome=label, asked={})
    holding = (own for own in written if (own.detail["of"], own.detail["outcome"]) == (current, label))
    return receipt.put_in((_moved(finding, run) for finding in holding), run.id)


def orphans(evidence: Sequence[Evidence]) -> list[Evidence]:
    """The lessons whose stub is gone, and the stubs whose lesson is."""
    contrasts = {(item.run, item.detail["rival"]): item for item in evidence if item.detail.get("rival")}
    stubs = {(item.detail["rival_of"], item.run): item for item in evidence if "rival_of" in item.detail}
    return [(contrasts | stubs)[pair] for pair in contrasts.keys() ^ stubs.keys()]


def without(findings: Sequence[Finding], orphan: Finding) -> list[Finding]:
    """A run's findings less an orphan, whose kind is then due again."""
    gone = orphan.kind, orphan.topic, orphan.detail
    rest = [finding for finding in findings if (finding.kind, finding.topic, finding.detail) != gone]
    if not is_lesson(orphan):
        return rest
    receipt = DistillationMarker.among(rest)
    asked = {kind: rival for kind, rival in receipt.asked.items() if kind != orphan.kind}
    return replace(receipt, asked=asked).put_in(rest, orphan.run)


def _is_receipt(finding: Finding) -> bool:
    return finding.kind is Kind.SUMMARY and "asked" in finding.detail


def _moved(finding: Finding, run: Run) -> Finding:
    """A run may be given another domain, or its project another name."""
    if not is_lesson(finding):
        return finding
    return replace(
        finding, detail={**finding.detail, "origin": [run.project, run.domain, *finding.detail["origin"][2:]]}
    )


def _anchors(subject: VisibleRun, rival: VisibleRun | None, text: str) -> set[str]:
    """The tools before which a lesson is worth reading, and the troubles in which it is."""
    turns = [*subject.turns, *(rival.turns if rival else ())]
    telling = [turn for turn in subject.turns if turn.changes_service]
    if rival:
        differing = (*distinguishing_steps(subject, rival).values(), *distinguishing_steps(rival, subject).values())
        telling = [turn for turn in differing if turn.changes_service] or telling
    named = [turn for turn in turns if not turn.step.action and "_" in turn.step.tool and turn.step.tool in text]
    errors = list(dict.fromkeys(turn.error.signature for turn in subject.turns if turn.error))[:_MAX_ERRORS]
    moves = [step_fingerprint(turn.call, turn.step.observation, failed=turn.has_failed) for turn in subject.turns]
    was_stuck = any(detect_struggle(moves[max(end - WINDOW, 0) : end]) for end in range(1, len(moves) + 1))
    return {
        *(lesson_matching.tool(turn.step.tool) for turn in (*telling, *named)),
        *map(lesson_matching.error, errors),
        *([lesson_matching.STUCK] if was_stuck else []),
    }
