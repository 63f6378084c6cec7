"""The names by which a browser may reach the server."""

from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK = ("localhost", "127.0.0.1", "::1")


class HostCheck:
    """Against DNS rebinding, by which a page from elsewhere has its own name lead to this server."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str] = (), exempt: tuple[str, ...] = ()) -> None:
        """Loopback's names are always known. Paths that begin with one of `exempt` answer to any name."""
        self._app, self._exempt = app, exempt
        self._hosts = {*LOOPBACK, *map(_name, hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_checked = scope["type"] == "http" and not scope["path"].startswith(self._exempt)
        if is_checked and _name(Headers(scope=scope).get("host", "")) not in self._hosts:
            advice = "This server does not go by that name. Whoever runs it can add one with --public-host NAME."
            return await PlainTextResponse(advice, 400)(scope, receive, send)
        return await self._app(scope, receive, send)


def _name(host: str) -> str:
    """Without its port, and an IPv6 address without its brackets."""
    host = host.strip().lower()
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return host.partition(":")[0] if host.count(":") == 1 else host
