"""Routes that a client's replica and outbox need, beyond those of `Memory`."""

from fastapi import Response

from hardwon.core import http_api
from hardwon.core.feed import Activity, FeedPage, Following
from hardwon.core.record import Scope
from hardwon.flows.curating import submit_notes
from hardwon.flows.curating.submit_notes import Document
from hardwon.flows.serving import replica_feed
from hardwon.server.responses import Json
from hardwon.server.route_dependencies import AnyContext, ProjectContext, router

routes = router("sync")


@routes.post("/sync/changes", response_model=FeedPage)
def follow_changes(context: AnyContext, following: Following) -> Response:
    """Return a project's visible records that changed since a cursor, with everything that recall needs of them."""
    return Json(replica_feed.changes(context, following))


@routes.post("/sync/activity", status_code=204)
def note_activity(context: AnyContext, activity: Activity) -> None:
    """Record what the caller's agents were told from a replica, and which records were used."""
    replica_feed.record_activity(context, activity)


@routes.post("/documents", response_model=http_api.RecordsResponse)
def learn_document(context: ProjectContext, document: Document) -> Response:
    """Learn a document's statements, retire those that it no longer makes, and return the changed records."""
    decisions = submit_notes.admit_document(context, document)
    context.embedding.embed_missing(context.caller, download=False, scopes=[(Scope.PROJECT, context.project)])
    return Json(
        http_api.RecordsResponse([decision.record for decision in decisions if decision.record and decision.is_change])
    )
