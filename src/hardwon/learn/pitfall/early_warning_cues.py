"""When to tell of a pitfall. A hook sees a command only after it has run, so cues name what comes before a mistake."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hardwon.core.cue import START, Cue, CueTrigger
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.command_corrections.mistake import command_name
from hardwon.learn.error_recovery.retry_matching import is_about_command
from hardwon.learn.timeline import Timeline
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import ErrorCategory
from hardwon.signals.lesson_matching import toolchains_of_files
from hardwon.signals.paths import is_project_path
from hardwon.signals.search_terms import terms
from hardwon.signals.toolchains import PLAIN_TOOLS

# Advice that came more steps than these before its moment was given for other work.
_LEAD_STEPS = 12
# A mistake within so many steps of a request was brought on by that request.
_EARLY_STEPS = 6
_REQUEST_LENGTH = 200
_REQUEST_WORDS = 2
# Cues are added until they would have come in time for this share of the conversations that met the error.
_ENOUGH = 0.75
# What precedes a mistake in fewer conversations than these may be chance, unless there were only two.
_PATTERN = 3
# Nearly every conversation runs this, so it foretells nothing.
_EVERYDAY = "git"


@dataclass(frozen=True, slots=True, kw_only=True)
class Approach:
    """How an agent came to a mistake."""

    command: str = ""
    """The name of the command that failed."""
    earlier: tuple[str, ...] = ()
    """The names of those that it had run shortly before."""
    files: str = ""
    """A pattern for the files that it had been working on, if the command is about them."""
    is_early: bool = False
    is_absent: bool = False
    """The program itself is missing, so that no run of it can come first and pass."""


class Witness(NamedTuple):
    approach: Approach
    request: str


def approach(failed: AgentAction, timeline: Timeline, *, is_habit: bool = False) -> Approach:
    """`is_habit`: the mistake lies in how the command was typed, so that work on any file of the type may bring it."""
    first = end = timeline.step_of(failed)[0].index
    for _ in range(_LEAD_STEPS):
        first = timeline.step_of(timeline.acts[first - 1])[0].index if first else 0
    recent, error = timeline.acts[first:end], failed.error
    paths = [access.path for act in recent for access in act.file_accesses if is_project_path(access.path)]
    return Approach(
        command="" if failed.is_own else _name(failed),
        earlier=tuple(dict.fromkeys(filter(None, map(_name, recent)))),
        files=_folder(failed, paths, timeline) or (_file_type(failed, paths, timeline) if is_habit else ""),
        is_early=failed.place.step <= _EARLY_STEPS,
        is_absent=bool(error and error.nature is ErrorCategory.MISSING and is_about_command(error, failed)),
    )


def cues_before(witnesses: Sequence[Witness], *, is_anywhere: bool) -> list[Cue]:
    """From the first meeting of each conversation. `is_anywhere`: it is not tied to how one command is typed."""
    command = _usual([witness.approach.command for witness in witnesses])
    may_pass = command and not any(witness.approach.is_absent for witness in witnesses)
    cues = [Cue(CueTrigger.COMMAND, command)] if may_pass else []
    cues = _extended(cues, _of_the_work(command, witnesses), witnesses)
    if _are_in_time(cues, witnesses):
        return [*cues, START] if is_anywhere and len(witnesses) >= _PATTERN else cues
    # Few records are told at the start, so one that may get a place there still needs other cues.
    cues = _extended(cues, _of_the_habit(witnesses), witnesses)
    is_common = len(witnesses) >= (_PATTERN if may_pass else 2) and not _are_in_time(cues, witnesses)
    return [*cues, START] if is_anywhere or is_common else cues


def cues_before_guess(path: str, witnesses: Sequence[Witness]) -> list[Cue]:
    """For a path that does not exist: a request that names it, work in its folder, and the usual command before."""
    folder, name = posixpath.split(path)
    stem, extension = posixpath.splitext(name)
    cues = [Cue(CueTrigger.REQUEST, word) for word in _words(stem)[:1] if extension]
    cues += [Cue(CueTrigger.FILE, f"{folder}/")] if extension and posixpath.basename(folder) == stem else []
    earlier = Counter(name for own in witnesses for name in own.approach.earlier if not name.startswith(_EVERYDAY))
    usual = sorted(
        (name for name in earlier if 3 * earlier[name] >= len(witnesses)), key=lambda own: (-earlier[own], own)
    )
    if usual and 2 * sum(witness.approach.is_early for witness in witnesses) <= len(witnesses):
        return [*cues, Cue(CueTrigger.COMMAND, usual[0])]
    return [*cues, START]


def _extended(cues: list[Cue], candidates: Iterable[Cue], witnesses: Sequence[Witness]) -> list[Cue]:
    """With each candidate that would have warned half of those who were still not warned."""
    for cue in candidates:
        gain = len(_missed([*cues, cue], witnesses)) <= len(_missed(cues, witnesses)) / 2
        cues = [*cues, cue] if gain and not _are_in_time(cues, witnesses) else cues
    return cues


def _missed(cues: Sequence[Cue], witnesses: Sequence[Witness]) -> list[Witness]:
    return [witness for witness in witnesses if not any(_foretells(cue, witness) for cue in cues)]


def _are_in_time(cues: Sequence[Cue], witnesses: Sequence[Witness]) -> bool:
    return len(_missed(cues, witnesses)) <= (1 - _ENOUGH) * len(witnesses)


def _of_the_work(command: str, witnesses: Sequence[Witness]) -> Iterator[Cue]:
    """The files that the command is about, and other uses of its tool. The narrowest first."""
    if files := _usual([witness.approach.files for witness in witnesses]):
        yield Cue(CueTrigger.FILE, files)
    words = command.split()
    for size in range(len(words) - 1, 0, -1):
        if words[:size] != [_EVERYDAY]:
            yield Cue(CueTrigger.COMMAND, " ".join(words[:size]))


def _of_the_habit(witnesses: Sequence[Witness]) -> Iterator[Cue]:
    """The words of the requests that led straight to it, and the command that most often came before."""
    early = Counter(word for witness in witnesses if witness.approach.is_early for word in _words(witness.request))
    words = sorted(early, key=lambda word: (-early[word], word))[:_REQUEST_WORDS]
    if len(words) == _REQUEST_WORDS and early[words[-1]] > 1:
        yield Cue(CueTrigger.REQUEST, " ".join(words))
    earlier = Counter(name for witness in witnesses for name in witness.approach.earlier)
    least = 2 if len(witnesses) == 2 else _PATTERN
    usual = [name for name in earlier if earlier[name] >= least and not name.startswith(_EVERYDAY)]
    if usual:
        yield Cue(CueTrigger.COMMAND, min(usual, key=lambda name: (-earlier[name], name)))


def _foretells(cue: Cue, witness: Witness) -> bool:
    if cue.when is CueTrigger.FILE:
        return cue.text == witness.approach.files
    if cue.when is CueTrigger.REQUEST:
        return set(cue.text.split()) <= set(_words(witness.request))
    return any(f"{name} ".startswith(f"{cue.text} ") for name in witness.approach.earlier)


def _usual(texts: Sequence[str]) -> str:
    """The text that at least half of them are, or ""."""
    counts = Counter(filter(None, texts))
    return min((text for text in counts if 2 * counts[text] >= len(texts)), default="")


def _words(request: str) -> list[str]:
    prose = re.sub(r"\S*[/#]\S*", "", request[:_REQUEST_LENGTH].lower())
    return sorted({word for word in re.findall(r"[^\W\d_]{2,}", prose) if terms(word)})


def _name(act: AgentAction) -> str:
    if act.call is None:
        return act.step.tool if act.role is CommandPurpose.RUN else ""
    is_nameless = act.call.tool in PLAIN_TOOLS or act.is_own or act.call.script.startswith(("/", "~"))
    return "" if is_nameless or not re.match(r"[\w.]", act.call.tool) else command_name(act.call)


def _folder(failed: AgentAction, paths: Sequence[str], timeline: Timeline) -> str:
    """The folder that the command and its error name, if the agent was working in it."""
    for operand in failed.call.operands if failed.call else ():
        target = timeline.locate(operand.removesuffix("..."), failed)
        if failed.error and target in failed.error.line and any(path.startswith(f"{target}/") for path in paths):
            return f"{target}/"
    return ""


def _file_type(failed: AgentAction, paths: Sequence[str], timeline: Timeline) -> str:
    """That of the files which the agent was working on and the command was to check."""
    if failed.call is None or failed.role is CommandPurpose.LOOK:
        return ""
    named = [timeline.locate(operand, failed) for operand in failed.call.operands]
    own = [path for path in paths if path in named or _is_checked(path, failed)]
    suffix = posixpath.splitext(own[-1])[1] if own else ""
    return f"*{suffix}" if suffix else ""


def _is_checked(path: str, check: AgentAction) -> bool:
    assert check.call is not None
    return check.role.is_check and check.call.toolchain in toolchains_of_files([path])
