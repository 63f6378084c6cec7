"""Word commands and edits as a `Fix`."""

import posixpath
import re
from collections.abc import Sequence

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.command_generalisation import exact_form, general_form
from hardwon.learn.error_recovery.edits_and_operations import FileEdit, mentions
from hardwon.learn.error_recovery.fix import Fix
from hardwon.learn.error_recovery.retry_matching import is_about_command, names_operand
from hardwon.signals.error_parsing import Error, ErrorCategory
from hardwon.signals.file_access import AccessKind
from hardwon.signals.risky_actions import command_risk, edit_risk, swap_risk
from hardwon.signals.text_cleaning import shorten

_LOCAL = re.compile(r"\b(install|add|ci|sync|get|activate|source|use|venv)\b|PATH=|_HOME=|(?<![\w.])[/~]\w")
_VERSION = re.compile(r"(?<=[\w\]])([=<>~!]=?|@[v^~]?)\d.*")
_SHOWN_LINES = 3
_LINE_LENGTH = 110
# Nobody will type a longer command exactly the same way again.
_FORM_LENGTH = 50


def to_run(operations: Sequence[AgentAction], error: Error, root: str) -> Fix:
    """Return the fix of running some commands before retrying."""
    folders = {action.folder for action in operations}
    is_one_place = len(folders) == 1
    commands = [
        exact_form(action, root, with_folder=at == 0 or not is_one_place) for at, action in enumerate(operations)
    ]
    script = " && ".join(dict.fromkeys(command if is_one_place else f"({command})" for command in commands))
    return Fix(
        key="+".join(dict.fromkeys(_operation_key(action, error) for action in operations)),
        advice=f"run `{script}`",
        risk=command_risk("\n".join(map(_full_text, operations))),
        setup=script,
        places=tuple(action.place for action in operations),
        is_local=bool(_LOCAL.search(script)),
    )


def to_run_instead(attempt: AgentAction, retried: AgentAction, error: Error, root: str) -> Fix:
    """Return the fix of running another command instead of the one that failed."""
    new, old = attempt.call, retried.call
    assert new is not None and old is not None
    unchanged = {*old.command.env, *old.command.prelude}
    how = [word.split("=")[0] for word in (*new.command.env, *new.command.prelude) if word not in unchanged]
    if new.program == old.program:
        how += {flag.replace("=", " ", 1) for flag in set(new.settings) - set(old.settings)}
    program = new.launcher[0] if attempt.is_own else posixpath.basename(new.program)
    hides_failure = "||" in attempt.step.action and "||" not in retried.step.action
    starts = (*new.command.prelude, *new.command.env, *new.launcher, *old.launcher)
    return Fix(
        key=" ".join(("use", program, *sorted(how), attempt.folder)),
        advice=f"run `{general_form(attempt, root)}` instead",
        risk=swap_risk(_full_text(retried), attempt.step.action if hides_failure else _full_text(attempt)),
        is_other_way=True,
        replaces=failing_form(retried, error, root),
        is_local=bool(_LOCAL.search(" ".join(starts))),
    )


def failing_form(action: AgentAction, error: Error, root: str) -> str:
    """Return the form of the command to warn against, or "" if it is unknown which other targets would fail too."""
    call, form = action.call, general_form(action, root)
    assert call is not None
    if action.is_own or error.category is ErrorCategory.TRANSIENT:
        return ""
    if is_about_command(error, action):
        is_the_program = error.category is ErrorCategory.MISSING and not call.subcommand
        return " ".join(call.launcher) if is_the_program else form
    if "<" in form and len(call.operands) == 1 and names_operand(error, action):
        return " ".join((*call.launcher, *call.subcommand, *call.operands))
    return "" if "<" in form or len(form) > _FORM_LENGTH else form


def to_narrow(attempt: AgentAction, root: str) -> Fix:
    """Return the fix of running only the relevant tests."""
    assert attempt.call is not None
    option = re.split("[ =]", attempt.call.selection[0])[0]
    return Fix(
        key=f"narrow {posixpath.basename(attempt.call.program)}",
        advice=f"run only the tests that concern the task: `{general_form(attempt, root)} {option} <names>`",
    )


def to_edit(edits: Sequence[FileEdit], error: Error) -> Fix:
    """Return the fix of editing some files, quoting the lines that mattered."""
    paths = list(dict.fromkeys(edit.path for edit in edits))
    changes: dict[str, list[str]] = {}
    for path in paths:
        changes.setdefault(_describe_change([edit for edit in edits if edit.path == path], error), []).append(
            f"`{path}`"
        )
    verb = "create" if all(edit.is_new_file for edit in edits) else "edit"
    return Fix(
        key=f"{verb} {min(paths)}",
        advice="; ".join(f"{verb} {' and '.join(files)}{change}" for change, files in changes.items()),
        risk=edit_risk(
            paths, (line for edit in edits for line in edit.removed), (line for edit in edits for line in edit.added)
        ),
        artifacts=tuple(paths),
        places=tuple(edit.action.place for edit in edits),
    )


def _describe_change(edits: Sequence[FileEdit], error: Error) -> str:
    old = _format_relevant_lines([line for edit in edits for line in edit.removed], error)
    new = _format_relevant_lines(
        [line for edit in edits for line in edit.added if not edit.is_rewrite or mentions(line, error)], error
    )
    if new and edits[0].is_new_file:
        return f" with {new}"
    if old and new:
        return f": replace {old} with {new}"
    return f": add {new}" if new else f": remove {old}" if old else ""


def _format_relevant_lines(lines: Sequence[str], error: Error) -> str:
    """Format a few lines as inline code, preferring those that name what the error is about."""
    worded = [line for line in dict.fromkeys(lines) if re.search(r"\w", line)]
    whole = [line for line in worded if not line.startswith((",", ")", "}"))] or worded
    naming = [line for line in whole if mentions(line, error)]
    chosen = naming if naming and len(whole) > _SHOWN_LINES else whole
    shown = " ".join(f"`{shorten(line, _LINE_LENGTH)}`" for line in chosen[:_SHOWN_LINES])
    return f"{shown} …" if len(whole) > len(chosen[:_SHOWN_LINES]) else shown


def _full_text(action: AgentAction) -> str:
    """Return all the text in which a command's risk may lie, including the pipe that feeds it."""
    assert action.call is not None
    command = action.call.command
    return action.step.action if command.piped else "\n".join((*command.prelude, command.text, command.stdin))


def _operation_key(action: AgentAction, error: Error) -> str:
    """Return a key that is the same for operations with the same effect on an error."""
    call = action.call
    assert call is not None
    if (
        any(access.verb in (AccessKind.WRITE, AccessKind.MAKE_FOLDER) for access in action.file_accesses)
        and call.tool != "cp"
    ):
        return "create"
    # Any version fixes a missing package. For other errors, pinning a version and upgrading are different fixes.
    is_missing = error.category is ErrorCategory.MISSING
    if call.subcommand and (named := [operand for operand in call.operands if mentions(operand, error)]):
        return f"{call.program} pinned" if not is_missing and any(map(_VERSION.search, named)) else call.program
    packages = (_VERSION.sub("", operand).lower() for operand in call.operands)
    return " ".join((call.program, *call.settings, *(packages if call.subcommand and is_missing else call.operands)))
