"""Routes for stored runs, and for the chat model's work on them."""

from datetime import date

from fastapi import Response

from hardwon.core import http_api
from hardwon.core.caller import Role
from hardwon.core.model_spending import Spending
from hardwon.flows.learning.report import Report
from hardwon.server.responses import Json
from hardwon.server.route_dependencies import AnyMemory, ProjectMemory, router
from hardwon.store import StoredRun
from hardwon.store.runs import ListedRun

routes = router("runs")


@routes.get("/runs", response_model=list[ListedRun])
def list_runs(memory: AnyMemory, all_projects: bool = False, limit: int = 50, offset: int = 0) -> Response:
    """Return a page of runs, newest first. Without a project, list those of all the token's projects."""
    return Json(memory.runs.latest(all_projects=all_projects or not memory.project, limit=limit, offset=offset))


@routes.get("/runs/{name:path}", response_model=StoredRun)
def show_run(memory: AnyMemory, name: str) -> Response:
    """Return a run by its id, a prefix of its id, the id that it was learned with, or its benchmark instance."""
    return Json(memory.runs.get(name))


@routes.patch("/runs/{name:path}", response_model=http_api.RecordsResponse)
def grade_run(memory: AnyMemory, name: str, body: http_api.GradeRequest) -> Response:
    """Set a run's outcome, and return the records that this changed."""
    return Json(http_api.RecordsResponse(memory.runs.grade(name, body.outcome)))


@routes.get("/lessons", response_model=http_api.LessonsResponse)
def show_backlog(memory: AnyMemory) -> Response:
    """List the caller's runs that are waiting for the server's chat model."""
    return Json(http_api.LessonsResponse(memory.lessons.waiting(), memory.lessons.recipe()))


@routes.post("/lessons/distill", response_model=Report)
def distill_lessons(memory: ProjectMemory, body: http_api.DistillRequest) -> Response:
    """Have the chat model write the lessons that the caller's runs lack."""
    memory.caller.require(Role.WRITER)
    return Json(memory.lessons.distill(**vars(body)))


@routes.post("/lessons/audit", response_model=Report)
def audit_artifacts(memory: ProjectMemory, body: http_api.SpendRequest) -> Response:
    """Have the chat model revise the notes on the project's artifacts, using everybody's runs."""
    memory.caller.require(Role.REVIEWER)
    return Json(memory.revise_artifact_notes(**vars(body)))


@routes.get("/spending", response_model=list[Spending])
def list_spending(memory: AnyMemory, since: date | None = None) -> Response:
    """List the caller's calls to models. An administrator gets everybody's."""
    return Json(memory.lessons.spending(since))
