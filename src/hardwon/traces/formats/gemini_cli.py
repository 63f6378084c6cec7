"""Read Gemini CLI's logs: one object with `messages`, or a header line followed by messages and changes to them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from itertools import chain, count, islice
from pathlib import Path, PurePosixPath, PureWindowsPath

from hardwon.clients.gemini_cli import TIMED_OUT, UNFINISHED, unfenced
from hardwon.core.run import Run
from hardwon.core.text_encoding import decode
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.recently_seen import Seen
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.text_cleanup import strip_markup
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult, from_gemini, unwrap

NAME = "gemini-cli"

_WORKSPACE = re.compile(r"(?:Workspace Directories:\**\s+- |currently working in the directory: )(.+)")
_PATH_ARGUMENTS = ("file_path", "absolute_path", "dir_path", "path")
_ABSOLUTE_PATH = re.compile(r"(?<![\w.])/[\w./@+-]+")
# Paths come early in an output, if at all.
_SEARCHED_CHARS = 1000
# How far back a rewind reaches.
_HELD_MESSAGES = 2000


def recognises(record: Fields) -> bool:
    return record.has("sessionId", "projectHash")


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    session = _GeminiSession(origin)
    for record in records:
        if recognises(record) and record.get("sessionId") != session.header.get("sessionId"):
            yield from session.close()
            session = _GeminiSession(origin)
        yield from session.add_record(record)
    yield from session.close()


class _GeminiSession:
    """One session. A later line may change or withdraw a message, so the latest messages are buffered."""

    def __init__(self, origin: LogOrigin) -> None:
        self.header = Fields()
        self._origin = origin
        self._buffer: dict[str, Fields] = {}
        self._flushed = Seen()
        self._numbers = count()

    def add_record(self, record: Fields) -> Iterator[Run]:
        if recognises(record):
            self.header.raw.update(record.raw)
        self.header.raw.update(record.child("$set").raw)
        for message in [record] if record.has("type") else record.children("messages", "$set.messages"):
            if (key := message.label("id") or f"#{next(self._numbers)}") not in self._flushed:
                self._buffer[key] = message
        _amend(record, self._buffer)
        if len(self._buffer) > 2 * _HELD_MESSAGES:
            yield from self._flush(len(self._buffer) - _HELD_MESSAGES)

    def close(self) -> Iterator[Run]:
        yield from self._flush(len(self._buffer))
        yield from self._builder.close()

    @cached_property
    def _builder(self) -> RunBuilder:
        return RunBuilder(_run_context(self.header, list(self._buffer.values()), self._origin), self._origin)

    def _flush(self, how_many: int) -> Iterator[Run]:
        """Move the oldest buffered messages to the builder, and return the runs that have ended."""
        builder = self._builder
        for key in list(islice(self._buffer, how_many)):
            self._flushed.add(key)
            message = self._buffer.pop(key)
            builder.set_time(message.time("timestamp"))
            if message.get("type") == "gemini":
                _add_reply(builder, message)
            elif message.get("type") == "user" and not _is_slash_command(message):
                builder.add_request(message.content("displayContent", "content"), message.label("id"))
        return builder.ended()


def _amend(record: Fields, messages: dict[str, Fields]) -> None:
    """Apply a record's `$rewindTo` and `$patch` to the buffered messages."""
    target = record.text("$rewindTo")
    while target in messages:
        messages.popitem()
    patch = record.child("$patch")
    for change in [patch, *patch.children("updates")]:
        if patched := messages.get(change.label("id")):
            calls = {call.text("id"): call.raw for call in patched.children("toolCalls")}
            for call in change.children("toolCalls"):
                calls[call.text("id")] = calls.get(call.text("id"), {}) | call.raw
            patched.raw.update(change.raw, toolCalls=list(calls.values()))


def _run_context(header: Fields, messages: list[Fields], origin: LogOrigin) -> RunContext:
    session = header.text("sessionId")
    is_subagent = header.get("kind") == "subagent"
    # Newer versions file a subagent under `chats/<its parent's id>/`.
    folder = origin.folder
    parent = folder.name if is_subagent and folder and folder.parent.name == "chats" else ""
    return RunContext(
        format=NAME,
        agent=NAME,
        cwd=_cwd(header, messages, origin),
        session=session,
        conversation=parent or session,
        thread=session if is_subagent else "",
        one_run=is_subagent,
    )


def _is_slash_command(message: Fields) -> bool:
    return bool(re.fullmatch(r"/[a-z-]+", message.content("content").strip()))


def _add_reply(builder: RunBuilder, message: Fields) -> None:
    builder.context.model = message.text("model") or builder.context.model
    for thought in message.children("thoughts"):
        builder.add_reasoning(thought.text("description"))
    builder.add_agent_text(message.content("content"))
    builder.add_usage(message.integer("tokens.total"))
    for entry in message.children("toolCalls"):
        call = Call.of(entry.text("name"), entry.get("args"), entry.text("id"))
        if not builder.is_repeat(call):
            call.result = _result(call, entry)
            builder.add_call(call)


def _result(call: Call, entry: Fields) -> ToolResult:
    response = _response(entry)
    # A hook's text follows the exit code, and would hide it.
    text = unfenced(strip_markup(response.text("error", "output") or entry.content("result", "resultDisplay")))
    status = entry.get("status")
    if status == "error" or (status == "success" and response.get("error")):
        return unwrap(text, from_gemini, error=True)
    if status != "success":
        return ToolResult(text, finished=False)
    if not call.action:
        return ToolResult(text)
    if text.startswith(TIMED_OUT):
        return ToolResult(text, error=True)
    if entry.get("args.is_background") or text.startswith(UNFINISHED):
        return ToolResult(text, finished=False)
    # The status is "success" whatever the command did, and newer versions state no exit code for 0.
    return from_gemini(text) or ToolResult(text.removeprefix("Output: ").removeprefix("(empty)"), 0)


def _cwd(header: Fields, messages: list[Fields], origin: LogOrigin) -> str:
    """Work out the working folder.

    The log has no field for it, but `projectHash` is its SHA-256 and confirms a guess.
    """
    stated = [folder for folder in header.items("directories") if isinstance(folder, str)]
    for message in messages[:1]:
        stated += [folder.strip() for folder in _WORKSPACE.findall(message.content("content"))]
    if origin.folder and (root := noted_root(origin.folder)):
        stated.append(root)
    for folder in chain(stated, _mentioned_folders(messages)):
        if sha256(folder.encode()).hexdigest() == header.get("projectHash"):
            return folder
    return stated[0] if stated else ""


def noted_root(folder: Path) -> str:
    """Return the project folder that newer versions write to `.project_root`, or "".

    That file is beside the `chats` folder, and `folder` is either `chats` or a folder directly in it.
    """
    for chats in (folder, folder.parent):
        if chats.name == "chats":
            with suppress(OSError):
                return decode((chats.parent / ".project_root").read_bytes(), "replace").strip()
    return ""


def _mentioned_folders(messages: list[Fields]) -> Iterator[str]:
    """Yield the paths in the calls' arguments and output, each with its parents, as guesses at the working folder."""
    for call in (call for message in messages for call in message.children("toolCalls")):
        opening = _response(call).text("error", "output")[:_SEARCHED_CHARS]
        for mention in [call.child("args").text(*_PATH_ARGUMENTS)[:_SEARCHED_CHARS], *_ABSOLUTE_PATH.findall(opening)]:
            path = PureWindowsPath(mention) if "\\" in mention else PurePosixPath(mention)
            yield from map(str, (path, *path.parents))


def _response(call: Fields) -> Fields:
    return call.first("result").child("functionResponse.response")
