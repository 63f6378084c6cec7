"""Process the runs that are queued for a chat model. A run stays queued until it is done, so stopping is safe."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from hardwon.core.errors import BudgetError, ModelError
from hardwon.core.model_spending import Usage, total
from hardwon.core.progress import Progress
from hardwon.core.record import Sensitivity
from hardwon.core.run import Outcome
from hardwon.core.thread_pool import in_threads
from hardwon.core.times import now
from hardwon.flows.context import Context
from hardwon.flows.learning.report import Report
from hardwon.flows.models.artifact_descriptions import request_descriptions, sendable_sensitivity, store_descriptions
from hardwon.flows.models.distill_run import DistillationJob
from hardwon.flows.models.metering import MeteredChat
from hardwon.flows.models.reflection import PendingConversation, is_conversation
from hardwon.providers.chat import AnswerError, ChatReply, ChatRequest
from hardwon.providers.prompts import TooLongError
from hardwon.signals.text_cleaning import count
from hardwon.store import StoredRun
from hardwon.traces import Skipped

logger = logging.getLogger("hardwon")
_MODEL_STAGE = "Asking the model"
_REFLECTION_STAGE = "Reflecting"


class _WorkPlan(NamedTuple):
    """The queued work, split into conversations to reflect on and runs to process one by one."""

    conversations: list[PendingConversation]
    """The conversations, in the order in which to reflect on them."""
    runs: list[str]
    """The ids of the runs that need model calls of their own."""
    turns: dict[str, list[str]]
    """For each conversation, the ids of the runs that need only its reflection."""


@dataclass(frozen=True)
class BacklogProcessor:
    """Sends queued runs to a chat model, stores the results, and adds them to `report`."""

    context: Context
    model: MeteredChat
    report: Report
    progress: Progress
    # Lessons are stored one at a time, so that two equal insights cannot both be stored as new.
    _store_lock: threading.Lock = field(default_factory=threading.Lock)

    def work(self, run_ids: Sequence[str]) -> None:
        """Process these runs and any still queued. A conversation queued earlier waits until it is quiet."""
        due = self._due_runs(run_ids)
        with self.context.write() as store:
            store.model_backlog.add(due)
        plan = self._plan(due, run_ids)
        try:
            self._reflect(plan)
            if plan.runs:
                self._for_each_in_threads(plan.runs, self._process_and_dequeue)
        except ModelError as error:
            self.report.stopped = str(error)
        finally:
            self._report_spending()
            with self.context.read() as store:
                self.report.waiting = len(store.model_backlog.waiting())
        if self.report.stopped:
            waiting = count(self.report.waiting, "run")
            logger.warning("%s That leaves %s for later; nothing is lost.", self.report.stopped, waiting)

    def revise_artifact_notes(self, run_ids: Sequence[str]) -> None:
        """Have the model revise these runs' artifact descriptions, and write no lessons. Raises ModelError."""
        try:
            self._for_each_in_threads(run_ids, lambda run_id: self._process(run_id, is_revision=True))
        finally:
            self._report_spending()

    def estimate(self, run_ids: Sequence[str]) -> Usage:
        """Return the usage that `work` would have if no request had to be retried."""
        estimator, plan = _UsageEstimator(self.model), self._plan(self._due_runs(run_ids), run_ids)
        for request in (request for conversation in plan.conversations for request in conversation.requests()):
            with suppress(AnswerError):
                estimator.complete(request)
        for stored, level in filter(None, map(self._sendable_run, plan.runs)):
            if job := DistillationJob.open(self.context, estimator, stored.run, level):
                outcome: Outcome = Outcome.SUCCESS if job.outcome is Outcome.UNKNOWN else job.outcome
                with suppress(AnswerError):
                    outcome = job.writer.judge() if job.outcome is Outcome.UNKNOWN else outcome
                for kind in job.kinds:
                    with suppress(AnswerError):
                        job.writer.write(kind, outcome)
            with suppress(AnswerError, TooLongError):
                if not is_conversation(stored.run):
                    request_descriptions(self.context, estimator, stored.run)
        return estimator.usage

    def _due_runs(self, run_ids: Sequence[str]) -> list[str]:
        """Return the queued and given runs, plus failed runs of any task that one of them solved, to contrast."""
        with self.context.read() as store:
            due = dict.fromkeys((*store.model_backlog.waiting(), *run_ids))
            for stored in filter(None, map(store.runs.get, list(due))):
                if stored.run.outcome is Outcome.SUCCESS:
                    due |= dict.fromkeys(store.model_backlog.tries(stored.run, Outcome.FAILURE))
        return list(due)

    def _plan(self, due: Sequence[str], given: Sequence[str]) -> _WorkPlan:
        """Split the due runs into conversations and single runs, and order the conversations.

        Those that were given go first, oldest first, so that each can amend the notes of earlier ones. The rest go
        newest first, since the daily budget may not cover them all.
        """
        settings, asked_for = self.context.settings, set(given)
        turns: dict[str, list[str]] = defaultdict(list)
        others: list[str] = []
        with self.context.read() as store:
            is_pool = store.model_backlog.recipe() is not None
            for run in (stored.run for stored in map(store.runs.get, due) if stored):
                # The user allows the use of their agent as a model separately for each project.
                if settings.for_project(run.project).chat_agent == settings.for_project(self.model.project).chat_agent:
                    (turns[run.conversation] if is_conversation(run) and not is_pool else others).append(run.id)
        opened = filter(None, (PendingConversation.open(self.context, name) for name in turns))
        first, later = [], []
        for conversation in sorted(opened, key=lambda each: each.last_activity):
            if not asked_for.isdisjoint(turns[conversation.name]):
                first.append(conversation)
            elif conversation.quiet_at <= now():
                later.append(conversation)
            else:
                del turns[conversation.name]
        conversations = [*first, *reversed(later)]
        if settings.names_lesson_kinds and settings.lesson_kinds:
            return _WorkPlan(conversations, [*others, *chain(*turns.values())], {})
        return _WorkPlan(conversations, others, turns)

    def _reflect(self, plan: _WorkPlan) -> None:
        """Reflect on the conversations one at a time, since each prompt includes the notes from earlier replies."""
        for name in plan.turns.keys() - {conversation.name for conversation in plan.conversations}:
            self._dequeue(plan.turns[name])
        for done, conversation in enumerate(plan.conversations):
            self.progress(_REFLECTION_STAGE, done, len(plan.conversations))
            try:
                for records in conversation.reflect(replace(self.model, project=conversation.project)):
                    self.report.note(records)
            except AnswerError as error:
                reason = f"no reflection on its conversation. {error} Learn it again to try once more."
                self.report.skipped.append(Skipped(conversation.log, reason))
            self._dequeue(plan.turns.get(conversation.name, ()))
            self.progress(_REFLECTION_STAGE, done + 1, len(plan.conversations))

    def _dequeue(self, run_ids: Sequence[str]) -> None:
        with self.context.write() as store:
            for run_id in run_ids:
                store.model_backlog.remove(run_id)

    def _report_spending(self) -> None:
        self.report.spent = total([self.report.spent, self.model.budget.spent])

    def _process_and_dequeue(self, run_id: str) -> None:
        try:
            self._process(run_id, is_revision=False)
        except ModelError as error:
            # Move the run to the back of the queue. If it causes the failure, it must not block the others each time.
            with self.context.write() as store:
                store.model_backlog.add([] if isinstance(error, BudgetError) else [run_id])
            raise
        self._dequeue([run_id])

    def _process(self, run_id: str, *, is_revision: bool) -> None:
        """Get a run's artifact descriptions and, unless only revising those, its lessons."""
        if not (sendable := self._sendable_run(run_id)):
            return
        stored, level = sendable
        run, model = stored.run, replace(self.model, project=stored.run.project)
        try:
            is_due = is_revision or not is_conversation(run)
            descriptions = request_descriptions(self.context, model, run, force=is_revision) if is_due else None
        except (AnswerError, TooLongError) as error:
            logger.warning(
                "%s The artifacts of run %s keep the rules' notes until `learn --revise-notes`.", error, run.id
            )
            descriptions = []
        if descriptions is not None:
            self.report.note(store_descriptions(self.context, model, run, descriptions))
        if not is_revision and (job := DistillationJob.open(self.context, model, run, level)):
            self._distil(job, stored)

    def _distil(self, job: DistillationJob, stored: StoredRun) -> None:
        def skip(what: str, error: AnswerError) -> None:
            reason = f"no {what} of run {stored.run.id}. {error} Learn it again to try once more."
            self.report.skipped.append(Skipped(stored.log or f"run {stored.run.id}", reason))

        try:
            job = job.with_verdict(job.writer.judge()) if job.outcome is Outcome.UNKNOWN else job
        except AnswerError as error:
            return skip("lessons", error)
        for kind in job.kinds:
            try:
                written = job.writer.write(kind, job.outcome)
            except AnswerError as error:
                skip(kind, error)
            else:
                with self._store_lock:
                    self.report.note(job.store_lessons(kind, written))
        return None

    def _sendable_run(self, run_id: str) -> tuple[StoredRun, Sensitivity] | None:
        """Return a run and its sensitivity, or None if it is gone, is a commit or may not be sent to a model."""
        with self.context.read() as store:
            stored = store.runs.get(run_id)
            level = (
                sendable_sensitivity(self.context, store, stored.run) if stored and not stored.run.is_commit else None
            )
        return (stored, level) if stored and level else None

    def _for_each_in_threads(self, run_ids: Sequence[str], do: Callable[[str], None]) -> None:
        try:
            self.progress(_MODEL_STAGE, 0, len(run_ids))
            for done, _ in enumerate(in_threads(do, run_ids, self.context.settings.llm_concurrency), 1):
                self.progress(_MODEL_STAGE, done, len(run_ids))
        except KeyboardInterrupt:
            self.model.budget.is_closed = True
            raise


@dataclass
class _UsageEstimator:
    """A stand-in for the chat model that adds up the expected usage of requests, and answers only from the cache."""

    model: MeteredChat
    usage: Usage = field(default_factory=Usage)

    @property
    def name(self) -> str:
        return self.model.name

    def complete(self, request: ChatRequest) -> ChatReply:
        cached = self.model.cached(request)
        self.usage = total([self.usage, self.model.expected(request) if cached is None else Usage(cached=1)])
        if cached is None:
            raise AnswerError("It was not asked.")
        return ChatReply(cached)
