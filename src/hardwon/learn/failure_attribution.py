"""Work out the result of each command in a step, although they share one output and one exit code."""

import re
from collections.abc import Sequence

from hardwon.learn.agent_action import AgentAction
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import Error, ErrorCategory, find_rejection
from hardwon.signals.step_result import StepStatus

_DEFAULT_HEAD = 10


def attribute_results(actions: Sequence[AgentAction]) -> None:
    """Mark which of one step's actions had hidden output and, if the step failed, which of them caused that."""
    for at, action in enumerate(actions):
        action.is_hidden = _is_hidden(action, actions[at + 1 :])
    if actions[0].result.status is StepStatus.FAILED:
        _blame([action for action in actions if action.took_effect] or actions)


def _blame(actions: Sequence[AgentAction]) -> None:
    """Mark the command that failed, those that passed before it, and those that it prevented from running."""
    error = actions[0].result.error
    suspects = [
        action
        for action in actions
        if action.purpose not in (CommandPurpose.LOOK, CommandPurpose.FILE) or action.is_own
    ] or list(actions)
    matchers = (_is_quoted, _is_named)
    named = next(
        (action for matches in matchers for action in (*suspects, *actions) if error and matches(action, error)), None
    )
    culprit = named or suspects[-1]
    culprit.is_blamed = True
    at = actions.index(culprit)
    if named or (culprit.purpose is CommandPurpose.TEST and culprit.worked):
        for action in actions[:at]:
            action.is_cleared = bool(action.call and not action.call.command.masked)
    if culprit.call and not culprit.call.command.masked:
        for action in actions[at + 1 :]:
            action.took_effect = False


def _is_named(action: AgentAction, error: Error) -> bool:
    """Return whether an error names the command's program, script or subcommand."""
    call = action.call
    if call is None:
        return False
    if error.category is ErrorCategory.MISSING and {call.tool.lower(), call.launcher[0].lower()} & error.subjects:
        return True
    if error.line.startswith((f"{call.tool}: ", f"{call.launcher[0]}: ")):
        return True
    is_raised_there = bool(call.script) and bool(error.files) and error.files[-1].endswith(call.script)
    return action.purpose is not CommandPurpose.LOOK and (
        is_raised_there or bool(set(call.subcommand) & error.subjects)
    )


def _is_quoted(action: AgentAction, error: Error) -> bool:
    """Return whether the error is a usage error that quotes one of the command's own arguments."""
    if action.call is None or error.category is ErrorCategory.MISSING or not find_rejection(action.step.observation):
        return False
    parts = {part.lower() for word in action.call.command.words[1:] for part in (word, *re.split("[,=]", word))}
    return bool(parts & {*error.subjects, error.line.rpartition(": ")[2].lower()})


def _is_hidden(action: AgentAction, later: Sequence[AgentAction]) -> bool:
    """Return whether a command's output was redirected, filtered or truncated, and not read later in the step."""
    if action.call is None or action.purpose in (CommandPurpose.LOOK, CommandPurpose.FILE):
        return False
    command = action.call.command
    calls = [other.call for other in later if other.call]
    if command.is_background or (command.masked and command.target):
        return not any(command.target in call.operands for call in calls)
    if not calls or not calls[0].command.piped:
        return False
    if calls[0].tool == "head":
        wanted = re.search(r"\d+", " ".join(calls[0].options))
        return action.step.observation.count("\n") + 1 >= (int(wanted[0][:9]) if wanted else _DEFAULT_HEAD)
    return calls[0].tool in ("grep", "rg", "wc") and "-v" not in calls[0].options
