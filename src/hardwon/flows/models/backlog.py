"""Working through the runs that wait for a chat model. A run waits until it is done, so stopping loses nothing."""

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
from hardwon.flows.models.artifact_descriptions import ask_for_account, keep_account, sendable_sensitivity
from hardwon.flows.models.distill_run import DistillationJob
from hardwon.flows.models.metering import MeteredChat
from hardwon.flows.models.reflection import PendingConversation, is_conversation
from hardwon.providers.chat import AnswerError, ChatReply, ChatRequest
from hardwon.providers.prompts import TooLongError
from hardwon.signals.text_cleaning import count
from hardwon.store import StoredRun
from hardwon.traces import Skipped

logger = logging.getLogger("hardwon")
_STAGE = "Asking the model"
_REFLECTING = "Reflecting"


class _WorkPlan(NamedTuple):
    conversations: list[PendingConversation]
    """In the order in which they are to be reflected on."""
    runs: list[str]
    """Those that get calls of their own."""
    turns: dict[str, list[str]]
    """By conversation, the runs that wait for nothing but its reflection."""


@dataclass(frozen=True)
class BacklogProcessor:
    context: Context
    model: MeteredChat
    report: Report
    progress: Progress
    # Two insights that say the same must not both find that they are the first.
    _keeping: threading.Lock = field(default_factory=threading.Lock)

    def work(self, run_ids: Sequence[str]) -> None:
        """Does these runs, and any that an earlier call left. Of those, a conversation waits until it is quiet."""
        due = self._due(run_ids)
        with self.context.write() as store:
            store.model_backlog.add(due)
        plan = self._plan(due, run_ids)
        try:
            self._reflect(plan)
            if plan.runs:
                self._each(plan.runs, self._finish)
        except ModelError as error:
            self.report.stopped = str(error)
        finally:
            self._note_spending()
            with self.context.read() as store:
                self.report.waiting = len(store.model_backlog.waiting())
        if self.report.stopped:
            waiting = count(self.report.waiting, "run")
            logger.warning("%s That leaves %s for later; nothing is lost.", self.report.stopped, waiting)

    def revise_artifact_notes(self, run_ids: Sequence[str]) -> None:
        """Ask the model only about these runs' artifacts, and write no lessons. Raises ModelError."""
        try:
            self._each(run_ids, lambda run_id: self._do(run_id, is_revision=True))
        finally:
            self._note_spending()

    def estimate(self, run_ids: Sequence[str]) -> Usage:
        """What `work` would take, if no answer had to be asked for twice."""
        tally, plan = _Tally(self.model), self._plan(self._due(run_ids), run_ids)
        for request in (request for conversation in plan.conversations for request in conversation.requests()):
            with suppress(AnswerError):
                tally.complete(request)
        for stored, level in filter(None, map(self._cleared, plan.runs)):
            if case := DistillationJob.open(self.context, tally, stored.run, level):
                outcome: Outcome = Outcome.SUCCESS if case.outcome is Outcome.UNKNOWN else case.outcome
                with suppress(AnswerError):
                    outcome = case.author.judge() if case.outcome is Outcome.UNKNOWN else outcome
                for kind in case.kinds:
                    with suppress(AnswerError):
                        case.author.write(kind, outcome)
            with suppress(AnswerError, TooLongError):
                if not is_conversation(stored.run):
                    ask_for_account(self.context, tally, stored.run)
        return tally.usage

    def _due(self, run_ids: Sequence[str]) -> list[str]:
        """With the failed tries of each task that one of the runs passed, which can now be contrasted."""
        with self.context.read() as store:
            due = dict.fromkeys((*store.model_backlog.waiting(), *run_ids))
            for stored in filter(None, map(store.runs.get, list(due))):
                if stored.run.outcome is Outcome.SUCCESS:
                    due |= dict.fromkeys(store.model_backlog.tries(stored.run, Outcome.FAILURE))
        return list(due)

    def _plan(self, due: Sequence[str], given: Sequence[str]) -> _WorkPlan:
        """The conversations that were given go first and oldest first, so that each can amend the notes of those
        before it. The others go newest first, since the day's budget may not reach them all."""
        settings, asked_for = self.context.settings, set(given)
        turns: dict[str, list[str]] = defaultdict(list)
        others: list[str] = []
        with self.context.read() as store:
            is_pool = store.model_backlog.recipe() is not None
            for run in (stored.run for stored in map(store.runs.get, due) if stored):
                # Consent to use the user's agent is given project by project.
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
        """One at a time, since each prompt holds what the earlier replies gave."""
        for name in plan.turns.keys() - {conversation.name for conversation in plan.conversations}:
            self._tick_off(plan.turns[name])
        for done, conversation in enumerate(plan.conversations):
            self.progress(_REFLECTING, done, len(plan.conversations))
            try:
                for records in conversation.reflect(replace(self.model, project=conversation.project)):
                    self.report.note(records)
            except AnswerError as error:
                reason = f"no reflection on its conversation. {error} Learn it again to try once more."
                self.report.skipped.append(Skipped(conversation.log, reason))
            self._tick_off(plan.turns.get(conversation.name, ()))
            self.progress(_REFLECTING, done + 1, len(plan.conversations))

    def _tick_off(self, run_ids: Sequence[str]) -> None:
        with self.context.write() as store:
            for run_id in run_ids:
                store.model_backlog.remove(run_id)

    def _note_spending(self) -> None:
        self.report.spent = total([self.report.spent, self.model.tab.spent])

    def _finish(self, run_id: str) -> None:
        try:
            self._do(run_id, is_revision=False)
        except ModelError as error:
            # If this very run is what the model fails on, it must not hold up the others each time.
            with self.context.write() as store:
                store.model_backlog.add([] if isinstance(error, BudgetError) else [run_id])
            raise
        self._tick_off([run_id])

    def _do(self, run_id: str, *, is_revision: bool) -> None:
        if not (cleared := self._cleared(run_id)):
            return
        stored, level = cleared
        run, model = stored.run, replace(self.model, project=stored.run.project)
        try:
            is_due = is_revision or not is_conversation(run)
            told = ask_for_account(self.context, model, run, insists=is_revision) if is_due else None
        except (AnswerError, TooLongError) as error:
            logger.warning(
                "%s The artifacts of run %s keep the rules' notes until `learn --revise-notes`.", error, run.id
            )
            told = []
        if told is not None:
            self.report.note(keep_account(self.context, model, run, told))
        if not is_revision and (case := DistillationJob.open(self.context, model, run, level)):
            self._distil(case, stored)

    def _distil(self, case: DistillationJob, stored: StoredRun) -> None:
        def skip(what: str, error: AnswerError) -> None:
            reason = f"no {what} of run {stored.run.id}. {error} Learn it again to try once more."
            self.report.skipped.append(Skipped(stored.log or f"run {stored.run.id}", reason))

        try:
            case = case.judged(case.author.judge()) if case.outcome is Outcome.UNKNOWN else case
        except AnswerError as error:
            return skip("lessons", error)
        for kind in case.kinds:
            try:
                written = case.author.write(kind, case.outcome)
            except AnswerError as error:
                skip(kind, error)
            else:
                with self._keeping:
                    self.report.note(case.keep(kind, written))
        return None

    def _cleared(self, run_id: str) -> tuple[StoredRun, Sensitivity] | None:
        with self.context.read() as store:
            stored = store.runs.get(run_id)
            level = (
                sendable_sensitivity(self.context, store, stored.run) if stored and not stored.run.is_commit else None
            )
        return (stored, level) if stored and level else None

    def _each(self, run_ids: Sequence[str], do: Callable[[str], None]) -> None:
        try:
            self.progress(_STAGE, 0, len(run_ids))
            for done, _ in enumerate(in_threads(do, run_ids, self.context.settings.llm_concurrency), 1):
                self.progress(_STAGE, done, len(run_ids))
        except KeyboardInterrupt:
            self.model.tab.is_closed = True
            raise


@dataclass
class _Tally:
    """Stands in for the model, and adds up what it is asked."""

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
