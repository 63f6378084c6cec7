"""Chat and embedding models served by any OpenAI-compatible endpoint.

The client library is imported where it is first needed, since most commands call no model.
"""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from hardwon.core.errors import ModelError
from hardwon.core.settings import SMALL_PROMPT_TOKENS
from hardwon.providers import api_errors
from hardwon.providers.chat import AnswerError, ChatReply, ChatRequest, PromptTooLongError
from hardwon.signals.redaction import redact
from hardwon.signals.token_count import count_tokens

if TYPE_CHECKING:
    import httpx2
    import numpy as np
    from numpy.typing import NDArray
    from openai import OpenAI

# Limits on a reply's tokens, reasoning included. The usual one stops a small model that repeats itself before the
# time-out does. It is raised for a model that spends its tokens on reasoning.
_LEAST_REPLY_TOKENS, _USUAL_REPLY_TOKENS, _THINKING_REPLY_TOKENS = 1000, 4000, 32_000
_REPLY_CAP = re.compile(r"max_(completion_|output_|new_)?tokens|in the completion", re.IGNORECASE)
_TOO_HIGH = re.compile(r"too (large|high)|at most|less than|maximum|exceed|range|[<>]", re.IGNORECASE)
# Options that some endpoints reject. After an error names one, it is renamed as given here, or dropped if None.
_OPTIONAL = {"max_tokens": "max_completion_tokens", "temperature": None, "response_format": None}
_OTHER_NAMES = {"response_format": ("json_schema", "structured output", "response_schema")}
_BAD_REQUESTS = (400, 413, 422)
# Ollama trims a long prompt silently. It then reports far fewer tokens than were sent, or just its context's size.
_TRIMMED_SHARE, _OLLAMA_CONTEXTS = 0.6, (2048, 4096, 8192, 16384)
# Within the 512 tokens that llama.cpp takes by default, at three characters a token. Others take more.
_MAX_EMBEDDED_BYTES = 1500
# The only headers to send. The client would add others, from OPENAI_* variables that are meant for OpenAI alone.
_ALLOWED_HEADERS = frozenset({"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"})
_LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|::1")
_MAX_CAUSE_LENGTH = 300
# A shorter key is a placeholder for a local server. A reply may contain that word, so it is not masked in replies.
_SHORTEST_KEY = 12


class _RequestError(Exception):
    """An error response from the endpoint, or a request that timed out."""

    def __init__(self, status: int, cause: str) -> None:
        self.status, self.cause = status, cause


@dataclass
class Endpoint:
    """A thread-safe connection to an OpenAI-compatible API.

    Retries wait as long as Retry-After says, or else back off.
    """

    _ROLE: ClassVar[str]
    _PREFIX: ClassVar[str]

    name: str
    base_url: str
    api_key: str = field(default="", repr=False)
    timeout: float = 60
    retries: int = 2

    def probe(self) -> int:
        """Request the list of models, which costs nothing, and return the HTTP status.

        Raises ModelError if the endpoint cannot be reached.
        """
        try:
            self._send("/models")
        except _RequestError as failure:
            if failure.status == HTTPStatus.REQUEST_TIMEOUT:
                raise ModelError(self._message_with_advice(failure)) from failure
            return failure.status
        return HTTPStatus.OK

    @property
    def _is_local(self) -> bool:
        return bool(_LOOPBACK.fullmatch(urlsplit(self.base_url).hostname or ""))

    @cached_property
    def _client(self) -> "OpenAI":
        from openai import DefaultHttpxClient, OpenAI

        url, _, query = self.base_url.partition("?")
        # A proxy cannot reach this machine's loopback, and must not see what was meant to stay here.
        http = DefaultHttpxClient(trust_env=not self._is_local, event_hooks={"request": [self._set_headers]})
        options: dict[str, Any] = {"timeout": self.timeout, "max_retries": self.retries, "http_client": http}
        return OpenAI(base_url=url, default_query=dict(parse_qsl(query)), api_key="none", **options)

    def _set_headers(self, request: "httpx2.Request") -> None:
        is_authorized = "authorization" in request.headers  # The client removes it on a redirect to another host.
        for name in set(request.headers) - _ALLOWED_HEADERS:
            del request.headers[name]
        if is_authorized:
            request.headers["Authorization"] = f"Bearer {self.api_key or 'none'}"
            if self.api_key and "api-version" in request.url.params:  # Azure's deployments
                request.headers["api-key"] = self.api_key

    def _send(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """POST a body, or GET if there is none. Return the response's JSON, or None if it is not JSON."""
        import httpx2
        import openai

        try:
            text = self._client.post(path, body=body, cast_to=str) if body else self._client.get(path, cast_to=str)
        except openai.APITimeoutError as error:
            raise _RequestError(HTTPStatus.REQUEST_TIMEOUT, f"it did not answer in {self.timeout:g} seconds") from error
        except openai.APIStatusError as error:
            raise _request_error(error.status_code, _json(error.response.text) or error.response.text) from error
        except (openai.OpenAIError, httpx2.InvalidURL, ValueError) as error:
            raise ModelError(self._failure_message(f"{error} {error.__cause__ or ''}".strip())) from error
        answer = _json(text)
        # A gateway may send a success status before its provider fails, so the error is only in the body.
        if isinstance(answer, dict) and answer.get("error"):
            code = answer["error"].get("code") if isinstance(answer["error"], dict) else None
            raise _request_error(code if isinstance(code, int) else HTTPStatus.BAD_REQUEST, answer)
        return answer

    def _message_with_advice(self, failure: _RequestError, advice: str = "") -> str:
        """Return the message for a failed request, with advice chosen by its status unless `advice` is given."""
        status, cause = failure.status, failure.cause
        if not advice:
            if status in (402, 429) or api_errors.USAGE_LIMIT.search(cause):
                advice = "It is over a rate limit or out of credit"
            elif status in (401, 403) or api_errors.BAD_KEY.search(cause):
                advice = f"Check {self._PREFIX}_API_KEY"
            elif status in (404, *_BAD_REQUESTS):
                advice = f"Check {self._PREFIX}_MODEL and {self._PREFIX}_BASE_URL"
            elif status == HTTPStatus.REQUEST_TIMEOUT:
                advice = "Raise HARDWON_LLM_TIMEOUT"
        return self._failure_message(cause, advice)

    def _without_key(self, text: str) -> str:
        return text.replace(self.api_key, "…") if self.api_key else text

    def _failure_message(self, cause: str, advice: str = "") -> str:
        cause = redact(self._without_key(cause))
        advice = advice or f"Check {self._PREFIX}_BASE_URL, and that the server is running"
        return f"Cannot use the {self._ROLE} model {self.name}: {cause[:_MAX_CAUSE_LENGTH].rstrip('.')}. {advice}."


@dataclass
class OpenAIChat(Endpoint):
    """A chat model at an OpenAI-compatible endpoint.

    It remembers which options and prompt sizes the endpoint rejected, so that later calls do not repeat the failure.
    """

    _ROLE, _PREFIX = "chat", "HARDWON_LLM"

    _refused: set[str] = field(default_factory=set, init=False)
    _wanted_cap: int = field(default=_USUAL_REPLY_TOKENS, init=False)
    _allowed_cap: int = field(default=_THINKING_REPLY_TOKENS, init=False)
    _too_long: tuple[float, int, str] = field(default=(math.inf, 0, ""), init=False)
    """The size of the shortest prompt that was too long, the size to try instead, and the error message."""

    def complete(self, request: ChatRequest) -> ChatReply:
        cap, tokens = min(self._wanted_cap, self._allowed_cap), count_tokens(request.prompt)
        refused_tokens, fewer, message = self._too_long
        if tokens >= refused_tokens:
            raise PromptTooLongError(message, fewer)
        messages = [{"role": "user", "content": request.prompt}]
        body: dict[str, Any] = {"model": self.name, "messages": messages, **self._options(request, cap)}
        try:
            completion = self._send("/chat/completions", body)
            reply = self._reply(completion)
        except _RequestError as failure:
            if failure.status in _BAD_REQUESTS and self._adapt(failure.cause, body, cap):
                return self.complete(request)
            raise self._error(failure, tokens) from failure
        if _was_trimmed(completion, tokens):
            raise self._record_too_long("it read only a part of the prompt", tokens, SMALL_PROMPT_TOKENS)
        # A reply that hit the limit with little visible text spent its tokens on reasoning. `ask` will retry once.
        if reply.is_cut and count_tokens(reply.text.rpartition("</think>")[2].partition("<think>")[0]) < cap // 2:
            self._wanted_cap = _THINKING_REPLY_TOKENS
        return reply

    def _options(self, request: ChatRequest, cap: int) -> dict[str, Any]:
        schema = {"name": request.purpose, "schema": request.schema}
        options = {
            "max_tokens": cap,
            "temperature": 0,
            "response_format": {"type": "json_schema", "json_schema": schema},
        }
        names = {name: _OPTIONAL[name] if name in self._refused else name for name in options}
        return {accepted: options[name] for name, accepted in names.items() if accepted}

    def _adapt(self, cause: str, body: dict[str, Any], cap: int) -> bool:
        """Drop, rename or lower the option that an error message names. Return whether a retry is worthwhile."""
        if _REPLY_CAP.search(cause) and _TOO_HIGH.search(cause):
            # Keep a floor: the real cause may be a prompt that fills the context, rather than the reply's limit.
            least = _USUAL_REPLY_TOKENS if self._wanted_cap > _USUAL_REPLY_TOKENS else _LEAST_REPLY_TOKENS
            self._allowed_cap = max(cap // 2, least)
            return cap > least
        named = {name for name in _OPTIONAL for word in (name, *_OTHER_NAMES.get(name, ())) if word in cause.lower()}
        self._refused |= named & body.keys()
        if "max_tokens" in self._refused:  # Only reasoning models refuse that name.
            self._wanted_cap = _THINKING_REPLY_TOKENS
        return bool(named & body.keys())

    def _error(self, failure: _RequestError, tokens: int) -> ModelError:
        """Return the exception for a failed request.

        It is an AnswerError only if the prompt itself is at fault. Any other error leaves the work queued for later.
        """
        status, cause = failure.status, failure.cause
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or api_errors.TOO_LONG.search(cause):
            return self._record_too_long(cause, tokens, tokens // 2)
        # A local model may be too slow for a long prompt even if it fits the context.
        if status == HTTPStatus.REQUEST_TIMEOUT and self._is_local and tokens > SMALL_PROMPT_TOKENS:
            return self._record_too_long(cause, tokens, SMALL_PROMPT_TOKENS)
        if status in (403, *_BAD_REQUESTS) and api_errors.FILTERED.search(cause):
            return AnswerError(self._message_with_advice(failure, "It does not allow this prompt"))
        return ModelError(self._message_with_advice(failure))

    def _record_too_long(self, cause: str, tokens: int, fewer: int) -> PromptTooLongError:
        """Remember that a prompt of this size is too long, and return the error to raise."""
        message = self._failure_message(cause, "Check HARDWON_LLM_CONTEXT_TOKENS")
        self._too_long = min(self._too_long, (tokens, fewer, message))
        return PromptTooLongError(message, fewer)

    def _reply(self, completion: Any) -> ChatReply:
        try:
            choice = completion["choices"][0]
            message, ending = choice.get("message") or {}, choice.get("finish_reason")
            text, declined = _text(message.get("content")), message.get("refusal")
        except (AttributeError, LookupError, TypeError) as error:
            cause = (
                api_errors.error_cause(completion)
                if isinstance(completion, dict) and "choices" not in completion
                else ""
            )
            raise ModelError(
                self._failure_message(f"its answer is not a chat completion: {cause}".rstrip(": "))
            ) from error
        if choice.get("error"):
            raise _request_error(HTTPStatus.BAD_REQUEST, choice)
        if declined or ending in ("content_filter", "refusal"):
            raise AnswerError(
                self._failure_message(f"it declined: {declined or ending}", "It does not allow this prompt")
            )
        prompt, reply, cost = (
            _usage_figure(completion, name) for name in ("prompt_tokens", "completion_tokens", "cost")
        )
        text = self._without_key(text) if len(self.api_key) >= _SHORTEST_KEY else text
        return ChatReply(text, prompt, reply, cost, is_cut=ending == "length")


class Embedded(NamedTuple):
    """The vectors for some texts, and the number of tokens used if the endpoint reports it."""

    vectors: "list[NDArray[np.float32] | None]"
    """A unit vector for each text, or None for an empty text."""
    tokens: int | None


@dataclass
class OpenAIEmbedder(Endpoint):
    """An embedding model at an OpenAI-compatible endpoint."""

    _ROLE, _PREFIX = "embedding", "HARDWON_EMBEDDING"

    _batch_size: int | None = field(default=None, init=False)
    """The batch size that worked after the endpoint rejected a larger one. None means no limit."""

    def embed(self, texts: Sequence[str]) -> Embedded:
        """Embed each distinct text, cut to a safe length, halving the batch size while the endpoint rejects it."""
        cut = [text.encode(errors="ignore")[:_MAX_EMBEDDED_BYTES].decode(errors="ignore").strip() for text in texts]
        # OpenAI refuses an empty input.
        waiting = list(dict.fromkeys(filter(None, cut)))
        vectors: dict[str, NDArray[np.float32] | None] = {}
        tokens, limit = 0, self._batch_size
        while batch := waiting[:limit]:
            try:
                embedded = self._embed_batch(batch)
            except _RequestError as failure:
                # Each provider words its limit differently, so any bad request is tried again at half the size.
                if len(batch) == 1 or not (
                    failure.status in _BAD_REQUESTS or api_errors.TOO_LONG.search(failure.cause)
                ):
                    raise ModelError(self._message_with_advice(failure)) from failure
                limit = len(batch) // 2
            else:
                vectors.update(zip(batch, embedded.vectors, strict=True))
                tokens += embedded.tokens or 0
                waiting, self._batch_size = waiting[len(batch) :], limit
        return Embedded([vectors.get(text) for text in cut], tokens or None)

    def _embed_batch(self, batch: list[str]) -> Embedded:
        import numpy as np

        answer = self._send("/embeddings", {"model": self.name, "input": batch, "encoding_format": "float"})
        try:
            entries = sorted(answer["data"], key=lambda entry: entry.get("index") or 0)
            rows = np.array([entry["embedding"] for entry in entries], np.float32)
            found = list(zip(batch, rows, np.linalg.norm(rows, axis=1), strict=True))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelError(self._failure_message("its answer is not one vector for each text")) from error
        units = [row / length if 0 < length < np.inf else None for _, row, length in found]
        return Embedded(units, _usage_figure(answer, "prompt_tokens"))


def _request_error(status: int, body: object) -> _RequestError:
    return _RequestError(status, f"it answered {status}: {api_errors.error_cause(body)}".rstrip(": "))


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _was_trimmed(completion: dict[str, Any], sent: int) -> bool:
    """Return whether Ollama silently truncated a prompt of `sent` tokens."""
    read = _usage_figure(completion, "prompt_tokens")
    if completion.get("system_fingerprint") != "fp_ollama" or not read or sent <= SMALL_PROMPT_TOKENS:
        return False
    return read < sent * _TRIMMED_SHARE or any(size - 1 <= read <= size for size in _OLLAMA_CONTEXTS)


def _text(content: Any) -> str:
    """Return a message's content as a string. Some gateways send a list of parts."""
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else str(content or "")


def _usage_figure(answer: dict[str, Any], name: str) -> Any:
    """Return a figure from a response's `usage`, or None. Some servers omit usage, and some report zeros."""
    usage = answer.get("usage")
    value = usage.get(name) if isinstance(usage, dict) else None
    return value if isinstance(value, int | float) and value > 0 else None
