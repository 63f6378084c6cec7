"""The backend for a team's server. Briefings come from the local replica; everything else is a request to the server.

As in the local backend, modules that only some calls need are imported when those calls are made.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from hardwon.core import http_api
from hardwon.core.briefing_log import Moment
from hardwon.core.caller import Role
from hardwon.core.errors import RefusedError, ServerError
from hardwon.core.model_spending import Limit
from hardwon.core.search_results import SearchResults
from hardwon.flows.advising.briefing import redact_query_text
from hardwon.flows.advising.conversation import Conversation
from hardwon.remote.http_client import HttpRequest
from hardwon.remote.project_session import ConversationSync, ProjectSession

if TYPE_CHECKING:
    from hardwon.backends.protocol import LearnRequest
    from hardwon.core.note_events import CiResult, Decision, Event
    from hardwon.core.progress import Progress
    from hardwon.core.settings import Policy
    from hardwon.flows.context import Context
    from hardwon.flows.curating.export_import import Counts
    from hardwon.flows.curating.forgetting import Erased
    from hardwon.flows.curating.merge_projects import Merged
    from hardwon.flows.curating.promote_to_rules import Promotion, Revision
    from hardwon.flows.effectiveness.statistics import Stats
    from hardwon.flows.learning.rebuilding import Rebuilt
    from hardwon.flows.learning.report import Report
    from hardwon.flows.models.metering import MeteredChat
    from hardwon.remote.checkpoints import TeamCheckpoints
    from hardwon.remote.lessons import TeamLessons
    from hardwon.remote.records import TeamRecords
    from hardwon.remote.runs import TeamRuns


class TeamBackend:
    """Implements `Backend` with requests to a team's server. Some reads fall back to the replica during an outage."""

    def __init__(self, session: ProjectSession) -> None:
        self._session, self._client, self.server = session, session.client, session.client.url

    @property
    def context(self) -> Context:
        return self._session.context

    @cached_property
    def model(self) -> MeteredChat | None:
        from hardwon.flows.models.metering import Meter, MeteredChat

        context = self.context
        return MeteredChat.of(Meter(context.store, context.settings), context.caller, context.project)

    @cached_property
    def records(self) -> TeamRecords:
        from hardwon.remote.records import TeamRecords

        return TeamRecords(self._session)

    @cached_property
    def runs(self) -> TeamRuns:
        from hardwon.remote.runs import TeamRuns

        return TeamRuns(self._session)

    @cached_property
    def checkpoints(self) -> TeamCheckpoints:
        from hardwon.remote.checkpoints import TeamCheckpoints

        return TeamCheckpoints(self._session)

    @property
    def promotion(self) -> Promotion:
        """Writes the replica's records to this machine's rules files, and reports the changes to the server."""
        from hardwon.flows.curating.promote_to_rules import Promotion

        return Promotion(self._session.refresh(), self._log_promotions)

    @cached_property
    def lessons(self) -> TeamLessons:
        from hardwon.remote.lessons import TeamLessons

        return TeamLessons(self._session)

    def context_for_recall(self, end_user: str | None) -> Context:
        return self._session.refresh(end_user)

    def conversation(self, name: str, *, agent: str, thread: str, end_user: str | None) -> Conversation:
        context, sync = self._session.context_for(end_user), ConversationSync(self._session, end_user)
        return Conversation(context, name, agent=agent, thread=thread, sync=sync)

    def search(self, text: str, limit: int, end_user: str | None) -> SearchResults:
        """Search on the server. While it is down, only the replica's records are searched: it holds no runs."""
        context, body = self._session.context_for(end_user), http_api.SearchRequest(text=text, limit=limit)
        try:
            return self._client.call(self._session.request("POST", "/search", body, end_user=end_user), SearchResults)
        except ServerError as error:
            from hardwon.flows.advising import history_search

            self._session.fall_back(error)
            return history_search.search(context, text, limit)

    def learn(self, request: LearnRequest, report: Report, progress: Progress) -> None:
        """Read and redact the inputs locally, upload them, and wait until the server has learned them.

        The server's chat model processes them later, in the background. If the request has a spending limit or asks for
        an estimate, this call runs that step directly instead.
        """
        from hardwon.remote.run_upload import RunUploader

        session, is_shared = self._session, self._session.is_shared
        # Refresh first: if the server's store was replaced, logs that were marked as sent must be sent again.
        if is_shared:
            session.refresh(warn=False).caller.require(Role.WRITER)
        is_metered = request.ask_model and (request.estimate or request.limit != Limit())
        context, ask_model = session.context_for(request.end_user), request.ask_model and not is_metered
        uploader = RunUploader(
            self._client, context, request.labels, report, end_user=request.end_user, ask_model=ask_model
        )
        uploader.upload_inputs(request.inputs, progress)
        uploader.upload_documents(request.documents)
        if request.git is not None:
            uploader.upload_commits(request.git, request.commits, progress)
        uploader.finish(progress)
        if is_shared and not report.queued:
            session.refresh(warn=False)
            if is_metered:
                self.lessons.distill(
                    all_projects=not request.labels.moves_logs,
                    max_tokens=request.limit.tokens,
                    max_cost=request.limit.cost,
                    estimate=request.estimate,
                    report=report,
                )

    def revise_artifact_notes(self, limit: Limit, report: Report, progress: Progress) -> None:
        from hardwon.remote.lessons import run_server_model

        body = http_api.SpendRequest(max_tokens=limit.tokens, max_cost=limit.cost)
        run_server_model(self._session, "/lessons/audit", body, report)

    def needs_rebuild(self) -> bool:
        """Always False: the server rebuilds its store by itself."""
        return False

    def rebuild(self, progress: Progress, *, only_if_needed: bool) -> Rebuilt:
        from hardwon.flows.learning.rebuilding import Rebuilt

        if only_if_needed:
            return Rebuilt()
        rebuilt = self._client.call(HttpRequest("POST", "/rebuild"), Rebuilt, self._client.http.unlimited)
        self._client.sync()
        return rebuilt

    def maybe_write(
        self, event: Event | CiResult, policy: Policy | None, end_user: str | None, *, dry_run: bool
    ) -> Decision:
        from hardwon.remote import notes

        if policy is not None:
            raise RefusedError(f"A `policy` cannot be given: at {self.server} the server's policy applies.")
        return notes.submit(self._session, event, end_user, dry_run=dry_run)

    def conversations(self) -> list[str]:
        try:
            self._client.send_activity()
            return self._client.call(self._session.request("GET", "/conversations"), list[str])
        except ServerError as error:
            from hardwon.flows.effectiveness import briefing_history

            self._session.fall_back(error)
            return briefing_history.conversations(self.context)

    def moments(self, conversation: str | None) -> list[Moment]:
        try:
            self._client.send_activity()
            return self._client.call(self._session.request("GET", "/moments", conversation=conversation), list[Moment])
        except ServerError as error:
            from hardwon.flows.effectiveness import briefing_history

            self._session.fall_back(error)
            return briefing_history.of_conversation(self.context, conversation)

    def stats(self, since: str | timedelta | None, *, all_projects: bool) -> Stats:
        from hardwon.flows.effectiveness.statistics import Stats

        self._client.send_activity()
        period = f"{since / timedelta(days=1):.8f}d" if isinstance(since, timedelta) else since
        return self._client.call(self._session.request("GET", "/stats", since=period, all_projects=all_projects), Stats)

    def forget(self, filters: dict[str, str | None], reason: str, *, dry_run: bool) -> Erased:
        from hardwon.flows.curating.forgetting import Erased
        from hardwon.flows.learning.log_queue import Queue

        project = (filters["project"] or "").strip() and self._session.shared_project_id(filters["project"] or "")
        named = filters | {"project": project} if project else filters
        body = http_api.ForgetRequest(**named, reason=redact_query_text(reason), dry_run=dry_run)
        self._client.send_activity()
        erased = self._client.call(HttpRequest("POST", "/forget", body), Erased, self._client.http.unlimited)
        if not dry_run:
            if project:
                Queue(Path(self._client.login.home)).drop(project)
            self._client.sync()
        return erased

    def merge_projects(self, old: str, new: str, *, dry_run: bool) -> Merged:
        from hardwon.flows.curating.merge_projects import Merged

        # `old` may be a folder path that was the project's id, though that folder now resolves to another id.
        old = old if old in self.runs.projects() else self._session.shared_project_id(old)
        body = http_api.MergeRequest(old=old, new=self._session.shared_project_id(new), dry_run=dry_run)
        return self._client.call(HttpRequest("POST", "/projects/merge", body), Merged, self._client.http.unlimited)

    def requires_review(self) -> bool:
        return self._client.call(self._session.request("GET", "/review-rule"), dict[str, bool])["required"]

    def require_review(self, required: bool) -> None:
        self._client.call(self._session.request("PUT", "/review-rule", {"required": required}), dict[str, bool])

    def export(self, path: Path) -> Counts:
        from hardwon.remote import export_import

        return export_import.export(self._client, path)

    def import_(self, path: Path, *, review: bool) -> Counts:
        from hardwon.remote import export_import

        return export_import.import_(self._client, path, for_review=review)

    def close(self) -> None:
        self._session.close()

    def _log_promotions(self, revisions: Sequence[Revision]) -> None:
        """Record changes to rules files in the server's audit log, which accepts them only from a reviewer."""
        if not self.context.caller.is_at_least(Role.REVIEWER):
            return
        for revision in revisions:
            body = http_api.PromotionRequest(file=revision.name, added=revision.added, removed=revision.removed)
            self._client.call_or_queue(HttpRequest("POST", "/promotions", body), type(None), self.context.project)
