"""Routes that list, show and change records. A record's id may be abbreviated to a prefix."""

from typing import Annotated

from fastapi import Query, Response

from hardwon.core import http_api
from hardwon.core.caller import Role
from hardwon.core.record import Change, Kind, Record, Scope, Status
from hardwon.core.search import Count, Order, Page
from hardwon.flows.curating.records import Dossier, only_record
from hardwon.policy import audited_writes
from hardwon.policy.note_conflicts import Rivals
from hardwon.server.responses import Json
from hardwon.server.route_dependencies import AnyContext, AnyMemory, ProjectMemory, router
from hardwon.signals.redaction import sanitise_and_redact

routes = router("records")
_Limit = Annotated[int | None, Query(ge=0, le=2**31)]
_NO_REASON = http_api.ReasonRequest()


@routes.get("/records", response_model=http_api.RecordsResponse)
def list_records(
    memory: AnyMemory,
    kind: Annotated[tuple[Kind, ...], Query()] = (),
    status: Annotated[tuple[Status, ...], Query()] = (),
    all_projects: bool = False,
    limit: _Limit = None,
) -> Response:
    """List records by kind, the best supported first. Without a project, list those of all the token's projects."""
    everywhere = all_projects or not memory.project
    return Json(
        http_api.RecordsResponse(memory.records.list(kinds=kind, statuses=status, all_projects=everywhere, limit=limit))
    )


@routes.get("/search", response_model=Page)
def search_records(
    memory: AnyMemory,
    text: Annotated[str, Query(description="Words that a record must all hold, or a pasted error.")] = "",
    kind: Annotated[tuple[Kind, ...], Query()] = (),
    status: Annotated[tuple[Status, ...], Query()] = (),
    scope: Annotated[tuple[Scope, ...], Query()] = (),
    all_projects: bool = False,
    order: Order = Order.ATTESTED,
    limit: int = 50,
    offset: int = 0,
) -> Response:
    """Return a page of matching records, of any status and confidence."""
    page = memory.records.search(
        text,
        kinds=kind,
        statuses=status,
        scopes=scope,
        all_projects=all_projects or not memory.project,
        order=order,
        limit=limit,
        offset=offset,
    )
    return Json(page)


@routes.get("/counts", response_model=list[Count])
def count_records(memory: AnyMemory, all_projects: bool = False) -> Response:
    """Count the records of each scope, kind and status."""
    return Json(memory.records.counts(all_projects=all_projects or not memory.project))


@routes.get("/review", response_model=http_api.RecordsResponse)
def list_pending(memory: AnyMemory, all_projects: bool = False) -> Response:
    """List the records that are waiting for review."""
    return Json(http_api.RecordsResponse(memory.records.pending(all_projects=all_projects or not memory.project)))


@routes.post("/lookup", response_model=http_api.RecordsResponse)
def get_records(memory: AnyMemory, body: http_api.LookupRequest) -> Response:
    """Return the records with these ids. Ids that do not exist are left out."""
    return Json(http_api.RecordsResponse(memory.records.get(body.ids)))


@routes.get("/records/{record_id}", response_model=Dossier)
def show_record(memory: AnyMemory, record_id: str) -> Response:
    """Return a record with its evidence, testimony, history and feedback."""
    return Json(memory.records.show(record_id))


@routes.patch("/records/{record_id}", response_model=Record)
def edit_record(memory: AnyMemory, record_id: str, body: http_api.EditRequest) -> Response:
    """Edit a record. Later learning does not overwrite what was edited."""
    return Json(memory.records.edit(record_id, **vars(body)))


@routes.post("/records/{record_id}/rivals", response_model=Rivals)
def show_rivals(memory: AnyMemory, record_id: str, body: http_api.RivalsRequest) -> Response:
    """Return the notes that a decision on the record would retire, or has retired. Nothing is changed."""
    return Json(memory.records.rivals(record_id, body.content))


@routes.post("/records/{record_id}/report", response_model=Record)
def report_on_record(memory: AnyMemory, record_id: str, body: http_api.FeedbackRequest) -> Response:
    """Report that a record helped, or was wrong."""
    return Json(memory.records.give_feedback(record_id, **vars(body)))


@routes.post("/records/{record_id}/approve", response_model=Record)
def approve_record(memory: AnyMemory, record_id: str, body: http_api.ReasonRequest = _NO_REASON) -> Response:
    """Approve a record. It becomes active, and replaces the notes that it contradicts."""
    return Json(memory.records.approve(record_id, body.reason))


@routes.post("/records/{record_id}/reject", response_model=Record)
def reject_record(memory: AnyMemory, record_id: str, body: http_api.ReasonRequest = _NO_REASON) -> Response:
    """Reject a pending record, which deprecates it."""
    return Json(memory.records.reject(record_id, body.reason))


@routes.post("/records/{record_id}/deprecate", response_model=Record)
def deprecate_record(memory: AnyMemory, record_id: str, body: http_api.ReasonRequest = _NO_REASON) -> Response:
    """Mark a record as wrong or outdated."""
    return Json(memory.records.deprecate(record_id, body.reason))


@routes.post("/records/{record_id}/archive", response_model=Record)
def archive_record(memory: AnyMemory, record_id: str, body: http_api.ReasonRequest = _NO_REASON) -> Response:
    """Archive a record that is no longer needed."""
    return Json(memory.records.archive(record_id, body.reason))


@routes.post("/records/{record_id}/restore", response_model=Record)
def restore_record(memory: AnyMemory, record_id: str, body: http_api.ReasonRequest = _NO_REASON) -> Response:
    """Restore a deprecated, archived or expired record."""
    return Json(memory.records.restore(record_id, body.reason))


@routes.get("/audit", response_model=list[Change])
def list_changes(memory: AnyMemory, limit: _Limit = None) -> Response:
    """List the caller's changes to memory, newest first. An administrator gets everybody's."""
    return Json(memory.records.audit(limit))


@routes.get("/promotions/candidates", response_model=http_api.RecordsResponse)
def list_candidates(memory: ProjectMemory) -> Response:
    """List the records that enough independent runs have confirmed for them to become rules."""
    return Json(http_api.RecordsResponse(memory.promotion.candidates()))


@routes.post("/promotions", status_code=204)
def log_promotion(context: AnyContext, body: http_api.PromotionRequest) -> None:
    """Add to the audit log that records became rules, or stopped being rules. The client writes the file itself."""
    file = sanitise_and_redact(body.file)
    context.caller.require(Role.REVIEWER)
    with context.write() as store:
        for record in body.added:
            audited_writes.log(store, only_record(store, record).id, "promoted", f"It became a rule in {file}.")
        # A removed rule's record may no longer exist, so unknown ids are skipped.
        for known in store.records.get(body.removed):
            audited_writes.log(store, known.id, "demoted", f"Its rule was removed from {file}.")
