"""Chat and embedding models behind any endpoint that is compatible with OpenAI's.

The client library is imported where it is first needed, since most commands ask no model.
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

# The cap on a reply, reasoning included. It starts low enough to stop a small model that repeats itself before the
# time-out does, and goes up for a model that spends it on thinking.
_LEAST_REPLY_TOKENS, _USUAL_REPLY_TOKENS, _THINKING_REPLY_TOKENS = 1000, 4000, 32_000
_REPLY_CAP = re.compile(r"max_(completion_|output_|new_)?tokens|in the completion", re.IGNORECASE)
_TOO_HIGH = re.compile(r"too (large|high)|at most|less than|maximum|exceed|range|[<>]", re.IGNORECASE)
# What some endpoints refuse. Each is dropped, or renamed, at the first error that names it.
_OPTIONAL = {"max_tokens": "max_completion_tokens", "temperature": None, "response_format": None}
_OTHER_NAMES = {"response_format": ("json_schema", "structured output", "response_schema")}
_BAD_REQUESTS = (400, 413, 422)
# Ollama trims a long prompt silently. It then reports far fewer tokens than were sent, or just its context's size.
_TRIMMED_SHARE, _OLLAMA_CONTEXTS = 0.6, (2048, 4096, 8192, 16384)
# Within the 512 tokens that llama.cpp takes by default, at three characters a token. Others take more.
_MAX_EMBEDDED_BYTES = 1500
# The client would add others, from OPENAI_* variables that are meant for OpenAI alone.
_HEADERS = frozenset({"host", "accept", "accept-encoding", "content-type", "content-length", "user-agent"})
_LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|0\.0\.0\.0|::1")
_SHOWN_LENGTH = 300
# A local server is given some word in place of a key, which a reply may well use.
_SHORTEST_KEY = 12


class _Refusal(Exception):
    """An endpoint's error, or a call that timed out."""

    def __init__(self, status: int, cause: str) -> None:
        self.status, self.cause = status, cause


@dataclass
class Endpoint:
    """Threads may share it. The client waits as long as Retry-After says, and else backs off."""

    _ROLE: ClassVar[str]
    _PREFIX: ClassVar[str]

    name: str
    base_url: str
    api_key: str = field(default="", repr=False)
    timeout: float = 60
    retries: int = 2

    def probe(self) -> int:
        """The status with which it answers a request for its list of models, which is free. Raises ModelError."""
        try:
            self._send("/models")
        except _Refusal as refusal:
            if refusal.status == HTTPStatus.REQUEST_TIMEOUT:
                raise ModelError(self._explained(refusal)) from refusal
            return refusal.status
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
        is_authorized = "authorization" in request.headers  # It is taken off a redirect to another host.
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        if is_authorized:
            request.headers["Authorization"] = f"Bearer {self.api_key or 'none'}"
            if self.api_key and "api-version" in request.url.params:  # Azure's deployments
                request.headers["api-key"] = self.api_key

    def _send(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """POST a body, or without one GET. Returns the answer's JSON, or None if it is no JSON."""
        import httpx2
        import openai

        try:
            text = self._client.post(path, body=body, cast_to=str) if body else self._client.get(path, cast_to=str)
        except openai.APITimeoutError as error:
            raise _Refusal(HTTPStatus.REQUEST_TIMEOUT, f"it did not answer in {self.timeout:g} seconds") from error
        except openai.APIStatusError as error:
            raise _refusal(error.status_code, _json(error.response.text) or error.response.text) from error
        except (openai.OpenAIError, httpx2.InvalidURL, ValueError) as error:
            raise ModelError(self._failure(f"{error} {error.__cause__ or ''}".strip())) from error
        answer = _json(text)
        # A gateway has sent its status before the provider behind it fails.
        if isinstance(answer, dict) and answer.get("error"):
            code = answer["error"].get("code") if isinstance(answer["error"], dict) else None
            raise _refusal(code if isinstance(code, int) else HTTPStatus.BAD_REQUEST, answer)
        return answer

    def _explained(self, refusal: _Refusal, advice: str = "") -> str:
        status, cause = refusal.status, refusal.cause
        if not advice:
            if status in (402, 429) or api_errors.USAGE_LIMIT.search(cause):
                advice = "It is over a rate limit or out of credit"
            elif status in (401, 403) or api_errors.BAD_KEY.search(cause):
                advice = f"Check {self._PREFIX}_API_KEY"
            elif status in (404, *_BAD_REQUESTS):
                advice = f"Check {self._PREFIX}_MODEL and {self._PREFIX}_BASE_URL"
            elif status == HTTPStatus.REQUEST_TIMEOUT:
                advice = "Raise HARDWON_LLM_TIMEOUT"
        return self._failure(cause, advice)

    def _without_key(self, text: str) -> str:
        return text.replace(self.api_key, "…") if self.api_key else text

    def _failure(self, cause: str, advice: str = "") -> str:
        cause = redact(self._without_key(cause))
        advice = advice or f"Check {self._PREFIX}_BASE_URL, and that the server is running"
        return f"Cannot use the {self._ROLE} model {self.name}: {cause[:_SHOWN_LENGTH].rstrip('.')}. {advice}."


@dataclass
class OpenAIChat(Endpoint):
    """It remembers what the endpoint refused, so that only the first call pays for finding out."""

    _ROLE, _PREFIX = "chat", "HARDWON_LLM"

    _refused: set[str] = field(default_factory=set, init=False)
    _wanted_cap: int = field(default=_USUAL_REPLY_TOKENS, init=False)
    _allowed_cap: int = field(default=_THINKING_REPLY_TOKENS, init=False)
    _too_long: tuple[float, int, str] = field(default=(math.inf, 0, ""), init=False)
    """The size of the shortest prompt that did not fit, the size to try instead, and the message."""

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
        except _Refusal as refusal:
            if refusal.status in _BAD_REQUESTS and self._adapt(refusal.cause, body, cap):
                return self.complete(request)
            raise self._error(refusal, tokens) from refusal
        if _was_trimmed(completion, tokens):
            raise self._did_not_fit("it read only a part of the prompt", tokens, SMALL_PROMPT_TOKENS)
        # A reply that reached the cap with little to show was spent on thinking. `ask` will try once more.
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
        """Changes the option that a refusal names. Returns whether there was one."""
        if _REPLY_CAP.search(cause) and _TOO_HIGH.search(cause):
            # A context that is too small for the prompt says nothing of how long a reply may be.
            least = _USUAL_REPLY_TOKENS if self._wanted_cap > _USUAL_REPLY_TOKENS else _LEAST_REPLY_TOKENS
            self._allowed_cap = max(cap // 2, least)
            return cap > least
        named = {name for name in _OPTIONAL for word in (name, *_OTHER_NAMES.get(name, ())) if word in cause.lower()}
        self._refused |= named & body.keys()
        if "max_tokens" in self._refused:  # Only reasoning models refuse that name.
            self._wanted_cap = _THINKING_REPLY_TOKENS
        return bool(named & body.keys())

    def _error(self, refusal: _Refusal, tokens: int) -> ModelError:
        """An AnswerError only if the prompt itself is at fault. After any other, the work waits."""
        status, cause = refusal.status, refusal.cause
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or api_errors.TOO_LONG.search(cause):
            return self._did_not_fit(cause, tokens, tokens // 2)
        # A model on a laptop reads too slowly for a long prompt, whatever its context.
        if status == HTTPStatus.REQUEST_TIMEOUT and self._is_local and tokens > SMALL_PROMPT_TOKENS:
            return self._did_not_fit(cause, tokens, SMALL_PROMPT_TOKENS)
        if status in (403, *_BAD_REQUESTS) and api_errors.FILTERED.search(cause):
            return AnswerError(self._explained(refusal, "It does not allow this prompt"))
        return ModelError(self._explained(refusal))

    def _did_not_fit(self, cause: str, tokens: int, fewer: int) -> PromptTooLongError:
        message = self._failure(cause, "Check HARDWON_LLM_CONTEXT_TOKENS")
        self._too_long = min(self._too_long, (tokens, fewer, message))
        return PromptTooLongError(message, fewer)

    def _reply(self, completion: Any) -> ChatReply:
        try:
            choice = completion["choices"][0]
            message, ending = choice.get("message") or {}, choice.get("finish_reason")
            text, declined = _text(message.get("content")), message.get("refusal")
        except (AttributeError, LookupError, TypeError) as error:
            said = (
                api_errors.error_cause(completion)
                if isinstance(completion, dict) and "choices" not in completion
                else ""
            )
            raise ModelError(self._failure(f"its answer is no chat completion: {said}".rstrip(": "))) from error
        if choice.get("error"):
            raise _refusal(HTTPStatus.BAD_REQUEST, choice)
        if declined or ending in ("content_filter", "refusal"):
            raise AnswerError(self._failure(f"it declined: {declined or ending}", "It does not allow this prompt"))
        prompt, reply, cost = (_reported(completion, name) for name in ("prompt_tokens", "completion_tokens", "cost"))
        text = self._without_key(text) if len(self.api_key) >= _SHORTEST_KEY else text
        return ChatReply(text, prompt, reply, cost, is_cut=ending == "length")


class Embedded(NamedTuple):
    vectors: "list[NDArray[np.float32] | None]"
    """Of unit length; None for an empty text."""
    tokens: int | None


@dataclass
class OpenAIEmbedder(Endpoint):
    _ROLE, _PREFIX = "embedding", "HARDWON_EMBEDDING"

    _batch_size: int | None = field(default=None, init=False)
    """Set once the endpoint has refused a larger batch and taken this one."""

    def embed(self, texts: Sequence[str]) -> Embedded:
        cut = [text.encode(errors="ignore")[:_MAX_EMBEDDED_BYTES].decode(errors="ignore").strip() for text in texts]
        # OpenAI refuses an empty input.
        waiting = list(dict.fromkeys(filter(None, cut)))
        vectors: dict[str, NDArray[np.float32] | None] = {}
        tokens, limit = 0, self._batch_size
        while batch := waiting[:limit]:
            try:
                embedded = self._embed_batch(batch)
            except _Refusal as refusal:
                # Each provider words its limit differently, so any bad request is tried again at half the size.
                if len(batch) == 1 or not (
                    refusal.status in _BAD_REQUESTS or api_errors.TOO_LONG.search(refusal.cause)
                ):
                    raise ModelError(self._explained(refusal)) from refusal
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
            raise ModelError(self._failure("its answer is not one vector for each text")) from error
        units = [row / length if 0 < length < np.inf else None for _, row, length in found]
        return Embedded(units, _reported(answer, "prompt_tokens"))


def _refusal(status: int, body: object) -> _Refusal:
    return _Refusal(status, f"it answered {status}: {api_errors.error_cause(body)}".rstrip(": "))


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def _was_trimmed(completion: dict[str, Any], sent: int) -> bool:
    read = _reported(completion, "prompt_tokens")
    if completion.get("system_fingerprint") != "fp_ollama" or not read or sent <= SMALL_PROMPT_TOKENS:
        return False
    return read < sent * _TRIMMED_SHARE or any(size - 1 <= read <= size for size in _OLLAMA_CONTEXTS)


def _text(content: Any) -> str:
    """Some gateways give a list of parts."""
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else str(content or "")


def _reported(answer: dict[str, Any], name: str) -> Any:
    """Some servers report no usage, and some report zeros."""
    usage = answer.get("usage")
    value = usage.get(name) if isinstance(usage, dict) else None
    return value if isinstance(value, int | float) and value > 0 else None
