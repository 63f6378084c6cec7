"""What a command runs, and what for: `uv run python -m pytest -x a.py` runs pytest to test a.py."""

import posixpath
import re
from dataclasses import dataclass
from enum import auto

from hardwon.core.choice import Choice
from hardwon.signals import toolchains
from hardwon.signals.shell import Command, parse


class Role(Choice):
    LOOK = auto()
    """Changes nothing: reads, searches, lists, prints."""
    FILE = auto()
    """Creates, edits, moves or deletes files."""
    SETUP = auto()
    """Prepares the environment: installs, generates, migrates, starts or stops things."""
    TEST = auto()
    BUILD = auto()
    LINT = auto()
    RUN = auto()

    @property
    def is_check(self) -> bool:
        return self in (Role.TEST, Role.BUILD, Role.LINT)


@dataclass(frozen=True, slots=True)
class Invocation:
    command: Command
    tool: str
    """The program without its launcher: `pytest`, `npm`, `scripts/ci.sh`."""
    program: str
    """The tool with its sub-command: `npm run lint`."""
    launcher: tuple[str, ...]
    """The words up to the tool and including it, as typed."""
    subcommand: tuple[str, ...]
    options: tuple[str, ...]
    """Each flag with its value, as typed."""
    operands: tuple[str, ...]
    role: Role
    script: str = ""
    """The file that it runs, where it runs one."""
    code: str = ""
    """The source that it runs, where that is on the command line or in a here-document."""

    @property
    def toolchain(self) -> str:
        """The language family, or "" where the command does not show it."""
        return toolchains.family(self.tool) or toolchains.family(_name(self.launcher[0]))

    @property
    def settings(self) -> tuple[str, ...]:
        """The options that change what happens, unlike those that pick tests or set how much is printed."""
        return tuple(option for option in self.options if not toolchains.INCIDENTAL_OPTION.fullmatch(option))


def invocations(script: str) -> list[Invocation]:
    return [read_command(command) for command in parse(script)]


def read_command(command: Command) -> Invocation:
    words = command.words
    start = _after_launchers(words)
    tool, script, code = _name(words[start]), "", ""
    if toolchains.INTERPRETER.fullmatch(tool):
        start, tool, script, code = _interpreted(command, start)
    elif "/" in words[start] and not toolchains.INSTALLED_PATH.search(words[start]):
        script = posixpath.normpath(words[start])
        tool = tool if tool in toolchains.DISPATCHERS else script

    options, operands = ((), ()) if code else _arguments(command, start + 1)
    subcommand = _subcommand(tool, operands)
    return Invocation(
        command=command,
        tool=tool,
        program=" ".join((tool, *subcommand)),
        launcher=command.spelled[: start + 1],
        subcommand=subcommand,
        options=options,
        operands=operands[len(subcommand) :],
        role=_role(command, tool, subcommand, options, is_script=bool(script)),
        script=script,
        code=code,
    )


def _name(word: str) -> str:
    name = posixpath.basename(word.replace("\\", "/")).removesuffix(".exe")
    return toolchains.ALIASES.get(name) or re.sub(r"^(python|pip|pypy)[\d.]+$", r"\1", name)


def _after_launchers(words: tuple[str, ...]) -> int:
    """The place of the first word that is not `sudo`, `timeout 60`, `npx`, `uv run` or the like."""
    at = 0
    while True:
        names = (_name(words[at]), *words[at + 1 : at + 3])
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


def _interpreted(command: Command, start: int) -> tuple[int, str, str, str]:
    """For an interpreter: the place of what it runs, that thing's name, and its file or its source."""
    words, interpreter = command.words, _name(command.words[start])
    at = start + 1
    while at < len(words):
        word, following = words[at], words[at + 1] if at + 1 < len(words) else ""
        if word == "-m" and following:
            return at + 1, following, "", ""
        if word == "--test" or (interpreter == "perl" and re.fullmatch(r"-\w*i\S*", word)):
            return start, interpreter, "", ""
        if word in ("-c", "-e", "-p", "--eval", "-r") and following:
            return start, interpreter, "", following
        if not word.startswith("-"):
            return at, posixpath.normpath(word), posixpath.normpath(word), ""
        at += 2 if word in ("-W", "-X", "--import", "--require", "--loader") else 1
    return start, interpreter, "", command.stdin


def _arguments(command: Command, start: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    options, operands = [], []
    words, at = command.words, start
    while at < len(words):
        word, size = words[at], 1
        if word.startswith(("-", "+")) or re.match(r"[A-Z_]+=", word):
            size += at + 1 < len(words) and _is_value_of(word, words[at + 1], _name(words[start - 1]))
            options.append(" ".join(command.spelled[at : at + size]))
        else:
            operands.append(word)
        at += size
    return tuple(options), tuple(operands)


def _is_value_of(flag: str, word: str, tool: str) -> bool:
    if word.startswith("-") or "=" in flag or flag == "--":
        return False
    if word.isdigit():
        return True
    if tool in toolchains.LOOK_TOOLS | toolchains.FILE_TOOLS:
        return False
    return flag in toolchains.VALUE_FLAGS


def _subcommand(tool: str, operands: tuple[str, ...]) -> tuple[str, ...]:
    name = posixpath.basename(tool)
    if not operands or name in toolchains.LOOK_TOOLS | toolchains.FILE_TOOLS:
        return ()
    if name in toolchains.TASK_RUNNERS:
        return operands
    if name in toolchains.DISPATCHERS:
        return operands[: 2 if operands[0] in toolchains.GROUPS and name != "go" and name != "cargo" else 1]
    known = name in toolchains.TEST_TOOLS | toolchains.BUILD_TOOLS | toolchains.LINT_TOOLS
    return (
        operands[:1] if operands[0] in ("test", "build", "lint", "install", "migrate") and not known else ()
    )


def _role(
    command: Command, tool: str, subcommand: tuple[str, ...], options: tuple[str, ...], *, is_script: bool
) -> Role:
    name = posixpath.basename(tool)
    if any(option in ("--help", "--version", "--collect-only", "--dry-run", "--list") for option in options):
        return Role.LOOK
    if not is_script and name in toolchains.LOOK_TOOLS | {"perl"}:
        in_place = name in ("sed", "perl") and any(
            re.match(r"-\w*i|--in-place", option) for option in options
        )
        if in_place or command.target or "-delete" in options:
            return Role.FILE
        return Role.RUN if name == "perl" else Role.LOOK
    if not is_script and name in toolchains.FILE_TOOLS:
        return Role.FILE
    if not subcommand and "--test" in options:
        return Role.TEST
    if name == "git" and subcommand:
        return _git_role(subcommand[0], options)
    return _named_role(name, subcommand, is_script=is_script)


def _git_role(verb: str, options: tuple[str, ...]) -> Role:
    if verb in toolchains.GIT_LOOKS or (verb in ("branch", "remote") and not {"-d", "-D"} & set(options)):
        return Role.LOOK
    if verb in ("apply", "mv", "rm"):
        return Role.FILE
    return Role.RUN if verb in ("commit", "push", "merge", "rebase", "cherry-pick", "tag") else Role.SETUP


def _named_role(name: str, subcommand: tuple[str, ...], *, is_script: bool) -> Role:
    """The role that a tool's, a target's or a script's name gives away."""
    if name in toolchains.SETUP_TOOLS and not set(subcommand) & toolchains.LOOK_VERBS:
        return Role.SETUP
    if subcommand and subcommand[-1] in toolchains.LOOK_VERBS:
        return Role.LOOK
    for role, tools in (
        (Role.TEST, toolchains.TEST_TOOLS),
        (Role.LINT, toolchains.LINT_TOOLS),
        (Role.BUILD, toolchains.BUILD_TOOLS),
    ):
        if " ".join((name, *subcommand[-1:])) in tools or (name in tools and not subcommand):
            return role
    if is_script and not subcommand and toolchains.TEST_FILE.search(name):
        return Role.RUN
    label = " ".join(subcommand) or (name if is_script else "")
    return next((Role(role) for role, pattern in toolchains.ROLE_WORDS if pattern.search(label)), Role.RUN)
