"""Build a run from a list of messages in memory. This implements `Run.from_messages`."""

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
    """Convert messages to a single run, with `fields` overriding its fields. Raises UsageError for invalid input."""
    if isinstance(messages, Mapping) and "messages" in messages:
        messages = messages["messages"]
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise UsageError(f"`from_messages` takes a list of messages, not a {type(messages).__name__}.")
    parsed = [_parse_message(message, number) for number, message in enumerate(messages, 1)]
    exchange = exchange_of([chat for _, converted in parsed for chat in converted])
    name = next((name for name, _ in parsed if name != openai_chat.NAME), openai_chat.NAME)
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


def _parse_message(message: object, number: int) -> tuple[str, list[Fields]]:
    """Return the name of a message's format, and the message converted to what `add_message` accepts."""
    if isinstance(message, tuple) and len(message) == 2 and isinstance(message[0], str):
        message = {"role": _PAIRED_ROLES.get(message[0], message[0]), "content": message[1]}
    try:
        record = Fields(msgspec.to_builtins(message, enc_hook=_to_builtin, str_keys=True))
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
    if record.has("type", "id"):  # An item that is not a step, such as a list of a server's tools.
        return openai_responses.NAME, []
    raise UsageError(
        f"Message {number} is a {type(message).__name__} in none of the formats of OpenAI, Anthropic, LangChain "
        "and Pydantic AI."
    )


def _to_builtin(value: object) -> object:
    """Convert a Pydantic model to a dict, and any other unknown type to a string. msgspec handles dataclasses."""
    dump = getattr(value, "model_dump", None)
    return dump(warnings=False) if callable(dump) else str(value)
