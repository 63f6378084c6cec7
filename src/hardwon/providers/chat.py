"""Putting a question to any chat model, and reading its answer."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any, NamedTuple, Protocol, TypeVar

from hardwon.core.errors import ModelError
from hardwon.signals.text_cleaning import shorten

Answer = TypeVar("Answer")

RETRY_TOKENS = 60
"""What asking again adds to a prompt, at most."""

_FAULT_LENGTH = 80
# A model that refuses a prompt this short has some other trouble.
_SHORTEST_PROMPT_TOKENS = 500


class AnswerError(ModelError):
    """This question got no usable answer. The next one may fare better."""


class PromptTooLongError(AnswerError):
    """The model cannot take so long a prompt. `retry_with_shorter_prompt` tries a shorter one."""

    def __init__(self, message: str, tokens: int) -> None:
        super().__init__(message)
        self.tokens = tokens
        """The size that is worth trying next."""


class ChatRequest(NamedTuple):
    prompt: str
    schema: Mapping[str, Any]
    """A wish, which a model may ignore."""
    purpose: str
    """Names the call in the ledger."""
    is_usable: Callable[[str], bool]
    """Whether a reply is worth keeping."""


class ChatReply(NamedTuple):
    text: str
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    cost: float | None = None
    """Each is None unless the provider reports it."""
    is_cut: bool = False


class ChatModel(Protocol):
    @property
    def name(self) -> str:
        """Recorded with whatever the model writes."""

    def complete(self, request: ChatRequest) -> ChatReply:
        """Raises ModelError."""


def ask(
    model: ChatModel,
    prompt: str,
    shape: type[Answer],
    *,
    check: Callable[[Answer], None] | None = None,
    needs_a_field: bool = False,
) -> Answer:
    """The model's answer as a dataclass. The prompt must describe the JSON too, as not every endpoint enforces it.

    `check` may refuse an answer by raising AnswerError. Any object fits a shape whose fields all have defaults;
    with `needs_a_field`, one that holds only other fields does not.
    """

    def read(reply: ChatReply) -> Answer:
        answer = _parsed(reply, shape, needs_a_field=needs_a_field)
        if check:
            check(answer)
        return answer

    def is_usable(text: str) -> bool:
        with suppress(AnswerError):
            read(ChatReply(text))
            return True
        return False

    request = ChatRequest(prompt, _schema(shape), shape.__name__.strip("_").lower(), is_usable)
    reply = model.complete(request)
    try:
        return read(reply)
    except AnswerError as error:
        # The bad reply is not quoted: a small model would copy it, and a runaway one would not fit the context.
        again = f"{prompt}\n\n{error} Answer again, with one short JSON object in that form and nothing else."
    return read(model.complete(request._replace(prompt=again)))


def retry_with_shorter_prompt(tokens: int, attempt: Callable[[int], Answer]) -> Answer:
    """Call `attempt` with the most tokens for a prompt, and again with fewer while the model finds it too long."""
    while True:
        try:
            return attempt(tokens)
        except PromptTooLongError as error:
            if not _SHORTEST_PROMPT_TOKENS <= error.tokens < tokens:
                raise
            tokens = error.tokens


def _schema(shape: type) -> dict[str, Any]:
    """Every field is asked for, or a model that is held to the schema skips those that a parser can do without."""
    import msgspec

    _, definitions = msgspec.json.schema_components([shape], ref_template="#/$defs/{name}")
    schema: dict[str, Any] = definitions.pop(shape.__name__)
    del schema["title"]  # It is the name of a private class.
    # A model writes them in this order, so that its reasons can come before its conclusion.
    names = [field.name for field in fields(shape)]
    properties = {name: schema["properties"][name] for name in names}
    return schema | {"properties": properties, "required": names} | ({"$defs": definitions} if definitions else {})


def _parsed(reply: ChatReply, shape: type[Answer], *, needs_a_field: bool = False) -> Answer:
    import msgspec

    from hardwon.providers.lenient_json import coerce, json_objects

    faults = ["it was cut short"] if reply.is_cut else []
    for value in json_objects(reply.text):
        known = coerce(value, msgspec.inspect.type_info(shape))
        if needs_a_field and not known and not _is_abstention(reply, value):
            faults.append("it has none of the fields")
            continue
        try:
            return msgspec.convert(known, shape, strict=False)
        except msgspec.ValidationError as error:
            faults.append(str(error))
    fault = shorten(faults[0], _FAULT_LENGTH) if faults else "it holds no JSON object"
    raise AnswerError(f"The model's answer cannot be used: {fault}.")


def _is_abstention(reply: ChatReply, value: object) -> bool:
    """Whether an object says nothing on purpose. An empty one within an unfinished object is part of a text."""
    is_finished = reply.text.count("{") == reply.text.count("}")
    return is_finished and isinstance(value, Mapping) and not any(value.values())
