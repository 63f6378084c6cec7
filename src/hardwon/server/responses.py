"""Turn values and errors into HTTP responses."""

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
# uvicorn closes the connection after an unhandled error. A client that is not told would lose its next request too.
_HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 500: {"Connection": "close"}, 503: {"Retry-After": "5"}}
_ERROR_NAMES = {status: name for name, (status, _) in ERRORS.items()}
_MAX_VALIDATION_ERRORS = 5
_API_PATHS = (PREFIX, "/mcp", "/healthz", "/readyz", "/metrics", "/openapi.json")


class Json(Response):
    """A JSON response, encoded with msgspec to match the command line's `--json` and the client's decoder."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content)


def hide_store_details(error: HardwonError) -> HardwonError:
    """Return the error that a client may see. A store error names a server path or host, so it is only logged."""
    if not isinstance(error, StoreError):
        return error
    logger.error("%s", error)
    return ServerError("The server cannot use its store just now, and its log says why. Try again later.")


def error_response(error: HardwonError, headers: Mapping[str, str] | None = None) -> Response:
    """Return the JSON response for an error, with the status code of its type."""
    error = hide_store_details(error)
    name = next((name for name, (_, kind) in ERRORS.items() if isinstance(error, kind)), "unavailable")
    return _problem_response(ERRORS[name][0], name, str(error), headers)


def add_error_handlers(app: FastAPI, as_page: Callable[[Request, Exception], Response]) -> None:
    """Install the exception handlers. API clients get JSON, and browsers get the page that `as_page` returns."""

    @app.exception_handler(HardwonError)
    async def on_hardwon_error(request: Request, error: HardwonError) -> Response:
        return error_response(error)

    @app.exception_handler(RequestValidationError)
    async def on_validation_error(request: Request, error: RequestValidationError) -> Response:
        details = "; ".join(map(_describe_validation_error, error.errors()[:_MAX_VALIDATION_ERRORS]))
        return error_response(UsageError(f"{details}. /openapi.json describes the request."))

    @app.exception_handler(HTTPException)
    async def on_http_error(request: Request, error: HTTPException) -> Response:
        if not _expects_json(request):
            return as_page(request, error)
        return _problem_response(
            error.status_code, _ERROR_NAMES.get(error.status_code, "usage"), error.detail, error.headers
        )

    @app.exception_handler(Exception)
    async def on_unexpected_error(request: Request, error: Exception) -> Response:
        # Starlette re-raises the error after sending this response, so it is logged.
        if not _expects_json(request):
            return as_page(request, error)
        return error_response(FaultError("The server has a fault, and its log says where."))


def _expects_json(request: Request) -> bool:
    """Return whether a request is from an API client.

    The prefix may be anywhere in the path, so that a client with a wrong base URL can still read the error.
    """
    path = request.scope["path"]
    return f"{PREFIX}/" in path or path.startswith(_API_PATHS) or "json" in request.headers.get("accept", "")


def _describe_validation_error(detail: Mapping[str, Any]) -> str:
    """Describe a validation error without the rejected value, which may be long or secret."""
    if detail["type"] == "json_invalid":
        return f"The body is not valid JSON: {detail['ctx']['error']}"
    what = "there is no such field" if detail["type"] == "unexpected_keyword_argument" else detail["msg"]
    return f"{'.'.join(map(str, detail['loc']))}: {what}"


def _problem_response(status: int, name: str, message: str, headers: Mapping[str, str] | None = None) -> Response:
    problem = Problem(name, message.encode("utf-8", "replace").decode())
    return Json(problem, status, {**_HEADERS_BY_STATUS.get(status, {}), **(headers or {})})
