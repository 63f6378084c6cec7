"""Analyse a step that has just ended: whether it failed, and which files it touched.

The step hook runs this for every step. Nothing imported here may import `dataclasses`, which alone would take half of
the hook's time. That is why these modules use named tuples.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hardwon.signals.command_classification import Invocation, invocations
from hardwon.signals.file_access import AccessKind, command_file_accesses, tool_file_accesses
from hardwon.signals.paths import is_project_path, listed, locate
from hardwon.signals.step_result import StepResult, StepStatus, judge_step
from hardwon.signals.tool_classification import is_search, path_of
from hardwon.signals.toolchains import LISTERS

if TYPE_CHECKING:
    from hardwon.core.run import Step

_OPENING_ACCESSES = (AccessKind.READ, AccessKind.WRITE, AccessKind.EDIT)


def read_step(step: "Step", root: str) -> tuple[StepResult, dict[str, bool]]:
    """Return a step's result, and the project files that it opened (True) or only found in a search (False)."""
    calls = invocations(step.action) if step.action else []
    result = judge_step(step, calls)
    # A script may fail after some of its commands have done their work.
    had_no_effect = result.status is StepStatus.REFUSED or (result.status is StepStatus.FAILED and not calls)
    return result, {} if had_no_effect else _touched_files(step, calls, root)


def writes(step: "Step") -> bool:
    """Whether a step wrote or edited any file."""
    calls = invocations(step.action) if step.action else []
    file_accesses = (*tool_file_accesses(step), *(access for call in calls for access in command_file_accesses(call)))
    return any(access.verb in (AccessKind.WRITE, AccessKind.EDIT) for access in file_accesses)


def _touched_files(step: "Step", calls: Sequence[Invocation], root: str) -> dict[str, bool]:
    file_accesses = [(access, step.cwd) for access in tool_file_accesses(step)]
    searched = [step.cwd] if is_search(step.tool) else []
    for call in calls:
        folder = locate(call.command.folder, step.cwd, root)
        file_accesses += ((access, folder) for access in command_file_accesses(call))
        if not call.command.piped and LISTERS & {call.tool, call.program}:
            searched.append(folder)
    files = {
        locate(access.path, folder, root): True for access, folder in file_accesses if access.verb in _OPENING_ACCESSES
    }
    # A search within one file does not repeat its name.
    if is_search(step.tool) and step.observation and (place := path_of(step)):
        files.setdefault(locate(place, step.cwd, root), False)
    for folder in dict.fromkeys(searched):
        for path in listed(step.observation):
            files.setdefault(locate(path, folder, root), False)
    return {path: is_opened for path, is_opened in files.items() if is_project_path(path)}
