"""Stored runs, and what the chat model makes of them."""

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
    """A page of the runs, the latest first. With no project, those of all of the token's."""
    return Json(memory.runs.latest(all_projects=all_projects or not memory.project, limit=limit, offset=offset))


@routes.get("/runs/{name:path}", response_model=StoredRun)
def show_run(memory: AnyMemory, name: str) -> Response:
    """By its id, the beginning of its id, the id that it was learned with, or its benchmark instance."""
    return Json(memory.runs.get(name))


@routes.patch("/runs/{name:path}", response_model=http_api.RecordsResponse)
def grade_run(memory: AnyMemory, name: str, body: http_api.GradeRequest) -> Response:
    """Attaches an outcome to a run, and gives the records that this changed."""
    return Json(http_api.RecordsResponse(memory.runs.grade(name, body.outcome)))


@routes.get("/lessons", response_model=http_api.LessonsResponse)
def show_backlog(memory: AnyMemory) -> Response:
    """The caller's runs that wait for the server's chat model."""
    return Json(http_api.LessonsResponse(memory.lessons.waiting(), memory.lessons.recipe()))


@routes.post("/lessons/distill", response_model=Report)
def distill_lessons(memory: ProjectMemory, body: http_api.DistillRequest) -> Response:
    """Makes the lessons that the caller's runs lack."""
    memory.caller.require(Role.WRITER)
    return Json(memory.lessons.distill(**vars(body)))


@routes.post("/lessons/audit", response_model=Report)
def audit_artifacts(memory: ProjectMemory, body: http_api.SpendRequest) -> Response:
    """Has the chat model go over what was written of the project's artifacts, from anybody's runs."""
    memory.caller.require(Role.REVIEWER)
    return Json(memory.revise_artifact_notes(**vars(body)))


@routes.get("/spending", response_model=list[Spending])
def list_spending(memory: AnyMemory, since: date | None = None) -> Response:
    """The caller's calls to models. An administrator is given everybody's."""
    return Json(memory.lessons.spending(since))
