"""Chat and embedding models behind any endpoint that is compatible with OpenAI's.

The client library is imported where it is first needed, since most commands ask no model.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from hardwon.core.errors import ModelError
from hardwon.providers.chat import AnswerError, PromptTooLongError, Reply, Request
from hardwon.signals.redaction import redact
from hardwon.signals.tokens import count_tokens

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray
    from openai import OpenAI

# Reasoning counts against this too, so it is far more than any answer needs.
_MAX_TOKENS = 2000
# What some endpoints refuse. Each is dropped, or renamed, at the first error that names it.
_OPTIONAL = {"max_tokens": "max_completion_tokens", "temperature": None, "response_format": None}
_OTHER_NAMES = {"response_format": ("json_schema", "structured output")}
# The request itself is at fault: too long, or stopped by a content filter.
_BAD_REQUESTS = (400, 413, 422)
_TOO_LONG = re.compile(r"too (long|large|many tokens)|context.(length|size|window)|maximum number of tokens", re.I)
# Within the 512 tokens that llama.cpp takes by default, at three characters a token. Others take more.
_MAX_EMBEDDED_BYTES = 1500
_SHOWN_LENGTH = 200
# A local server is given some word in place of a key, which a reply may well use.
_SHORTEST_KEY = 12


@dataclass
class _Endpoint:
    """Threads may share it. The client waits as long as Retry-After says, and else backs off."""

    _ROLE: ClassVar[str]
    _PREFIX: ClassVar[str]

    name: str
    base_url: str
    api_key: str = field(default="", repr=False)
    timeout: float = 60
    retries: int = 2

    @cached_property
    def _client(self) -> "OpenAI":
        from openai import OpenAI

        # Left empty, each would be taken from an OPENAI_* variable and sent to whatever endpoint this is.
        account: dict[str, Any] = {"api_key": self.api_key or "none", "organization": "", "project": ""}
        return OpenAI(base_url=self.base_url, timeout=self.timeout, max_retries=self.retries, **account)

    def _explained(self, error: Exception) -> str:
        import openai

        if isinstance(error, openai.APITimeoutError):
            return self._failure(f"it did not answer in {self.timeout:g} seconds", "Raise HARDWON_LLM_TIMEOUT")
        if not isinstance(error, openai.APIStatusError):
            return self._failure(str(error))
        advice = {
            **dict.fromkeys(_BAD_REQUESTS, "Check HARDWON_LLM_CONTEXT_TOKENS" * (self._ROLE == "chat")),
            **dict.fromkeys((401, 403), f"Check {self._PREFIX}_API_KEY"),
            404: f"Check {self._PREFIX}_MODEL and {self._PREFIX}_BASE_URL",
            429: "It is over a rate limit or out of credit",
        }
        return self._failure(f"it answered {error.status_code}: {error.body}", advice.get(error.status_code, ""))

    def _without_key(self, text: str) -> str:
        return text.replace(self.api_key, "…") if self.api_key else text

    def _failure(self, cause: str, advice: str = "") -> str:
        cause = redact(self._without_key(cause))
        advice = advice or f"Check {self._PREFIX}_BASE_URL, and that the server is running"
        return f"Cannot use the {self._ROLE} model {self.name}: {cause[:_SHOWN_LENGTH].rstrip('.')}. {advice}."


@dataclass
class OpenAIChat(_Endpoint):
    _ROLE, _PREFIX = "chat", "HARDWON_LLM"

    _refused: set[str] = field(default_factory=set, init=False)

    def complete(self, request: Request) -> Reply:
        import openai

        messages = [{"role": "user", "content": request.prompt}]
        body: dict[str, Any] = {"model": self.name, "messages": messages, **self._options(request)}
        try:
            completion = self._client.chat.completions.create(**body)
        except openai.APIStatusError as error:
            if error.status_code not in _BAD_REQUESTS:
                raise ModelError(self._explained(error)) from error
            if named := _named(error.message) & body.keys():
                self._refused |= named
                return self.complete(request)
            if _TOO_LONG.search(error.message):
                raise PromptTooLongError(self._explained(error), count_tokens(request.prompt) // 2) from error
            raise AnswerError(self._explained(error)) from error
        except (openai.OpenAIError, ValueError) as error:
            raise ModelError(self._explained(error)) from error
        try:
            choice = completion.choices[0]
            text, is_cut = _text(choice.message.content), choice.finish_reason == "length"
        except (AttributeError, IndexError, TypeError) as error:
            raise ModelError(self._failure("its answer is no chat completion")) from error
        prompt, reply, cost = (_reported(completion, name) for name in ("prompt_tokens", "completion_tokens", "cost"))
        return Reply(
            self._without_key(text) if len(self.api_key) >= _SHORTEST_KEY else text, prompt, reply, cost, is_cut
        )

    def _options(self, request: Request) -> dict[str, Any]:
        schema = {"name": request.purpose, "schema": request.schema}
        options = {
            "max_tokens": _MAX_TOKENS,
            "temperature": 0,
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        names = {name: _OPTIONAL[name] if name in self._refused else name for name in options}
        return {accepted: options[name] for name, accepted in names.items() if accepted}


class Embedded(NamedTuple):
    vectors: "list[NDArray[np.float32] | None]"
    """Of unit length; None for an empty text."""
    tokens: int | None


@dataclass
class OpenAIEmbedder(_Endpoint):
    _ROLE, _PREFIX = "embedding", "HARDWON_EMBEDDING"

    def embed(self, texts: Sequence[str]) -> Embedded:
        import numpy as np
        import openai

        cut = [text.encode(errors="ignore")[:_MAX_EMBEDDED_BYTES].decode(errors="ignore").strip() for text in texts]
        # OpenAI refuses an empty input.
        inputs = list(dict.fromkeys(filter(None, cut)))
        if not inputs:
            return Embedded([None] * len(texts), 0)
        try:
            answer = self._client.embeddings.create(model=self.name, input=inputs, encoding_format="float")
            entries = sorted(answer.data, key=lambda entry: entry.index or 0)
            rows = np.array([entry.embedding for entry in entries], np.float32)
            lengths = np.linalg.norm(rows, axis=1)
            found = dict(zip(inputs, zip(rows, lengths, strict=True), strict=True))
        except openai.OpenAIError as error:
            raise ModelError(self._explained(error)) from error
        except (AttributeError, TypeError, ValueError) as error:
            raise ModelError(self._failure("its answer is not one vector for each text")) from error
        units = {text: row / length for text, (row, length) in found.items() if 0 < length < np.inf}
        return Embedded([units.get(text) for text in cut], _reported(answer, "prompt_tokens"))


def _named(message: str) -> set[str]:
    return {name for name in _OPTIONAL if any(word in message.lower() for word in (name, *_OTHER_NAMES.get(name, ())))}


def _text(content: Any) -> str:
    """Some gateways give a list of parts."""
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else str(content or "")


def _reported(answer: object, name: str) -> Any:
    """Some servers report no usage, and some report zeros."""
    value = getattr(getattr(answer, "usage", None), name, None)
    return value if isinstance(value, int | float) and value > 0 else None
