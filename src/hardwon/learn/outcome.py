"""The outcome that a run's own tests suggest, for a run that nobody graded."""

from hardwon.core.run import Outcome, Run
from hardwon.learn.story import Story
from hardwon.signals.programs import Role
from hardwon.signals.verdict import State


def tested_outcome(story: Story, run: Run) -> Outcome:
    """By the last test run. A runner that did not start, or found no tests, is no test run."""
    for act in reversed(story.timeline.acts_of(run)):
        if act.role not in (Role.TEST, Role.RUN):
            continue
        tally = act.verdict.tally
        if tally and not tally.is_empty:
            return Outcome.SUCCESS if tally.is_green else Outcome.FAILURE
        if act.role is Role.TEST and act.step.exit_code == 0 and act.worked and act.verdict.state is State.PASSED:
            return Outcome.SUCCESS
    return Outcome.UNKNOWN
