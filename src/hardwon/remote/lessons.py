"""`memory.lessons` for a team: the server makes the lessons, with its own chat model."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from hardwon.core import http_api
from hardwon.core.errors import RefusedError
from hardwon.core.lesson import Recipe
from hardwon.core.model_spending import Spending, total
from hardwon.core.progress import Progress, silent
from hardwon.flows.learning.report import Report
from hardwon.flows.models.lessons import Lessons
from hardwon.remote.http_client import HttpRequest
from hardwon.remote.project_session import ProjectSession


@dataclass(frozen=True, slots=True)
class TeamLessons(Lessons):
    """The lessons on a team's server."""

    _session: ProjectSession

    def distill(
        self,
        *,
        all_projects: bool = False,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        estimate: bool = False,
        progress: Progress = silent,
        report: Report | None = None,
    ) -> Report:
        body = http_api.DistillRequest(
            all_projects=all_projects, max_tokens=max_tokens, max_cost=max_cost, estimate=estimate
        )
        return run_server_model(self._session, "/lessons/distill", body, report or Report())

    def build_pool(
        self,
        folder: str | os.PathLike[str],
        recipe: Recipe | str = Recipe.PAPER,
        *,
        domains: Collection[str] = (),
        max_tokens: int | None = None,
        max_cost: float | None = None,
        estimate: bool = False,
        progress: Progress = silent,
        report: Report | None = None,
    ) -> Report:
        raise RefusedError(
            f"A pool can only be built from a local store, and these runs are at {self._session.client.url}. "
            "Learn their logs in another HARDWON_HOME, and build it there."
        )

    def recipe(self) -> Recipe | None:
        return self._session.client.call(HttpRequest("GET", "/lessons"), http_api.LessonsResponse).recipe

    def waiting(self) -> list[str]:
        return list(self._session.client.call(HttpRequest("GET", "/lessons"), http_api.LessonsResponse).waiting)

    def spending(self, since: date | None = None) -> list[Spending]:
        return self._session.client.call(HttpRequest("GET", "/spending", query={"since": since}), list[Spending])


def run_server_model(session: ProjectSession, path: str, body: http_api.SpendRequest, report: Report) -> Report:
    """Call a route that runs the server's chat model, and add its results to `report`."""
    done = session.client.call(session.request("POST", path, body), Report, session.client.http.unlimited)
    report.records.update(done.records)
    report.skipped += done.skipped
    report.spent, report.estimate = total((report.spent, done.spent)), done.estimate
    report.waiting, report.stopped = done.waiting, done.stopped
    return report
