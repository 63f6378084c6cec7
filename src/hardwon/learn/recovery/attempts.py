"""Whether a later command tries again what a failed one tried."""

import posixpath
import re
from difflib import SequenceMatcher
from enum import Enum, auto

from hardwon.learn.timeline import Act
from hardwon.signals.errors import Error, Nature
from hardwon.signals.programs import Invocation, Role

# Inline code this alike is the same script, touched up.
_SAME_CODE = 0.6
# Shorter words that differ by a letter are often both meant: npm and npx, -f and -F.
_SHORTEST_TYPO = 4


class Attempt(Enum):
    SAME = auto()
    """The same command."""
    OTHER_TARGET = auto()
    """The same command on something else."""
    VARIANT = auto()
    """The same program, with other flags, variables, folder or launcher."""
    ALTERNATIVE = auto()
    """Another program for the same purpose."""
    RELATED = auto()
    """Other work with the same toolchain, which would likely meet the same error."""


def compare(failed: Act, later: Act, error: Error) -> Attempt | None:
    old, new = failed.call, later.call
    if old is None or new is None or (later.role in (Role.LOOK, Role.FILE) and failed.role is not later.role):
        return None
    if _is_same_program(failed, later, old, new):
        same_target = _targets(failed, old) == _targets(later, new)
        if _way(failed, old) == _way(later, new):
            return Attempt.SAME if same_target else Attempt.OTHER_TARGET
        shares_target = same_target or bool(_names(old) & _names(new))
        if shares_target or is_about_command(error, old) or _failed_to_start(failed, error):
            return Attempt.VARIANT
        return Attempt.RELATED
    if _is_alternative(failed, later, old, new, error):
        return Attempt.ALTERNATIVE
    works = later.role is not Role.SETUP and failed.role is not Role.LOOK
    return Attempt.RELATED if works and old.toolchain and old.toolchain == new.toolchain else None


def is_about_command(error: Error, call: Invocation) -> bool:
    """Whether an error faults the program, sub-command or flag that was typed, not what it worked on."""
    typed = (
        call.tool,
        call.launcher[0],
        *call.subcommand,
        *(re.split("[ =]", flag)[0] for flag in call.options),
    )
    return bool({word.lower().lstrip("-") for word in typed} & {name.lstrip("-") for name in error.subjects})


def names_operand(error: Error, call: Invocation) -> bool:
    line = error.line.lower()
    return any(len(name) > 2 and name.lower() in line for name in (*call.operands, *_names(call)))


def is_typo(failed: Act, later: Act, error: Error) -> bool:
    """Whether the later command only respells a word that the error faults."""
    old, new = (set(re.findall(r"[\w.-]+", act.step.action.lower())) for act in (failed, later))
    faulted = [word for word in old - new if word.strip("-") in error.line.lower()]
    return any(is_misspelling(wrong, right) for wrong in faulted for right in new - old)


def is_misspelling(wrong: str, right: str) -> bool:
    """One letter added, dropped, changed or swapped. A plural, a digit or a separator is another name."""
    if wrong == right or max(len(wrong), len(right)) < _SHORTEST_TYPO - (sorted(wrong) == sorted(right)):
        return False
    start = len(posixpath.commonprefix([wrong, right]))
    end = len(posixpath.commonprefix([wrong[start:][::-1], right[start:][::-1]]))
    old, new = wrong[start : len(wrong) - end], right[start : len(right) - end]
    if len(old) == 2 and old == new[::-1]:
        return True
    return len(old) <= 1 and len(new) <= 1 and (old + new).isalpha() and not (old + new == "s" and end == 0)


def _is_same_program(failed: Act, later: Act, old: Invocation, new: Invocation) -> bool:
    if old.code or new.code:
        return old.tool == new.tool and _is_alike(old.code, new.code)
    if old.script and new.script:
        return posixpath.basename(old.program) == posixpath.basename(new.program)
    return old.program == new.program


def _is_alike(old: str, new: str) -> bool:
    return old == new or SequenceMatcher(None, old.splitlines(), new.splitlines()).ratio() >= _SAME_CODE


def _way(act: Act, call: Invocation) -> tuple[object, ...]:
    launcher = tuple(word.removeprefix("./") for word in call.launcher)
    return launcher, frozenset(call.settings), call.command.env, call.command.prelude, act.folder


def _targets(act: Act, call: Invocation) -> tuple[object, ...]:
    selection = [option for option in call.options if " " in option and option not in call.settings]
    stdin = "" if call.code else call.command.stdin
    return call.operands, stdin, selection if act.role is Role.TEST else ()


def _names(call: Invocation) -> set[str]:
    return {posixpath.basename(operand.split("::")[0].rstrip("/")) for operand in call.operands} - {
        ".",
        "...",
        "",
    }


def _failed_to_start(failed: Act, error: Error) -> bool:
    """Whether a test run broke before it came to any one test, so that its target does not matter."""
    return failed.role is Role.TEST and not failed.worked and error.nature not in (Nature.BUG, Nature.SYNTAX)


def _is_alternative(failed: Act, later: Act, old: Invocation, new: Invocation, error: Error) -> bool:
    if failed.is_own or later.is_own:
        return False
    about_command = is_about_command(error, old)
    compatible = not old.toolchain or not new.toolchain or old.toolchain == new.toolchain
    if failed.role.is_check:
        tally = later.verdict.tally
        same_purpose = later.role is failed.role or (failed.role is Role.TEST and bool(tally and tally.ran))
        is_tool_at_fault = about_command or (failed.role is not Role.LINT and not error.files)
        return (
            same_purpose
            and (compatible or about_command and not error.nature is Nature.MISSING)
            and (is_tool_at_fault or _failed_to_start(failed, error))
        )
    if error.nature is Nature.MISSING and about_command:
        given = {*old.subcommand, *old.operands}
        is_respelled = is_misspelling(old.tool, new.tool)
        return is_respelled or (later.role is failed.role and bool(given & {*new.subcommand, *new.operands}))
    same_work = later.role is failed.role and old.operands == new.operands
    if old.tool == new.tool:
        return same_work and (about_command or (failed.role is Role.SETUP and bool(old.toolchain)))
    return same_work and compatible and bool(old.subcommand) and old.subcommand[-1:] == new.subcommand[-1:]
