"""Routes that submit notes to the gate, and that manage checkpoints."""

from dataclasses import replace
from typing import Any

from fastapi import Response

from hardwon.core import http_api
from hardwon.core.checkpoint import Checkpoint
from hardwon.core.errors import NotFoundError
from hardwon.core.hashing import digest
from hardwon.core.note_events import CiResult, Decision, Event
from hardwon.core.times import in_utc
from hardwon.server.responses import Json
from hardwon.server.route_dependencies import ProjectMemory, router

routes = router("notes")


@routes.post("/remember", response_model=http_api.DecisionResponse)
def remember(memory: ProjectMemory, body: http_api.RememberRequest) -> Response:
    """Submit a note. A rejection is also a 200 response, with the reason."""
    return Json(_decision_response(memory.remember(**vars(body))))


@routes.post("/events", response_model=http_api.DecisionResponse)
def submit_event(memory: ProjectMemory, body: http_api.EventRequest) -> Response:
    """Submit a statement to the gate, as `maybe_write` does."""
    # Tie the witness to the user, or one user could replace what another said.
    witness = body.witness and digest(memory.caller.user, body.witness)
    fields: dict[str, Any] = {
        **vars(body),
        "witness": witness,
        "time": in_utc(body.time),
        "expires": in_utc(body.expires),
    }
    dry_run = fields.pop("dry_run")
    return Json(_decision_response(memory.maybe_write(Event(**fields), dry_run=dry_run)))


@routes.post("/builds", response_model=http_api.DecisionResponse)
def submit_build(memory: ProjectMemory, body: http_api.BuildRequest) -> Response:
    """Submit the cause of a failed CI build to the gate."""
    fields = dict(vars(body))
    dry_run = fields.pop("dry_run")
    return Json(_decision_response(memory.maybe_write(CiResult(**fields), dry_run=dry_run)))


@routes.get("/checkpoints", response_model=list[Checkpoint])
def list_checkpoints(memory: ProjectMemory) -> Response:
    """List the caller's checkpoints."""
    return Json(memory.checkpoints.list())


@routes.post("/checkpoints", response_model=Checkpoint)
def save_checkpoint(memory: ProjectMemory, checkpoint: Checkpoint) -> Response:
    """Replace the task's checkpoint, and return it as stored."""
    return Json(memory.checkpoints.save(replace(checkpoint, expires=in_utc(checkpoint.expires))))


@routes.get("/checkpoints/{task_id:path}", response_model=Checkpoint)
def load_checkpoint(memory: ProjectMemory, task_id: str) -> Response:
    """Return a task's checkpoint."""
    if checkpoint := memory.checkpoints.load(task_id):
        return Json(checkpoint)
    raise NotFoundError(f"There is no checkpoint {task_id!r}, or it has expired.")


@routes.delete("/checkpoints/{task_id:path}", response_model=list[http_api.DecisionResponse])
def finish_task(memory: ProjectMemory, task_id: str) -> Response:
    """End a task. Its confirmed constraints go to the gate, and the rest of its checkpoint is deleted."""
    return Json([_decision_response(decision) for decision in memory.checkpoints.finish(task_id)])


def _decision_response(decision: Decision) -> http_api.DecisionResponse:
    return http_api.DecisionResponse(
        decision.id, decision.decision, decision.reason, decision.record, decision.is_change
    )
