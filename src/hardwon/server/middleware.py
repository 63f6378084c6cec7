"""Middleware that checks a request's token, rate and size before any route sees it."""

import math
import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hardwon.core.errors import StoreError, TokenError
from hardwon.core.hashing import digest
from hardwon.core.http_api import PREFIX, RateError, TooLargeError
from hardwon.server.pages.rendering import problem_page
from hardwon.server.pages.routes import SIGN_IN_PATH
from hardwon.server.request_limits import RequestLimits
from hardwon.server.responses import error_response
from hardwon.server.service import Service

MCP_PATH = "/mcp"


class RequestGuard:
    """Middleware that authenticates requests and enforces `RequestLimits`.

    It decides by path, so no route can forget to require a token, and the body of an unauthenticated API request is
    never read.
    """

    def __init__(self, app: ASGIApp, service: Service, limits: RequestLimits) -> None:
        self._app, self._service, self._limits = app, service, limits
        self._max_bytes_by_path = {f"{PREFIX}/runs": limits.upload_bytes, f"{PREFIX}/import": limits.import_bytes}
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, path = Request(scope), scope["path"]
        if refusal := await self._check_access(request):
            return await refusal(scope, receive, send)
        max_bytes = self._max_bytes_by_path.get(path, self._limits.body_bytes)
        too_large = f"The request is larger than the {max_bytes:,} bytes that this server takes at {path}."
        declared = request.headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > max_bytes:
            return await error_response(TooLargeError(too_large))(scope, receive, send)
        return await self._app(scope, _limit_body(receive, max_bytes, too_large), send)

    async def _check_access(self, request: Request) -> Response | None:
        """Authenticate an API request, or rate-limit a sign-in. Return the error response if it is refused."""
        path = request.scope["path"]
        if path.startswith((f"{PREFIX}/", MCP_PATH)):
            return await self._authenticate(request)
        if (request.method, path) != ("POST", SIGN_IN_PATH):
            return None
        if refusal := self._rate_limit(self._limits.sign_ins_per_minute, "sign-in", _client_address(request)):
            wait = refusal.headers["Retry-After"]
            message = f"There have been too many attempts to sign in. Try again in {wait} s."
            return problem_page(refusal.status_code, message, {"Retry-After": wait})
        return None

    async def _authenticate(self, request: Request) -> Response | None:
        """Put the token's caller in the request's state. Return the error response if the request is refused."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        try:
            if scheme.lower() != "bearer" or not token.strip():
                raise TokenError("This needs a token, in the header `Authorization: Bearer TOKEN`.")
            request.state.caller = caller = await run_in_threadpool(self._service.authenticate, token)
        except TokenError as error:
            return self._rate_limit(
                self._limits.refusals_per_minute, "address", _client_address(request)
            ) or error_response(error)
        except StoreError as error:
            return error_response(error)
        return self._rate_limit(self._limits.requests_per_minute, "user", digest(caller.organization, caller.user))

    def _rate_limit(self, per_minute: int, *key: str) -> Response | None:
        """Count a request under `key`. Return a 429 response if that exceeds the limit, and otherwise None."""
        rate = RateLimitItemPerMinute(per_minute)
        if self._limiter.hit(rate, *key):
            return None
        wait = max(math.ceil(self._limiter.get_window_stats(rate, *key).reset_time - time.time()), 1)
        error = RateError(f"That is more than {per_minute:,} requests in a minute. Try again in {wait} s.")
        return error_response(error, {"Retry-After": str(wait)})


def _client_address(request: Request) -> str:
    return request.client.host if request.client else ""


def _limit_body(receive: Receive, max_bytes: int, error_message: str) -> Receive:
    """Wrap `receive` so that it fails after `max_bytes`. A chunked body declares no length to check in advance."""
    received = 0

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            # FastAPI turns any other exception into a 400 while it reads a body.
            raise HTTPException(413, error_message)
        return message

    return counted
