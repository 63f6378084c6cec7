"""Recover the lines of a file from the output of a step that read it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hardwon.learn.agent_action import AgentAction
from hardwon.signals import snippets
from hardwon.signals.command_classification import Invocation
from hardwon.signals.snippets import NumberedLine
from hardwon.signals.step_result import StepStatus

SEARCHERS = {"grep", "egrep", "fgrep", "rg", "ag"}
_RANGE = re.compile(r"(?P<first>\d+)(,(\d+|\$))?p|/[^;]*/p")
_NUMBERING = re.compile(r"-[a-zA-Z]*n|--(line-)?number")
# With these options a tool prints names, counts, control marks or bytes instead of the file's own lines.
_SUMMARISING = re.compile(r"-[a-zA-Z]*[clLoq]|--(count|files|only)")
_BY_BYTES = re.compile(r"-c|--bytes")
_MARKING = re.compile(r"-[a-zA-Z]*[AeEtTv]")


class FileView(NamedTuple):
    """The lines of a file that one step showed, and whether they are the whole file."""

    lines: Sequence[NumberedLine] = ()
    is_whole: bool = False


def file_view(action: AgentAction, step: Sequence[AgentAction]) -> FileView:
    """Return what an action showed of a file. It is empty unless the output is certainly that one file's text."""
    output = action.step.observation
    if action.result.status is StepStatus.FAILED or len(action.file_accesses) > 1:
        return FileView()
    if action.call is None:
        return FileView(snippets.numbered(output))
    pipe = [part.call for part in step if part.call]
    if step[0] is not action or not all(call.command.piped for call in pipe[1:]) or not all(map(_keeps_lines, pipe)):
        return FileView()
    is_whole = len(pipe) == 1 and action.call.tool == "cat" and not snippets.is_cut(output)
    if _prints_line_numbers(action.call):
        return FileView(snippets.numbered(output), is_whole)
    if any(call.tool in SEARCHERS or _prints_line_numbers(call) for call in pipe):
        # Matches are not adjacent in the file, so a blank line is put between them.
        matches = snippets.numbered(output) if any(map(_prints_line_numbers, pipe)) else snippets.counted(output, None)
        return FileView(
            [line for match in matches for line in (NumberedLine(None, match.text), NumberedLine(None, ""))]
        )
    return FileView(snippets.counted(output, _first_line(pipe)), is_whole)


def _keeps_lines(call: Invocation) -> bool:
    """Return whether a command prints a file's lines unaltered, though perhaps only some of them."""
    if call.command.target:
        return False
    if call.tool == "sed":
        return bool(call.operands and _RANGE.fullmatch(call.operands[0]))
    if call.tool in SEARCHERS:
        return len(call.operands) <= 2 and not any(map(_SUMMARISING.match, call.options))
    if call.tool in ("head", "tail"):
        return not any(map(_BY_BYTES.match, call.options))
    return call.tool == "nl" or (call.tool == "cat" and not any(map(_MARKING.match, call.options)))


def _prints_line_numbers(call: Invocation) -> bool:
    return call.tool == "nl" or (call.tool in {"cat", *SEARCHERS} and any(map(_NUMBERING.match, call.options)))


def _first_line(pipe: Sequence[Invocation]) -> int | None:
    """Return the number of the first line that a pipeline prints, or None if it is unknown."""
    first = 1
    for call in pipe:
        line_range = _RANGE.fullmatch(call.operands[0]) if call.tool == "sed" else None
        if line_range and line_range["first"]:
            first += int(line_range["first"]) - 1
        elif call.tool not in ("cat", "head"):
            return None
    return first
