"""What a request passes before any route sees it: its token, its rate and its size."""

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
from hardwon.server.responses import failure
from hardwon.server.service import Service

MCP_PATH = "/mcp"


class RequestGuard:
    """It goes by the path, so no route can forget to ask for a token, and no body is read for a stranger."""

    def __init__(self, app: ASGIApp, service: Service, limits: RequestLimits) -> None:
        self._app, self._service, self._limits = app, service, limits
        self._sizes = {f"{PREFIX}/runs": limits.upload_bytes, f"{PREFIX}/import": limits.import_bytes}
        self._rates = FixedWindowRateLimiter(MemoryStorage())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, path = Request(scope), scope["path"]
        if refusal := await self._admit(request):
            return await refusal(scope, receive, send)
        most = self._sizes.get(path, self._limits.body_bytes)
        too_large = f"The request is larger than the {most:,} bytes that this server takes at {path}."
        declared = request.headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > most:
            return await failure(TooLargeError(too_large))(scope, receive, send)
        return await self._app(scope, _bounded(receive, most, too_large), send)

    async def _admit(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if path.startswith((f"{PREFIX}/", MCP_PATH)):
            return await self._identify(request)
        if (request.method, path) != ("POST", SIGN_IN_PATH):
            return None
        if refusal := self._count(self._limits.sign_ins_per_minute, "sign-in", _address(request)):
            wait = refusal.headers["Retry-After"]
            message = f"There have been too many attempts to sign in. Try again in {wait} s."
            return problem_page(refusal.status_code, message, {"Retry-After": wait})
        return None

    async def _identify(self, request: Request) -> Response | None:
        """Notes the caller in the request's state, or else gives the refusal."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        try:
            if scheme.lower() != "bearer" or not token.strip():
                raise TokenError("This needs a token, in the header `Authorization: Bearer TOKEN`.")
            request.state.caller = caller = await run_in_threadpool(self._service.authenticate, token)
        except TokenError as error:
            return self._count(self._limits.refusals_per_minute, "address", _address(request)) or failure(error)
        except StoreError as error:
            return failure(error)
        return self._count(self._limits.requests_per_minute, "user", digest(caller.organization, caller.user))

    def _count(self, most: int, *who: str) -> Response | None:
        rate = RateLimitItemPerMinute(most)
        if self._rates.hit(rate, *who):
            return None
        wait = max(math.ceil(self._rates.get_window_stats(rate, *who).reset_time - time.time()), 1)
        error = RateError(f"That is more than {most:,} requests in a minute. Try again in {wait} s.")
        return failure(error, {"Retry-After": str(wait)})


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _bounded(receive: Receive, most: int, complaint: str) -> Receive:
    """A body that is sent in chunks declares no length."""
    received = 0

    async def counted() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > most:
            # FastAPI turns any other exception into a 400 while it reads a body.
            raise HTTPException(413, complaint)
        return message

    return counted
