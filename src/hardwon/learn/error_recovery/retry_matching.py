"""Decide whether a later command retries what a failed one tried."""

import posixpath
import re
from difflib import SequenceMatcher
from enum import IntEnum, auto

from hardwon.learn.agent_action import AgentAction
from hardwon.signals.command_classification import CommandPurpose, Invocation
from hardwon.signals.error_parsing import Error, ErrorCategory
from hardwon.signals.error_signature import is_about_absence
from hardwon.signals.toolchains import PART_OPTION

# Inline code at least this similar is the same script, edited.
_SAME_CODE = 0.6
# Shorter words that differ by a letter are often both valid: npm and npx, -f and -F.
_MIN_TYPO_LENGTH = 4


class RetryKind(IntEnum):
    """How a later command relates to a failed one, from closest to most distant."""

    SAME = auto()
    """The same command."""
    VARIANT = auto()
    """The same program, with other flags, variables, folder or launcher."""
    OTHER_TARGET = auto()
    """The same command on something else."""
    ALTERNATIVE = auto()
    """Another program for the same purpose."""
    RELATED = auto()
    """Other work with the same toolchain, which would probably hit the same error."""


def compare(failed: AgentAction, later: AgentAction, error: Error) -> RetryKind | None:
    """Return how a later command relates to a failed one, or None if it is no retry."""
    old, new = failed.call, later.call
    if (
        old is None
        or new is None
        or (later.purpose in (CommandPurpose.LOOK, CommandPurpose.FILE) and failed.purpose is not later.purpose)
    ):
        return None
    if _is_same_program(old, new):
        same_target = _targets(failed, old) == _targets(later, new)
        if _how_it_is_run(failed, old) == _how_it_is_run(later, new):
            return RetryKind.SAME if same_target else RetryKind.OTHER_TARGET
        if _is_other_part(failed, later, error):
            return RetryKind.RELATED
        if failed.purpose is CommandPurpose.TEST and failed.worked:
            return RetryKind.VARIANT if same_target else RetryKind.RELATED
        is_same_work = (
            same_target
            or not (old.operands or failed.purpose.is_check)
            or _names(old) & _names(new)
            or _failed_to_start(failed, error)
        )
        return RetryKind.VARIANT if is_same_work or is_about_command(error, failed) else RetryKind.RELATED
    if not (failed.is_own or later.is_own) and _is_alternative(failed, later, error):
        return RetryKind.ALTERNATIVE
    works = later.purpose is not CommandPurpose.SETUP and failed.purpose is not CommandPurpose.LOOK
    return RetryKind.RELATED if works and old.toolchain and old.toolchain == new.toolchain else None


def is_about_command(error: Error, action: AgentAction) -> bool:
    """Return whether an error is about the program, subcommand or flag that was typed, rather than its target."""
    call = action.call
    if call is None:
        return False
    typed = (
        call.tool,
        call.launcher[0],
        *call.subcommand,
        *(re.split("[ =]", flag)[0] for flag in call.options),
    )
    subjects = {name.lstrip("-").removesuffix(".__main__") for name in error.subjects}
    is_its_script = bool(call.script) and any(name.endswith(f"/{call.script.lower()}") for name in subjects)
    return is_its_script or bool({word.lower().lstrip("-") for word in typed} & subjects)


def names_operand(error: Error, action: AgentAction) -> bool:
    names = (*action.call.operands, *_names(action.call)) if action.call else ()
    return any(len(name) > 2 and name.lower() in error.line.lower() for name in names)


def new_words(failed: AgentAction, later: AgentAction) -> set[str]:
    """Return the words of a later command that the failed one lacked, including its folder and variables."""
    old, new = (
        {f"cd {action.folder}", *action.call.command.prelude, *action.call.command.env, *action.call.command.spelled}
        if action.call
        else set()
        for action in (failed, later)
    )
    return new - old


def is_typo(failed: AgentAction, later: AgentAction, error: Error) -> bool:
    """Return whether the later command only corrects the spelling of a word that the error names."""
    is_its_wrapper = failed.call and later.call and later.call.script and failed.call.program == later.call.program
    # A misspelt program's purpose is unknown: `gti status` was meant to be read-only.
    respells_program = failed.call and later.call and is_misspelling(failed.call.tool, later.call.tool)
    is_investigation = (
        later.purpose is CommandPurpose.LOOK and failed.purpose is not CommandPurpose.LOOK and not respells_program
    )
    if (is_its_wrapper and error.category is ErrorCategory.MISSING) or is_investigation:
        return False
    old, new, error_words = (_words(text) for text in (failed.step.action, later.step.action, error.line))
    # Most of the command must be unchanged: `pip install pyaml` after a failed `import yaml` corrects no typo.
    is_rest_unchanged = len(old - new) == 1 or 2 * len(old & new) >= len(old)
    return is_rest_unchanged and any(
        is_misspelling(wrong, right) for wrong in (old - new) & error_words for right in new - old
    )


def is_misspelling(wrong: str, right: str) -> bool:
    """Return whether two words differ by one letter added, dropped, changed or swapped.

    A plural, a digit or a separator makes a different name, not a misspelling.
    """
    start = len(posixpath.commonprefix([wrong, right]))
    end = len(posixpath.commonprefix([wrong[start:][::-1], right[start:][::-1]]))
    old, new = wrong[start : len(wrong) - end], right[start : len(right) - end]
    if len(old) == 2 and old == new[::-1]:
        return True
    is_one_letter = len(old) <= 1 and len(new) <= 1 and (old + new).isalpha()
    is_affix = (old + new == "s" and end == 0) or (start == 0 and not old)
    return is_one_letter and not is_affix and max(len(wrong), len(right)) >= _MIN_TYPO_LENGTH


def _words(text: str) -> set[str]:
    return {word.strip(".-") for word in re.findall(r"[\w.-]+", text.lower())}


def _is_same_program(old: Invocation, new: Invocation) -> bool:
    if old.code or new.code:
        similarity = SequenceMatcher(None, old.code.splitlines(), new.code.splitlines())
        return old.tool == new.tool and similarity.quick_ratio() >= _SAME_CODE
    if old.script and new.script:
        return posixpath.basename(old.program) == posixpath.basename(new.program)
    return old.program == new.program


def _is_other_part(failed: AgentAction, later: AgentAction, error: Error) -> bool:
    """Return whether two commands work on different packages of one project. The root is not a package."""
    old, new = (
        {*filter(PART_OPTION.fullmatch, action.call.options if action.call else ()), action.folder} - {"."}
        for action in (failed, later)
    )
    is_wrong_folder = failed.folder != later.folder and is_about_absence(error.line)
    return bool(old and new) and not old & new and not is_wrong_folder


def _how_it_is_run(action: AgentAction, call: Invocation) -> tuple[object, ...]:
    launcher = tuple(word.removeprefix("./") for word in call.launcher)
    return launcher, frozenset(call.settings), call.command.env, call.command.prelude, action.folder


def _targets(action: AgentAction, call: Invocation) -> tuple[object, ...]:
    given = action.step.action if call.command.piped else "" if call.code else call.command.stdin
    return call.operands, call.selection, given


def _names(call: Invocation) -> set[str]:
    return {posixpath.basename(operand.split("::")[0].rstrip("/")) for operand in call.operands} - {
        ".",
        "...",
        "",
    }


def _failed_to_start(failed: AgentAction, error: Error) -> bool:
    """Return whether a test run failed before reaching any test, so that its target does not matter."""
    in_code = error.category in (ErrorCategory.BUG, ErrorCategory.SYNTAX) or (
        len(error.files) == 1 and error.category is ErrorCategory.OTHER
    )
    return (
        failed.purpose is CommandPurpose.TEST
        and not failed.worked
        and not in_code
        and error.category is not ErrorCategory.TRANSIENT
    )


def _is_alternative(failed: AgentAction, later: AgentAction, error: Error) -> bool:
    old, new = failed.call, later.call
    assert old is not None and new is not None
    about_command = is_about_command(error, failed)
    compatible = not old.toolchain or not new.toolchain or old.toolchain == new.toolchain
    if failed.purpose is CommandPurpose.TEST:
        tally = later.result.tally
        runs_tests = later.purpose is CommandPurpose.TEST or bool(
            later.purpose is CommandPurpose.RUN and tally and tally.ran and not later.source
        )
        return runs_tests and compatible and (about_command or _failed_to_start(failed, error))
    if failed.purpose.is_check:
        has_no_finding = failed.purpose is CommandPurpose.BUILD and not error.files
        return later.purpose is failed.purpose and compatible and (about_command or has_no_finding)
    if failed.purpose is CommandPurpose.LOOK:
        return False  # One read-only command is no fix for another.
    if error.category is ErrorCategory.MISSING and about_command:
        is_shared = bool({*old.subcommand, *old.operands} & {*new.subcommand, *new.operands})
        return is_misspelling(old.tool, new.tool) or (
            is_shared and later.purpose in (failed.purpose, CommandPurpose.SETUP)
        )
    same_work = later.purpose is failed.purpose and old.operands == new.operands
    if old.tool == new.tool:
        return same_work and (about_command or (failed.purpose is CommandPurpose.SETUP and bool(old.toolchain)))
    return same_work and compatible and bool(old.subcommand) and old.subcommand[-1:] == new.subcommand[-1:]
