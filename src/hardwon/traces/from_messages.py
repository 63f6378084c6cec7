"""One run from a list of messages in memory: `Run.from_messages`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from hardwon.core.errors import UsageError
from hardwon.core.run import Run
from hardwon.traces.api_messages import add_message
from hardwon.traces.formats import bare_messages, langchain, openai_chat, openai_responses, pydantic_ai
from hardwon.traces.framework_messages import exchange_of
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext

# LangChain also takes a message as a pair, such as ("human", "Hello").
_PAIRED_ROLES = {"human": "user", "ai": "assistant"}


def run_of(messages: Iterable[object], fields: Mapping[str, Any]) -> Run:
    if isinstance(messages, Mapping) and "messages" in messages:
        messages = messages["messages"]
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise UsageError(f"`from_messages` takes a list of messages, not a {type(messages).__name__}.")
    read = [_read(message, number) for number, message in enumerate(messages, 1)]
    exchange = exchange_of([chat for _, own in read for chat in own])
    name = next((name for name, _ in read if name != openai_chat.NAME), openai_chat.NAME)
    builder = RunBuilder(RunContext(format=name, model=exchange.record.text("model"), one_run=True), LogOrigin(None))
    builder.add_request(fields.get("task", "") * all(message.get("role") != "user" for message in exchange.messages))
    for message in exchange.messages:
        add_message(builder, message)
    builder.add_usage(exchange.tokens, 0)
    runs = list(builder.close())
    if not runs or not (runs[0].task or fields.get("task")):
        raise UsageError("The messages hold no request with a reply. If the request is not among them, give `task`.")
    if len(runs) > 1:
        raise UsageError(f"The messages are too many for one run: they would make {len(runs)}. Give them in parts.")
    if unknown := fields.keys() - set(Run.__dataclass_fields__):
        raise UsageError(f"A Run has no field {', '.join(sorted(unknown))}.")
    return replace(runs[0], **fields)


def _read(message: object, number: int) -> tuple[str, list[Fields]]:
    """Its format's name, and the message as `add_message` takes it."""
    if isinstance(message, tuple) and len(message) == 2 and isinstance(message[0], str):
        message = {"role": _PAIRED_ROLES.get(message[0], message[0]), "content": message[1]}
    try:
        record = Fields(msgspec.to_builtins(message, enc_hook=_plain, str_keys=True))
    except (TypeError, RecursionError) as error:
        raise UsageError(f"Message {number} cannot be read: {error}") from error
    if openai_responses.is_item(record) or (record.get("type") == "message" and record.has("status")):
        return openai_responses.NAME, [record]
    if bare_messages.recognises(record):
        return openai_chat.NAME, [record]
    if chat := langchain.as_chat(record):
        return langchain.NAME, chat
    if record.has("kind", "parts"):
        return pydantic_ai.NAME, pydantic_ai.as_chat(record)
    if record.has("type", "id"):  # An item that tells of no step, such as a list of a server's tools.
        return openai_responses.NAME, []
    raise UsageError(
        f"Message {number} is a {type(message).__name__} in none of the formats of OpenAI, Anthropic, LangChain "
        "and Pydantic AI."
    )


def _plain(value: object) -> object:
    """The libraries' own types are Pydantic models or dataclasses, and msgspec knows the latter."""
    dump = getattr(value, "model_dump", None)
    return dump(warnings=False) if callable(dump) else str(value)
