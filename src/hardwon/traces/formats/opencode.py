"""Read OpenCode's export: `{info, messages: [{info, parts}]}`. Its other stores are converted to that shape."""

import re
from collections.abc import Iterator

from hardwon.core.run import Run
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.speakers import Speaker
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult

NAME = "opencode"

_TOKENS = ("input", "output", "reasoning", "cache.read", "cache.write")
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)
_NOTE_CHARS = 2000
_SHELL_NOTE = re.compile(r"<(bash|shell)_metadata>(?P<note>.*?)</\1_metadata>\s*\Z", re.DOTALL)


def recognises(record: Fields) -> bool:
    return record.has("messages") and (
        record.text("info.id").startswith("ses_") or record.first("messages").has("info", "parts")
    )


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    for record in filter(recognises, records):
        session, parent = record.text("info.id"), record.text("info.parentID")
        context = RunContext(
            format=NAME,
            agent=NAME,
            cwd=record.text("info.directory"),
            session=session,
            conversation=parent or session,
            thread=session if parent else "",
        )
        builder = RunBuilder(context, origin)
        # `/undo` records the id of the first message that it reverted.
        reverted_from, is_reverted = record.text("info.revert.messageID"), False
        for message in record.children("messages"):
            info, parts = message.child("info"), message.children("parts")
            is_reverted |= bool(reverted_from) and info.text("id") == reverted_from
            builder.set_time(info.time("time.completed", "time.created"))
            if info.get("role") == "user":
                _add_user_message(builder, info, parts, is_reverted=is_reverted)
            elif info.get("role") == "assistant":
                earlier = len(builder.calls)
                _add_reply(builder, info, parts)
                for call in builder.calls[earlier:] if is_reverted else ():
                    call.undo()
        yield from builder.close()


def _add_user_message(builder: RunBuilder, info: Fields, parts: list[Fields], *, is_reverted: bool) -> None:
    text = "\n".join(part.text("text") for part in parts if _is_typed(part)).strip()
    # `opencode run`, which is for scripts, puts quotation marks around its argument.
    if quoted := _QUOTED.fullmatch(text):
        builder.add_request(quoted[1].replace('\\"', '"'), info.text("id"), Speaker.SCRIPT)
    else:
        # A reverted message is no longer the user's words, but is still the task of the steps that followed it.
        builder.add_request(text, info.text("id"), Speaker.SCRIPT if is_reverted else Speaker.PERSON)


def _is_typed(part: Fields) -> bool:
    return part.get("type") == "text" and not part.get("synthetic") and not part.get("ignored")


def _add_reply(builder: RunBuilder, info: Fields, parts: list[Fields]) -> None:
    builder.context.model = info.text("modelID") or builder.context.model
    builder.context.cwd = builder.context.cwd or info.text("path.cwd")
    builder.add_usage(info.integer("tokens.total") or info.child("tokens").total(*_TOKENS), info.number("cost"))
    for part in parts:
        if part.get("type") == "reasoning":
            builder.add_reasoning(part.text("text"))
        elif part.get("type") == "tool":
            call = Call.of(part.text("tool"), part.get("state.input"), part.text("callID"))
            builder.add_call(call).result = _result(part.child("state"))
        elif _is_typed(part) and info.get("summary") is not True:
            builder.add_agent_text(part.text("text"))


def _result(state: Fields) -> ToolResult:
    if state.get("status") == "error":
        aborted = state.text("error").startswith("Tool execution aborted")
        return ToolResult(state.text("error"), error=not aborted, finished=not aborted)
    if state.get("status") != "completed":
        return ToolResult(state.text("metadata.output"), finished=False)
    output, code = state.text("output"), state.integer("metadata.exit")
    if match := _SHELL_NOTE.search(output, max(len(output) - _NOTE_CHARS, 0)):
        output, note = output[: match.start()].rstrip(), match["note"].strip()
        if "timeout" in note:
            return ToolResult(f"{output}\n{note}", error=True)
        if "aborted" in note:
            return ToolResult(output, finished=False)
    return ToolResult("" if output == "(no output)" else output, code)
