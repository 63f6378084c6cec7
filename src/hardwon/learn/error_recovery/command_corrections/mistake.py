"""A mistake in a command, and the commands that might correct it."""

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

# Agents often send several calls at once, or read on, before they come back to one that failed.
_REACH = 15
_PLAIN_WORD = re.compile(r"[a-z][a-z-]*")


@dataclass(frozen=True, slots=True, kw_only=True)
class Mistake:
    topic: str
    """The same wherever this cause comes up, whatever the error's wording. Empty for a slip, which is no lesson."""
    form: str = ""
    """The command as it must not be typed."""
    quote: str = ""
    """What to quote of the error, where the rest of its line belongs to this run."""
    is_known_by_error: bool = True
    """False if other causes have the very same error, as every missing page has."""
    is_of_machine: bool = False
    """It comes of the shell or of what is installed, not of the project."""
    fix: Fix | None = None
    end: AgentAction | None = None
    """The command that shows the fix."""


@dataclass(frozen=True, slots=True)
class Retries:
    """A failed command, and a view of those that followed it."""

    timeline: Timeline
    failed: AgentAction
    call: Invocation
    error: Error

    def __iter__(self) -> Iterator[tuple[AgentAction, Invocation]]:
        return self.within(_REACH)

    def within(self, steps: int) -> Iterator[tuple[AgentAction, Invocation]]:
        """The commands of the next steps that were accepted, and did not meet the error again."""
        places = set()
        for act in self.timeline.acts[self.timeline.step_of(self.failed)[-1].index + 1 :]:
            places.add(act.place)
            if len(places) > steps or act.result.state is StepStatus.REFUSED:
                return
            if act.call and was_accepted(act) and self.error.line not in act.step.observation:
                yield act, act.call


def was_accepted(act: AgentAction) -> bool:
    """Whether a command got to do its work. That may then have failed, as a compiler or a test does."""
    if not act.took_effect or act.result.state is StepStatus.UNKNOWN or find_rejection(act.step.observation):
        return False
    if act.result.state is StepStatus.PASSED or act.worked:
        return True
    error = act.result.error
    return act.role.is_check and error is not None and (error.is_diagnostic or error.nature is ErrorCategory.ASSERTION)


def command_name(call: Invocation) -> str:
    """The program with its sub-commands. Of a tool that we do not know, a plain first word is taken for one."""
    following = call.command.words[len(call.launcher) + len(call.subcommand) :][:1]
    is_unknown = not call.subcommand and call.tool not in PLAIN_TOOLS and not call.role.is_check
    is_group = call.tool in ("gh", "glab") and len(call.subcommand) == 1 and call.subcommand != ("api",)
    more = following if (is_unknown or is_group) and all(map(_PLAIN_WORD.fullmatch, following)) else ()
    return " ".join((call.program, *more))
