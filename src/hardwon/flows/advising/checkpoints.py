"""Save and load checkpoints, which hold the state of a running task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import msgspec

from hardwon import policy
from hardwon.core.checkpoint import Checkpoint
from hardwon.core.errors import UsageError
from hardwon.core.hashing import digest
from hardwon.core.note_events import Decision, Event
from hardwon.core.record import Scope, Source, SourceKind
from hardwon.core.times import now
from hardwon.flows.context import Context
from hardwon.policy import expiry
from hardwon.recall.rendering import fenced
from hardwon.signals.redaction import redact_value
from hardwon.signals.text_cleaning import shorten
from hardwon.signals.token_count import count_tokens
from hardwon.store import Transaction
from hardwon.store.checkpoints import SavedCheckpoint
from hardwon.store.scoped_write import write_in

# Long enough to come back after a weekend or a short leave.
_LIFETIME = timedelta(days=7)
_RECENT_RESULTS = 20
_PREFACE = "Where this task stood, going by the log. Check it against the files before you rely on it."
# The order in which sections are cut from an overlong checkpoint: first what the agent can most easily find again.
_DROP_ORDER = ("results", "finished", "assumptions", "plan", "questions", "constraints")


class Checkpoints(ABC):
    """`memory.checkpoints`: saves and loads the state of the caller's running tasks."""

    @abstractmethod
    def save(self, checkpoint: Checkpoint) -> Checkpoint:
        """Replace the task's checkpoint, and return it as stored: redacted, and with only its latest results."""

    def load(self, task_id: str) -> Checkpoint | None:
        """Return a task's checkpoint, or None if there is none or it has expired."""
        return next((checkpoint for checkpoint in self.list() if checkpoint.task_id == task_id), None)

    @abstractmethod
    def list(self) -> Sequence[Checkpoint]:
        """Return the caller's checkpoints in this project."""

    @abstractmethod
    def finish(self, task_id: str) -> Sequence[Decision]:
        """Delete a task's checkpoint, and submit its confirmed constraints to the gate as an agent's statements."""


@dataclass(frozen=True, slots=True)
class LocalCheckpoints(Checkpoints):
    """The checkpoints in a store that this process has open."""

    _context: Context

    def save(self, checkpoint: Checkpoint) -> Checkpoint:
        checkpoint, context = as_stored(checkpoint), self._context

        def put(store: Transaction) -> None:
            expiry.archive_expired(store)
            store.checkpoints.put(SavedCheckpoint(store.caller.user, context.project, checkpoint))

        write_in(context.store, context.caller, [(Scope.PROJECT, context.project)], put)
        return checkpoint

    def list(self) -> Sequence[Checkpoint]:
        with self._context.read() as store:
            return [saved.checkpoint for saved in self._callers_checkpoints(store)]

    def finish(self, task_id: str) -> Sequence[Decision]:
        context, decisions = self._context, []
        source = Source(SourceKind.TASK_SUMMARY, f"task {task_id}")
        with context.write() as store:
            for saved in self._callers_checkpoints(store):
                if saved.checkpoint.task_id == task_id:
                    store.checkpoints.remove(saved)
                    for text in saved.checkpoint.constraints:
                        event = Event(text=text, source=source, witness=digest("task", task_id))
                        similarity = context.embedding.similarity
                        decisions.append(policy.maybe_write(store, context.project, event, context.policy, similarity))
        return decisions

    def _callers_checkpoints(self, store: Transaction) -> Sequence[SavedCheckpoint]:
        key = store.caller.user, self._context.project
        return [saved for saved in store.checkpoints.live(now()) if (saved.user, saved.project) == key]


def as_stored(checkpoint: Checkpoint) -> Checkpoint:
    """Return a checkpoint ready to store: validated, redacted, with an expiry, and with only its latest results."""
    checkpoint = redacted(checkpoint)
    if not checkpoint.task_id.strip():
        raise UsageError("A checkpoint needs the id of its task.")
    expires = checkpoint.expires.astimezone() if checkpoint.expires else now() + _LIFETIME
    return replace(checkpoint, results=checkpoint.results[-_RECENT_RESULTS:], expires=expires)


def as_reminder(checkpoint: Checkpoint, budget: int) -> str:
    """Render a checkpoint for an agent within a token budget, or return "" if it cannot fit.

    Whole entries are dropped until it fits, and the text says how many.
    """
    checkpoint, omitted = redacted(checkpoint), 0
    # Limit the task to half the budget, even at one token per character, to leave room for the rest.
    checkpoint = replace(checkpoint, task=shorten(checkpoint.task, max(budget // 2, 1)))
    while True:
        text = fenced(_PREFACE, checkpoint.text, *([f"({omitted} more did not fit.)"] if omitted else [])) + "\n"
        section = next((name for name in _DROP_ORDER if getattr(checkpoint, name)), None)
        if count_tokens(text) <= budget:
            return text
        if section is None:
            return ""
        checkpoint, omitted = replace(checkpoint, **{section: getattr(checkpoint, section)[1:]}), omitted + 1


def redacted(checkpoint: Checkpoint) -> Checkpoint:
    """Return a checkpoint with all its text redacted. Raises UsageError if a field has the wrong type."""
    try:
        return msgspec.convert(redact_value(msgspec.to_builtins(checkpoint)), Checkpoint)
    except (msgspec.ValidationError, TypeError) as error:
        raise UsageError(f"This is no valid Checkpoint: {error}") from error
