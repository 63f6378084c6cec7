"""`memory.records` for a team: each call is a request to the server."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from hardwon.core import http_api
from hardwon.core.caller import Role
from hardwon.core.cue import normalise_cues
from hardwon.core.errors import RefusedError, ServerError, UsageError
from hardwon.core.record import Change, Kind, Record, Scope, Sensitivity, Status, Type
from hardwon.core.search import Count, Order, Page
from hardwon.core.times import NEVER, parse_expiry
from hardwon.flows.advising.briefing import redact_query_text
from hardwon.flows.curating.local_records import LocalRecords
from hardwon.flows.curating.records import Dossier, Records, only_record
from hardwon.policy import statement_screening
from hardwon.policy.note_conflicts import Rivals
from hardwon.remote.http_client import HttpRequest, path_segment
from hardwon.remote.project_session import ProjectSession
from hardwon.remote.team_client import FEEDBACK_PATH


@dataclass(frozen=True, slots=True)
class TeamRecords(Records):
    """The records on a team's server. While it is down, `list` and `get` read the replica, and feedback is queued."""

    _session: ProjectSession

    def list(
        self,
        *,
        kinds: Iterable[Kind | str] = (),
        statuses: Iterable[Status | str] = (),
        all_projects: bool = False,
        limit: int | None = None,
    ) -> Sequence[Record]:
        kinds, statuses, client = sorted(Kind.each(kinds)), sorted(Status.each(statuses)), self._session.client
        query = {"kind": kinds, "status": statuses, "all_projects": all_projects, "limit": limit}
        try:
            return client.call(
                self._session.request("GET", "/records", **query), http_api.RecordsResponse, client.http.short
            ).records
        except ServerError as error:
            return self._fall_back(error).list(kinds=kinds, statuses=statuses, all_projects=all_projects, limit=limit)

    def search(
        self,
        text: str = "",
        *,
        kinds: Iterable[Kind | str] = (),
        statuses: Iterable[Status | str] = (),
        scopes: Iterable[Scope | str] = (),
        all_projects: bool = False,
        order: Order | str = Order.ATTESTED,
        limit: int = 50,
        offset: int = 0,
    ) -> Page:
        filters = {"kind": Kind.each(kinds), "status": Status.each(statuses), "scope": Scope.each(scopes)}
        query = {name: sorted(values) for name, values in filters.items()}
        page = {"all_projects": all_projects, "order": Order(order), "limit": limit, "offset": offset}
        return self._session.client.call(
            self._session.request("GET", "/search", text=redact_query_text(text), **query, **page), Page
        )

    def counts(self, *, all_projects: bool = False) -> Sequence[Count]:
        return self._session.client.call(
            self._session.request("GET", "/counts", all_projects=all_projects), tuple[Count, ...]
        )

    def pending(self, *, all_projects: bool = False) -> Sequence[Record]:
        return self._session.client.call(
            self._session.request("GET", "/review", all_projects=all_projects), http_api.RecordsResponse
        ).records

    def get(self, ids: Iterable[str]) -> Sequence[Record]:
        body, client = http_api.LookupRequest(ids=tuple(ids)), self._session.client
        try:
            return client.call(
                HttpRequest("POST", "/lookup", body), http_api.RecordsResponse, client.http.short
            ).records
        except ServerError as error:
            return self._fall_back(error).get(body.ids)

    def show(self, record_id: str) -> Dossier:
        return self._session.client.call(HttpRequest("GET", _path(record_id)), Dossier)

    def rivals(self, record_id: str, content: str | None = None) -> Rivals:
        body = http_api.RivalsRequest(content=content and statement_screening.redact_statement(content))
        return self._session.client.call(HttpRequest("POST", f"{_path(record_id)}/rivals", body), Rivals)

    def audit(self, limit: int | None = None) -> Sequence[Change]:
        return self._session.client.call(HttpRequest("GET", "/audit", query={"limit": limit}), tuple[Change, ...])

    def give_feedback(self, record_id: str, *, helped: bool, reason: str = "", conversation: str = "") -> Record:
        if not isinstance(helped, bool):
            raise UsageError(f"`helped` is {helped!r}; it must be True or False.")
        body = http_api.FeedbackRequest(helped=helped, reason=redact_query_text(reason), conversation=conversation)
        request, client, context = (
            HttpRequest("POST", _path(record_id) + FEEDBACK_PATH, body),
            self._session.client,
            self._session.context,
        )
        try:
            return client.call_for_project(request, Record, context.project)
        except ServerError as error:
            with context.read() as store:
                record = only_record(store, record_id)
            client.queue(request, context.project, error)
            return record

    def approve(self, record_id: str, reason: str = "") -> Record:
        return self._decide("approve", record_id, reason)

    def reject(self, record_id: str, reason: str = "") -> Record:
        return self._decide("reject", record_id, reason)

    def deprecate(self, record_id: str, reason: str = "") -> Record:
        return self._decide("deprecate", record_id, reason)

    def archive(self, record_id: str, reason: str = "") -> Record:
        return self._decide("archive", record_id, reason)

    def restore(self, record_id: str, reason: str = "") -> Record:
        return self._decide("restore", record_id, reason)

    def edit(
        self,
        record_id: str,
        *,
        content: str | None = None,
        type: Type | str | None = None,
        confidence: float | None = None,
        sensitivity: Sensitivity | str | None = None,
        expires: str | date | timedelta | None = None,
        cues: Iterable[str] | None = None,
        reason: str = "",
    ) -> Record:
        if content is not None and (refusal := statement_screening.hard_refusal(content)):
            raise RefusedError(refusal)
        # A day ends in this machine's time zone, not in the server's.
        end = None if expires is None else parse_expiry(expires)
        body = http_api.EditRequest(
            content=content and statement_screening.redact_statement(content),
            type=Type(type) if type else None,
            confidence=confidence,
            sensitivity=Sensitivity(sensitivity) if sensitivity else None,
            expires=None if end is None else "never" if end == NEVER else end.isoformat(),
            cues=None if cues is None else tuple(map(redact_query_text, normalise_cues(cues))),
            reason=redact_query_text(reason),
        )
        return self._change(HttpRequest("PATCH", _path(record_id), body))

    def _decide(self, decision: str, record_id: str, reason: str) -> Record:
        return self._change(
            HttpRequest(
                "POST", f"{_path(record_id)}/{decision}", http_api.ReasonRequest(reason=redact_query_text(reason))
            )
        )

    def _change(self, request: HttpRequest) -> Record:
        """Send a change and update the replica, so that the caller's own agent sees it at its next step."""
        record = self._session.client.call(request, Record)
        self._session.refresh(warn=False)
        return record

    def _fall_back(self, error: ServerError) -> Records:
        """Warn of an outage, and return the replica's records.

        They are opened with the reader role, because only the server may archive expired records.
        """
        self._session.fall_back(error)
        context = self._session.context
        return LocalRecords(replace(context, caller=replace(context.caller, role=Role.READER)))


def _path(record_id: str) -> str:
    return f"/records/{path_segment(record_id.replace('/', ' '))}"
