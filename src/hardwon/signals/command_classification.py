"""Work out which tool a command runs, and for what purpose.

For example, `uv run python -m pytest -x a.py` runs pytest in order to test a.py.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from hardwon.core.enum_base import Choice
from hardwon.signals import toolchains
from hardwon.signals.shell_parsing import Command, parse


class CommandPurpose(Choice):
    """What a command is run for."""

    TEST = auto()
    BUILD = auto()
    LINT = auto()
    FORMAT = auto()
    SETUP = auto()
    """Prepares the environment: installs, generates, migrates, starts or stops things."""
    FILE = auto()
    """Creates, edits, moves or deletes files."""
    LOOK = auto()
    """Changes nothing: reads, searches, lists, prints."""
    RUN = auto()
    """Anything else, such as running a script."""

    @property
    def is_check(self) -> bool:
        return self in (CommandPurpose.TEST, CommandPurpose.BUILD, CommandPurpose.LINT, CommandPurpose.FORMAT)


class ArgumentKind(Enum):
    SUBCOMMAND = auto()
    OPERAND = auto()
    SETTING = auto()
    """An option that changes what happens."""
    SELECTION = auto()
    """An option that picks tests."""
    INCIDENTAL = auto()
    """An option that sets how much is printed, or when to stop."""


class Argument(NamedTuple):
    kind: ArgumentKind
    text: str
    """The argument as typed. An option includes its value."""


class Invocation(NamedTuple):
    """A simple command, split into its launcher, tool, sub-command and arguments."""

    command: Command
    tool: str
    """The program without its launcher: `pytest`, `npm`, `scripts/ci.sh`."""
    launcher: tuple[str, ...]
    """The words up to the tool and including it, as typed."""
    arguments: tuple[Argument, ...]
    subcommand: tuple[str, ...]
    operands: tuple[str, ...]
    """The positional arguments after the sub-command, unquoted."""
    purpose: CommandPurpose
    script: str = ""
    """The script file that the command runs, if any."""
    code: str = ""
    """The source code that the command runs, if it is given on the command line or in a here-document."""

    @property
    def program(self) -> str:
        """The tool with its sub-command: `npm run lint`."""
        return " ".join((self.tool, *self.subcommand))

    @property
    def toolchain(self) -> str:
        """The language family, or "" where the command does not show it."""
        return toolchains.family(self.tool) or toolchains.family(_program_name(self.launcher[0]))

    @property
    def options(self) -> tuple[str, ...]:
        return _texts(self.arguments, ArgumentKind.SETTING, ArgumentKind.SELECTION, ArgumentKind.INCIDENTAL)

    @property
    def settings(self) -> tuple[str, ...]:
        return _texts(self.arguments, ArgumentKind.SETTING)

    @property
    def selection(self) -> tuple[str, ...]:
        return _texts(self.arguments, ArgumentKind.SELECTION)


def invocations(script: str) -> list[Invocation]:
    """Parse a shell script and classify each of its commands."""
    return [_classify(command) for command in parse(script)]


@lru_cache(maxsize=512)
def _classify(command: Command) -> Invocation:
    words = command.words
    start = _after_launchers(words)
    tool, script, code = _program_name(words[start]), "", ""
    if toolchains.INTERPRETER.fullmatch(tool):
        start, tool, script, code = _interpreter_target(command, start)
    elif "/" in words[start] and not toolchains.INSTALLED_PATH.search(words[start]):
        script = posixpath.normpath(words[start])
        tool = tool if tool in toolchains.DISPATCHERS else script

    # A project's own `bin/test` is not the system's `test`.
    is_plain = not script and tool in toolchains.PLAIN_TOOLS
    arguments = [] if code else list(_arguments(command, start + 1, tool, is_plain=is_plain))
    operand_indices = [at for at, (argument, _) in enumerate(arguments) if argument.kind is ArgumentKind.OPERAND]
    operands = tuple(arguments[at][1] for at in operand_indices)
    subcommand = () if is_plain else _subcommand(posixpath.basename(tool), operands)
    typed = tuple(
        argument._replace(kind=ArgumentKind.SUBCOMMAND) if at in operand_indices[: len(subcommand)] else argument
        for at, (argument, _) in enumerate(arguments)
    )
    options = _texts(typed, ArgumentKind.SETTING, ArgumentKind.SELECTION, ArgumentKind.INCIDENTAL)
    purpose = _plain_purpose(command, tool, options) if is_plain else _purpose(tool, subcommand, options, bool(script))
    launcher = command.spelled[: start + 1]
    return Invocation(command, tool, launcher, typed, subcommand, operands[len(subcommand) :], purpose, script, code)


def _texts(arguments: Sequence[Argument], *kinds: ArgumentKind) -> tuple[str, ...]:
    return tuple(text for kind, text in arguments if kind in kinds)


@lru_cache(maxsize=256)
def _program_name(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
    return toolchains.ALIASES.get(name) or re.sub(r"^(python|pip|pypy)[\d.]+$", r"\1", name)


def _after_launchers(words: tuple[str, ...]) -> int:
    """Return the index of the first word after launchers such as `sudo`, `timeout 60`, `npx` and `uv run`."""
    at = 0
    while True:
        names = (_program_name(words[at]), *words[at + 1 : at + 3])
        if names[:2] in toolchains.TOOL_MANAGERS and "--" in words[at:-1]:
            at = words.index("--", at) + 1
            continue
        size = next((n for n in (3, 2, 1) if names[:n] in toolchains.LAUNCHERS), 0)
        if not size or names[:2] == ("command", "-v"):
            return at
        after = at + size
        while after < len(words) and re.match(r"-|\d|\w+=", words[after]):
            after += 2 if words[after] in toolchains.LAUNCHER_VALUE_FLAGS else 1
        after += toolchains.LAUNCHERS[names[:size]]
        if after >= len(words):
            return at
        at = after


def _interpreter_target(command: Command, start: int) -> tuple[int, str, str, str]:
    """Find what an interpreter runs, and return its word index, its name, its script file and its inline code."""
    words, interpreter = command.words, _program_name(command.words[start])
    at = start + 1
    while at < len(words):
        word, following = words[at], words[at + 1] if at + 1 < len(words) else ""
        if word == "-m" and following:
            return at + 1, following, "", ""
        if word == "--test" or (interpreter == "perl" and re.fullmatch(r"-\w*i\S*", word)):
            return start, interpreter, "", ""
        if word in ("-c", "-e", "-p", "--eval", "-r") and following:
            return start, interpreter, "", following
        if word == "-":
            break
        if not word.startswith("-"):
            return at, posixpath.normpath(word), posixpath.normpath(word), ""
        at += 2 if word in ("-W", "-X", "--import", "--require", "--loader") else 1
    return start, interpreter, "", command.stdin


def _arguments(command: Command, at: int, tool: str, *, is_plain: bool) -> Iterator[tuple[Argument, str]]:
    """Yield each argument from index `at` on, paired with its first word unquoted."""
    words = command.words
    while at < len(words):
        word, size, kind = words[at], 1, ArgumentKind.OPERAND
        is_option = word.startswith(("-", "+")) or (tool == "make" and "=" in word)
        if is_option and at + 1 < len(words):
            size += words[at + 1].isdigit() or not words[at + 1] or (not is_plain and _takes_value(tool, words[at:]))
        text = " ".join(command.spelled[at : at + size])
        if is_option:
            kinds = (
                (ArgumentKind.SELECTION, toolchains.SELECTING_OPTION),
                (ArgumentKind.INCIDENTAL, toolchains.INCIDENTAL_OPTION),
            )
            kind = next((kind for kind, pattern in kinds if pattern.fullmatch(text)), ArgumentKind.SETTING)
        yield Argument(kind, text), word
        at += size


def _takes_value(tool: str, words: Sequence[str]) -> bool:
    flag, following, *rest = words
    if following.startswith("-") or "=" in flag or flag == "--" or (tool == "curl" and "://" in following):
        return False
    if tool in toolchains.TASK_RUNNERS:
        return flag in toolchains.TASK_RUNNER_VALUE_FLAGS
    if flag in toolchains.VALUE_FLAGS:
        return (flag != "-w" or tool in toolchains.DISPATCHERS) and following != "."
    # Assume that an unknown long flag takes a plain word as its value, if the command still has an operand after it.
    is_long = flag.startswith("--") and not toolchains.INCIDENTAL_OPTION.fullmatch(flag)
    leaves_operand = any(not word.startswith("-") and re.search(r"[./]", word) for word in rest)
    return is_long and following.isalnum() and leaves_operand and tool not in toolchains.DISPATCHERS


def _subcommand(name: str, operands: tuple[str, ...]) -> tuple[str, ...]:
    if not operands or name in toolchains.TASK_RUNNERS:
        return operands
    if name in toolchains.DISPATCHERS:
        is_group = operands[0] in toolchains.GROUPS and f"{name} {operands[0]}" not in toolchains.RUNS_A_TARGET
        return operands[: 1 + is_group]
    known = name in toolchains.TEST_TOOLS | toolchains.BUILD_TOOLS | toolchains.LINT_TOOLS
    return operands[:1] if operands[0] in ("test", "build", "lint", "install", "migrate") and not known else ()


def _plain_purpose(command: Command, tool: str, options: tuple[str, ...]) -> CommandPurpose:
    in_place = tool in ("sed", "perl") and any(re.match(r"-\w*i|--in-place", option) for option in options)
    if tool in toolchains.FILE_TOOLS or in_place or command.target or "-delete" in options:
        return CommandPurpose.FILE
    return CommandPurpose.RUN if tool == "perl" else CommandPurpose.LOOK


def _purpose(tool: str, subcommand: tuple[str, ...], options: tuple[str, ...], is_script: bool) -> CommandPurpose:
    name = posixpath.basename(tool)
    is_dry = toolchains.DRY_OPTIONS & set(options) or (name == "make" and "-n" in options)
    if is_dry or (subcommand and subcommand[-1] in toolchains.LOOK_VERBS):
        return CommandPurpose.LOOK
    if name in ("gh", "glab") and _is_read_only_forge_call(subcommand, options):
        return CommandPurpose.LOOK
    if name == "git" and subcommand:
        return _git_purpose(subcommand[0], options)
    if (
        name in toolchains.SETUP_TOOLS
        or tool.startswith("$env:")
        or (name == "cmake" and not any(flag.startswith("--build") for flag in options))
    ):
        return CommandPurpose.SETUP
    if "--test" in options and not subcommand:
        return CommandPurpose.TEST
    for purpose, tools in toolchains.TOOLS_BY_PURPOSE.items():
        if " ".join((name, *subcommand[-1:])) in tools:
            return CommandPurpose(purpose)
    if is_script and not subcommand and toolchains.TEST_FILE.search(name):
        return CommandPurpose.RUN
    label = " ".join(subcommand) or (name if is_script or re.fullmatch(r"\w+(\.\w+)+", name) else "")
    return next(
        (CommandPurpose(purpose) for purpose, pattern in toolchains.PURPOSE_WORDS if pattern.search(label)),
        CommandPurpose.RUN,
    )


def _is_read_only_forge_call(subcommand: tuple[str, ...], options: tuple[str, ...]) -> bool:
    """Return whether a `gh` or `glab` command only reads.

    The output of such a command was written by other people, so an error in it is not the command's own.
    """
    if subcommand == ("api",):
        return not any(
            re.search(r"^(-X|--method)[ =]?(?!GET)[A-Z]|\bmutation\b|^-[fF] ?body", text) for text in options
        )
    return subcommand[-1:] in (("checks",), ("watch",))


def _git_purpose(verb: str, options: tuple[str, ...]) -> CommandPurpose:
    if verb in toolchains.GIT_LOOKS or (verb in ("branch", "remote") and not {"-d", "-D"} & set(options)):
        return CommandPurpose.LOOK
    if verb in ("apply", "mv", "rm"):
        return CommandPurpose.FILE
    return (
        CommandPurpose.RUN
        if verb in ("commit", "push", "merge", "rebase", "cherry-pick", "tag")
        else CommandPurpose.SETUP
    )
