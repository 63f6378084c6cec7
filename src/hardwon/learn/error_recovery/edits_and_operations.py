"""Classify the actions that might fix an error: edits of a file's text, and operations on the environment."""

import posixpath
import re
from dataclasses import dataclass
from functools import lru_cache

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.timeline import Timeline
from hardwon.signals import toolchains
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import Error
from hardwon.signals.file_access import AccessKind, FileAccess, is_config

_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(CHANGELOG|NOTES|TODO)\w*(\.txt)?$", re.IGNORECASE)
_NO_EFFECT = re.compile(r"already (satisfied|installed|the newest)", re.IGNORECASE)
_INSTALLED = re.compile(r"successfully (un)?installed|setting up ", re.IGNORECASE)
_SQL_CHANGE = re.compile(r"\b(create|alter|drop|insert|update|delete|grant)\s|\.read |\.sql\b", re.IGNORECASE)
_PROBES = toolchains.SERVICE_CLIENTS | {"ping", "nc", "dig", "pg_isready", "ssh"}
_DOWNLOAD = re.compile(r"^\S+ (auth|\w+ download|extension install)\b|^wget |^curl .*(\s-[a-zA-Z]*[oO]|>)\s")
_BOOKKEEPING = {"git add", "git commit", "git tag", "git push"}
_REVERTS = {"git stash", "git checkout", "git restore", "git reset", "git switch"}


@dataclass(frozen=True, slots=True)
class FileEdit:
    """The lines that one action removed from a file and added to it."""

    action: AgentAction
    path: str
    removed: tuple[str, ...]
    added: tuple[str, ...]
    is_new_file: bool
    is_rewrite: bool
    """Whether it replaced a whole file whose earlier text is unknown, so that not all of `added` is new."""

    @property
    def is_config(self) -> bool:
        return is_config(self.path)

    def mentions(self, error: Error) -> bool:
        return not self.is_rewrite and any(mentions(line, error) for line in (*self.removed, *self.added))


def mentions(text: str, error: Error) -> bool:
    """Return whether a text names what an error is about."""
    text = text.lower().replace("-", "_")
    names = (posixpath.basename(subject.rstrip("/")).replace("-", "_") for subject in error.subjects)
    return any(re.search(rf"(?<![a-z\d_]){re.escape(name)}(?![a-z\d_])", text) for name in names if name)


def edits_of(action: AgentAction, timeline: Timeline) -> list[FileEdit]:
    """Return the edits that an action made, leaving out prose files such as Markdown."""
    if action.purpose is not CommandPurpose.FILE or not action.took_effect:
        return []
    return [_edit(action, access, timeline) for access in action.file_accesses if _is_edit(access, action, timeline)]


def is_operation(action: AgentAction, timeline: Timeline) -> bool:
    """Return whether an action is a command that may have changed the environment."""
    call = action.call
    if call is None or action.is_own or action.is_blamed or not action.took_effect or call.program in _BOOKKEEPING:
        return False
    if call.tool in _PROBES and not _DOWNLOAD.search(call.command.text):
        return False
    if action.purpose is CommandPurpose.FILE:
        return call.tool in toolchains.FILE_TOOLS - {"patch", "apply_patch", "tee"} and not edits_of(action, timeline)
    if call.tool in toolchains.SQL_TOOLS:
        return bool(_SQL_CHANGE.search(f"{call.command.text} {call.command.stdin}"))
    if action.purpose is CommandPurpose.SETUP:
        output = action.step.observation
        # An `export` before a command is part of how that command is run.
        last = timeline.step_of(action)[-1]
        is_prelude = (
            last.call and last.purpose is not CommandPurpose.LOOK and call.command.text in last.call.command.prelude
        )
        return not is_prelude and not (_NO_EFFECT.search(output) and not _INSTALLED.search(output))
    if action.purpose is CommandPurpose.RUN:
        return not action.result.tally and not timeline.is_experiment(action)
    return action.purpose in (CommandPurpose.BUILD, CommandPurpose.FORMAT) or "--fix" in call.options


def is_revert(action: AgentAction) -> bool:
    return action.call is not None and action.call.program in _REVERTS


def _is_edit(access: FileAccess, action: AgentAction, timeline: Timeline) -> bool:
    if _PROSE.search(access.path):
        return False
    if access.verb is not AccessKind.WRITE:
        return access.verb is AccessKind.EDIT
    # Copying over a source file, usually from a backup, also changes its text.
    return bool(access.new.strip()) or not (timeline.created_by(access.path, action) or is_config(access.path))


def _edit(action: AgentAction, access: FileAccess, timeline: Timeline) -> FileEdit:
    removed, added = _difference(access.old, access.new)
    is_new_file = timeline.created_by(access.path, action)
    return FileEdit(
        action,
        access.path,
        removed=removed,
        added=added,
        is_new_file=is_new_file,
        is_rewrite=access.verb is AccessKind.WRITE and not is_new_file and not access.old.strip(),
    )


# Cached because an edit is examined again for each attempt at each earlier error.
@lru_cache(maxsize=256)
def _difference(before: str, after: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    old, new = (dict.fromkeys(filter(None, map(str.strip, text.splitlines()))) for text in (before, after))
    return tuple(line for line in old if line not in new), tuple(line for line in new if line not in old)
