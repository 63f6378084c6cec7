"""The acts between a failure and its end that may have made the difference, and how to advise each."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from hardwon.learn.forms import exact_form
from hardwon.learn.recovery.fix import Fix
from hardwon.learn.timeline import Act, Timeline
from hardwon.signals import toolchains
from hardwon.signals.errors import Error
from hardwon.signals.files import Touch, Verb
from hardwon.signals.programs import Role
from hardwon.signals.risk import command_risk, edit_risk
from hardwon.signals.text import shorten

_CONFIG = re.compile(
    r"\.(toml|ini|cfg|conf|ya?ml|json|xml|gradle|kts|properties|mod|cmake|mk|lock)$|(^|/)(\.env[\w.]*|\.\w+rc[\w.]*"
    r"|[A-Z]\w*file|CMakeLists\.txt|requirements[\w-]*\.txt|[\w.]+\.config\.\w+|setup\.py|conftest\.py)$"
)
_PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(docs?/|CHANGE|NOTES|TODO)", re.IGNORECASE)
_NO_EFFECT = re.compile(r"already (satisfied|installed|the newest)", re.IGNORECASE)
_INSTALLED = re.compile(r"successfully (un)?installed|setting up ", re.IGNORECASE)
_LOCAL = re.compile(r"\b(install|add|ci|sync|get|activate|source|use)\b|PATH=|_HOME=|(?<![\w.])[/~]\w")
_REWRITES = re.compile(r"--fix|--write|\s-w\b|\b(fmt|format|black|isort)\b(?!.*--check)")
_SQL_CHANGE = re.compile(r"\b(create|alter|drop|insert|update|delete|grant)\s|\.read |\.sql\b", re.IGNORECASE)
_PROBES = {"curl", "wget", "ping", "nc", "dig", "open", "gh", "pg_isready"}
_BOOKKEEPING = {"git add", "git commit", "git tag"}
_SHOWN_LINES = 3
_LINE_LENGTH = 110


@dataclass(frozen=True, slots=True)
class Edit:
    act: Act
    path: str
    removed: tuple[str, ...]
    added: tuple[str, ...]
    is_new_file: bool

    @property
    def is_config(self) -> bool:
        return bool(_CONFIG.search(self.path))

    def mentions(self, error: Error) -> bool:
        return any(mentions(line, error) for line in (*self.removed, *self.added))


def mentions(text: str, error: Error) -> bool:
    """Whether a text names what an error is about."""
    text = text.lower().replace("-", "_")
    for subject in error.subjects:
        name = posixpath.basename(subject.rstrip("/")).replace("-", "_")
        for spelling in {name, name.replace(".", "/")} - {""}:
            if re.search(rf"(?<![a-z\d_]){re.escape(spelling)}(?![a-z\d_])", text):
                return True
    return False


def edits_of(act: Act, timeline: Timeline) -> list[Edit]:
    """The changes to the text of files that an act made."""
    if act.role is not Role.FILE or not act.took_effect:
        return []
    return [
        _edit(act, touch, timeline)
        for touch in act.touches
        if (touch.verb is Verb.EDIT or (touch.verb is Verb.WRITE and touch.new.strip()))
        and not _PROSE.search(touch.path)
    ]


def is_operation(act: Act, timeline: Timeline) -> bool:
    """Whether an act is a command that may have changed the environment, other than by editing text."""
    call = act.call
    if call is None or act.is_own or act.is_blamed or not act.took_effect or call.program in _BOOKKEEPING:
        return False
    if act.role is Role.FILE:
        changed = [touch for touch in act.touches if touch.verb is not Verb.READ]
        is_tidying = bool(changed) and all(
            touch.verb is Verb.DELETE and timeline.created_before(touch.path, act) for touch in changed
        )
        return not is_tidying and call.tool not in toolchains.LOOK_TOOLS and not edits_of(act, timeline)
    if call.tool in toolchains.SQL_TOOLS:
        return bool(_SQL_CHANGE.search(call.command.text + call.command.stdin))
    if act.role is Role.LINT:
        return bool(_REWRITES.search(call.command.text))
    if act.role is Role.SETUP:
        return not _NO_EFFECT.search(act.step.observation) or bool(_INSTALLED.search(act.step.observation))
    return act.role in (Role.BUILD, Role.RUN) and call.tool not in _PROBES and not act.verdict.tally


def run_fix(operations: Sequence[Act], error: Error, timeline: Timeline) -> Fix:
    """The advice to run some commands."""
    commands = list(dict.fromkeys(exact_form(act, timeline.root) for act in operations))
    script = " && ".join(
        f"({command})" if command.startswith("cd ") and commands[1:] else command for command in commands
    )
    typed = "\n".join(_typed(act) for act in operations)
    return Fix(
        key="+".join(dict.fromkeys(_gist(act, error) for act in operations)),
        advice=f"run `{script}`",
        risk=command_risk(typed),
        is_local=bool(_LOCAL.search(script)),
    )


def edit_fix(edits: Sequence[Edit], error: Error) -> Fix:
    """The advice to edit some files, with the lines that mattered."""
    paths = list(dict.fromkeys(edit.path for edit in edits))
    removed = [line for edit in edits for line in edit.removed]
    added = [line for edit in edits for line in edit.added]
    old, new = _telling(removed, error), _telling(added, error)
    if all(edit.is_new_file for edit in edits):
        verb, change = "create", f" with {new}" if new else ""
    elif old and new:
        verb, change = "edit", f": replace {old} with {new}"
    else:
        verb, change = "edit", f": add {new}" if new else f": remove {old}" if old else ""
    return Fix(
        key=f"{verb} {paths[0]}",
        advice=f"{verb} {' and '.join(f'`{path}`' for path in paths)}{change}",
        risk=edit_risk(removed, added),
        artifacts=tuple(paths),
    )


def both(first: Fix, second: Fix) -> Fix:
    return Fix(
        key=f"{first.key}+{second.key}",
        advice=f"{first.advice}, then {second.advice}",
        risk=first.risk or second.risk,
        is_local=first.is_local or second.is_local,
        needs_second_witness=first.needs_second_witness or second.needs_second_witness,
        artifacts=first.artifacts + second.artifacts,
    )


def is_local(command: str) -> bool:
    return bool(_LOCAL.search(command))


def _edit(act: Act, touch: Touch, timeline: Timeline) -> Edit:
    old, new = (
        dict.fromkeys(filter(None, map(str.strip, text.splitlines()))) for text in (touch.old, touch.new)
    )
    return Edit(
        act,
        touch.path,
        removed=tuple(line for line in old if line not in new),
        added=tuple(line for line in new if line not in old),
        is_new_file=touch.verb is Verb.WRITE and timeline.created_by(touch.path, act),
    )


def _telling(lines: Sequence[str], error: Error) -> str:
    """A few lines, by preference those that name what the error is about."""
    worded = [line for line in dict.fromkeys(lines) if re.search(r"\w", line)]
    chosen = (
        worded
        if len(worded) <= _SHOWN_LINES
        else [line for line in worded if mentions(line, error)] or worded
    )
    shown = " ".join(f"`{shorten(line, _LINE_LENGTH)}`" for line in chosen[:_SHOWN_LINES])
    return f"{shown} …" if len(chosen) > _SHOWN_LINES else shown


def _typed(act: Act) -> str:
    """All that the risk of a command may lie in, the pipe that feeds it included."""
    assert act.call is not None
    command = act.call.command
    return act.step.action if command.piped else f"{command.text}\n{command.stdin}"


def _gist(act: Act, error: Error) -> str:
    call = act.call
    assert call is not None
    if any(touch.verb in (Verb.WRITE, Verb.MAKE_FOLDER) for touch in act.touches) and call.tool != "cp":
        return "create"
    if call.subcommand and any(mentions(operand, error) for operand in call.operands):
        return call.program
    return " ".join((call.program, *call.settings, *call.operands))
