"""Read chat messages or Responses items that have no wrapper: an array of them, or one per line."""

from collections.abc import Iterator

from hardwon.core.input_limits import RUN_STEPS
from hardwon.core.run import Run
from hardwon.traces.api_exchanges import ApiExchange, runs_of
from hardwon.traces.api_messages import blocks
from hardwon.traces.formats import openai_chat, openai_responses
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin

_ROLES = ("system", "developer", "user", "assistant", "tool")


def recognises(record: Fields) -> bool:
    if record.get("role") in _ROLES:
        return record.has("content") or record.has("tool_calls")
    return record.has("call_id") and openai_responses.is_item(record)


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    for messages in _chunks(records):
        yield from _runs(messages, origin)


def _chunks(records: Iterator[Fields]) -> Iterator[list[Fields]]:
    """Yield the messages as one list, or as several if they are too many for a run, split at a request if possible."""
    messages: list[Fields] = []
    for record in records:
        is_request = record.get("role") in ("system", "user") and not blocks(record, "tool_result")
        if len(messages) >= RUN_STEPS * (2 if is_request else 3):
            yield messages
            messages = []
        messages.append(record)
    yield messages


def _runs(messages: list[Fields], origin: LogOrigin) -> Iterator[Run]:
    name = openai_responses.NAME if any(map(_is_responses_message, messages)) else openai_chat.NAME
    return runs_of([ApiExchange(Fields(), Fields(), Fields(), messages)], name, origin)


def _is_responses_message(message: Fields) -> bool:
    return openai_responses.is_item(message) or bool(blocks(message, "input_text") or blocks(message, "output_text"))
