"""Choose the cues on which a pitfall is given before its error occurs.

A hook sees a command only after it has run, so the cues name what comes before the mistake.
"""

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

# Advice that comes more steps than this before the mistake would be given during other work.
_LEAD_STEPS = 12
# A mistake within this many steps of a request is taken to follow from that request.
_EARLY_STEPS = 6
_REQUEST_LENGTH = 200
_REQUEST_WORDS = 2
# Cues are added until they would have come in time for this share of the conversations that hit the error.
_TARGET_COVERAGE = 0.75
# What precedes a mistake in fewer conversations than this may be chance, unless there were only two.
_MIN_CONVERSATIONS = 3
# Nearly every conversation runs this, so it predicts nothing.
_UBIQUITOUS_COMMAND = "git"


@dataclass(frozen=True, slots=True, kw_only=True)
class Approach:
    """What an agent was doing just before a mistake."""

    command: str = ""
    """The name of the command that failed."""
    earlier: tuple[str, ...] = ()
    """The names of the commands that it had run shortly before."""
    files: str = ""
    """A pattern for the files that it had been working on, if the command is about them."""
    is_early: bool = False
    """Whether the mistake came in the first few steps of its run."""
    is_absent: bool = False
    """Whether the program itself is missing, so that no successful run of it can come first."""


class Witness(NamedTuple):
    """What led up to a mistake in one conversation."""

    approach: Approach
    request: str


def approach(failed: AgentAction, timeline: Timeline, *, is_habit: bool = False) -> Approach:
    """Return what the agent was doing before a failure.

    `is_habit` means that the mistake is in how the command was typed, so work on any file of the type may lead to it.
    """
    first = end = timeline.step_of(failed)[0].index
    for _ in range(_LEAD_STEPS):
        first = timeline.step_of(timeline.actions[first - 1])[0].index if first else 0
    recent, error = timeline.actions[first:end], failed.error
    paths = [access.path for action in recent for access in action.file_accesses if is_project_path(access.path)]
    return Approach(
        command="" if failed.is_own else _name(failed),
        earlier=tuple(dict.fromkeys(filter(None, map(_name, recent)))),
        files=_folder(failed, paths, timeline) or (_file_type(failed, paths, timeline) if is_habit else ""),
        is_early=failed.place.step <= _EARLY_STEPS,
        is_absent=bool(error and error.category is ErrorCategory.MISSING and is_about_command(error, failed)),
    )


def cues_before(witnesses: Sequence[Witness], *, is_anywhere: bool) -> list[Cue]:
    """Return cues that would have warned most witnesses, given the error's first occurrence in each conversation.

    `is_anywhere` means that the error is not tied to how one command is typed.
    """
    command = _majority([witness.approach.command for witness in witnesses])
    may_pass = command and not any(witness.approach.is_absent for witness in witnesses)
    cues = [Cue(CueTrigger.COMMAND, command)] if may_pass else []
    cues = _add_useful_cues(cues, _cues_from_command(command, witnesses), witnesses)
    if _are_in_time(cues, witnesses):
        return [*cues, START] if is_anywhere and len(witnesses) >= _MIN_CONVERSATIONS else cues
    # Few records are given at the start, so one with a start cue still needs other cues.
    cues = _add_useful_cues(cues, _cues_from_history(witnesses), witnesses)
    is_common = len(witnesses) >= (_MIN_CONVERSATIONS if may_pass else 2) and not _are_in_time(cues, witnesses)
    return [*cues, START] if is_anywhere or is_common else cues


def cues_before_guess(path: str, witnesses: Sequence[Witness]) -> list[Cue]:
    """Return cues for a path that does not exist: a request that names it, work in its folder, the command before."""
    folder, name = posixpath.split(path)
    stem, extension = posixpath.splitext(name)
    cues = [Cue(CueTrigger.REQUEST, word) for word in _words(stem)[:1] if extension]
    cues += [Cue(CueTrigger.FILE, f"{folder}/")] if extension and posixpath.basename(folder) == stem else []
    earlier = Counter(
        name for own in witnesses for name in own.approach.earlier if not name.startswith(_UBIQUITOUS_COMMAND)
    )
    usual = sorted(
        (name for name in earlier if 3 * earlier[name] >= len(witnesses)), key=lambda own: (-earlier[own], own)
    )
    if usual and 2 * sum(witness.approach.is_early for witness in witnesses) <= len(witnesses):
        return [*cues, Cue(CueTrigger.COMMAND, usual[0])]
    return [*cues, START]


def _add_useful_cues(cues: list[Cue], candidates: Iterable[Cue], witnesses: Sequence[Witness]) -> list[Cue]:
    """Add each candidate that would have warned at least half of the witnesses who were not yet warned."""
    for cue in candidates:
        gain = len(_missed([*cues, cue], witnesses)) <= len(_missed(cues, witnesses)) / 2
        cues = [*cues, cue] if gain and not _are_in_time(cues, witnesses) else cues
    return cues


def _missed(cues: Sequence[Cue], witnesses: Sequence[Witness]) -> list[Witness]:
    return [witness for witness in witnesses if not any(_would_warn(cue, witness) for cue in cues)]


def _are_in_time(cues: Sequence[Cue], witnesses: Sequence[Witness]) -> bool:
    return len(_missed(cues, witnesses)) <= (1 - _TARGET_COVERAGE) * len(witnesses)


def _cues_from_command(command: str, witnesses: Sequence[Witness]) -> Iterator[Cue]:
    """Yield cues for the files that the command is about and for other uses of its tool, narrowest first."""
    if files := _majority([witness.approach.files for witness in witnesses]):
        yield Cue(CueTrigger.FILE, files)
    words = command.split()
    for size in range(len(words) - 1, 0, -1):
        if words[:size] != [_UBIQUITOUS_COMMAND]:
            yield Cue(CueTrigger.COMMAND, " ".join(words[:size]))


def _cues_from_history(witnesses: Sequence[Witness]) -> Iterator[Cue]:
    """Yield cues for the words of the requests that led straight to the error, and the usual command before it."""
    early = Counter(word for witness in witnesses if witness.approach.is_early for word in _words(witness.request))
    words = sorted(early, key=lambda word: (-early[word], word))[:_REQUEST_WORDS]
    if len(words) == _REQUEST_WORDS and early[words[-1]] > 1:
        yield Cue(CueTrigger.REQUEST, " ".join(words))
    earlier = Counter(name for witness in witnesses for name in witness.approach.earlier)
    least = 2 if len(witnesses) == 2 else _MIN_CONVERSATIONS
    usual = [name for name in earlier if earlier[name] >= least and not name.startswith(_UBIQUITOUS_COMMAND)]
    if usual:
        yield Cue(CueTrigger.COMMAND, min(usual, key=lambda name: (-earlier[name], name)))


def _would_warn(cue: Cue, witness: Witness) -> bool:
    if cue.when is CueTrigger.FILE:
        return cue.text == witness.approach.files
    if cue.when is CueTrigger.REQUEST:
        return set(cue.text.split()) <= set(_words(witness.request))
    return any(f"{name} ".startswith(f"{cue.text} ") for name in witness.approach.earlier)


def _majority(texts: Sequence[str]) -> str:
    """Return the text that makes up at least half of the list, or ""."""
    counts = Counter(filter(None, texts))
    return min((text for text in counts if 2 * counts[text] >= len(texts)), default="")


def _words(request: str) -> list[str]:
    prose = re.sub(r"\S*[/#]\S*", "", request[:_REQUEST_LENGTH].lower())
    return sorted({word for word in re.findall(r"[^\W\d_]{2,}", prose) if terms(word)})


def _name(action: AgentAction) -> str:
    if action.call is None:
        return action.step.tool if action.purpose is CommandPurpose.RUN else ""
    is_nameless = action.call.tool in PLAIN_TOOLS or action.is_own or action.call.script.startswith(("/", "~"))
    return "" if is_nameless or not re.match(r"[\w.]", action.call.tool) else command_name(action.call)


def _folder(failed: AgentAction, paths: Sequence[str], timeline: Timeline) -> str:
    """Return the folder that the command and its error name, if the agent was working in it."""
    for operand in failed.call.operands if failed.call else ():
        target = timeline.locate(operand.removesuffix("..."), failed)
        if failed.error and target in failed.error.line and any(path.startswith(f"{target}/") for path in paths):
            return f"{target}/"
    return ""


def _file_type(failed: AgentAction, paths: Sequence[str], timeline: Timeline) -> str:
    """Return a pattern for the type of file that the agent was working on and that the command was to check."""
    if failed.call is None or failed.purpose is CommandPurpose.LOOK:
        return ""
    named = [timeline.locate(operand, failed) for operand in failed.call.operands]
    own = [path for path in paths if path in named or _is_checked(path, failed)]
    suffix = posixpath.splitext(own[-1])[1] if own else ""
    return f"*{suffix}" if suffix else ""


def _is_checked(path: str, check: AgentAction) -> bool:
    assert check.call is not None
    return check.purpose.is_check and check.call.toolchain in toolchains_of_files([path])
