"""The backend for a SQLite or PostgreSQL store that this process opens itself.

Each flow is imported when it is used, so that a caller who only recalls does not pay for learning's imports.
"""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hardwon.core.model_spending import Limit
from hardwon.core.progress import silent
from hardwon.flows.context import Context

if TYPE_CHECKING:
    from datetime import timedelta

    from hardwon.backends.protocol import LearnRequest
    from hardwon.core.briefing_log import Moment
    from hardwon.core.note_events import CiResult, Decision, Event
    from hardwon.core.progress import Progress
    from hardwon.core.search_results import SearchResults
    from hardwon.core.settings import Policy
    from hardwon.flows.advising.checkpoints import LocalCheckpoints
    from hardwon.flows.advising.conversation import Conversation
    from hardwon.flows.curating.export_import import Counts
    from hardwon.flows.curating.forgetting import Erased
    from hardwon.flows.curating.local_records import LocalRecords
    from hardwon.flows.curating.merge_projects import Merged
    from hardwon.flows.curating.promote_to_rules import Promotion
    from hardwon.flows.curating.runs import LocalRuns
    from hardwon.flows.effectiveness.statistics import Stats
    from hardwon.flows.learning.rebuilding import Rebuilt
    from hardwon.flows.learning.report import Report
    from hardwon.flows.models.lessons import LocalLessons
    from hardwon.flows.models.metering import MeteredChat


class LocalBackend:
    """Implements `Backend` by calling the flows on its context's store. The server uses it for each request."""

    server = ""

    def __init__(self, context: Context) -> None:
        self.context = context

    @cached_property
    def records(self) -> LocalRecords:
        from hardwon.flows.curating.local_records import LocalRecords

        return LocalRecords(self.context)

    @cached_property
    def runs(self) -> LocalRuns:
        from hardwon.flows.curating.runs import LocalRuns

        return LocalRuns(self.context)

    @cached_property
    def checkpoints(self) -> LocalCheckpoints:
        from hardwon.flows.advising.checkpoints import LocalCheckpoints

        return LocalCheckpoints(self.context)

    @cached_property
    def promotion(self) -> Promotion:
        from hardwon.flows.curating.promote_to_rules import Promotion

        return Promotion(self.context)

    @cached_property
    def lessons(self) -> LocalLessons:
        from hardwon.flows.models.lessons import LocalLessons

        return LocalLessons(self.context, self.model)

    @cached_property
    def model(self) -> MeteredChat | None:
        from hardwon.flows.models.metering import Meter, MeteredChat

        context = self.context
        return MeteredChat.of(Meter(context.store, context.settings), context.caller, context.project)

    def context_for_recall(self, end_user: str | None) -> Context:
        return self.context.for_end_user(end_user)

    def conversation(self, name: str, *, agent: str, thread: str, end_user: str | None) -> Conversation:
        from hardwon.flows.advising.conversation import Conversation

        return Conversation(self.context.for_end_user(end_user), name, agent=agent, thread=thread)

    def search(self, text: str, limit: int, end_user: str | None) -> SearchResults:
        from hardwon.flows.advising import history_search

        return history_search.search(self.context.for_end_user(end_user), text, limit)

    def learn(self, request: LearnRequest, report: Report, progress: Progress) -> None:
        from hardwon.flows.learning.ingest import Ingest
        from hardwon.flows.learning.pipeline import learn_documents, learn_runs
        from hardwon.flows.learning.retention import drop_overdue
        from hardwon.flows.models.lessons import process_with_model, require_model

        context = self.context.for_end_user(request.end_user)
        model = require_model(self.model) if request.estimate else self.model
        model = model.within(request.limit) if model and request.ask_model else None
        self.rebuild(progress, only_if_needed=True)
        ingest = Ingest(context, request.labels, report)
        changed_logs = learn_runs(context, ingest.read_inputs(request.inputs, progress), report)
        learn_documents(context, request.documents, report)
        if request.git is not None:
            changed_logs |= learn_runs(context, ingest.read_commits(request.git, request.commits, progress), report)
        if model:
            run_ids = ingest.runs_given(changed_logs)
            process_with_model(context, model, run_ids, report, progress, estimate=request.estimate)
        else:
            context.embedding.embed_missing(context.caller, progress)
        drop_overdue(context, report.runs_new)

    def revise_artifact_notes(self, limit: Limit, report: Report, progress: Progress) -> None:
        from hardwon.flows.models.backlog import BacklogProcessor
        from hardwon.flows.models.lessons import require_model

        context, model = self.context, require_model(self.model).within(limit)
        with context.read() as store:
            run_ids = store.runs.ids(project=context.project)
        BacklogProcessor(context, model, report, progress).revise_artifact_notes(run_ids)
        context.embedding.embed_missing(context.caller, progress)

    def needs_rebuild(self) -> bool:
        with self.context.read() as store:
            return store.rebuilds.is_due()

    def rebuild(self, progress: Progress, *, only_if_needed: bool) -> Rebuilt:
        from hardwon.flows.learning import rebuilding

        if only_if_needed:
            return rebuilding.rebuild_if_outdated(self.context, progress)
        return rebuilding.rebuild(self.context, progress)

    def maybe_write(
        self, event: Event | CiResult, policy: Policy | None, end_user: str | None, *, dry_run: bool
    ) -> Decision:
        from hardwon.flows.curating import submit_notes

        context = self.context.for_end_user(end_user)
        return submit_notes.submit(context, event, policy or context.policy, dry_run=dry_run)

    def conversations(self) -> list[str]:
        from hardwon.flows.effectiveness import briefing_history

        return briefing_history.conversations(self.context)

    def moments(self, conversation: str | None) -> list[Moment]:
        from hardwon.flows.effectiveness import briefing_history

        return briefing_history.of_conversation(self.context, conversation)

    def stats(self, since: str | timedelta | None, *, all_projects: bool) -> Stats:
        from hardwon.flows.effectiveness import statistics

        return statistics.stats(self.context, period=since, all_projects=all_projects)

    def forget(self, filters: dict[str, str | None], reason: str, *, dry_run: bool) -> Erased:
        from hardwon.flows.curating import forgetting

        self.rebuild(silent, only_if_needed=True)
        return forgetting.forget(self.context, filters, reason, dry_run=dry_run)

    def merge_projects(self, old: str, new: str, *, dry_run: bool) -> Merged:
        from hardwon.flows.curating import merge_projects

        self.rebuild(silent, only_if_needed=True)
        return merge_projects.merge(self.context, old, new, dry_run=dry_run)

    def requires_review(self) -> bool:
        from hardwon.flows.curating import review_requirement

        return review_requirement.is_required(self.context)

    def require_review(self, required: bool) -> None:
        from hardwon.flows.curating import review_requirement

        review_requirement.require(self.context, required)

    def export(self, path: Path) -> Counts:
        from hardwon.flows.curating import export_import

        return export_import.export(self.context, path)

    def import_(self, path: Path, *, review: bool) -> Counts:
        from hardwon.flows.curating import export_import

        self.rebuild(silent, only_if_needed=True)
        return export_import.import_(self.context, path, for_review=review)

    def close(self) -> None:
        self.context.store.close()
