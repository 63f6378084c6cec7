"""Find the point among an agent's steps at which it was given each record."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hardwon.core.advice import Advice, advice_of
from hardwon.core.advice.pitfall import PitfallAdvice
from hardwon.core.briefing_log import Moment, Trigger
from hardwon.core.cue import Cue, CueTrigger
from hardwon.core.evidence import Place
from hardwon.core.record import Kind, Record
from hardwon.core.run import Run
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals.error_signature import WILDCARD
from hardwon.signals.text_cleaning import shorten

# A moment stores only the beginning of a request or an error. This many characters are enough to identify it.
_SUBJECT_PREFIX_LENGTH = 60


@dataclass(frozen=True, slots=True, kw_only=True)
class GivenAdvice:
    """A record that an agent was given, and the first moment at which it was given."""

    record: Record
    text: str
    """The record's text at that moment."""
    advice: Advice | None
    """The advice of a pitfall or command at that moment, which may have changed since. None if unknown."""
    moment: Moment
    run: Run
    since: int
    """The index of the first action that the agent chose after receiving it."""
    answers: set[Place] = field(default_factory=set)
    """The failed steps for which it was recalled, whether it was shown then or had been shown before."""

    @property
    def fixes(self) -> frozenset[str]:
        """The keys of the fixes that it advised."""
        return (
            frozenset(fix.key for fix in self.advice.fixes) if isinstance(self.advice, PitfallAdvice) else frozenset()
        )


def align_advice(
    analysis: ThreadAnalysis,
    moments: Sequence[Moment],
    records: Mapping[str, Record],
    advice_at: Callable[[Moment], Mapping[str, Mapping[str, Any]]],
) -> list[GivenAdvice]:
    """Return each record that a thread was given, with its position among the thread's actions.

    `moments` are those of the thread's conversation, oldest first.
    """
    advice: dict[str, GivenAdvice] = {}
    for moment, run, since, failed in _locate_moments(analysis, moments):
        for told in moment.told:
            record = records.get(told.record)
            if record and record.id not in advice and not told.is_repeat:
                advice_then = advice_of(record, advice_at(moment).get(record.id, {}))
                advice[record.id] = GivenAdvice(
                    record=record, text=told.text, advice=advice_then, moment=moment, run=run, since=since
                )
            if failed and record and record.id in advice and _is_for_error(record, failed):
                advice[record.id].answers.add(failed.place)
    return list(advice.values())


def _locate_moments(
    analysis: ThreadAnalysis, moments: Sequence[Moment]
) -> Iterator[tuple[Moment, Run, int, AgentAction | None]]:
    """Yield each moment with its run, the index of the next action, and the failed action if there is one.

    A moment is located by its call id or its text. One with neither is put right after the previous moment.
    """
    timeline = analysis.timeline
    by_id = {action.step.id: action for action in timeline.actions if action.step.id}
    run, since, remaining = analysis.runs[0], 0, list(analysis.runs)
    for moment in (moment for moment in moments if moment.thread == run.thread):
        action = None
        if moment.trigger is Trigger.REQUEST:
            if matched := next((each for each in remaining if _matches_subject(moment, each.task)), None):
                run, remaining = matched, remaining[remaining.index(matched) + 1 :]
                earlier = {each.id for each in analysis.runs[: analysis.runs.index(run)]}
                since = sum(action.run.id in earlier for action in timeline.actions)
            elif since:
                continue  # The log does not reach that request yet.
        elif action := by_id.get(moment.call) or _failure_of(moment, timeline.actions[since:]):
            step = timeline.step_of(action)
            run, since = action.run, step[0].index if moment.trigger is Trigger.COMMAND else step[-1].index + 1
        elif moment.call and by_id:
            continue
        yield moment, run, since, action if moment.trigger is Trigger.FAILURE else None


def _is_for_error(record: Record, failed: AgentAction) -> bool:
    """Return whether a record was recalled for a step's error, rather than for its command or its files."""
    signatures = {error.signature for error in failed.result.errors}
    is_its_error = not signatures.isdisjoint((record.topic, *record.metadata.get("signatures", ())))
    has_other_cues = bool(record.artifacts) or any(
        Cue.parse(cue).when in (CueTrigger.COMMAND, CueTrigger.FILE) for cue in record.cues
    )
    return record.kind is Kind.PITFALL and (is_its_error or WILDCARD in record.topic or not has_other_cues)


def _failure_of(moment: Moment, actions: Sequence[AgentAction]) -> AgentAction | None:
    if moment.trigger is not Trigger.FAILURE:
        return None
    return next((action for action in actions if action.error and _matches_subject(moment, action.error.line)), None)


def _matches_subject(moment: Moment, text: str) -> bool:
    beginning = moment.subject[:_SUBJECT_PREFIX_LENGTH]
    return bool(beginning) and beginning in shorten(text, len(text))
