"""A command as advice: without what belonged to one task alone."""

import re
import shlex

from hardwon.learn.timeline import Act
from hardwon.signals.programs import Invocation, Role, Word
from hardwon.signals.text import shorten
from hardwon.signals.toolchains import TEST_FILE

_MAX_LENGTH = 200
# Operands that mean the whole project.
_EVERYTHING = {".", "./...", "..", "tests", "tests/", "test", "test/", "src", "src/", "spec"}


def general_form(act: Act, root: str, *, with_settings: bool = True) -> str:
    """`cd core && go test <tests>` for `cd core && go test -v ./adapters/git | tail`."""
    call = act.call
    assert call is not None
    if call.code:
        words = [*call.launcher, "<script>"]
    elif act.is_own or TEST_FILE.search(call.script):
        words = [*call.launcher[:-1], "<script>" if act.is_own else "<test file>"]
    else:
        words = list(call.launcher)
    placeholder = _placeholder(call, act.role)
    for kind, text in call.arguments:
        if kind is Word.OPERAND and placeholder:
            words += [] if placeholder in words else [placeholder]
        elif (
            kind in (Word.OPERAND, Word.SUBCOMMAND)
            or not act.role.is_check
            or (kind is Word.SETTING and with_settings)
            or text == "--"
        ):
            words.append(text)
    command = " ".join((*call.command.env, *words)).removesuffix(" --")
    return _in_place(" && ".join((*call.command.prelude, command)), act, root)


def exact_form(act: Act, root: str) -> str:
    """The command as it was typed, without its pipes."""
    assert act.call is not None
    return _in_place(act.call.command.text, act, root)


def _placeholder(call: Invocation, role: Role) -> str:
    if not role.is_check or role is Role.BUILD or set(call.operands) <= _EVERYTHING:
        return ""
    if role is not Role.TEST:
        return "<files>"
    are_files = all(TEST_FILE.search(operand.split("::")[0]) for operand in call.operands)
    return "<test file>" if are_files else "<tests>"


def _in_place(command: str, act: Act, root: str) -> str:
    if act.folder != ".":
        return shorten(f"cd {shlex.quote(act.folder)} && {command}", _MAX_LENGTH)
    if root.strip("/"):
        command = re.sub(rf"(?<![\w/.-]){re.escape(root.rstrip('/'))}(?![\w.-])", ".", command)
    return shorten(command, _MAX_LENGTH)
