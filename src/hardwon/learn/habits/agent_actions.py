"""Describe what an agent did for a request, in a form that can be compared between requests."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from hardwon.learn.agent_action import AgentAction
from hardwon.signals.command_classification import CommandPurpose, Invocation
from hardwon.signals.file_access import AccessKind
from hardwon.signals.risky_actions import call_risk, command_risk

EDIT = "edit"
"""The action whose options are the names of the files that were changed."""

# A value that a user could ask for every time: a label or a branch, but not a title, path or id.
_NAME = re.compile(r"[^\W\d][^\W\d_]*(?:[ _-][^\W\d_]+)?")
_FLAG = re.compile(r"--?[a-zA-Z][\w-]*")
# A flag followed by anything else takes a text or an expression, which is specific to one task.
_PLAIN_WORD = re.compile(r"-.*|\w[\w./:@-]*|\.?", re.DOTALL)
# The tools of an MCP server or a plugin have qualified names. The others are the agent's built-in tools.
_QUALIFIED_TOOL = re.compile(r"\w(?:__|\.)\w")
# These bound a finding's size. A run seldom has more.
_MAX_ACTIONS, _MAX_OPTIONS = 60, 20


def actions_of(acts: Iterable[AgentAction]) -> dict[str, list[str]]:
    """Return each program or tool with the options that it was given, in order of first use."""
    found: dict[str, dict[str, None]] = {}
    for act in acts:
        for action, options in () if act.step.refused else _read(act):
            found.setdefault(action, {}).update(dict.fromkeys(options))
    return {action: list(options)[:_MAX_OPTIONS] for action, options in list(found.items())[:_MAX_ACTIONS]}


def risk_of(action: str, option: str = "") -> str:
    """Return the risk that an option adds to an action or, without an option, the risk of the action itself."""
    if action == EDIT:
        return ""
    if _QUALIFIED_TOOL.search(action):
        return call_risk([option or action])
    if not option:
        return command_risk(action)
    whole = command_risk(f"{action} {option}")
    # The risk of `git push` would hide that of its `-f`.
    hidden = command_risk(f"{action.split(maxsplit=1)[0]} it {option}") or call_risk([option])
    return whole if whole != command_risk(action) else hidden


def _read(act: AgentAction) -> Iterator[tuple[str, Iterable[str]]]:
    if changed := [
        PurePosixPath(access.path).name
        for access in act.file_accesses
        if access.verb in (AccessKind.WRITE, AccessKind.EDIT)
    ]:
        yield EDIT, changed
    elif (
        act.call
        and (act.call.subcommand or act.purpose not in (CommandPurpose.LOOK, CommandPurpose.FILE))
        and not act.is_own
    ):
        yield act.call.program, _flags(act.call) if act.purpose is not CommandPurpose.LOOK else ()
    elif not act.call and _QUALIFIED_TOOL.search(act.step.tool):
        arguments = act.step.arguments.items()
        yield act.step.tool, [f"{name}={value}" for name, value in arguments if _NAME.fullmatch(str(value)[:40])]


def _flags(call: Invocation) -> Iterator[str]:
    """Yield each flag by itself, and also with its value if that is a name."""
    words = call.command.words
    for word, following in zip(words, (*words[1:], ""), strict=True):
        flag, equals, value = word.partition("=")
        value = value if equals else following
        if _FLAG.fullmatch(flag) and _PLAIN_WORD.fullmatch(value):
            yield flag
            if _NAME.fullmatch(value):
                yield f"{flag} {value}"
