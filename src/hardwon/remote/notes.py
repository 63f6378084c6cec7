"""Submit a note or a CI result to a team's server, after screening and redacting it on this machine."""

import os
from dataclasses import replace
from typing import Any

import msgspec

from hardwon.core import http_api
from hardwon.core.errors import ServerError
from hardwon.core.note_events import CiResult, Decision, Event, Ruling
from hardwon.core.record import Scope
from hardwon.core.times import now
from hardwon.flows.curating.submit_notes import with_artifact_states
from hardwon.policy import statement_screening
from hardwon.remote.project_session import ProjectSession
from hardwon.signals.redaction import redact_value

QUEUED = Decision(
    Ruling.HELD,
    "The team's server cannot take the note now. It waits in the outbox, to be sent later.",
    is_change=False,
)


def submit(session: ProjectSession, event: Event | CiResult, end_user: str | None, *, dry_run: bool) -> Decision:
    """Screen and redact an event, send it, and return the server's decision. In an outage it is queued."""
    context, client = session.context_for(end_user), session.client
    if isinstance(event, CiResult):
        text, path = event.cause, "/builds"
        refusal = statement_screening.hard_refusal(text) if text else ""
    else:
        text, path, refusal = event.text, "/events", statement_screening.refusal(event)
    if refusal:
        return Decision(Ruling.REJECTED, refusal, is_change=False)
    if isinstance(event, CiResult):
        body = _redacted(replace(event, cause=statement_screening.redact_statement(text)), without="log")
    else:
        if event.scope is Scope.PROJECT and event.scope_id:
            event = replace(event, scope_id=session.shared_project_id(event.scope_id))
        event = with_artifact_states(event, context.files())
        states = tuple(state for state in event.states if not context.policy.ignores(state.artifact))
        event = replace(event, text=statement_screening.redact_statement(text), states=states)
        # Ids are only ever compared, and a redacted one would name something else.
        names = {"scope_id": event.scope_id, "id": event.id or os.urandom(16).hex(), "time": event.time or now()}
        body = _redacted(event, without="run") | names
    request = session.request("POST", path, body | {"dry_run": dry_run}, end_user=end_user)
    if dry_run:
        try:
            client.require_access(context.project, client.http.short)
            return decision_of(client.call(request, http_api.DecisionResponse, client.http.short))
        except ServerError as error:
            return Decision(Ruling.HELD, f"{error} The note would wait in the outbox.", is_change=False)
    response = client.call_or_queue(request, http_api.DecisionResponse, context.project)
    return QUEUED if response is None else decision_of(response)


def decision_of(response: http_api.DecisionResponse) -> Decision:
    return Decision(response.decision, response.reason, response.record, response.is_change)


def _redacted(event: Event | CiResult, *, without: str) -> dict[str, Any]:
    """Return an event's fields as redacted JSON values, leaving out the field named by `without`."""
    fields: dict[str, Any] = msgspec.to_builtins(event)
    return {name: redact_value(value) for name, value in fields.items() if name != without}
