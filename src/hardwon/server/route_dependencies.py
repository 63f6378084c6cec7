"""The router factory, and the FastAPI dependencies that give a route the caller's context or memory."""

import json
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from hardwon.core.caller import Caller
from hardwon.core.errors import UsageError
from hardwon.core.http_api import ERRORS, PREFIX, Problem
from hardwon.flows.context import Context
from hardwon.memory import Memory
from hardwon.server.service import Service, memory_of

# Names are indexed, and PostgreSQL takes no more than about 2,700 bytes in one entry of an index.
_MAX_NAME_LENGTH = 300
_Project = Annotated[
    str | None,
    Query(max_length=_MAX_NAME_LENGTH, description="A project's id or git remote. Default: the token's only project."),
]
_EndUser = Annotated[
    str | None, Query(max_length=_MAX_NAME_LENGTH // 2, description="The person whom an application is serving.")
]


class _JsonRequest(Request):
    async def json(self) -> Any:
        """Parse the body with msgspec. Python's parser accepts NaN and lone surrogates, which no store can hold."""
        try:
            return msgspec.json.decode(await self.body())
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise json.JSONDecodeError(str(error), "", 0) from error


class _Route(APIRoute):
    """A route that parses every body as JSON, whatever its content type."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_json(request: Request) -> Response:
            # `curl -d` labels any body as a form. Ignoring the label allows no CSRF, since browsers never add the token
            # themselves.
            others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
            request.scope["headers"] = [*others, (b"content-type", b"application/json")]
            return await handle(_JsonRequest(request.scope, request.receive))

        return handle_as_json


def router(tag: str) -> APIRouter:
    """Return a router for a group of API routes, with the API's prefix and its documented errors."""
    return APIRouter(
        prefix=PREFIX,
        tags=[tag],
        route_class=_Route,
        # This only documents the token in OpenAPI. RequestGuard has already checked it.
        dependencies=[Depends(HTTPBearer(auto_error=False, scheme_name="token"))],
        responses={status: {"model": Problem} for status, _ in ERRORS.values()},
        generate_unique_id_function=lambda route: route.name,
    )


def project_of(caller: Caller, given: str | None) -> str:
    """Return the given project, or else the token's only one. Return "" if there is neither."""
    if given is not None and not given.strip():
        raise UsageError("The project is empty; give its id or its git remote.")
    return given or (caller.projects[0] if caller.projects and len(caller.projects) == 1 else "")


def require_project(context: Context) -> Context:
    """Return the context, or raise UsageError if it has no project."""
    if not context.project:
        raise UsageError("Name the project, as in ?project=acme/shop. This token is for more than one.")
    return context


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def _context(request: Request, project: _Project = None, end_user: _EndUser = None) -> Context:
    service: Service = request.app.state.service
    return service.context(request.state.caller, project_of(request.state.caller, project), end_user)


TheService = Annotated[Service, Depends(_service)]
AnyContext = Annotated[Context, Depends(_context)]
"""The caller's context, for routes that do not require a project."""


async def _project_context(context: AnyContext) -> Context:
    return require_project(context)


ProjectContext = Annotated[Context, Depends(_project_context)]


async def _any_memory(context: AnyContext) -> Memory:
    return memory_of(context)


async def _project_memory(context: ProjectContext) -> Memory:
    return memory_of(context)


AnyMemory = Annotated[Memory, Depends(_any_memory)]
ProjectMemory = Annotated[Memory, Depends(_project_memory)]
