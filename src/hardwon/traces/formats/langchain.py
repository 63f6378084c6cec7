"""Read LangChain's messages, alone or as a LangGraph state, from `model_dump`, `messages_to_dict` or `dumpd`."""

from collections.abc import Iterator

from hardwon.core.run import Run
from hardwon.traces.framework_messages import read_translated
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin

NAME = "langchain"

_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "tool": "tool", "system": "system"}


def recognises(record: Fields) -> bool:
    # Other formats have records of the types "system" and "tool" too.
    messages = map(_unwrapped, _messages_in(record) or [record])
    return any(message.get("type") in ("human", "ai") and message.has("content") for message in messages)


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    return read_translated(records, NAME, origin, messages_in=_messages_in, as_chat=as_chat)


def as_chat(record: Fields) -> list[Fields]:
    """Convert a record to OpenAI chat messages. Return none if it is not a LangChain message."""
    message = _unwrapped(record)
    role = _ROLES.get(message.text("type"))
    if role is None or not message.has("content"):
        return []
    calls = [*message.items("tool_calls"), *message.items("invalid_tool_calls")]
    model = message.text("response_metadata.model_name", "response_metadata.model")
    return [
        Fields(
            {**message.raw, "role": role, "tool_calls": calls, "model": model, "usage": message.get("usage_metadata")}
        )
    ]


def _messages_in(record: Fields) -> list[Fields]:
    return record.children("messages", "values.messages", "channel_values.messages")


def _unwrapped(record: Fields) -> Fields:
    inner = record.get("kwargs") if record.has("lc") else record.get("data")
    return Fields(inner) if isinstance(inner, dict) else record
