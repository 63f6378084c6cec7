"""A chat model behind any endpoint that is compatible with OpenAI's.

The client library is imported where it is first needed, since most commands ask no model.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from hardwon.core.errors import ModelError

if TYPE_CHECKING:
    from openai import OpenAI

Answer = TypeVar("Answer")
Message = Mapping[str, str]

# A small model on a laptop's CPU needs about a minute for a long prompt.
_TIMEOUT_SECONDS = 180
# Reasoning counts against this too, so it is far more than any answer needs.
_MAX_TOKENS = 2000
# What some endpoints refuse. Each is dropped, or renamed, at the first error that names it.
_OPTIONAL = {"max_tokens": "max_completion_tokens", "temperature": None, "response_format": None}
_REASONING = re.compile(r"<think>.*?</think>", re.DOTALL)
_TRAILING_COMMA = re.compile(r",(?=\s*[}\]])")
_SHOWN_LENGTH = 200


class AnswerError(ModelError):
    """The model answered, but not in the form asked for. The next question may fare better."""


class ChatModel(Protocol):
    @property
    def name(self) -> str:
        """Recorded with whatever the model writes."""

    def complete(self, messages: Sequence[Message], schema: Mapping[str, Any] | None = None) -> str:
        """The reply. A JSON schema is a wish, which a model may ignore. Raises ModelError."""


def ask(model: ChatModel, prompt: str, shape: type[Answer]) -> Answer:
    """The model's answer as a dataclass. The prompt must describe the JSON too, as not every endpoint enforces it."""
    import msgspec

    _, definitions = msgspec.json.schema_components([shape], ref_template="#/$defs/{name}")
    schema = definitions.pop(shape.__name__) | ({"$defs": definitions} if definitions else {})
    messages = [{"role": "user", "content": prompt}]
    reply = model.complete(messages, schema)
    try:
        return _parsed(reply, shape)
    except AnswerError as error:
        correction = f"{error} Answer again, with one JSON object in the form described and nothing else."
        messages += [{"role": "assistant", "content": reply or "…"}, {"role": "user", "content": correction}]
    return _parsed(model.complete(messages, schema), shape)


def _parsed(reply: str, shape: type[Answer]) -> Answer:
    import msgspec

    faults = []
    for value in _objects(_REASONING.sub("", reply)):
        try:
            return msgspec.convert(value, shape, strict=False)
        except msgspec.ValidationError as error:
            faults.append(str(error))
    raise AnswerError(f"The model's answer cannot be used: {faults[0] if faults else 'it holds no JSON object'}.")


def _objects(reply: str) -> Iterator[object]:
    """Models wrap their JSON in prose and fences, and leave commas trailing."""
    for start in re.finditer(r"\{", reply):
        rest = reply[start.start() :]
        for text in dict.fromkeys((rest, _TRAILING_COMMA.sub("", rest))):
            with suppress(ValueError, RecursionError):
                yield json.JSONDecoder(strict=False).raw_decode(text)[0]


@dataclass
class OpenAIChat:
    """Threads may share it."""

    name: str
    base_url: str
    api_key: str = field(default="", repr=False)
    timeout: float = _TIMEOUT_SECONDS
    _refused: set[str] = field(default_factory=set, init=False)

    def complete(self, messages: Sequence[Message], schema: Mapping[str, Any] | None = None) -> str:
        import openai

        request: dict[str, Any] = {"model": self.name, "messages": messages, **self._options(schema)}
        try:
            completion = self._client.chat.completions.create(**request)
        except openai.APIStatusError as error:
            named = {name for name in _OPTIONAL if name in request and name in error.message}
            if named and isinstance(error, openai.BadRequestError | openai.UnprocessableEntityError):
                self._refused |= named
                return self.complete(messages, schema)
            raise self._failure(f"it answered {error.status_code}: {error.body}", error.status_code) from error
        except (openai.OpenAIError, ValueError) as error:
            raise self._failure(str(error)) from error
        try:
            return str(completion.choices[0].message.content or "")
        except (AttributeError, IndexError, TypeError) as error:
            raise self._failure("its answer is no chat completion") from error

    def _options(self, schema: Mapping[str, Any] | None) -> dict[str, Any]:
        options: dict[str, Any] = {"max_tokens": _MAX_TOKENS, "temperature": 0}
        if schema:
            options["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        names = {name: _OPTIONAL[name] if name in self._refused else name for name in options}
        return {accepted: options[name] for name, accepted in names.items() if accepted}

    @cached_property
    def _client(self) -> "OpenAI":
        from openai import OpenAI

        # Left empty, each would be taken from an OPENAI_* variable and sent to whatever endpoint this is.
        return OpenAI(
            base_url=self.base_url, api_key=self.api_key or "none", organization="", project="", timeout=self.timeout
        )

    def _failure(self, cause: str, status: int | None = None) -> ModelError:
        setting = {401: "API_KEY", 403: "API_KEY", 404: "MODEL and HARDWON_LLM_BASE_URL", 400: "CONTEXT_TOKENS"}
        if self.api_key:
            cause = cause.replace(self.api_key, "…")
        return ModelError(
            f"Cannot use the chat model {self.name}: {cause[:_SHOWN_LENGTH].rstrip('.')}. "
            f"Check HARDWON_LLM_{setting.get(status or 0, 'BASE_URL, and that the server is running')}."
        )
