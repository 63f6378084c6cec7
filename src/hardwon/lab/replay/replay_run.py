"""Replay one run step by step, and compare the advice that it would have got with what it did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import auto

from hardwon.core.artifact import Use
from hardwon.core.briefing_effect import Effect
from hardwon.core.briefing_log import Moment, Trigger
from hardwon.core.enum_base import Choice
from hardwon.core.record import Kind
from hardwon.flows.advising.conversation import Conversation
from hardwon.flows.effectiveness.measure_runs import advice_in
from hardwon.lab.replay.earlier_runs import EarlierRuns
from hardwon.lab.replay.ordered_runs import ReplayedRun
from hardwon.learn.advice_outcomes import AgentBehaviour, GivenAdvice, has_recovered, is_as_advised
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery import Episode
from hardwon.learn.timeline import Timeline
from hardwon.signals.error_parsing import ErrorCategory
from hardwon.signals.text_cleaning import shorten, title

_ERROR_LENGTH = 160


class FollowUp(Choice):
    """What a run did after a failed step for which memory had a fix."""

    NOT_PAST = auto()
    """Nothing shows that it got past the error."""
    OTHERWISE = auto()
    """It got past the error in another way, or in a way that is unclear."""
    MATCHED = auto()
    """It got past the error in the way advised."""


@dataclass(frozen=True, slots=True, kw_only=True)
class OfferedFix:
    """A fix from earlier runs, compared with what the run went on to do."""

    advice: str
    found: str
    """The fix that the run's own steps show, or "" if that is unclear."""
    sequel: FollowUp
    steps_between: int | None
    """The number of steps between the failure and the attempt that succeeded as advised.

    If one recovery ends several failures, only the first has a number.
    """


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    """A failed step of a replayed run, and what memory had to say about it."""

    step: int
    error: str
    signature: str
    is_repeat: bool
    """Whether an earlier run of the project, on another task, met the same error."""
    is_slip: bool
    """Whether it is a failed assertion or a syntax error, which another run's fix is unlikely to help with."""
    was_warned_of: bool
    """Whether the briefing for a request had warned of the error."""
    answer: OfferedFix | None
    """The fix that was offered after the step, if any."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplayTrial:
    """The result of replaying one run."""

    name: str
    task: str
    project: str
    is_dated: bool
    steps: int
    tokens: int
    """The number of tokens that the briefings would have added to the agent's context."""
    failures: Sequence[Failure]
    changed_files: Sequence[bool]
    """For each file that the run had to find and then changed: whether its opening briefing named it."""
    effects: Sequence[tuple[Kind, Effect]]

    @property
    def signatures(self) -> set[str]:
        return {failure.signature for failure in self.failures} - {""}


def try_run(replayed: ReplayedRun, past: EarlierRuns) -> ReplayTrial:
    """Feed a run's request and steps to a `Conversation`, and assess the advice that it gives."""
    run, context = replayed.run, past.context_of(replayed)
    conversation = Conversation(context, run.conversation, thread=run.thread)
    earlier_moments = len(conversation.moments())
    # An agent's hooks are not told of a request that it puts to a subagent.
    if run.task and not run.thread:
        conversation.request(run.task)
    for step in run.steps:
        conversation.observe(step)
    moments: Sequence[Moment] = conversation.moments()
    with context.read() as store:
        advice = advice_in(store, replayed.analysis, moments)
    behaviour = AgentBehaviour(replayed.analysis)
    opening = [each for each in advice if each.moment.trigger is Trigger.REQUEST]
    changed = [name for name, use in behaviour.needed(run).items() if use is Use.CHANGED]
    return ReplayTrial(
        name=run.instance or title(run.task),
        task=replayed.task,
        project=run.project,
        is_dated=run.started is not None,
        steps=len(run.steps),
        tokens=sum(moment.tokens for moment in moments[earlier_moments:]),
        failures=list(_failures(replayed, past, behaviour.failures(run), advice)),
        changed_files=[any(behaviour.was_named_before_use(name, each) for each in opening) for name in changed],
        effects=[(each.record.kind, behaviour.effect(each)) for each in advice if each.run is run],
    )


def _failures(
    replayed: ReplayedRun, past: EarlierRuns, actions: Sequence[AgentAction], advice: Sequence[GivenAdvice]
) -> Iterator[Failure]:
    """Yield a `Failure` for each of a run's failed actions."""
    episodes = {action: episode for episode in replayed.analysis.episodes for action in episode.failures}
    for action in actions:
        # Prefer the episode's error, from which the values specific to this run have been removed.
        episode = episodes.get(action)
        error = episode.error if episode and action is episode.failures[0] else action.error
        signature = episode.error.signature if episode else error.signature if error else ""
        fixes = [each for each in advice if each.fixes and action.place in each.answers]
        opening = (each for each in advice if each.moment.trigger is Trigger.REQUEST and each.since <= action.index)
        yield Failure(
            step=action.place.step,
            error=shorten(error.line, _ERROR_LENGTH) if error else "",
            signature=signature,
            is_repeat=past.has_met(replayed, signature),
            is_slip=error is not None and error.category in (ErrorCategory.ASSERTION, ErrorCategory.SYNTAX),
            was_warned_of=any(_warns(each, action, signature) for each in opening),
            answer=_compare_fix(action, episode, fixes, replayed.analysis.timeline) if fixes else None,
        )


def _warns(advice: GivenAdvice, action: AgentAction, signature: str) -> bool:
    """Return whether a piece of advice warns of this action's error."""
    record = advice.record
    is_its_pitfall = record.kind is Kind.PITFALL and (record.topic == signature or action.place in advice.answers)
    return is_its_pitfall or signature in record.metadata.get("warns_of", ())


def _compare_fix(
    action: AgentAction, episode: Episode | None, advice: Sequence[GivenAdvice], timeline: Timeline
) -> OfferedFix:
    """Compare the fixes offered for a failed action with how the run recovered."""
    text, keys = " ".join(each.text for each in advice), {key for each in advice for key in each.fixes}
    if episode is None or not has_recovered(episode):
        return OfferedFix(advice=text, found="", sequel=FollowUp.NOT_PAST, steps_between=None)
    found = [fix for fix in (episode.fix, *episode.hunches) if fix]
    if not is_as_advised(episode, keys):
        wordings = dict.fromkeys(fix.advice for fix in found)
        return OfferedFix(advice=text, found="; ".join(wordings), sequel=FollowUp.OTHERWISE, steps_between=None)
    return OfferedFix(
        advice=text,
        found=next(fix.advice for fix in found if fix.key in keys),
        sequel=FollowUp.MATCHED,
        steps_between=_steps_between(action, episode.end, timeline)
        if episode.end and action is episode.failures[0]
        else None,
    )


def _steps_between(first: AgentAction, last: AgentAction, timeline: Timeline) -> int:
    return len({action.place for action in timeline.actions[first.index : last.index]} - {first.place, last.place})
