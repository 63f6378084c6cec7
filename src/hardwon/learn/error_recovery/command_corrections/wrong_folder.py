"""Find commands that failed because they ran in the wrong folder."""

import re

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.command_corrections.mistake import Mistake, Retries
from hardwon.learn.error_recovery.fix import Fix
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_signature import is_about_absence
from hardwon.signals.file_access import AccessKind
from hardwon.signals.lint_diagnostics import read_diagnostics
from hardwon.signals.paths import is_project_path

_NO_FOLDER = re.compile(r"\bcd:(?:\d+:)? (?:no such file or directory: (\S+)|(\S+): No such file)")
# Errors with which a build tool reports that there is no project in the current folder.
_NO_PROJECT = re.compile(
    r"(cannot find|does not contain) main module|go\.mod file not found|could not find `Cargo\.toml`"
    r"|Could not read package\.json|No package\.json|no POM in this directory|does not contain a Gradle build"
    r"|Could not locate Gemfile|No `?pyproject\.toml|does not contain a project or solution",
    re.IGNORECASE,
)
# An agent may run this many commands while it looks for the linter's settings.
_MAX_LINT_COMMANDS_AHEAD = 15


def find(retries: Retries) -> Mistake | None:
    """Return the mistake of running a command in the wrong folder, with its correction."""
    return _stale_relative_cd(retries) or _nested_project(retries) or _linter_below_root(retries)


def _nested_project(retries: Retries) -> Mistake | None:
    """Return the mistake of running a tool at the root when its project is in a subfolder."""
    tool = retries.call.tool
    if retries.failed.folder != "." or not _NO_PROJECT.search(retries.failed.step.observation[:1000]):
        return None
    # If one script runs several tools, any of them may have printed the error.
    if (
        len(
            {
                action.call.tool
                for action in retries.timeline.step_of(retries.failed)
                if action.call and action.purpose.is_check
            }
        )
        > 1
    ):
        return None
    end = next((action for action, call in retries if call.tool == tool and is_project_path(action.folder)), None)
    if end is None:
        return None
    advice = f"run `{tool}` in `{end.folder}`, not at the root"
    fix = Fix(key=f"in {end.folder}", advice=advice, is_other_way=True)
    return Mistake(topic=f"{tool} at the root", form=tool, fix=fix, end=end)


def _linter_below_root(retries: Retries) -> Mistake | None:
    """Return the mistake of running a linter in a subfolder, where it misses the project's settings.

    The sign is that its diagnostic on an unchanged file disappears when it is run from the root.
    """
    failed, timeline, tool = retries.failed, retries.timeline, retries.call.tool
    found = (
        read_diagnostics(failed.step.observation)
        if failed.folder != "." and failed.purpose is CommandPurpose.LINT
        else []
    )
    if not found:
        return None
    files = {timeline.locate(operand, failed) for operand in retries.call.operands}
    for action in timeline.actions[failed.index + 1 : failed.index + 1 + _MAX_LINT_COMMANDS_AHEAD]:
        if any(access.verb in (AccessKind.WRITE, AccessKind.EDIT) for access in action.file_accesses):
            return None
        is_rerun = action.call and action.call.tool == tool and action.folder == "." and action.step is not failed.step
        if action.call and is_rerun and files & {timeline.locate(operand, action) for operand in action.call.operands}:
            if found[0].message in action.step.observation or not action.step.finished:
                return None
            advice = "it misses the project's settings there, so run it from the repository's root"
            fix = Fix(key="at the root", advice=advice, is_other_way=True)
            return Mistake(topic=f"{tool} below the root", form=f"cd <folder> && {tool}", fix=fix, end=action)
    return None


def _stale_relative_cd(retries: Retries) -> Mistake | None:
    """Return the mistake of a relative `cd` that fails because an earlier command already changed folder."""
    failed = retries.failed
    match = _NO_FOLDER.search(failed.step.observation[:500])
    folder = (match[1] or match[2]).strip("'\"").rstrip("/") if match else ""
    if not folder and failed.step.cwd and f"{failed.folder}/" in retries.error.line:
        # The path was relative to the project's root, but an earlier command had moved the shell elsewhere.
        return Mistake(topic="") if is_about_absence(retries.error.line) and _is_from_root(retries) else None
    if not folder or folder.startswith(("/", "~")) or ":" in folder:
        return None
    earlier = retries.timeline.actions[: retries.timeline.step_of(failed)[0].index]
    has_moved = any(action.call and action.call.command.folder and action.worked for action in earlier)
    end = next((action for action, call in retries if call.program == retries.call.program), None)
    if (
        end is None
        or not (has_moved or failed.step.cwd or _is_same_without_cd(end, retries))
        or _was_created(folder, end, retries)
    ):
        return None
    return Mistake(
        topic="shell keeps folder",
        quote="cd: no such file or directory",
        fix=Fix(key="absolute", advice="the shell keeps its folder between commands, so `cd` to an absolute path"),
        end=end,
    )


def _is_from_root(retries: Retries) -> bool:
    parts = retries.failed.folder.split("/")
    return any(operand.removeprefix("./").split("/")[0] in parts for operand in retries.call.operands)


def _is_same_without_cd(retry: AgentAction, retries: Retries) -> bool:
    assert retry.call is not None
    return not retry.call.command.folder and retry.call.operands == retries.call.operands


def _was_created(folder: str, retry: AgentAction, retries: Retries) -> bool:
    """Return whether the folder was really missing, and was created before the retry."""
    between = retries.timeline.actions[retries.failed.index + 1 : retry.index]
    return any(access.path.endswith(folder) for action in between for access in action.file_accesses)
