"""Meter every paid model call: cache replies, enforce budgets, limit concurrency, and record the usage."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from hardwon.core.caller import Caller
from hardwon.core.errors import BudgetError, ModelError, UsageError
from hardwon.core.hashing import digest
from hardwon.core.model_spending import Limit, Spending, Usage, priced, total
from hardwon.core.settings import Settings
from hardwon.core.times import now
from hardwon.flows.models import daily_budget
from hardwon.providers.chat import AnswerError, ChatModel, ChatReply, ChatRequest
from hardwon.providers.coding_agent_chat import AGENTS, AgentChat
from hardwon.providers.command_chat import CommandChat
from hardwon.providers.openai_endpoint import OpenAIChat, OpenAIEmbedder
from hardwon.signals.redaction import redact
from hardwon.signals.token_count import count_tokens
from hardwon.store import Store

if TYPE_CHECKING:
    from hardwon.store.vectors import Vector

# How long a waiting agent is made to wait for a vector, before recall falls back to keywords.
_INTERACTIVE_TIMEOUT_SECONDS = 3
REPLY_TOKENS = 200
"""The expected length of a reply, not counting any reasoning tokens."""


@dataclass
class JobBudget:
    """The spending limit of one job, and what it has spent so far."""

    limit: Limit = field(default_factory=Limit)
    spent: Usage = field(default_factory=Usage)
    is_closed: bool = False
    """Whether the job was cancelled. If so, calls that are still waiting are not made."""


class Meter:
    """Limits concurrent model calls, checks budgets and records usage. Threads may share it."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self._slots = threading.BoundedSemaphore(settings.llm_concurrency)
        self._lock = threading.Lock()
        self._reservations: list[tuple[str, JobBudget, Usage]] = []

    @contextmanager
    def reserve(self, caller: Caller, project: str, expected: Usage, budget: JobBudget) -> Iterator[None]:
        """Wait for a free slot, and reserve a call's expected usage. Raises BudgetError if that exceeds a budget.

        Record the actual usage with `record` before leaving the block, since the reservation ends there.
        """
        reservation = caller.user, budget, expected
        with self._slots:
            with self._lock:
                self._check(caller, project, expected, budget)
                self._reservations.append(reservation)
            try:
                yield
            finally:
                with self._lock:
                    self._reservations = [other for other in self._reservations if other is not reservation]

    def record(self, caller: Caller, project: str, model: str, purpose: str, usage: Usage, budget: JobBudget) -> None:
        """Add a call's usage to the job's total and to the ledger."""
        with self._lock:
            budget.spent = total([budget.spent, usage])
        with self.store.side_write(caller) as store:
            store.spending.add(Spending(now().date(), caller.user, project, model, purpose, usage))

    def _check(self, caller: Caller, project: str, expected: Usage, budget: JobBudget) -> None:
        if budget.is_closed:
            raise ModelError("The work was stopped.")
        if not budget.limit.allows(
            total([budget.spent, expected, *(use for _, job, use in self._reservations if job is budget)])
        ):
            raise BudgetError("The next call to the model would exceed the budget given.")
        daily = self.settings.for_project(project).daily_limit
        if daily != Limit():
            with self.store.read(caller) as store:
                today = [entry.usage for entry in store.spending.entries(now().date()) if entry.user == caller.user]
            reserved = (use for user, _, use in self._reservations if user == caller.user)
            if not daily.allows(total([*today, *reserved, expected])):
                raise BudgetError(
                    "The next call to the model would exceed today's budget (HARDWON_DAILY_TOKENS, HARDWON_DAILY_COST)."
                )


@dataclass(frozen=True)
class MeteredChat:
    """A chat model whose calls are cached, and charged to one caller and project."""

    provider: ChatModel
    meter: Meter
    caller: Caller
    project: str
    budget: JobBudget = field(default_factory=JobBudget)

    @classmethod
    def of(cls, meter: Meter, caller: Caller, project: str) -> Self | None:
        """Return the chat model that the settings name, or None if they name none."""
        settings = meter.settings
        if settings.llm_command:
            command = CommandChat(settings.llm_command, settings.llm_model, settings.llm_timeout)
            return cls(command, meter, caller, project)
        if settings.llm_base_url:
            endpoint = OpenAIChat(settings.llm_model, settings.llm_base_url, settings.llm_api_key, settings.llm_timeout)
            return cls(endpoint, meter, caller, project)
        if name := (project_settings := settings.for_project(project)).chat_agent:
            return cls(AGENTS[name](project_settings.llm_agent_model, settings.llm_timeout), meter, caller, project)
        return None

    def serves(self, project: str) -> bool:
        """Return whether a project's runs may be sent to this model. The user's agent is allowed per project."""
        settings = self.meter.settings.for_project(project)
        return not isinstance(self.provider, AgentChat) or settings.chat_agent == self.name

    @property
    def name(self) -> str:
        return self.provider.name

    def within(self, limit: Limit) -> Self:
        """Return a copy of this model with a new budget of its own."""
        if not all(most is None or most >= 0 for most in limit):
            raise UsageError("A budget for the model cannot be negative.")
        settings = self.meter.settings
        is_cost_limited = limit.cost is not None or (settings.daily_cost is not None and not settings.embedding_price)
        if is_cost_limited and not (settings.llm_prompt_price or settings.llm_reply_price):
            raise UsageError("A limit on cost needs HARDWON_LLM_PROMPT_PRICE and HARDWON_LLM_REPLY_PRICE.")
        return replace(self, budget=JobBudget(limit))

    def complete(self, request: ChatRequest) -> ChatReply:
        """Return the cached reply to a request, or else call the model within its budgets."""
        if (cached := self.cached(request)) is not None:
            self._record_usage(request, Usage(cached=1))
            return ChatReply(cached)
        if not self.serves(self.project):
            raise AnswerError(f"{self.name} may not read {self.project}. Run `hardwon init --model {self.name}` there.")
        expected = self.expected(request)
        with self._recording_pauses(), self.meter.reserve(self.caller, self.project, expected, self.budget):
            reply = self.provider.complete(request)
            usage = self._priced(
                reply.prompt_tokens or expected.prompt_tokens, reply.reply_tokens or count_tokens(reply.text)
            )
            self._record_usage(request, usage if reply.cost is None else usage._replace(cost=reply.cost))
        # Do not cache an unusable reply, or a retry would only get it again.
        if request.is_usable(text := redact(reply.text)):
            with self.meter.store.side_write(self.caller) as store:
                store.reply_cache.put(self._key(request), text)
        return reply

    def cached(self, request: ChatRequest) -> str | None:
        with self.meter.store.read(self.caller) as store:
            return store.reply_cache.get(self._key(request))

    def expected(self, request: ChatRequest) -> Usage:
        return self._priced(count_tokens(request.prompt), REPLY_TOKENS)

    @contextmanager
    def _recording_pauses(self) -> Iterator[None]:
        """Save the reason when a call to the user's agent fails, and clear it when one succeeds.

        Other models' errors are not saved: they could quote a prompt, and `forget` does not clean that file.
        """
        if not isinstance(self.provider, AgentChat):
            yield
            return
        try:
            yield
        except ModelError as error:
            if not isinstance(error, AnswerError):
                daily_budget.note_pause(self.meter.store.home, str(error))
            raise
        daily_budget.clear_pause(self.meter.store.home)

    def _priced(self, prompt_tokens: int, reply_tokens: int) -> Usage:
        settings = self.meter.settings
        return priced(prompt_tokens, reply_tokens, settings.llm_prompt_price, settings.llm_reply_price)

    def _record_usage(self, request: ChatRequest, usage: Usage) -> None:
        self.meter.record(self.caller, self.project, self.name, request.purpose, usage, self.budget)

    def _key(self, request: ChatRequest) -> str:
        settings = self.meter.settings
        return digest(settings.llm_base_url, settings.llm_command, self.name, request.prompt, request.schema)


class MeteredEmbedder:
    """An embedding model behind an endpoint. It needs no cache, since its vectors are stored."""

    def __init__(self, meter: Meter) -> None:
        settings = meter.settings
        self._meter = meter
        endpoint = settings.embedding_model, settings.embedding_base_url, settings.embedding_api_key
        self._with_retries = OpenAIEmbedder(*endpoint, timeout=settings.llm_timeout)
        self._fail_fast = OpenAIEmbedder(
            *endpoint, timeout=min(settings.llm_timeout, _INTERACTIVE_TIMEOUT_SECONDS), retries=0
        )

    def embed(self, caller: Caller, project: str, texts: Sequence[str], *, is_awaited: bool) -> "list[Vector | None]":
        expected, budget = sum(map(count_tokens, texts)), JobBudget()
        with self._meter.reserve(caller, project, self._usage(expected), budget):
            vectors, tokens = (self._fail_fast if is_awaited else self._with_retries).embed(texts)
            self._meter.record(
                caller, project, self._with_retries.name, "embedding", self._usage(tokens or expected), budget
            )
        return vectors

    def _usage(self, tokens: int) -> Usage:
        return priced(tokens, 0, self._meter.settings.embedding_price, 0)
