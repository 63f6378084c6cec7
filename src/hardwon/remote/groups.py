"""`memory.runs`, `.checkpoints`, `.lessons` and `.promotion` of a team."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date

from hardwon.core import http_api
from hardwon.core.caller import Role
from hardwon.core.checkpoint import Checkpoint
from hardwon.core.errors import RefusedError, ServerError
from hardwon.core.event import Decision
from hardwon.core.lesson import Recipe
from hardwon.core.progress import Progress
from hardwon.core.record import Record
from hardwon.core.run import Outcome
from hardwon.core.spending import Spending, total
from hardwon.flows.advising.checkpoints import Checkpoints, as_stored
from hardwon.flows.curating.promotion import Promotion, Revision
from hardwon.flows.curating.runs import Runs
from hardwon.flows.learning.ingest import Report
from hardwon.flows.models.lessons import Lessons
from hardwon.remote import notes
from hardwon.remote.http_client import Request, segment
from hardwon.remote.project_session import View
from hardwon.store import StoredRun
from hardwon.store.checkpoints import SavedCheckpoint
from hardwon.store.runs import ListedRun


@dataclass(frozen=True, slots=True)
class TeamRuns(Runs):
    _view: View

    def get(self, name: str) -> StoredRun:
        return self._view.link.ask(Request("GET", f"/runs/{segment(name)}"), StoredRun)

    def latest(self, *, all_projects: bool = False, limit: int = 50, offset: int = 0) -> Sequence[ListedRun]:
        request = self._view.request("GET", "/runs", all_projects=all_projects, limit=limit, offset=offset)
        return self._view.link.ask(request, tuple[ListedRun, ...])

    def grade(self, name: str, outcome: Outcome | str) -> Sequence[Record]:
        request = Request("PATCH", f"/runs/{segment(name)}", http_api.GradeRequest(outcome=Outcome(outcome)))
        return self._view.link.ask(request, http_api.RecordsResponse).records

    def projects(self) -> dict[str, int]:
        return self._view.link.ask(Request("GET", "/projects"), dict[str, int], self._view.link.connection.fair)


@dataclass(frozen=True, slots=True)
class TeamCheckpoints(Checkpoints):
    """Those saved on this machine are in the replica too, for hooks and for when the server is down."""

    _view: View

    def save(self, checkpoint: Checkpoint) -> Checkpoint:
        checkpoint, context = as_stored(checkpoint), self._view.context
        self._view.link.ask_or_keep(self._view.request("POST", "/checkpoints", checkpoint), Checkpoint, context.project)
        with context.write() as store:
            store.checkpoints.put(SavedCheckpoint(context.caller.user, context.project, checkpoint))
        return checkpoint

    def list(self) -> Sequence[Checkpoint]:
        link = self._view.link
        try:
            return link.ask(self._view.request("GET", "/checkpoints"), tuple[Checkpoint, ...], link.connection.fair)
        except ServerError as error:
            self._view.fall_back(error)
            return Checkpoints(self._view.context).list()

    def finish(self, task_id: str) -> Sequence[Decision]:
        context, request = self._view.context, self._view.request("DELETE", f"/checkpoints/{segment(task_id)}")
        decided = self._view.link.ask_or_keep(request, tuple[http_api.DecisionResponse, ...], context.project)
        saved = Checkpoints(context).load(task_id)
        if saved:
            with context.write() as store:
                store.checkpoints.remove(SavedCheckpoint(context.caller.user, context.project, saved))
        if decided is None:
            return [notes.waiting() for _ in (saved.constraints if saved else ())]
        return [notes.decision_of(own) for own in decided]


@dataclass(frozen=True, slots=True)
class TeamLessons(Lessons):
    """The chat model is the server's."""

    _view: View

    def distill(
        self,
        *,
        all_projects: bool = False,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        estimate: bool = False,
        progress: Progress = lambda stage, done, total: None,
        report: Report | None = None,
    ) -> Report:
        body = http_api.DistillRequest(
            all_projects=all_projects, max_tokens=max_tokens, max_cost=max_cost, estimate=estimate
        )
        return add_model_work(self._view, "/lessons/distill", body, report or Report())

    def build_pool(
        self,
        folder: str | os.PathLike[str],
        recipe: Recipe | str = Recipe.PAPER,
        *,
        domains: Collection[str] = (),
        max_tokens: int | None = None,
        max_cost: float | None = None,
        estimate: bool = False,
        progress: Progress = lambda stage, done, total: None,
        report: Report | None = None,
    ) -> Report:
        raise RefusedError(
            f"A pool is built from a store of this machine, and these runs are at {self._view.link.url}. "
            "Learn their logs in another HARDWON_HOME, and build it there."
        )

    def recipe(self) -> Recipe | None:
        return self._view.link.ask(Request("GET", "/lessons"), http_api.LessonsResponse).recipe

    def waiting(self) -> list[str]:
        return list(self._view.link.ask(Request("GET", "/lessons"), http_api.LessonsResponse).waiting)

    def spending(self, since: date | None = None) -> list[Spending]:
        return self._view.link.ask(Request("GET", "/spending", query={"since": since}), list[Spending])


def add_model_work(view: View, path: str, body: http_api.SpendRequest, report: Report) -> Report:
    """Has the server's chat model work, and adds what it did to a report."""
    done = view.link.ask(view.request("POST", path, body), Report, view.link.connection.endless)
    report.records.update(done.records)
    report.skipped += done.skipped
    report.spent, report.estimate = total((report.spent, done.spent)), done.estimate
    report.waiting, report.stopped = done.waiting, done.stopped
    return report


@dataclass(frozen=True, slots=True)
class TeamPromotion(Promotion):
    """It goes by the replica and writes this machine's files. The server's audit takes only a reviewer's word."""

    _view: View

    def apply(self, revisions: Sequence[Revision]) -> None:
        Promotion.apply(self, revisions)
        for revision in revisions if self._context.caller.is_at_least(Role.REVIEWER) else ():
            body = http_api.PromotionRequest(
                file=revision.name, added=tuple(revision.added), removed=tuple(revision.removed)
            )
            self._view.link.ask_or_keep(Request("POST", "/promotions", body), type(None), self._context.project)
