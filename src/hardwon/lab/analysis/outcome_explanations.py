"""Ask a model to label why memory fixed or broke each task."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, make_dataclass
from typing import Annotated, Any, Literal

import msgspec

from hardwon.core.progress import Progress
from hardwon.core.run import Run
from hardwon.lab.experiment.config import BASELINE
from hardwon.lab.experiment.report import attempts_of, report
from hardwon.lab.experiment.trial import Trial
from hardwon.lab.experiment.workspace import ANALYSIS, Workspace
from hardwon.learn.step_summary import StepSummary
from hardwon.providers.chat import AnswerError, ask
from hardwon.providers.prompts import render_within
from hardwon.signals.redaction import redact
from hardwon.signals.text_cleaning import head_and_tail, shorten

logger = logging.getLogger("hardwon")
_UNRELATED = {"unrelated": "the difference has nothing to do with the memory"}
_REASONS_FIXED = {
    "workflow": "it worked in a better order, or in smaller steps",
    "verification": "it checked its work better",
    "pitfall": "it avoided a mistake that the memory warned of",
    "environment": "it dealt better with tools, formats or interfaces",
    "solution": "the memory gave it an algorithm, a fact or a source",
    **_UNRELATED,
}
_REASONS_BROKEN = {
    "anchoring": "it copied from a task that only looked alike",
    "false_confidence": "it trusted a weak check, or the memory, in place of a real check",
    "misapplied": "it followed good advice where that did not fit",
    "distraction": "the memory drew it away from the task",
    **_UNRELATED,
}
_SENTENCE_LENGTH = 300
_Sentence = Annotated[str, msgspec.Meta(extra_json_schema={"maxLength": _SENTENCE_LENGTH})]


@dataclass(frozen=True, slots=True, kw_only=True)
class OutcomeExplanation:
    """A model-labelled reason why a task's outcome in one arm differs from the baseline."""

    arm: str
    domain: str
    task: str
    change: Literal["fixed", "broken"]
    reason: str
    explanation: str
    labelled_by: str
    """The model's name. It is empty if no model was asked, or if it gave no usable answer."""


def explain_outcomes(workspace: Workspace, progress: Progress) -> Iterator[OutcomeExplanation]:
    """Yield an explanation for each task that an arm fixed or broke."""
    baseline = attempts_of(workspace, BASELINE)
    for arm in report(workspace).arms:
        arm_attempts, changed = attempts_of(workspace, arm.name), [*arm.fixed, *arm.broken]
        for done, task in enumerate(changed):
            progress(f"Explaining {arm.name}", done, len(changed))
            without, with_memory = (
                max(attempts[task], key=lambda trial: bool(trial.passed)) for attempts in (baseline, arm_attempts)
            )
            reason, explanation, model = _label(workspace, without, with_memory)
            yield OutcomeExplanation(
                arm=arm.name,
                domain=task[0],
                task=task[1],
                change="fixed" if with_memory.passed else "broken",
                reason=reason,
                explanation=explanation,
                labelled_by=model,
            )


def _label(workspace: Workspace, without: Trial, with_memory: Trial) -> tuple[str, str, str]:
    """Compare two trials of a task, and return the reason, its explanation and the labelling model's name."""
    config, choices = workspace.config, _REASONS_FIXED if with_memory.passed else _REASONS_BROKEN
    if not with_memory.briefing and with_memory.evidence_recall == without.evidence_recall:
        return "unrelated", "The agent was given no memory.", ""
    before, after = workspace.run(without.key), workspace.run(with_memory.key)

    def variables(room: int) -> Mapping[str, object]:
        return {
            "task": shorten(before.task, 2 * room),
            "memory": shorten(with_memory.briefing, 3 * room) or "(It only changed what the search showed.)",
            "without": _run_as_text(before, 4 * room),
            "with_memory": _run_as_text(after, 4 * room),
            "is_fixed": with_memory.passed,
            "reasons": choices,
        }

    model = workspace.chat(config.agent, ANALYSIS)
    schema = make_dataclass("Reason", [("explanation", _Sentence), ("reason", Literal[*choices])])
    try:
        answer: Any = ask(
            model, render_within("explain_change", config.models[config.agent].context_tokens, variables), schema
        )
    except AnswerError as error:
        logger.warning("%s The task %s gets no reason.", error, with_memory.key.task)
        return "unlabelled", "", ""
    return answer.reason, shorten(redact(answer.explanation), _SENTENCE_LENGTH), model.name


def _run_as_text(run: Run, length: int) -> str:
    """Render a run's steps and answer in at most `length` characters."""
    steps = (
        f"{number}. {StepSummary(number, step).call} -> {step.observation}" for number, step in enumerate(run.steps, 1)
    )
    return head_and_tail("\n".join((*steps, run.answer)).strip(), length)
