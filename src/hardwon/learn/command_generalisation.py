"""Rewrite a command as advice, with placeholders for the values that were specific to one task."""

import re
import shlex

from hardwon.learn.agent_action import AgentAction
from hardwon.signals.command_classification import ArgumentKind, CommandPurpose, Invocation
from hardwon.signals.text_cleaning import shorten
from hardwon.signals.toolchains import HTTP_CLIENTS, PLAIN_TOOLS, SQL_TOOLS, TEST_FILE

# A truncated command cannot be run, so this limit is only meant to catch extreme cases.
_MAX_LENGTH = 500
_MAX_INPUT = 200
_REQUEST_BODY = re.compile(r"""(?<!\S)(-d|-F|--data[\w-]*|--json|--form)[ =]?('[^']*'|"(?:\\.|[^"])*"|\S+)""")
_ID_IN_URL = re.compile(r"(?<=[\w>]/)(?!v\d+\b)[\w-]*\d[\w-]*(?![\w.])|(?<=[\w\]]=)[^&\s'\"]+(?=[&'\"]|$)")
_SQL_LITERAL = re.compile(r"(?<=[(,= ])'[^']*'(?=[,); \"])")
_MESSAGE = re.compile(r"""(?<!\S)(-[a-z]*m|--message|--title|--body)[ =]\$?('[^']*'|"(?:\\.|[^"])*")""")
_TAKES_BRANCH = {"git push", "git pull", "git fetch", "git merge", "git rebase", "git switch"}
_BRANCH = re.compile(r"(?:(?<= origin[ /])|(?<= upstream[ /]))(?!(?:main|master|HEAD)(?!\S)|-)\S+")
_REPOSITORY = re.compile(r"(?<=repos/)[^/\s]+/[^/\s'\"?]+")
_NUMBER = re.compile(r"(?<=[ /])\d+(?![\w.-])")
# Values specific to one user, day or run, each with its placeholder.
_SPECIFIC_VALUES = [
    (re.compile(pattern), placeholder)
    for pattern, placeholder in (
        (
            r"(?<![\w.])(?:/private)?(?:/tmp|/var/folders|(?:[A-Za-z]:)?[\w/\\.~-]*AppData.Local.Temp)[/\\][^\s'\"`:)]+",
            "<temp file>",
        ),
        (r"(?<![\w.])(?:/home|(?:[A-Za-z]:|/[a-z])?[/\\]Users)[/\\][^/\\\s'\"`]+", "~"),
        (r"\b\d{4}-\d\d-\d\d(?:T[\d:.]+Z?)?", "<date>"),
        (r"(?<![\w-])(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{7,40}(?![\w-])", "<commit>"),
        (r"(?<![\w.=-])\d{7,}\b", "<id>"),
    )
]
# Operands that mean the whole project.
_EVERYTHING = {".", "./...", "..", "tests", "tests/", "test", "test/", "src", "src/", "spec"}


def general_form(action: AgentAction, root: str, *, with_settings: bool = True) -> str:
    """Return a command with placeholders for its targets, and without options that only affect its output.

    For example, `cd core && go test -v ./adapters/git | tail` becomes `cd core && go test <tests>`.
    """
    call = action.call
    assert call is not None
    if call.code:
        words = [*call.launcher, "<script>"]
    elif action.is_own or TEST_FILE.search(call.script):
        words = [*call.launcher[:-1], "<script>" if action.is_own else "<test file>"]
    else:
        words = list(call.launcher)
    placeholder = _placeholder(call, action.purpose)
    for kind, text in call.arguments:
        if kind is ArgumentKind.OPERAND and placeholder:
            words += [] if placeholder in words else [placeholder]
        elif (
            kind in (ArgumentKind.OPERAND, ArgumentKind.SUBCOMMAND)
            or not action.purpose.is_check
            or (kind is ArgumentKind.SETTING and with_settings)
            or text == "--"
        ):
            words.append(text)
    command = " ".join((*call.command.env, *words)).removesuffix(" --")
    separator = "; " if any(line.startswith("$env:") for line in call.command.prelude) else " && "
    return _relative_to_root(separator.join((*call.command.prelude, command)), action, root)


def exact_form(action: AgentAction, root: str, *, with_folder: bool = True) -> str:
    """Return the command as it was typed, without the pipes that only trim its output."""
    assert action.call is not None
    command = action.call.command
    here_string = f" <<< {shlex.quote(command.stdin.strip())}" if 0 < len(command.stdin) < _MAX_INPUT else ""
    return _relative_to_root(
        action.step.action if command.piped else command.text + here_string,
        action,
        root,
        with_folder=with_folder and not command.piped,
    )


def general_text(text: str, root: str) -> str:
    """Return text with paths made relative to the project's root, and placeholders for run-specific values."""
    for spelling in {root.rstrip("/\\"), root.replace("\\", "/").rstrip("/")} - {""}:
        text = re.sub(
            rf"{re.escape(spelling)}(?:[/\\]|(?![\w.-]))", lambda found: "" if found[0][-1] in "/\\" else ".", text
        )
    for pattern, placeholder in _SPECIFIC_VALUES:
        text = pattern.sub(placeholder, text)
    return text


def _placeholder(call: Invocation, purpose: CommandPurpose) -> str:
    """Return the placeholder for a command's operands, or "" if they should be kept."""
    if purpose in (CommandPurpose.LOOK, CommandPurpose.FILE) and call.tool in PLAIN_TOOLS:
        return "<arguments>"
    if not purpose.is_check or purpose is CommandPurpose.BUILD or set(call.operands) <= _EVERYTHING:
        return ""
    if purpose is not CommandPurpose.TEST:
        return "<files>"
    are_files = all(TEST_FILE.search(operand.split("::")[0]) for operand in call.operands)
    return "<test file>" if are_files else "<tests>"


def _relative_to_root(command: str, action: AgentAction, root: str, *, with_folder: bool = True) -> str:
    """Return a command, without its data, in the form in which it can be run from the project's root."""
    command = shorten(_without_data(command, action), _MAX_LENGTH)
    if action.folder != ".":
        return f"cd {shlex.quote(action.folder)} && {command}" if with_folder else command
    return re.sub(rf"(?<![\w/.-]){re.escape(root.rstrip('/'))}(?![\w.-])", ".", command) if root.strip("/") else command


def _without_data(command: str, action: AgentAction) -> str:
    """Replace the data in a command with placeholders: SQL literals, request bodies, messages, branches and ids."""
    tool = action.call.tool if action.call else ""
    if tool in SQL_TOOLS:
        return _SQL_LITERAL.sub("'…'", command) if re.search(r"(?i)\b(values|where|set)\b", command) else command
    if tool in ("git", "gh", "glab"):
        command = _MESSAGE.sub(r"\1 <text>", command)
    if tool == "git" and action.call and action.call.program in _TAKES_BRANCH:
        return _BRANCH.sub("<branch>", command)
    if tool in ("gh", "glab"):
        return _NUMBER.sub("<id>", _REPOSITORY.sub("<owner>/<repo>", command))
    if tool not in HTTP_CLIENTS:
        return command
    return _ID_IN_URL.sub("<id>", _REQUEST_BODY.sub(r"\1 <data>", command))
