"""Parse the steps of Terminus, Harbor's own agent. It types keystrokes, and sees one screen for all of a step."""

import re
from contextlib import suppress

from hardwon.traces.json_fields import Fields, parse_leniently
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.text_cleanup import strip_markup
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult

_TOOL = "bash_command"
_XML_KEYSTROKES = re.compile(r"<keystrokes[^<>]*>((?:[^<]++|<(?!/?keystrokes))*+)</keystrokes>", re.DOTALL)
_HEADING = re.compile(r"^(?:New Terminal Output|Current Terminal Screen):\n?", re.MULTILINE)
_PROMPT = re.compile(r"^(?:\(\S+\) )?[\w.-]+@[\w.-]+:[^\n#$]*[#$](?: |$)", re.MULTILINE)
_CONFIRMATION = "Are you sure you want to mark the task as complete?"
# A long command wraps on the screen, so only its beginning is looked for.
_ECHO_CHARS = 30


def reply_in(message: str) -> tuple[str, list[Call]]:
    """Split a raw model reply, in XML or JSON, into its text and its commands."""
    if "<keystrokes" in message:
        typed = _XML_KEYSTROKES.findall(message)
        return message.partition("<commands>")[0], [Call.of(_TOOL, {"keystrokes": keys}) for keys in typed]
    reply = Fields()
    if '"commands"' in message:
        with suppress(ValueError, RecursionError):
            reply = Fields(parse_leniently(message, max(message.find("{"), 0))[0])
    if not reply.has("commands"):
        return message, []
    text = f"{reply.text('analysis', 'state_analysis')}\n{reply.text('plan', 'explanation')}"
    return text, [Call.of(_TOOL, command.raw) for command in reply.children("commands") if command.has("keystrokes")]


def is_screen(text: str, calls: list[Call]) -> bool:
    """Return whether a result is a capture of the terminal's screen."""
    was_typed = any(call.tool == _TOOL for call in calls)
    return bool(_HEADING.search(text) or (was_typed and _PROMPT.search(text)))


def share_screen(builder: RunBuilder, calls: list[Call], screen: str) -> None:
    """Split a screen among the calls, giving each the output between its echo and the next prompt."""
    screen = _HEADING.split(strip_markup(screen), maxsplit=1)[-1].partition(_CONFIRMATION)[0]
    before, *entries = _PROMPT.split(screen)
    # An earlier command on a full screen may look the same, so the search goes from the end.
    for call in reversed(calls):
        call.result = _pop_result(call, entries) if call.action else ToolResult()
    unseen = [call for call in calls if call.result is None]
    if unseen:  # Its echo has scrolled away, or it was typed into a program.
        unseen[-1].result = ToolResult(before)
    elif before.strip():
        _append_to_previous(builder.calls[: len(builder.calls) - len(calls)], before)


def _pop_result(call: Call, entries: list[str]) -> ToolResult | None:
    """Return a call's output from the screen's entries, and remove its entry and all later ones. None if not found."""
    echo = call.action.partition("\n")[0][:_ECHO_CHARS].rstrip()
    for index in reversed(range(len(entries))):
        if entries[index].startswith(echo):
            output = _after_echo(entries[index], call.action)
            # A call of several lines has a prompt for each.
            for entry in entries[index + 1 :]:
                if (typed := entry.partition("\n")[0].strip()) and typed in call.action:
                    output += entry.partition("\n")[2]
            del entries[index:]
            return ToolResult(output)
    return None


def _after_echo(entry: str, command: str) -> str:
    lines = entry.split("\n")
    echoed, first = lines.pop(0), command.partition("\n")[0]
    while lines and lines[0] and first.startswith(echoed + lines[0]):
        echoed += lines.pop(0)
    while lines and "\n" in command and lines[0].startswith(">"):  # The prompt for a here-document's lines.
        lines.pop(0)
    return "\n".join(lines)


def _append_to_previous(earlier: list[Call], output: str) -> None:
    """Append output that precedes the first prompt to the previous command, which was still running."""
    slow = next((call.result for call in reversed(earlier) if call.action), None)
    if slow and output.strip() not in slow.output:
        slow.output = f"{slow.output.rstrip()}\n{output.lstrip()}"
