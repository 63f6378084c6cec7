"""Convert logged model API requests and their responses into runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hardwon.core.hashing import digest
from hardwon.core.run import Outcome, Run
from hardwon.traces.api_messages import add_message, item_call, tokens_in, tool_calls
from hardwon.traces.harbor_folders import outcome_of
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.tool_calls import Call, is_unique

# How many conversations a request log may interleave. It bounds the memory that reading takes.
_OPEN_CONVERSATIONS = 64
_ATTEMPT_LABELS = ("trial", "_ng_rollout_index", "rollout_id", "trajectory_id", "session_id", "conversation_id")


@dataclass(slots=True)
class ApiExchange:
    """One request to a model API, with its response and the messages of both."""

    record: Fields
    """The log record around the messages, which may name the task and hold its grade."""
    request: Fields
    response: Fields
    messages: list[Fields]
    tokens: int = field(init=False)
    cost: float = field(init=False)
    fingerprints: list[str] = field(default_factory=list)
    """The fingerprint of each message, used to recognise a later request of the same conversation."""
    first_response: str = ""
    """A digest of the id and time of the conversation's first response, if that was logged separately."""

    def __post_init__(self) -> None:
        self.tokens = tokens_in(self.response.child("usage") or self.record.child("usage"))
        self.cost = self.record.number("cost") or 0.0

    @property
    def instance(self) -> str:
        name = self.request.label("metadata.instance_id") or self.record.label("instance_id", "task_id")
        name = name or self.record.label("_ng_task_index")
        return f"task-{name}" if name.isdigit() else name

    @property
    def attempt(self) -> str:
        return digest(self.instance, *map(self.record.label, _ATTEMPT_LABELS))

    @property
    def previous_response(self) -> str:
        """The id of the response that this request continues, when the provider stores the history."""
        return self.request.text("previous_response_id") or self.response.text("previous_response_id")

    @property
    def outcome(self) -> Outcome | None:
        return outcome_of(self.record.get("reward")) or outcome_of(self.record.get("resolved"))


def runs_of(exchanges: Iterable[ApiExchange], name: str, origin: LogOrigin) -> Iterator[Run]:
    """Yield the runs in a series of exchanges. `name` is the format to record in them."""
    for exchange in _last_of_each_conversation(exchanges):
        record = exchange.record
        builder = RunBuilder(_run_context(exchange, name), origin)
        builder.set_time(exchange.response.time("created", "created_at") or record.time("timestamp"))
        builder.add_request(exchange.request.text("metadata.problem_statement"))
        for message in exchange.messages:
            add_message(builder, message)
        builder.add_usage(exchange.tokens, exchange.cost)
        yield from builder.close()


def _last_of_each_conversation(exchanges: Iterable[ApiExchange]) -> Iterator[ApiExchange]:
    """Yield the last exchange of each conversation, with the total usage.

    A request log repeats the whole conversation in every request, so the earlier exchanges add no messages.
    """
    pending: list[ApiExchange] = []
    for exchange in exchanges:
        if exchange.outcome:
            yield from pending
            pending.clear()
            yield exchange
            continue
        exchange.fingerprints = list(filter(None, map(_fingerprint, exchange.messages)))
        earlier = next((each for each in reversed(pending) if _continues(exchange, each)), None)
        if earlier is None:
            exchange.first_response = _first_response_digest(exchange)
            pending.append(exchange)
        else:
            if exchange.previous_response:
                exchange.messages[:0] = earlier.messages
            exchange.first_response = earlier.first_response
            exchange.tokens += earlier.tokens
            exchange.cost += earlier.cost
            pending = [exchange if each is earlier else each for each in pending]
        if len(pending) > _OPEN_CONVERSATIONS:
            yield pending.pop(0)
    yield from pending


def _first_response_digest(exchange: ApiExchange) -> str:
    """Return a digest of the response's id and time, or "" if this is not the conversation's first response."""
    # A record that holds a longer conversation may be written again, with a later time.
    response = exchange.response
    if "result" in exchange.fingerprints or not response.items("choices", "output"):
        return ""
    return digest(response.text("id"), response.time("created", "created_at") or exchange.record.time("timestamp"))


def _continues(later: ApiExchange, earlier: ApiExchange) -> bool:
    if later.previous_response:
        return later.previous_response == earlier.response.text("id")
    known = len(earlier.fingerprints)
    return (
        known < len(later.fingerprints)
        and later.fingerprints[:known] == earlier.fingerprints
        and later.attempt == earlier.attempt
    )


def _fingerprint(message: Fields) -> str:
    """Return a fingerprint of the parts of a message that stay the same when it is sent again.

    Clients rewrite system prompts and trim old results, so the text of those is left out.
    """
    if calls := _calls_in(message):
        return digest(*((call.key, call.tool, call.action) for call in calls))
    if message.get("role") in ("user", "assistant"):
        return digest(message.get("role"), message.content("content").strip())
    return "result" if message.has("output") or message.get("role") == "tool" else ""


def _calls_in(message: Fields) -> list[Call]:
    return [call] if (call := item_call(message)) else tool_calls(message)


def _run_context(exchange: ApiExchange, name: str) -> RunContext:
    record, request = exchange.record, exchange.request
    is_tau_bench = record.has("traj", "task_id")
    calls = [] if is_tau_bench else [call for message in exchange.messages for call in _calls_in(message)]
    # Only a coding session is split into one run per request. In a dialogue, later user turns answer the agent.
    is_coding = any(call.action for call in calls)
    is_benchmark = bool(exchange.instance or exchange.outcome)
    first_key = calls[0].key if calls and is_unique(calls[0].key) else ""
    return RunContext(
        format=name,
        agent=record.text("agent_ref.name", "agent"),
        model=exchange.response.text("model") or request.text("model") or record.text("model"),
        cwd=record.text("cwd", "metadata.cwd"),
        environment=record.text("image", "instance_config.container"),
        instance=exchange.instance,
        domain="tau-bench" if is_tau_bench else request.text("metadata.dataset_name") or record.text("subset"),
        conversation=digest(first_key) if first_key and is_coding and not is_benchmark else "",
        outcome=exchange.outcome,
        one_run=not is_coding,
        recycled_keys=is_tau_bench,
        # A trial's number recurs in every experiment, so the dialogue itself has to tell tries apart.
        session=_dialogue_id(exchange) if is_tau_bench and exchange.outcome else "",
        attempt=digest(exchange.attempt, exchange.first_response),
    )


def _dialogue_id(exchange: ApiExchange) -> str:
    return digest(exchange.instance, exchange.record.label("trial"), *map(_fingerprint, exchange.messages))
