"""Work out the result of each command in a step, although they share one output and one exit code."""

import re
from collections.abc import Sequence

from hardwon.learn.agent_action import AgentAction
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import Error, ErrorCategory, find_rejection
from hardwon.signals.step_result import StepStatus

_DEFAULT_HEAD = 10


def attribute_results(acts: Sequence[AgentAction]) -> None:
    """Mark which of one step's actions had hidden output and, if the step failed, which of them caused that."""
    for at, act in enumerate(acts):
        act.is_hidden = _is_hidden(act, acts[at + 1 :])
    if acts[0].result.status is StepStatus.FAILED:
        _blame([act for act in acts if act.took_effect] or acts)


def _blame(acts: Sequence[AgentAction]) -> None:
    """Mark the command that failed, those that passed before it, and those that it prevented from running."""
    error = acts[0].result.error
    suspects = [
        act for act in acts if act.purpose not in (CommandPurpose.LOOK, CommandPurpose.FILE) or act.is_own
    ] or list(acts)
    matchers = (_is_quoted, _is_named)
    named = next((act for matches in matchers for act in (*suspects, *acts) if error and matches(act, error)), None)
    culprit = named or suspects[-1]
    culprit.is_blamed = True
    at = acts.index(culprit)
    if named or (culprit.purpose is CommandPurpose.TEST and culprit.worked):
        for act in acts[:at]:
            act.is_cleared = bool(act.call and not act.call.command.masked)
    if culprit.call and not culprit.call.command.masked:
        for act in acts[at + 1 :]:
            act.took_effect = False


def _is_named(act: AgentAction, error: Error) -> bool:
    """Return whether an error names the command's program, script or subcommand."""
    call = act.call
    if call is None:
        return False
    if error.category is ErrorCategory.MISSING and {call.tool.lower(), call.launcher[0].lower()} & error.subjects:
        return True
    if error.line.startswith((f"{call.tool}: ", f"{call.launcher[0]}: ")):
        return True
    is_raised_there = bool(call.script) and bool(error.files) and error.files[-1].endswith(call.script)
    return act.purpose is not CommandPurpose.LOOK and (is_raised_there or bool(set(call.subcommand) & error.subjects))


def _is_quoted(act: AgentAction, error: Error) -> bool:
    """Return whether the error is a usage error that quotes one of the command's own arguments."""
    if act.call is None or error.category is ErrorCategory.MISSING or not find_rejection(act.step.observation):
        return False
    parts = {part.lower() for word in act.call.command.words[1:] for part in (word, *re.split("[,=]", word))}
    return bool(parts & {*error.subjects, error.line.rpartition(": ")[2].lower()})


def _is_hidden(act: AgentAction, later: Sequence[AgentAction]) -> bool:
    """Return whether a command's output was redirected, filtered or truncated, and not read later in the step."""
    if act.call is None or act.purpose in (CommandPurpose.LOOK, CommandPurpose.FILE):
        return False
    command = act.call.command
    calls = [other.call for other in later if other.call]
    if command.is_background or (command.masked and command.target):
        return not any(command.target in call.operands for call in calls)
    if not calls or not calls[0].command.piped:
        return False
    if calls[0].tool == "head":
        wanted = re.search(r"\d+", " ".join(calls[0].options))
        return act.step.observation.count("\n") + 1 >= (int(wanted[0][:9]) if wanted else _DEFAULT_HEAD)
    return calls[0].tool in ("grep", "rg", "wc") and "-v" not in calls[0].options
