"""A statement on its way to the team's gate. What the gate would refuse or redact never leaves this machine."""

import os
from dataclasses import replace
from typing import Any

import msgspec

from hardwon.core import http_api
from hardwon.core.errors import ServerError
from hardwon.core.event import CiResult, Decision, Event, Ruling
from hardwon.core.record import Scope
from hardwon.core.times import now
from hardwon.flows.curating.remembering import anchored
from hardwon.policy import screening
from hardwon.remote.project_session import View
from hardwon.signals.redaction import redact_value

_WAITING = "The team's server cannot take it now. It waits in the outbox, and is sent when the server can."


def submit(view: View, event: Event | CiResult, end_user: str | None, *, dry_run: bool) -> Decision:
    context, link = view.seen_by(end_user), view.link
    if isinstance(event, CiResult):
        text, path = event.cause, "/builds"
        refusal = screening.hard_refusal(text) if text else ""
    else:
        text, path, refusal = event.text, "/events", screening.refusal(event)
    if refusal:
        return Decision(Ruling.REJECTED, refusal, is_change=False)
    if isinstance(event, CiResult):
        body = _redacted(replace(event, cause=screening.cleaned(text)), without="log")
    else:
        if event.scope is Scope.PROJECT and event.scope_id:
            event = replace(event, scope_id=view.shared_id(event.scope_id))
        event = anchored(event, context.files())
        states = tuple(state for state in event.states if not context.policy.ignores(state.artifact))
        event = replace(event, text=screening.cleaned(text), states=states)
        # Ids are only ever compared, and a redacted one would name something else.
        names = {"scope_id": event.scope_id, "id": event.id or os.urandom(16).hex(), "time": event.time or now()}
        body = _redacted(event, without="run") | names
    request = view.request("POST", path, body | {"dry_run": dry_run}, end_user=end_user)
    if dry_run:
        try:
            link.require_access(context.project, link.connection.fair)
            return decision_of(link.ask(request, http_api.DecisionResponse, link.connection.fair))
        except ServerError as error:
            return Decision(Ruling.HELD, f"{error} The note would wait in the outbox.", is_change=False)
    decided = link.ask_or_keep(request, http_api.DecisionResponse, context.project)
    return waiting() if decided is None else decision_of(decided)


def decision_of(decided: http_api.DecisionResponse) -> Decision:
    return Decision(decided.decision, decided.reason, decided.record, decided.is_change)


def waiting() -> Decision:
    return Decision(Ruling.HELD, _WAITING, is_change=False)


def _redacted(event: Event | CiResult, *, without: str) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(event)
    return {name: redact_value(value) for name, value in fields.items() if name != without}
