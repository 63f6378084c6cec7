"""A team's memory. Agents are briefed from the replica, against their own files; all else is asked of the server."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hardwon.backends.local import Intake
from hardwon.backends.routing import Divided
from hardwon.core import http_api
from hardwon.core.caller import Role
from hardwon.core.errors import RefusedError, ServerError
from hardwon.core.event import CiResult, Decision, Event
from hardwon.core.login import Login
from hardwon.core.moment import Moment
from hardwon.core.passage import SearchResults
from hardwon.core.progress import silent
from hardwon.core.settings import Policy, Settings
from hardwon.core.spending import Limit
from hardwon.flows.context import Context, ProjectLocation
from hardwon.remote.http_client import Request
from hardwon.remote.project_session import TeamConversation, View
from hardwon.remote.team_client import Link

if TYPE_CHECKING:
    from hardwon.core.progress import Progress
    from hardwon.flows.curating.forgetting import Erased
    from hardwon.flows.curating.merging import Merged
    from hardwon.flows.curating.transfer import Counts
    from hardwon.flows.effect.statistics import Stats
    from hardwon.flows.learning.ingest import Report
    from hardwon.flows.learning.rebuilding import Rebuilt
    from hardwon.remote.groups import TeamCheckpoints, TeamLessons, TeamPromotion, TeamRuns
    from hardwon.remote.records import TeamRecords


class TeamKeeper(Divided):
    def __init__(self, view: View, other: Callable[[], Divided]) -> None:
        super().__init__(view.context, view.link.replica.login, view.place.project, other)
        self._view, self._link, self.server = view, view.link, view.link.url
        view.on_change = partial(setattr, self, "context")

    @classmethod
    def open(cls, login: Login, settings: Settings, place: ProjectLocation, other: Callable[[], Divided]) -> Self:
        """Raises AccessError if the token is known to be refused. That the server is down is no error."""
        with ExitStack() as unless_opened:
            link = Link.open(login, settings)
            unless_opened.callback(link.close)
            view = View(link, place)
            if login.shares(place.project):
                view.introduce()
            unless_opened.pop_all()
        return cls(view, other)

    @cached_property
    def records(self) -> TeamRecords:
        from hardwon.remote.records import TeamRecords

        return TeamRecords(self.context, self._view)

    @cached_property
    def runs(self) -> TeamRuns:
        from hardwon.remote.groups import TeamRuns

        return TeamRuns(self.context, self._view)

    @cached_property
    def checkpoints(self) -> TeamCheckpoints:
        from hardwon.remote.groups import TeamCheckpoints

        return TeamCheckpoints(self.context, self._view)

    @property
    def promotion(self) -> TeamPromotion:
        from hardwon.remote.groups import TeamPromotion

        return TeamPromotion(self.current(None), self._view)

    @cached_property
    def lessons(self) -> TeamLessons:
        from hardwon.remote.groups import TeamLessons

        return TeamLessons(self.context, None, self._view)

    def current(self, end_user: str | None) -> Context:
        return self._view.refresh(end_user)

    def conversation(self, name: str, *, agent: str, thread: str = "", end_user: str | None) -> TeamConversation:
        return TeamConversation(self._view, name, agent=agent, thread=thread, end_user=end_user)

    def search(self, text: str, limit: int, end_user: str | None) -> SearchResults:
        """The runs are on the server alone, so without it only the replica's records are searched."""
        self._view.seen_by(end_user)
        request = self._view.request(
            "POST", "/search", http_api.SearchRequest(text=text, limit=limit), end_user=end_user
        )
        try:
            return self._link.ask(request, SearchResults)
        except ServerError as error:
            self._view.fall_back(error)
            return super().search(text, limit, end_user)

    def take(self, intake: Intake, report: Report, progress: Progress) -> None:
        """The server's chat model works afterwards. To be held to a limit, or estimated, it is asked outright."""
        from hardwon.remote.run_upload import Sender

        is_shared = self._login.shares(self._opened_on)
        if is_shared:  # Before any log is passed over as sent, the server must be the one that it was sent to.
            self._view.refresh(None, is_silent=True)
            self.context.caller.require(Role.WRITER)
        is_metered = intake.ask_model and (intake.estimate or intake.limit != Limit())
        context, ask_model = self._view.seen_by(intake.end_user), intake.ask_model and not is_metered
        sender = Sender(self._link, context, intake.labels, report, end_user=intake.end_user, ask_model=ask_model)
        sender.learn(intake.inputs, progress)
        sender.learn_documents(intake.documents)
        if intake.git is not None:
            sender.learn_history(intake.git, intake.commits, progress)
        sender.finish(progress)
        if is_shared and not report.queued:
            self._view.refresh(None, is_silent=True)
            if is_metered:
                limit, is_all = intake.limit, not intake.labels.moves_logs
                self.lessons.distill(
                    all_projects=is_all,
                    max_tokens=limit.tokens,
                    max_cost=limit.cost,
                    estimate=intake.estimate,
                    report=report,
                )

    def audit(self, limit: Limit, report: Report, progress: Progress) -> None:
        from hardwon.remote.groups import add_model_work

        add_model_work(
            self._view, "/lessons/audit", http_api.SpendRequest(max_tokens=limit.tokens, max_cost=limit.cost), report
        )

    def needs_rebuild(self) -> bool:
        """The server sees to that."""
        return False

    def catch_up(self, progress: Progress = silent) -> Rebuilt:
        from hardwon.flows.learning.rebuilding import Rebuilt

        return Rebuilt()

    def rebuild(self, progress: Progress) -> Rebuilt:
        from hardwon.flows.learning.rebuilding import Rebuilt

        done = self._link.ask(Request("POST", "/rebuild"), Rebuilt, self._link.connection.endless)
        self._link.sync()
        return done

    def submit(self, event: Event | CiResult, policy: Policy | None, end_user: str | None, dry_run: bool) -> Decision:
        from hardwon.remote import notes

        if policy is not None:
            raise RefusedError(f"At {self.server} the gate goes by the server's policy. Give none.")
        return notes.submit(self._view, event, end_user, dry_run=dry_run)

    def conversations(self) -> list[str]:
        try:
            self._link.report()
            return self._link.ask(self._view.request("GET", "/conversations"), list[str])
        except ServerError as error:
            self._view.fall_back(error)
            return super().conversations()

    def moments(self, conversation: str | None) -> list[Moment]:
        try:
            self._link.report()
            return self._link.ask(self._view.request("GET", "/moments", conversation=conversation), list[Moment])
        except ServerError as error:
            self._view.fall_back(error)
            return super().moments(conversation)

    def stats(self, since: str | timedelta | None, all_projects: bool) -> Stats:
        from hardwon.flows.effect.statistics import Stats

        self._link.report()
        period = f"{since / timedelta(days=1):.8f}d" if isinstance(since, timedelta) else since
        return self._link.ask(self._view.request("GET", "/stats", since=period, all_projects=all_projects), Stats)

    def forget(self, filters: dict[str, str | None], reason: str, dry_run: bool) -> Erased:
        from hardwon.flows.advising.briefing import as_learned
        from hardwon.flows.curating.forgetting import Erased
        from hardwon.flows.learning.queue import Queue

        project = (filters["project"] or "").strip() and self._view.shared_id(filters["project"] or "")
        named = filters | {"project": project} if project else filters
        body = http_api.ForgetRequest(**named, reason=as_learned(reason), dry_run=dry_run)
        self._link.report()
        erased = self._link.ask(Request("POST", "/forget", body), Erased, self._link.connection.endless)
        if not dry_run:
            if project:
                Queue(Path(self._login.home)).drop(project)
            self._link.sync()
        return erased

    def merge_projects(self, old: str, new: str, dry_run: bool) -> Merged:
        from hardwon.flows.curating.merging import Merged

        # A folder that was once a project's id may since have got a better one.
        old = old if old in self.runs.projects() else self._view.shared_id(old)
        body = http_api.MergeRequest(old=old, new=self._view.shared_id(new), dry_run=dry_run)
        return self._link.ask(Request("POST", "/projects/merge", body), Merged, self._link.connection.endless)

    def requires_review(self) -> bool:
        return self._link.ask(self._view.request("GET", "/review-rule"), dict[str, bool])["required"]

    def require_review(self, required: bool) -> None:
        self._link.ask(self._view.request("PUT", "/review-rule", {"required": required}), dict[str, bool])

    def export(self, path: Path) -> Counts:
        from hardwon.remote import export_import

        return export_import.export(self._link, path)

    def import_(self, path: Path, review: bool) -> Counts:
        from hardwon.remote import export_import

        return export_import.import_(self._link, path, for_review=review)

    def close(self) -> None:
        self._view.close()
