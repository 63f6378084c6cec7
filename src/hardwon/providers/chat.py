"""The chat model protocol, and `ask`, which sends a prompt and parses the JSON reply into a dataclass."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any, NamedTuple, Protocol, TypeVar

from hardwon.core.errors import ModelError
from hardwon.signals.text_cleaning import shorten

Answer = TypeVar("Answer")

RETRY_TOKENS = 60
"""The most tokens that `ask` adds to a prompt when it retries."""

_MAX_PROBLEM_LENGTH = 80
# If a model rejects a prompt this short, length is not the real problem.
_SHORTEST_PROMPT_TOKENS = 500


class AnswerError(ModelError):
    """The model gave no usable answer to this prompt. Other prompts may still succeed."""


class PromptTooLongError(AnswerError):
    """The prompt is too long for the model. `retry_with_shorter_prompt` catches this and tries a shorter one."""

    def __init__(self, message: str, tokens: int) -> None:
        super().__init__(message)
        self.tokens = tokens
        """The prompt size to try next."""


class ChatRequest(NamedTuple):
    prompt: str
    schema: Mapping[str, Any]
    """The JSON schema of the reply. Not every model follows it."""
    purpose: str
    """The label under which the call's usage is recorded."""
    is_usable: Callable[[str], bool]
    """Returns whether a reply's text is a valid answer, and so may be cached."""


class ChatReply(NamedTuple):
    text: str
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    cost: float | None = None
    """The token counts and the cost are None unless the provider reports them."""
    is_cut: bool = False
    """Whether the reply was truncated at the limit on output tokens."""


class ChatModel(Protocol):
    @property
    def name(self) -> str:
        """The model's name, which is stored with everything that it writes."""

    def complete(self, request: ChatRequest) -> ChatReply:
        """Send one prompt and return the reply. Raises ModelError on failure."""


def ask(
    model: ChatModel,
    prompt: str,
    shape: type[Answer],
    *,
    check: Callable[[Answer], None] | None = None,
    needs_a_field: bool = False,
) -> Answer:
    """Send a prompt and parse the reply into the dataclass `shape`, retrying once if the reply is unusable.

    The prompt must also describe the JSON, since not every endpoint enforces a schema. `check` may reject an answer by
    raising AnswerError. If all the fields of `shape` have defaults, any JSON object would parse; `needs_a_field`
    rejects one that holds only unknown fields.
    """

    def read(reply: ChatReply) -> Answer:
        answer = _parse_reply(reply, shape, needs_a_field=needs_a_field)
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
        retry_prompt = f"{prompt}\n\n{error} Answer again, with one short JSON object in that form and nothing else."
    return read(model.complete(request._replace(prompt=retry_prompt)))


def retry_with_shorter_prompt(tokens: int, attempt: Callable[[int], Answer]) -> Answer:
    """Call `attempt` with a limit on prompt tokens, and retry with a lower limit each time the prompt is too long."""
    while True:
        try:
            return attempt(tokens)
        except PromptTooLongError as error:
            if not _SHORTEST_PROMPT_TOKENS <= error.tokens < tokens:
                raise
            tokens = error.tokens


def _schema(shape: type) -> dict[str, Any]:
    """Return a dataclass's JSON schema, with every field marked as required.

    Otherwise a model whose output is constrained by the schema skips the fields that have defaults.
    """
    import msgspec

    _, definitions = msgspec.json.schema_components([shape], ref_template="#/$defs/{name}")
    schema: dict[str, Any] = definitions.pop(shape.__name__)
    del schema["title"]  # It is the name of a private class.
    # Keep the declared order: a model writes fields in schema order, so its reasons can precede its conclusion.
    names = [field.name for field in fields(shape)]
    properties = {name: schema["properties"][name] for name in names}
    return schema | {"properties": properties, "required": names} | ({"$defs": definitions} if definitions else {})


def _parse_reply(reply: ChatReply, shape: type[Answer], *, needs_a_field: bool = False) -> Answer:
    """Return the first JSON object in a reply that converts to `shape`. Raises AnswerError if there is none."""
    import msgspec

    from hardwon.providers.lenient_json import coerce, json_objects

    problems = ["it was cut short"] if reply.is_cut else []
    for value in json_objects(reply.text):
        known = coerce(value, msgspec.inspect.type_info(shape))
        if needs_a_field and not known and not _is_abstention(reply, value):
            problems.append("it has none of the fields")
            continue
        try:
            return msgspec.convert(known, shape, strict=False)
        except msgspec.ValidationError as error:
            problems.append(str(error))
    problem = shorten(problems[0], _MAX_PROBLEM_LENGTH) if problems else "it holds no JSON object"
    raise AnswerError(f"The model's answer cannot be used: {problem}.")


def _is_abstention(reply: ChatReply, value: object) -> bool:
    """Return whether a JSON object is a deliberately empty answer.

    If the reply's braces are unbalanced, an empty object is only a fragment of an unfinished answer.
    """
    is_finished = reply.text.count("{") == reply.text.count("}")
    return is_finished and isinstance(value, Mapping) and not any(value.values())
