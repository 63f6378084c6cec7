"""Infer the outcome of an ungraded run from the tests that it ran."""

from hardwon.core.run import Outcome, Run
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.step_result import StepStatus


def tested_outcome(analysis: ThreadAnalysis, run: Run) -> Outcome:
    """Return the outcome of the last test command, ignoring any that did not start or found no tests."""
    for action in reversed(analysis.timeline.actions_of(run)):
        if action.purpose not in (CommandPurpose.TEST, CommandPurpose.RUN):
            continue
        tally = action.result.tally
        if tally and not tally.is_empty:
            return Outcome.SUCCESS if tally.is_green else Outcome.FAILURE
        if (
            action.purpose is CommandPurpose.TEST
            and action.step.exit_code == 0
            and action.worked
            and action.result.status is StepStatus.PASSED
        ):
            return Outcome.SUCCESS
    return Outcome.UNKNOWN
