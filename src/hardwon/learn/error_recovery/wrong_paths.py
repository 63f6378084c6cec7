"""Find files and folders that an agent looked for under a wrong name, and what it opened instead."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import SequenceMatcher

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.command_corrections import Mistake
from hardwon.learn.error_recovery.fix import Fix
from hardwon.learn.timeline import Timeline
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.file_access import AccessKind
from hardwon.signals.paths import is_project_path
from hardwon.signals.tool_classification import path_of
from hardwon.signals.toolchains import TEST_FILE

_TOOL_NOT_FOUND = re.compile(r"(<\w+>)?(Error: )?(File|Path|Directory) (does not exist|not found)", re.IGNORECASE)
_COMMAND_NOT_FOUND = re.compile(
    r"^[\w-]+: (?:cannot access |can't read )?'?([^\s:']+)'?: No such file|Cannot find path '([^']+)'", re.MULTILINE
)
# How many actions to search: a search or two, and then the file is opened.
_MAX_ACTIONS_AHEAD = 6
# Names this similar are two spellings of one: `logging` and `logger`, but not `helpers` and `hooks`.
_MIN_NAME_SIMILARITY = 0.6


def find_wrong_paths(timeline: Timeline) -> Iterator[tuple[AgentAction, Mistake]]:
    """Yield each action that tried to read a path that does not exist, with its mistake."""
    for action in timeline.actions:
        if (
            action.purpose is CommandPurpose.LOOK
            and (path := _missing_path(action, timeline))
            and not timeline.has_created(path)
        ):
            yield action, _find_correction(path, action, timeline)


def _missing_path(action: AgentAction, timeline: Timeline) -> str:
    output = action.step.observation[:300]
    if action.call is None:
        path = path_of(action.step) if _TOOL_NOT_FOUND.match(output) else ""
    else:
        match = _COMMAND_NOT_FOUND.match(output)
        # Of several places that one command tries, some are expected to be missing.
        is_only_place = len([word for word in action.call.operands if re.search(r"[/\\]|\.\w+$", word)]) == 1
        path = (
            (match[1] or match[2]) if match and is_only_place and (match[1] or match[2]) in action.call.operands else ""
        )
    path = timeline.locate(path, action) if path else ""
    return path if is_project_path(path) else ""


def _find_correction(path: str, failed: AgentAction, timeline: Timeline) -> Mistake:
    folder, name = posixpath.split(path)
    for action in timeline.actions[failed.index + 1 : failed.index + 1 + _MAX_ACTIONS_AHEAD]:
        for found in (access.path for access in action.file_accesses if access.verb is AccessKind.READ and access.path):
            if found == path:
                return Mistake(topic="")  # It exists after all, relative to another folder.
            if found == posixpath.join(parent := posixpath.dirname(folder), name) and parent:
                fix = Fix(key=f"in {parent}", advice=f"those files are directly in `{parent}`", is_obvious=True)
                return Mistake(topic=f"path {folder}", form=folder, fix=fix, end=action)
            if is_project_path(found) and _is_other_name(path, found):
                fix = Fix(key=f"open {found}", advice=f"open `{found}`", artifacts=(found,), is_obvious=True)
                fix = replace(fix, needs_second_witness=posixpath.splitext(path)[0] != posixpath.splitext(found)[0])
                return Mistake(topic=f"path {path}", form=path, fix=fix, end=action)
    return Mistake(topic=f"path {path}", form=path)


def _is_other_name(wrong: str, found: str) -> bool:
    (folder, name), (other_folder, other_name) = posixpath.split(wrong), posixpath.split(found)
    if folder != other_folder:
        return posixpath.splitext(name)[0] == posixpath.splitext(other_name)[0]
    # A file's test is not another name for that file.
    if bool(TEST_FILE.search(name)) != bool(TEST_FILE.search(other_name)):
        return False
    return SequenceMatcher(None, _stem(name), _stem(other_name)).ratio() >= _MIN_NAME_SIMILARITY


def _stem(path: str) -> str:
    return re.sub(r"[_.]?(test|spec)_?", "", posixpath.splitext(posixpath.basename(path))[0].lower())
