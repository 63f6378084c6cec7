"""Read pi's logs: a header line, and then entries that form a tree by `id` and `parentId`."""

import re
from collections.abc import Iterator

from hardwon.clients.pi import failure_in
from hardwon.core.run import Run
from hardwon.traces.api_messages import blocks
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import Bookmark, RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.text_cleanup import strip_markup, without_blocks
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult

NAME = "pi"

_ATTACHED_FILE = re.compile(r'^<(file) name="[^"\n]*">', re.MULTILINE)


def recognises(record: Fields) -> bool:
    return record.get("type") == "session" and record.has("id", "cwd", "timestamp")


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    session = None
    for record in records:
        if recognises(record):
            yield from session.builder.close() if session else ()
            session = _PiSession(record, origin)
        elif session:
            session.add_record(record)
            yield from session.builder.ended()
    yield from session.builder.close() if session else ()


class _PiSession:
    def __init__(self, header: Fields, origin: LogOrigin) -> None:
        name = header.text("id")
        context = RunContext(format=NAME, agent=NAME, cwd=header.text("cwd"), session=name, conversation=name)
        context.rewinds = True
        self.builder = RunBuilder(context, origin)
        self._bookmarks: dict[str, Bookmark] = {}
        self._last = ""

    def add_record(self, entry: Fields) -> None:
        builder, message = self.builder, entry.child("message")
        # An entry whose parent is not the last one starts a branch, which retracts the entries in between.
        if (parent := entry.text("parentId")) != self._last and parent in self._bookmarks:
            builder.rewind(self._bookmarks[parent])
        builder.set_time(entry.time("timestamp"))
        if message.get("role") == "user":
            # A fork copies entries into a new session. With its time, an entry's short id is unique in both.
            key = f"{entry.text('id')}-{message.label('timestamp')}"
            builder.add_request(without_blocks(message.content("content"), _ATTACHED_FILE), key)
        elif message.get("role") == "assistant":
            _add_reply(builder, message)
        elif message.get("role") == "toolResult" and (call := builder.find_call(message.text("toolCallId"))):
            builder.set_result(call, _result(call, message))
        if name := entry.text("id"):
            self._last, self._bookmarks[name] = name, builder.bookmark()


def _add_reply(builder: RunBuilder, message: Fields) -> None:
    builder.context.model = message.text("model") or builder.context.model
    for block in blocks(message, "thinking"):
        builder.add_reasoning(block.text("thinking"))
    builder.add_agent_text(message.content("content"))
    builder.add_usage(message.integer("usage.totalTokens"), message.number("usage.cost.total"))
    for block in blocks(message, "toolCall"):
        builder.add_call(Call.of(block.text("name"), block.get("arguments"), block.text("id")))


def _result(call: Call, message: Fields) -> ToolResult:
    text, failed = strip_markup(message.content("content")), message.get("isError") is True
    if not call.action:
        return ToolResult(text, error=failed)
    if not failed:
        return ToolResult(text.removeprefix("(no output)"), 0)
    output, code, is_aborted = failure_in(text)
    return ToolResult(output.removeprefix("(no output)"), code, error=not is_aborted, finished=not is_aborted)
