"""Find a program that is not on the PATH, and that was then started through a runner or under another name."""

import posixpath
import re

from hardwon.learn.error_recovery.command_corrections.mistake import Mistake, Retries
from hardwon.learn.error_recovery.fix import Fix
from hardwon.signals import toolchains
from hardwon.signals.command_classification import CommandPurpose, Invocation
from hardwon.signals.error_parsing import ErrorCategory
from hardwon.signals.risky_actions import command_risk

# `python3` for `python`, `gsed` for `sed`, `pnpm.cmd` for `pnpm`.
_OTHER_NAME = r"g?{}(?:-?\d[\d.]*|\.exe|\.cmd|\.bat)?"
# A prefix longer than `mise exec node@22 --` is a command of its own, not a runner.
_MAX_PREFIX = 5
# How many steps to search. Starting the same program another way is the fix even if it comes much later.
_MAX_STEPS_AHEAD = 100
_SUBSTITUTES = {
    "rg": ("grep", "Select-String"),
    "fd": ("find", "rg"),
    "tree": ("find",),
    "jq": ("--jq",),
    "wget": ("curl",),
    "curl": ("wget",),
    "python": ("node",),
    "python3": ("node",),
}


def find(retries: Retries) -> Mistake | None:
    """Return the mistake of running a missing program, with the way in which it was then started."""
    name = _missing_program(retries)
    if not name:
        return None
    near = {action for action, _ in retries}
    for action, call in retries.within(_MAX_STEPS_AHEAD):
        if call.command.words[: len(name)] == name and (path := _path_setting(call)):
            setting = Fix(key="path", advice=f"run it after `{path}`", risk=command_risk(path), is_other_way=True)
            return Mistake(
                topic=retries.error.signature, form=" ".join(name), is_of_machine=True, fix=setting, end=action
            )
        if call.command.words[: len(name)] == name or (
            action.purpose is CommandPurpose.SETUP and _installs(call, name)
        ):
            return None  # It has been installed, which is another kind of fix.
        words = _through_runner(call, name) or _renamed(call, name) or _built_and_run(call, retries.call)
        substitute = _substitute(call, retries.call) if action in near else None
        if fix := started_as(words) if words else substitute:
            # A toolchain's own runner is the project's choice, and so the same for everybody.
            is_of_machine = len(words) < 2 or not toolchains.family(words[0])
            form = " ".join(name)
            return Mistake(topic=retries.error.signature, form=form, is_of_machine=is_of_machine, fix=fix, end=action)
    return None


def started_as(words: tuple[str, ...]) -> Fix:
    """Return the fix of starting a program with these words."""
    way = " ".join(words)
    return Fix(key=f"start with {words[0]}", advice=f"run it as `{way}`", risk=command_risk(way), is_other_way=True)


def _substitute(call: Invocation, failed: Invocation) -> Fix | None:
    """Return the fix of using a well-known substitute, such as `grep` for `rg`, or of dropping a missing runner."""
    name = failed.command.words[0]
    if name != failed.launcher[-1] and call.launcher[0] == failed.launcher[-1]:
        return Fix(key="omit", advice="run the command without it", is_obvious=True)
    other = next((word for word in _SUBSTITUTES.get(name, ()) if word in (call.tool, *call.command.words)), "")
    if not other:
        return None
    way = f"{call.program} {other}" if other.startswith("-") else other
    return Fix(key=f"use {other}", advice=f"use `{way}`", is_obvious=True)


def _missing_program(retries: Retries) -> tuple[str, ...]:
    """Return the words that name the missing program: two for a plug-in such as `cargo deny`."""
    error, words = retries.error, retries.call.command.words
    if "/" in words[0] and error.line.lower() in (
        f"no such file or directory: {words[0].lower()}",
        f"{words[0].lower()}: no such file or directory",
    ):
        return words[:1]
    if error.category is not ErrorCategory.MISSING or "module" in error.line:
        return ()
    subjects = error.subjects | {f"{subject}3" for subject in error.subjects}
    return next((words[:size] for size in (1, 2) if words[:size][-1].lower() in subjects), ())


def _path_setting(call: Invocation) -> str:
    settings = (*call.command.prelude, *(f"export {setting}" for setting in call.command.env))
    return next((setting for setting in settings if setting.startswith("export PATH=")), "")


def _installs(call: Invocation, name: tuple[str, ...]) -> bool:
    is_install = bool({"install", "add", "ci", "i", "sync"} & set(call.subcommand))
    return is_install and call.tool != name[0] and (not call.operands or name[-1] in " ".join(call.operands))


def _through_runner(call: Invocation, name: tuple[str, ...]) -> tuple[str, ...]:
    """Return the words that start the missing program through a runner, such as `uv run pytest`, or ()."""
    words, start = call.command.words, len(call.launcher) - 1
    is_started = 0 < start <= _MAX_PREFIX and words[start : start + len(name)] == name
    if call.program == "go run" and call.operands and posixpath.basename(call.operands[0]).split("@")[0] == name[0]:
        return (*words[:2], call.operands[0])
    is_wrapper = words[0] in ("command", "env", "time", "timeout", "xargs")
    return call.command.spelled[: start + len(name)] if is_started and not is_wrapper else ()


def _renamed(call: Invocation, name: tuple[str, ...]) -> tuple[str, ...]:
    """Return the words that start the missing program under another name, such as `python3`, or ()."""
    program = call.command.words[0]
    if "-".join(call.command.words[:2]) == name[0]:
        return call.command.words[:2]  # `docker compose`
    base = posixpath.basename(program.replace("\\", "/"))
    is_alias = toolchains.ALIASES.get(base) == name[0].rstrip("3") and program == base
    is_short = name[0] == f"{program}3"
    is_match = len(name) == 1 and (is_alias or is_short or re.fullmatch(_OTHER_NAME.format(re.escape(name[0])), base))
    return call.command.spelled[:1] if is_match else ()


def _built_and_run(call: Invocation, failed: Invocation) -> tuple[str, ...]:
    """Return the words that build and run a binary that did not exist, such as `cargo run --`, or ()."""
    arguments = failed.command.words[1:]
    is_match = failed.script and arguments and call.subcommand[:1] == ("run",) and call.command.words[1:] != arguments
    return (
        call.command.spelled[: -len(arguments)]
        if is_match and call.command.words[-len(arguments) :] == arguments
        else ()
    )
