"""Routes for memory as a whole: identity, projects, statistics, forgetting, export and import."""

from collections.abc import AsyncIterator, Iterator
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import anyio
from fastapi import Depends, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool

from hardwon.core import http_api
from hardwon.core.caller import END_USER_MARK, Role
from hardwon.core.errors import LogError
from hardwon.flows.curating.export_import import Counts
from hardwon.flows.curating.forgetting import Erased
from hardwon.flows.curating.merge_projects import Merged
from hardwon.flows.effectiveness.statistics import Stats
from hardwon.flows.learning.rebuilding import Rebuilt
from hardwon.server.responses import Json
from hardwon.server.route_dependencies import AnyMemory, TheService, router

routes = router("projects")
_JSON_LINES = "application/x-ndjson"
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_FILE_BODY = {"required": True, "content": {"application/octet-stream": _BYTES}}


def _temporary_file() -> Iterator[Path]:
    """Yield a temporary path. Exports go through a file so that a slow client holds no transaction open."""
    with TemporaryDirectory(prefix="hardwon-") as folder:
        yield Path(folder) / "memory.jsonl"


TemporaryFile = Annotated[Path, Depends(_temporary_file)]


@routes.get("/whoami", response_model=http_api.WhoamiResponse)
def whoami(memory: AnyMemory) -> Response:
    """Return the caller that the token belongs to."""
    return Json(http_api.WhoamiResponse(memory.caller, memory.project or None, version("hardwon")))


@routes.get("/projects", response_model=dict[str, int])
def list_projects(memory: AnyMemory) -> Response:
    """List the projects, each with its number of runs."""
    return Json(memory.runs.projects())


@routes.post("/projects/merge", response_model=Merged)
def merge_projects(memory: AnyMemory, body: http_api.MergeRequest) -> Response:
    """Move everything from one project into another. The old id then refers to the new project."""
    return Json(memory.merge_projects(**vars(body)))


@routes.post("/rebuild", response_model=Rebuilt)
def rebuild(memory: AnyMemory) -> Response:
    """Derive the learned records of every project again from the stored runs."""
    return Json(memory.rebuild())


@routes.get("/stats", response_model=Stats)
def show_stats(
    memory: AnyMemory,
    since: Annotated[str | None, Query(description="Such as 7d.")] = None,
    all_projects: bool = False,
) -> Response:
    """Return statistics on what the caller's agents were told, and its effect. An administrator gets everybody's."""
    return Json(memory.stats(since=since, all_projects=all_projects or not memory.project))


@routes.post("/forget", response_model=Erased)
def forget(service: TheService, memory: AnyMemory, body: http_api.ForgetRequest) -> Response:
    """Erase a record, a run, a project or a user for good. For an application, `user` is one of its end users."""
    caller, fields = memory.caller, dict(vars(body))
    if caller.is_application and body.user is not None:
        memory = service.memory(caller, memory.project, body.user.removeprefix(caller.user + END_USER_MARK))
        fields["user"] = memory.caller.user
    return Json(memory.forget(**fields))


@routes.get("/export", response_class=FileResponse, responses={200: {"content": {_JSON_LINES: _BYTES}}})
def export(memory: AnyMemory, path: TemporaryFile) -> Response:
    """Export everything that the caller can access, in all of the token's projects, as JSON Lines."""
    memory.export(path)
    return FileResponse(path, media_type=_JSON_LINES, filename=path.name)


@routes.post("/import", response_model=Counts, openapi_extra={"requestBody": _FILE_BODY})
async def import_export(request: Request, memory: AnyMemory, path: TemporaryFile, review: bool = False) -> Response:
    """Import an export, either completely or not at all. With `review`, its active records wait for approval."""
    memory.caller.require(Role.ADMIN)
    await _save(request.stream(), path)
    try:
        return Json(await run_in_threadpool(memory.import_, path, review=review))
    except LogError as error:
        raise LogError(str(error).replace(str(path), "the export")) from error


async def _save(chunks: AsyncIterator[bytes], path: Path) -> None:
    async with await anyio.open_file(path, "wb") as file:
        async for chunk in chunks:
            await file.write(chunk)
