"""Read an agent framework's messages by translating them into OpenAI chat messages."""

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice

from hardwon.core.input_limits import RUN_STEPS, limit_depth
from hardwon.core.run import Run
from hardwon.traces.api_exchanges import ApiExchange, runs_of
from hardwon.traces.api_messages import tokens_in
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin

Translation = Callable[[Fields], list[Fields]]
# A step takes a few messages. Beyond this many, a file is read in parts, which bounds the memory that it takes.
_MAX_MESSAGES = 3 * RUN_STEPS


def read_translated(
    records: Iterator[Fields], name: str, origin: LogOrigin, *, messages_in: Translation, as_chat: Translation
) -> Iterator[Run]:
    """Yield the runs in records that are each one message or a whole conversation.

    `messages_in` returns a conversation record's messages, and nothing for a single message. `as_chat` translates one
    message.
    """
    translated = (
        [chat for message in conversation for chat in as_chat(message)]
        for conversation in _conversations(records, messages_in)
    )
    return runs_of(map(exchange_of, translated), name, origin)


def exchange_of(messages: list[Fields]) -> ApiExchange:
    """Wrap chat messages in an exchange, taking the model and the token usage from the messages."""
    model = next(filter(None, (message.text("model") for message in reversed(messages))), "")
    tokens = sum(tokens_in(message.child("usage")) for message in messages)
    return ApiExchange(Fields({"model": model, "usage": {"total_tokens": tokens}}), Fields(), Fields(), messages)


def as_text(value: object) -> str:
    """Convert a tool's result to text. It may be any value, such as a list of rows."""
    return (
        value if isinstance(value, str) else "" if value is None else json.dumps(limit_depth(value), ensure_ascii=False)
    )


def _conversations(records: Iterable[Fields], messages_in: Translation) -> Iterator[list[Fields]]:
    for are_conversations, group in groupby(records, lambda record: bool(messages_in(record))):
        if are_conversations:
            yield from map(messages_in, group)
        else:
            while messages := list(islice(group, _MAX_MESSAGES)):
                yield messages
