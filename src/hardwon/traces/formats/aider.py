"""Read Aider's chat history: Markdown in which `#### ` is the user, `> ` is Aider and the rest is the model.

It has no tool calls. A step is an edit that Aider applied, or a command of the model's that it ran.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from hardwon.core.hashing import digest
from hardwon.core.run import Run
from hardwon.traces.json_fields import parse_time, well_formed
from hardwon.traces.json_stream import Data
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.text_cleanup import without_blocks, without_codes
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult

NAME = "aider"

_OPENING = "# aider chat started at "
_USER, _AIDER, _MODEL = "####", ">", ""
_CHAT_COMMAND = re.compile(r"/(?:ask|code|architect|context)\s+")
_OTHER_COMMAND = re.compile(r"/[a-z-]+(?:\s|$)|!")
_MODEL_LINE = re.compile(r"(?:Main model|Models?): (\S+)")
_USAGE = re.compile(r"Tokens: ([\d,.]+[kM]?) sent,.*?(?<![\d,.])([\d,.]++[kM]?) received")
_COST = re.compile(r"Cost: \$(\d+(?:\.\d+)?) (?:message|request)")
_QUESTION = re.compile(r"\(Y\)es/\(N\)o|^Add .* to the chat\?|^Added \d+ lines? of output")
_COMMIT = re.compile(r"(Commit|Removed:) ([0-9a-f]{7,40}) ")
# The first line of a session is the command that started it.
_SCRIPTED = re.compile(r">.* (?:--message(?:-file)?|--msg|-m|-f)[ =]")
_THINKING = re.compile(r"<(thinking-content-\w+)>")
_REPLACEMENT = re.compile(
    r"^<{5,9} SEARCH[^\S\n]*\n((?:(?!<{5,9} SEARCH|={5,9}[^\S\n]*\n).*\n)*+)={5,9}[^\S\n]*\n"
    r"((?:(?!<{5,9} SEARCH|>{5,9} REPLACE).*\n)*+)>{5,9} REPLACE",
    re.MULTILINE,
)
_FENCED = re.compile(r"^(`{3,}+)[^\n]*\n(.*?)(?:^\1[^\S\n]*$|\Z)", re.DOTALL | re.MULTILINE)
# A block's file is named on the line before it, or before its fence.
_NAMING_LINES = 3


def recognises(head: bytes, origin: LogOrigin) -> bool:
    opening = _OPENING.encode()
    return head.lstrip().startswith(opening) or ("aider" in origin.stem and b"\n" + opening in head)


def read(lines: Iterable[Data], origin: LogOrigin) -> Iterator[Run]:
    origin.recognised = True
    session: list[str] = []
    for line in (without_codes(data.decode("utf-8", "replace")).rstrip("\r\n") for data in lines):
        if line.startswith(_OPENING):
            yield from _AiderSession(session, origin).runs() if session else ()
            session = []
        if session or line.startswith(_OPENING):
            session += line.split("\r")
    yield from _AiderSession(session, origin).runs() if session else ()


def _speakers(lines: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each line's speaker and text.

    The model's headings and quotations look like the user's and Aider's lines, but lack their two trailing spaces.
    """
    has_spaces = any(line.startswith(("> ", "#### ")) and line.endswith("  ") for line in lines)
    fenced = False
    for line in lines:
        mark, _, text = line.partition(" ")
        # If an editor has trimmed the spaces, lines inside a code fence are still known to be the model's.
        if mark in (_USER, _AIDER) and (line.endswith("  ") if has_spaces else not fenced):
            yield mark, text.removesuffix("  ")
        else:
            fenced ^= line.startswith("```")
            yield _MODEL, line


class _AiderSession:
    def __init__(self, lines: list[str], origin: LogOrigin) -> None:
        started = lines[0].removeprefix(_OPENING).strip()
        self._lines = lines[1:]
        command = next(filter(None, self._lines), "").strip()
        identity = digest(started, command)
        cwd = well_formed(str(origin.folder or ""))
        context = RunContext(format=NAME, agent=NAME, cwd=cwd, session=identity, conversation=identity)
        context.unattended = bool(_SCRIPTED.match(command))
        self._builder = RunBuilder(context, origin)
        self._builder.set_time(parse_time(started))
        self._reply = ""
        self._output: ToolResult | None = None
        self._uncommitted: list[Call] = []
        self._commits: dict[str, list[Call]] = {}

    def runs(self) -> Iterator[Run]:
        for speaker, group in groupby(_speakers(self._lines), lambda pair: pair[0]):
            lines = [text for _, text in group]
            if speaker == _USER:
                self._add_user_text("\n".join(lines).strip())
            elif speaker == _AIDER:
                for line in lines:
                    self._add_aider_line(line.rstrip())
            elif text := without_blocks("\n".join(lines), _THINKING).strip():
                self._add_model_text(text)
        return self._builder.close()

    def _add_user_text(self, text: str) -> None:
        self._output, self._reply = None, ""
        if command := _CHAT_COMMAND.match(text):
            self._builder.add_request(text[command.end() :])
        elif not _OTHER_COMMAND.match(text) and text != "<blank>":
            self._builder.add_request(text)

    def _add_model_text(self, text: str) -> None:
        if self._output:  # Only the first line of a command's output is marked as Aider's.
            self._output.output += f"{text.removeprefix('> ')}\n"
        elif not text.startswith("> "):
            self._reply += f"\n{text}"
            self._builder.add_agent_text(text)

    def _add_aider_line(self, line: str) -> None:
        builder = self._builder
        if line.startswith("Applied edit to "):
            path = line.removeprefix("Applied edit to ")
            tool, change = _change(self._reply, path)
            self._uncommitted.append(
                builder.add_call(Call(tool, arguments={"path": path, **change}, result=ToolResult(line)))
            )
            self._output = None
        elif line.startswith("Running "):
            self._output = ToolResult()
            builder.add_call(Call("run", line.removeprefix("Running "), result=self._output))
        elif line.startswith("Attempt to fix "):
            self._add_failed_check("lint" if "lint" in line else "tests")
        elif _QUESTION.search(line):
            self._output = None
        elif self._output:
            self._output.output += f"{line}\n"
        else:
            self._read_status_line(line)

    def _add_failed_check(self, check: str) -> None:
        """Append a failed lint or test check to the last step's output.

        Aider runs these itself, so they aren't steps.
        """
        self._output, self._reply = None, ""
        if self._builder.calls and (result := self._builder.calls[-1].result):
            result.output += f"\nThen the {check} failed."

    def _read_status_line(self, line: str) -> None:
        """Read the model, usage, cost or commit from one of Aider's status lines."""
        if model := _MODEL_LINE.match(line):
            self._builder.context.model = model[1]
        if usage := _USAGE.match(line):
            self._builder.add_usage(_token_count(usage[1]) + _token_count(usage[2]))
        if cost := _COST.search(line):
            self._builder.add_usage(None, float(cost[1]))
        if line.startswith(("Commit ", "The LLM did not conform")):
            self._reply = ""
        if commit := _COMMIT.match(f"{line} "):
            self._track_commit(commit[2], is_removed=commit[1] != "Commit")

    def _track_commit(self, commit: str, *, is_removed: bool) -> None:
        """Record which edits a commit holds, or mark them as undone when `/undo` removes that commit.

        The removed commit may belong to an earlier request.
        """
        if is_removed:
            for edit in self._commits.pop(commit, ()):
                edit.undo()
        else:
            self._commits[commit], self._uncommitted = self._uncommitted, []


def _token_count(rounded: str) -> int:
    """Parse a rounded token count, such as `1.2k`."""
    digits = re.match(r"\d{1,12}(?:\.\d+)?", rounded.replace(",", ""))
    return round(float(digits[0]) * {"k": 1e3, "M": 1e6}.get(rounded[-1], 1)) if digits else 0


def _change(reply: str, path: str) -> tuple[str, dict[str, Any]]:
    """Return the tool name and arguments that describe what a reply did to a file."""
    name = re.split(r"[/\\]", path)[-1]
    pairs, current = [], False
    position = 0
    for block in _REPLACEMENT.finditer(reply):
        named = _file_name_line(reply[position : block.start()])
        # A block that names no file applies to the same file as the previous block.
        current = name in named if "." in named or name in named else current
        pairs += [block.groups()] if current else []
        position = block.end()
    if pairs:
        old, new = ("".join(side) for side in zip(*pairs, strict=True))
        return ("edit", {"old_str": old, "new_str": new}) if old.strip() else ("write", {"content": new})
    for block in reversed(list(_FENCED.finditer(reply))):
        if re.search(rf"^\+\+\+ .*{re.escape(name)}", block[2], re.MULTILINE):
            return "edit", {"old_str": _diff_side(block[2], "-"), "new_str": _diff_side(block[2], "+")}
        if name in _file_name_line(reply[: block.start()]):
            return "write", {"content": block[2]}
    return "edit", {}


def _file_name_line(before: str) -> str:
    """Return the line that names a block's file, given the text before the block."""
    lines = [line for line in before.splitlines()[-_NAMING_LINES:] if line and not line.startswith(("```", "<"))]
    return lines[-1] if lines else ""


def _diff_side(diff: str, sign: str) -> str:
    """Return the old (`-`) or new (`+`) text of a unified diff."""
    lines = diff.splitlines(keepends=True)
    return "".join(line[1:] for line in lines if line.startswith((sign, " ")) and not line.startswith(sign * 3))
