"""The outcome that a run's own tests suggest, for a run that nobody graded."""

from hardwon.core.run import Outcome, Run
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.step_result import StepStatus


def tested_outcome(analysis: ThreadAnalysis, run: Run) -> Outcome:
    """By the last test run. A runner that did not start, or found no tests, is no test run."""
    for act in reversed(analysis.timeline.acts_of(run)):
        if act.role not in (CommandPurpose.TEST, CommandPurpose.RUN):
            continue
        tally = act.result.tally
        if tally and not tally.is_empty:
            return Outcome.SUCCESS if tally.is_green else Outcome.FAILURE
        if (
            act.role is CommandPurpose.TEST
            and act.step.exit_code == 0
            and act.worked
            and act.result.state is StepStatus.PASSED
        ):
            return Outcome.SUCCESS
    return Outcome.UNKNOWN
