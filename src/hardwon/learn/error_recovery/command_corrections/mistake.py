"""`Mistake`, and `Retries`, the later commands that might correct one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.fix import Fix
from hardwon.learn.timeline import Timeline
from hardwon.signals.command_classification import Invocation
from hardwon.signals.error_parsing import Error, ErrorCategory, find_rejection
from hardwon.signals.step_result import StepStatus
from hardwon.signals.toolchains import PLAIN_TOOLS

# Agents often send several calls at once, or keep reading, before they return to one that failed.
_MAX_STEPS_AHEAD = 15
_PLAIN_WORD = re.compile(r"[a-z][a-z-]*")


@dataclass(frozen=True, slots=True, kw_only=True)
class Mistake:
    """What was wrong with a command as it was typed, and its correction if one followed."""

    topic: str
    """Identifies the cause, whatever the error's wording. Empty for a one-off slip, which makes no record."""
    form: str = ""
    """The wrong form of the command."""
    quote: str = ""
    """The part of the error to quote, if the rest of its line is specific to this run."""
    is_known_by_error: bool = True
    """Whether the error identifies this cause. False if other causes share it, as with a 404."""
    is_of_machine: bool = False
    """Whether the cause is the machine's shell or installed programs, rather than the project."""
    fix: Fix | None = None
    end: AgentAction | None = None
    """The command that shows the fix."""


@dataclass(frozen=True, slots=True)
class Retries:
    """A failed command. Iterating yields the accepted commands that soon followed it."""

    timeline: Timeline
    failed: AgentAction
    call: Invocation
    error: Error

    def __iter__(self) -> Iterator[tuple[AgentAction, Invocation]]:
        return self.within(_MAX_STEPS_AHEAD)

    def within(self, steps: int) -> Iterator[tuple[AgentAction, Invocation]]:
        """Yield the commands in the next `steps` steps that were accepted and did not hit the error again."""
        places = set()
        for action in self.timeline.actions[self.timeline.step_of(self.failed)[-1].index + 1 :]:
            places.add(action.place)
            if len(places) > steps or action.result.status is StepStatus.REFUSED:
                return
            if action.call and was_accepted(action) and self.error.line not in action.step.observation:
                yield action, action.call


def was_accepted(action: AgentAction) -> bool:
    """Return whether a command started its work, even if that then failed, as a build or a test may."""
    if not action.took_effect or action.result.status is StepStatus.UNKNOWN or find_rejection(action.step.observation):
        return False
    if action.result.status is StepStatus.PASSED or action.worked:
        return True
    error = action.result.error
    return (
        action.purpose.is_check
        and error is not None
        and (error.is_diagnostic or error.category is ErrorCategory.ASSERTION)
    )


def command_name(call: Invocation) -> str:
    """Return the program with its subcommands. For an unknown tool, a plain first argument counts as one."""
    following = call.command.words[len(call.launcher) + len(call.subcommand) :][:1]
    is_unknown = not call.subcommand and call.tool not in PLAIN_TOOLS and not call.purpose.is_check
    is_group = call.tool in ("gh", "glab") and len(call.subcommand) == 1 and call.subcommand != ("api",)
    more = following if (is_unknown or is_group) and all(map(_PLAIN_WORD.fullmatch, following)) else ()
    return " ".join((call.program, *more))
