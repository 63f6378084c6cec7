"""Compare the advised fix with what a run did about the error."""

from collections.abc import Iterator, Set
from itertools import pairwise

from hardwon.core.briefing_effect import Effect
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery import Episode, fix_wording
from hardwon.learn.error_recovery.command_corrections.missing_programs import started_as
from hardwon.learn.error_recovery.retry_matching import compare, is_about_command
from hardwon.learn.error_recovery.tool_call_fixes import call_fix
from hardwon.learn.timeline import Timeline
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import ErrorCategory
from hardwon.signals.step_result import StepStatus


def has_recovered(episode: Episode) -> bool:
    """Return whether a later attempt no longer hit the error, for whatever reason."""
    return episode.end is not None and episode.end.result.status is not StepStatus.REFUSED


def is_as_advised(episode: Episode, fixes: Set[str]) -> bool:
    """Return whether the fix that the run's steps show, found without regard to the advice, is an advised one.

    Merely running the advised command along the way is not enough, and neither is a recovery of unclear cause.
    """
    return has_recovered(episode) and any(fix.key in fixes for fix in (episode.fix, *episode.hunches) if fix)


def effect_of(episode: Episode, fixes: Set[str], timeline: Timeline) -> Effect:
    """Return whether the advised fixes worked, failed or went unused in an episode."""
    if is_as_advised(episode, fixes):
        return Effect.WORKED
    # A fix of several parts has failed if one part could not be done.
    parts = {part for key in fixes for part in key.split("+")}
    has_failed = any(key in fixes for key in _ineffective_fixes(episode, timeline)) or any(
        key in parts for key in _failed_fix_commands(episode, timeline)
    )
    return Effect.FAILED if has_failed else Effect.UNHEEDED


def _ineffective_fixes(episode: Episode, timeline: Timeline) -> Iterator[str]:
    """Yield the keys of the fixes that were applied but did not remove the error."""
    yield from (fix.key for fix in episode.futile)
    for failed, again in pairwise(episode.failures):
        if not (failed.call or again.call) and failed.step.tool == again.step.tool:
            between = timeline.actions[failed.index + 1 : again.index]
            yield from (fix.key for fix in [call_fix(failed, again, between, episode.error)] if fix)


def _failed_fix_commands(episode: Episode, timeline: Timeline) -> Iterator[str]:
    """Yield the keys of the commands that were tried as a fix and that failed themselves."""
    first = episode.failures[0]
    later = timeline.actions[first.index + 1 : episode.end.index if episode.end else None]
    broken = [action for action in later if action.call and action.is_blamed and not action.worked]
    # If the same program worked later, its failure was only a slip.
    working = {action.call.program for action in later if action.call and action.worked}
    for action in broken:
        assert action.call is not None
        if action.call.program in working or not (action in episode.failures or _is_unusable(action)):
            continue
        if first.call and compare(first, action, episode.error) and action.call.command.text != first.call.command.text:
            yield fix_wording.to_run_instead(action, first, episode.error, timeline.root).key
        yield started_as(action.call.launcher).key
        yield fix_wording.to_run([action], episode.error, timeline.root).key


def _is_unusable(action: AgentAction) -> bool:
    if action.purpose is CommandPurpose.SETUP:
        return not (action.error and action.error.category is ErrorCategory.TRANSIENT)
    return action.error is not None and is_about_command(action.error, action)
