"""`memory.records` of a team. While the server is down, the replica stands in for what it can."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from hardwon.core import http_api
from hardwon.core.caller import Role
from hardwon.core.cue import written
from hardwon.core.errors import RefusedError, ServerError, UsageError
from hardwon.core.record import Change, Kind, Record, Scope, Sensitivity, Status, Type
from hardwon.core.search import Count, Order, Page
from hardwon.core.times import NEVER, parse_expiry
from hardwon.flows.advising.briefing import as_learned
from hardwon.flows.curating.records import Dossier, Records, only_record
from hardwon.policy import screening
from hardwon.policy.relations import Rivals
from hardwon.remote.http_client import Request, segment
from hardwon.remote.project_session import View
from hardwon.remote.team_client import REPORT


@dataclass(frozen=True, slots=True)
class TeamRecords(Records):
    _view: View

    def list(
        self,
        *,
        kinds: Iterable[Kind | str] = (),
        statuses: Iterable[Status | str] = (),
        all_projects: bool = False,
        limit: int | None = None,
    ) -> Sequence[Record]:
        kinds, statuses, link = sorted(Kind.each(kinds)), sorted(Status.each(statuses)), self._view.link
        query = {"kind": kinds, "status": statuses, "all_projects": all_projects, "limit": limit}
        try:
            return link.ask(
                self._view.request("GET", "/records", **query), http_api.RecordsResponse, link.connection.fair
            ).records
        except ServerError as error:
            return self._of_replica(error).list(kinds=kinds, statuses=statuses, all_projects=all_projects, limit=limit)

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
        return self._view.link.ask(self._view.request("GET", "/search", text=as_learned(text), **query, **page), Page)

    def counts(self, *, all_projects: bool = False) -> Sequence[Count]:
        return self._view.link.ask(self._view.request("GET", "/counts", all_projects=all_projects), tuple[Count, ...])

    def pending(self, *, all_projects: bool = False) -> Sequence[Record]:
        return self._view.link.ask(
            self._view.request("GET", "/review", all_projects=all_projects), http_api.RecordsResponse
        ).records

    def get(self, ids: Iterable[str]) -> Sequence[Record]:
        body, link = http_api.LookupRequest(ids=tuple(ids)), self._view.link
        try:
            return link.ask(Request("POST", "/lookup", body), http_api.RecordsResponse, link.connection.fair).records
        except ServerError as error:
            return self._of_replica(error).get(body.ids)

    def show(self, record_id: str) -> Dossier:
        return self._view.link.ask(Request("GET", _path(record_id)), Dossier)

    def rivals(self, record_id: str, content: str | None = None) -> Rivals:
        body = http_api.RivalsRequest(content=content and screening.cleaned(content))
        return self._view.link.ask(Request("POST", f"{_path(record_id)}/rivals", body), Rivals)

    def audit(self, limit: int | None = None) -> Sequence[Change]:
        return self._view.link.ask(Request("GET", "/audit", query={"limit": limit}), tuple[Change, ...])

    def report(self, record_id: str, *, helped: bool, reason: str = "", conversation: str = "") -> Record:
        if not isinstance(helped, bool):
            raise UsageError(f"`helped` is {helped!r}; it must be True or False.")
        body = http_api.FeedbackRequest(helped=helped, reason=as_learned(reason), conversation=conversation)
        request, link, context = Request("POST", _path(record_id) + REPORT, body), self._view.link, self._view.context
        try:
            return link.ask_about(request, Record, context.project)
        except ServerError as error:
            with context.read() as store:
                record = only_record(store, record_id)
            link.keep(request, context.project, error)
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
        if content is not None and (refusal := screening.hard_refusal(content)):
            raise RefusedError(refusal)
        # A day ends in this machine's time zone, not in the server's.
        end = None if expires is None else parse_expiry(expires)
        body = http_api.EditRequest(
            content=content and screening.cleaned(content),
            type=Type(type) if type else None,
            confidence=confidence,
            sensitivity=Sensitivity(sensitivity) if sensitivity else None,
            expires=None if end is None else "never" if end == NEVER else end.isoformat(),
            cues=None if cues is None else tuple(map(as_learned, written(cues))),
            reason=as_learned(reason),
        )
        return self._change(Request("PATCH", _path(record_id), body))

    def _decide(self, decision: str, record_id: str, reason: str) -> Record:
        return self._change(
            Request("POST", f"{_path(record_id)}/{decision}", http_api.ReasonRequest(reason=as_learned(reason)))
        )

    def _change(self, request: Request) -> Record:
        """Whoever corrects a record expects their own agent's next step to know."""
        record = self._view.link.ask(request, Record)
        self._view.refresh(None, is_silent=True)
        return record

    def _of_replica(self, error: ServerError) -> Records:
        """As a reader, since only the server archives what has expired."""
        self._view.fall_back(error)
        context = self._view.context
        return Records(replace(context, caller=replace(context.caller, role=Role.READER)))


def _path(record_id: str) -> str:
    return f"/records/{segment(record_id.replace('/', ' '))}"
