"""Values and errors as HTTP answers."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from hardwon.core.errors import HardwonError, ServerError, StoreError, UsageError
from hardwon.core.http_api import ERRORS, PREFIX, FaultError, Problem

logger = logging.getLogger("hardwon")
# uvicorn drops the connection after a fault, and a client that is not told loses its next request too.
_USUAL_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 500: {"Connection": "close"}, 503: {"Retry-After": "5"}}
_NAMES = {status: name for name, (status, _) in ERRORS.items()}
_MOST_FAULTS = 5
_PROGRAMS_PATHS = (PREFIX, "/mcp", "/healthz", "/readyz", "/metrics", "/openapi.json")


class Json(Response):
    """Encoded as the command line's `--json` is, and as the client decodes it."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


def for_clients(error: HardwonError) -> HardwonError:
    """A store's error names a path or a host of the server's, so it goes to the log instead."""
    if not isinstance(error, StoreError):
        return error
    logger.error("%s", error)
    return ServerError("The server cannot use its store just now, and its log says why. Try again later.")


def failure(error: HardwonError, headers: Mapping[str, str] | None = None) -> Response:
    error = for_clients(error)
    name = next((name for name, (_, kind) in ERRORS.items() if isinstance(error, kind)), "unavailable")
    return _problem(ERRORS[name][0], name, str(error), headers)


def explain_errors(app: FastAPI, as_page: Callable[[Request, Exception], Response]) -> None:
    """Programs are answered in JSON, and people by `as_page`."""

    @app.exception_handler(HardwonError)
    async def ours(request: Request, error: HardwonError) -> Response:
        return failure(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        faults = "; ".join(map(_explained, error.errors()[:_MOST_FAULTS]))
        return failure(UsageError(f"{faults}. /openapi.json describes the request."))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        if not _is_from_program(request):
            return as_page(request, error)
        return _problem(error.status_code, _NAMES.get(error.status_code, "usage"), error.detail, error.headers)

    @app.exception_handler(Exception)
    async def unforeseen(request: Request, error: Exception) -> Response:
        # Starlette raises it again once this is sent, and so it reaches the log.
        if not _is_from_program(request):
            return as_page(request, error)
        return failure(FaultError("The server has a fault, and its log says where."))


def _is_from_program(request: Request) -> bool:
    """A client that was given a wrong path for the server still names the API, and must be able to read the answer."""
    path = request.scope["path"]
    return f"{PREFIX}/" in path or path.startswith(_PROGRAMS_PATHS) or "json" in request.headers.get("accept", "")


def _explained(fault: Mapping[str, Any]) -> str:
    """Without the value, which may be long, or secret."""
    if fault["type"] == "json_invalid":
        return f"The body is not valid JSON: {fault['ctx']['error']}"
    what = "there is no such field" if fault["type"] == "unexpected_keyword_argument" else fault["msg"]
    return f"{'.'.join(map(str, fault['loc']))}: {what}"


def _problem(status: int, name: str, message: str, headers: Mapping[str, str] | None = None) -> Response:
    problem = Problem(name, message.encode("utf-8", "replace").decode())
    return Json(problem, status, {**_USUAL_HEADERS.get(status, {}), **(headers or {})})
