"""Reading a framework's messages, once they are translated into OpenAI's chat messages."""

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
_MOST_MESSAGES = 3 * RUN_STEPS


def read_translated(
    records: Iterator[Fields], name: str, origin: LogOrigin, *, held: Translation, as_chat: Translation
) -> Iterator[Run]:
    """A record is one message, or else a whole conversation, whose messages `held` gives."""
    translated = ([chat for message in own for chat in as_chat(message)] for own in _conversations(records, held))
    return runs_of(map(exchange_of, translated), name, origin)


def exchange_of(messages: list[Fields]) -> ApiExchange:
    """With the model and the usage that the messages themselves give."""
    model = next(filter(None, (message.text("model") for message in reversed(messages))), "")
    tokens = sum(tokens_in(message.child("usage")) for message in messages)
    return ApiExchange(Fields({"model": model, "usage": {"total_tokens": tokens}}), Fields(), Fields(), messages)


def as_text(value: object) -> str:
    """A tool's result, which may be any value, such as a list of rows."""
    return (
        value if isinstance(value, str) else "" if value is None else json.dumps(limit_depth(value), ensure_ascii=False)
    )


def _conversations(records: Iterable[Fields], held: Translation) -> Iterator[list[Fields]]:
    for are_whole, group in groupby(records, lambda record: bool(held(record))):
        if are_whole:
            yield from map(held, group)
        else:
            while messages := list(islice(group, _MOST_MESSAGES)):
                yield messages
