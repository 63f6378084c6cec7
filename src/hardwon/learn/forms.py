"""A command as advice: without what belonged to one task alone."""

import re
import shlex
from collections.abc import Iterable

from hardwon.learn.timeline import Act
from hardwon.signals import toolchains
from hardwon.signals.programs import Invocation, Role
from hardwon.signals.text import shorten

_MAX_LENGTH = 200
# Operands that mean the whole project.
_EVERYTHING = {".", "./...", "..", "tests", "tests/", "test", "test/", "src", "src/", "spec"}
_PLACEHOLDERS = {Role.TEST: "<tests>", Role.LINT: "<files>"}


def general_form(act: Act, root: str, *, settings: Iterable[str] | None = None) -> str:
    """`cd core && go test <tests>` for `cd core && go test -v ./adapters/git | tail`."""
    call = act.call
    assert call is not None
    if call.code:
        words = [*call.launcher, "<script>"]
    else:
        launcher = [*call.launcher[:-1], "<script>"] if act.is_own else call.launcher
        kept = call.settings if settings is None else tuple(settings)
        operands = _operands(call, act.role)
        if "--" in call.options:
            words = [*launcher, *call.subcommand, *_around_separator(call, [*kept, *operands])]
        elif call.tool == "git" or not call.subcommand:
            words = [*launcher, *call.subcommand, *kept, *operands]
        else:
            leading = [option for option in kept if _precedes(call, option, call.subcommand[0])]
            trailing = [option for option in kept if option not in leading]
            words = [*launcher, *leading, *call.subcommand, *trailing, *operands]
    command = " ".join((*call.command.env, *words))
    return _in_place(" && ".join((*call.command.prelude, command)), act, root)


def exact_form(act: Act, root: str) -> str:
    """The command as it was typed, without its pipes."""
    assert act.call is not None
    return _in_place(act.call.command.text, act, root)


def _operands(call: Invocation, role: Role) -> list[str]:
    placeholder = _PLACEHOLDERS.get(role)
    if placeholder is None or set(call.operands) <= _EVERYTHING:
        return [
            shlex.quote(operand) if re.search(r"[\s;|&()]", operand) else operand for operand in call.operands
        ]
    is_file = role is Role.TEST and all(
        toolchains.TEST_FILE.search(word.split("::")[0]) for word in call.operands
    )
    return ["<test file>" if is_file else placeholder]


def _precedes(call: Invocation, option: str, word: str) -> bool:
    spelled = call.command.spelled
    first = option.split(" ")[0]
    return first in spelled and word in spelled and spelled.index(first) < spelled.index(word)


def _around_separator(call: Invocation, words: list[str]) -> list[str]:
    """What came after `--` is meant for another program, and stays after it."""
    before = [word for word in words if _precedes(call, word, "--")]
    after = [word for word in words if word not in before]
    return [*before, "--", *after] if after else before


def _in_place(command: str, act: Act, root: str) -> str:
    if root.strip("/"):
        inside = act.folder == "."
        command = re.sub(
            rf"(?<![\w/.-]){re.escape(root.rstrip('/'))}(?![\w.-])", "." if inside else root, command
        )
    return shorten(
        command if act.folder == "." else f"cd {shlex.quote(act.folder)} && {command}", _MAX_LENGTH
    )
