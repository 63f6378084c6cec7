"""The two ways in which an act can make a difference: as an edit of text, or as an operation."""

import posixpath
import re
from dataclasses import dataclass
from functools import lru_cache

from hardwon.learn.act import Act
from hardwon.learn.timeline import Timeline
from hardwon.signals import toolchains
from hardwon.signals.errors import Error
from hardwon.signals.files import Touch, Verb, is_config
from hardwon.signals.programs import Role

_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(CHANGELOG|NOTES|TODO)\w*(\.txt)?$", re.IGNORECASE)
_NO_EFFECT = re.compile(r"already (satisfied|installed|the newest)", re.IGNORECASE)
_INSTALLED = re.compile(r"successfully (un)?installed|setting up ", re.IGNORECASE)
_SQL_CHANGE = re.compile(r"\b(create|alter|drop|insert|update|delete|grant)\s|\.read |\.sql\b", re.IGNORECASE)
_PROBES = toolchains.SERVICE_CLIENTS | {"ping", "nc", "dig", "pg_isready", "ssh"}
_DOWNLOAD = re.compile(r"^\S+ (auth|\w+ download|extension install)\b|^wget |^curl .*(\s-[a-zA-Z]*[oO]|>)\s")
_BOOKKEEPING = {"git add", "git commit", "git tag", "git push"}
_REVERTS = {"git stash", "git checkout", "git restore", "git reset", "git switch"}


@dataclass(frozen=True, slots=True)
class Edit:
    act: Act
    path: str
    removed: tuple[str, ...]
    added: tuple[str, ...]
    is_new_file: bool
    is_rewrite: bool
    """It replaced a whole file whose earlier text we never saw, so that not all of `added` is new."""

    @property
    def is_config(self) -> bool:
        return is_config(self.path)

    def mentions(self, error: Error) -> bool:
        return not self.is_rewrite and any(mentions(line, error) for line in (*self.removed, *self.added))


def mentions(text: str, error: Error) -> bool:
    """Whether a text names what an error is about."""
    text = text.lower().replace("-", "_")
    names = (posixpath.basename(subject.rstrip("/")).replace("-", "_") for subject in error.subjects)
    return any(re.search(rf"(?<![a-z\d_]){re.escape(name)}(?![a-z\d_])", text) for name in names if name)


def edits_of(act: Act, timeline: Timeline) -> list[Edit]:
    if act.role is not Role.FILE or not act.took_effect:
        return []
    return [_edit(act, touch, timeline) for touch in act.touches if _is_edit(touch, act, timeline)]


def is_operation(act: Act, timeline: Timeline) -> bool:
    """Whether an act is a command that may have changed the environment."""
    call = act.call
    if call is None or act.is_own or act.is_blamed or not act.took_effect or call.program in _BOOKKEEPING:
        return False
    if call.tool in _PROBES and not _DOWNLOAD.search(call.command.text):
        return False
    if act.role is Role.FILE:
        return call.tool in toolchains.FILE_TOOLS - {"patch", "apply_patch", "tee"} and not edits_of(act, timeline)
    if call.tool in toolchains.SQL_TOOLS:
        return bool(_SQL_CHANGE.search(f"{call.command.text} {call.command.stdin}"))
    if act.role is Role.SETUP:
        output = act.step.observation
        # An `export` before a command is part of how that command is run.
        last = timeline.step_of(act)[-1]
        is_prelude = last.call and last.role is not Role.LOOK and call.command.text in last.call.command.prelude
        return not is_prelude and not (_NO_EFFECT.search(output) and not _INSTALLED.search(output))
    if act.role is Role.RUN:
        return not act.verdict.tally and not timeline.is_experiment(act)
    return act.role in (Role.BUILD, Role.FORMAT) or "--fix" in call.options


def is_revert(act: Act) -> bool:
    return act.call is not None and act.call.program in _REVERTS


def _is_edit(touch: Touch, act: Act, timeline: Timeline) -> bool:
    if _PROSE.search(touch.path):
        return False
    if touch.verb is not Verb.WRITE:
        return touch.verb is Verb.EDIT
    # A copy over a source file, usually from a backup, changes its text too.
    return bool(touch.new.strip()) or not (timeline.created_by(touch.path, act) or is_config(touch.path))


def _edit(act: Act, touch: Touch, timeline: Timeline) -> Edit:
    removed, added = _difference(touch.old, touch.new)
    is_new_file = timeline.created_by(touch.path, act)
    return Edit(
        act,
        touch.path,
        removed=removed,
        added=added,
        is_new_file=is_new_file,
        is_rewrite=touch.verb is Verb.WRITE and not is_new_file and not touch.old.strip(),
    )


# An edit is looked at again for each later attempt at each earlier error.
@lru_cache(maxsize=256)
def _difference(before: str, after: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    old, new = (dict.fromkeys(filter(None, map(str.strip, text.splitlines()))) for text in (before, after))
    return tuple(line for line in old if line not in new), tuple(line for line in new if line not in old)
