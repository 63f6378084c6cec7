"""The one way to a model that costs something: cached, within budget, a few calls at a time, and in the ledger."""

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

# How long an agent is kept waiting for a vector, before keywords have to do.
_AWAITED_SECONDS = 3
REPLY_TOKENS = 200
"""What a reply is expected to take, without any reasoning."""


@dataclass
class JobBudget:
    """What one piece of work has spent, and may."""

    limit: Limit = field(default_factory=Limit)
    spent: Usage = field(default_factory=Usage)
    is_closed: bool = False
    """The work was given up, so the calls that still wait for their turn are not made."""


class Meter:
    """Threads may share it."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store, self.settings = store, settings
        self._turns = threading.BoundedSemaphore(settings.llm_concurrency)
        self._lock = threading.Lock()
        self._under_way: list[tuple[str, JobBudget, Usage]] = []

    @contextmanager
    def turn(self, caller: Caller, project: str, expected: Usage, tab: JobBudget) -> Iterator[None]:
        """Waits until a call may be made. It is to be noted before its turn ends. Raises BudgetError."""
        claim = caller.user, tab, expected
        with self._turns:
            with self._lock:
                self._check(caller, project, expected, tab)
                self._under_way.append(claim)
            try:
                yield
            finally:
                with self._lock:
                    self._under_way = [other for other in self._under_way if other is not claim]

    def note(self, caller: Caller, project: str, model: str, purpose: str, usage: Usage, tab: JobBudget) -> None:
        with self._lock:
            tab.spent = total([tab.spent, usage])
        with self.store.side_write(caller) as store:
            store.spending.add(Spending(now().date(), caller.user, project, model, purpose, usage))

    def _check(self, caller: Caller, project: str, expected: Usage, tab: JobBudget) -> None:
        if tab.is_closed:
            raise ModelError("The work was stopped.")
        if not tab.limit.allows(total([tab.spent, expected, *(use for _, own, use in self._under_way if own is tab)])):
            raise BudgetError("The next call to the model would exceed the budget given.")
        daily = self.settings.for_project(project).daily_limit
        if daily != Limit():
            with self.store.read(caller) as store:
                today = [entry.usage for entry in store.spending.entries(now().date()) if entry.user == caller.user]
            claimed = (use for user, _, use in self._under_way if user == caller.user)
            if not daily.allows(total([*today, *claimed, expected])):
                raise BudgetError(
                    "The next call to the model would exceed today's budget (HARDWON_DAILY_TOKENS, HARDWON_DAILY_COST)."
                )


@dataclass(frozen=True)
class MeteredChat:
    """A chat model as one caller uses it for one project."""

    provider: ChatModel
    meter: Meter
    caller: Caller
    project: str
    tab: JobBudget = field(default_factory=JobBudget)

    @classmethod
    def of(cls, meter: Meter, caller: Caller, project: str) -> Self | None:
        """The model that the settings name, if any."""
        settings = meter.settings
        if settings.llm_command:
            command = CommandChat(settings.llm_command, settings.llm_model, settings.llm_timeout)
            return cls(command, meter, caller, project)
        if settings.llm_base_url:
            endpoint = OpenAIChat(settings.llm_model, settings.llm_base_url, settings.llm_api_key, settings.llm_timeout)
            return cls(endpoint, meter, caller, project)
        if name := (own := settings.for_project(project)).chat_agent:
            return cls(AGENTS[name](own.llm_agent_model, settings.llm_timeout), meter, caller, project)
        return None

    def serves(self, project: str) -> bool:
        """Whether a project's runs may be sent to it. The user's agent is allowed one project at a time."""
        settings = self.meter.settings.for_project(project)
        return not isinstance(self.provider, AgentChat) or settings.chat_agent == self.name

    @property
    def name(self) -> str:
        return self.provider.name

    def within(self, limit: Limit) -> Self:
        """With a tab of its own."""
        if not all(most is None or most >= 0 for most in limit):
            raise UsageError("A budget for the model cannot be negative.")
        settings = self.meter.settings
        is_cost_limited = limit.cost is not None or (settings.daily_cost is not None and not settings.embedding_price)
        if is_cost_limited and not (settings.llm_prompt_price or settings.llm_reply_price):
            raise UsageError("A limit on cost needs HARDWON_LLM_PROMPT_PRICE and HARDWON_LLM_REPLY_PRICE.")
        return replace(self, tab=JobBudget(limit))

    def complete(self, request: ChatRequest) -> ChatReply:
        if (cached := self.cached(request)) is not None:
            self._note(request, Usage(cached=1))
            return ChatReply(cached)
        if not self.serves(self.project):
            raise AnswerError(f"{self.name} may not read {self.project}. Run `hardwon init --model {self.name}` there.")
        expected = self.expected(request)
        with self._noting_pauses(), self.meter.turn(self.caller, self.project, expected, self.tab):
            reply = self.provider.complete(request)
            usage = self._priced(
                reply.prompt_tokens or expected.prompt_tokens, reply.reply_tokens or count_tokens(reply.text)
            )
            self._note(request, usage if reply.cost is None else usage._replace(cost=reply.cost))
        # A reply of no use is not kept, or trying again could never help.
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
    def _noting_pauses(self) -> Iterator[None]:
        """Only for the user's agent. Another model's error could quote a prompt, in a file that `forget` misses."""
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

    def _note(self, request: ChatRequest, usage: Usage) -> None:
        self.meter.note(self.caller, self.project, self.name, request.purpose, usage, self.tab)

    def _key(self, request: ChatRequest) -> str:
        settings = self.meter.settings
        return digest(settings.llm_base_url, settings.llm_command, self.name, request.prompt, request.schema)


class MeteredEmbedder:
    """An embedding model behind an endpoint. The stored vectors are its cache."""

    def __init__(self, meter: Meter) -> None:
        settings = meter.settings
        self._meter = meter
        endpoint = settings.embedding_model, settings.embedding_base_url, settings.embedding_api_key
        self._patient = OpenAIEmbedder(*endpoint, timeout=settings.llm_timeout)
        self._hasty = OpenAIEmbedder(*endpoint, timeout=min(settings.llm_timeout, _AWAITED_SECONDS), retries=0)

    def embed(self, caller: Caller, project: str, texts: Sequence[str], *, is_awaited: bool) -> "list[Vector | None]":
        expected, tab = sum(map(count_tokens, texts)), JobBudget()
        with self._meter.turn(caller, project, self._usage(expected), tab):
            vectors, tokens = (self._hasty if is_awaited else self._patient).embed(texts)
            self._meter.note(caller, project, self._patient.name, "embedding", self._usage(tokens or expected), tab)
        return vectors

    def _usage(self, tokens: int) -> Usage:
        return priced(tokens, 0, self._meter.settings.embedding_price, 0)
