"""Read Pydantic AI's messages, as `all_messages_json` writes them."""

from collections.abc import Iterator
from typing import Any

from hardwon.core.run import Run
from hardwon.traces.framework_messages import as_text, read_translated
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin

NAME = "pydantic-ai"

# The model gives a structured answer by calling a tool whose name starts with this.
_ANSWER_TOOL = "final_result"


def recognises(record: Fields) -> bool:
    return any(map(_is_message, _messages_in(record) or [record]))


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    return read_translated(records, NAME, origin, messages_in=_messages_in, as_chat=as_chat)


def as_chat(message: Fields) -> list[Fields]:
    """Convert a message to OpenAI chat messages, one per part. Return none if it is not a Pydantic AI message."""
    parts = [*filter(None, map(_part, message.children("parts")))] if _is_message(message) else []
    if parts:
        parts[-1] |= {"model": message.text("model_name"), "usage": message.get("usage")}
    return [Fields(part) for part in parts]


def _messages_in(record: Fields) -> list[Fields]:
    return record.children("messages")


def _is_message(record: Fields) -> bool:
    return record.get("kind") in ("request", "response") and record.first("parts").has("part_kind")


def _part(part: Fields) -> dict[str, Any] | None:
    kind, key = part.text("part_kind").removeprefix("builtin-"), part.text("tool_call_id")
    if part.text("tool_name").startswith(_ANSWER_TOOL):
        return {"role": "assistant", "content": as_text(part.get("args"))} if kind == "tool-call" else None
    match kind:
        case "user-prompt":
            return {"role": "user", "content": part.get("content")}
        case "text":
            return {"role": "assistant", "content": part.text("content")}
        case "thinking":
            return {"role": "assistant", "reasoning": part.text("content")}
        case "tool-call":
            call = {"id": key, "name": part.text("tool_name"), "args": part.get("args")}
            return {"role": "assistant", "tool_calls": [call]}
        case "tool-return" | "retry-prompt" if part.text("tool_name"):
            has_failed = kind == "retry-prompt" or part.text("outcome") not in ("", "success")
            return {
                "role": "tool",
                "tool_call_id": key,
                "content": as_text(part.get("content")),
                "is_error": has_failed,
            }
    return None
