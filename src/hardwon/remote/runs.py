"""`memory.runs` for a team: each call is a request to the server, since the replica holds no runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from hardwon.core import http_api
from hardwon.core.record import Record
from hardwon.core.run import Outcome
from hardwon.flows.curating.runs import Runs
from hardwon.remote.http_client import HttpRequest, path_segment
from hardwon.remote.project_session import ProjectSession
from hardwon.store.runs import ListedRun, StoredRun


@dataclass(frozen=True, slots=True)
class TeamRuns(Runs):
    """The runs on a team's server."""

    _session: ProjectSession

    def get(self, name: str) -> StoredRun:
        return self._session.client.call(HttpRequest("GET", f"/runs/{path_segment(name)}"), StoredRun)

    def latest(self, *, all_projects: bool = False, limit: int = 50, offset: int = 0) -> Sequence[ListedRun]:
        request = self._session.request("GET", "/runs", all_projects=all_projects, limit=limit, offset=offset)
        return self._session.client.call(request, tuple[ListedRun, ...])

    def grade(self, name: str, outcome: Outcome | str) -> Sequence[Record]:
        request = HttpRequest("PATCH", f"/runs/{path_segment(name)}", http_api.GradeRequest(outcome=Outcome(outcome)))
        return self._session.client.call(request, http_api.RecordsResponse).records

    def projects(self) -> dict[str, int]:
        client = self._session.client
        return client.call(HttpRequest("GET", "/projects"), dict[str, int], client.http.short)
