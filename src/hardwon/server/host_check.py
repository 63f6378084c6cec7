"""The names by which the server may be reached."""

from collections.abc import Iterable
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from hardwon.core.http_api import HostError
from hardwon.server.responses import failure

LOOPBACK = ("localhost", "127.0.0.1", "::1")


class HostCheck:
    """Against DNS rebinding, by which a page from elsewhere has its own name lead to this server.

    That takes a name, so a probe that gives an address, or no host at all, is let through.
    """

    def __init__(self, app: ASGIApp, hosts: Iterable[str] = ()) -> None:
        self._app = app
        self._names = {"", *LOOPBACK, *map(_name, hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = _name(Headers(scope=scope).get("host", "")) if scope["type"] == "http" else ""
        if name in self._names or _is_address(name):
            return await self._app(scope, receive, send)
        advice = "Whoever runs it can add that with `hardwon serve --public-host NAME`, or in HARDWON_PUBLIC_HOST."
        return await failure(HostError(f"This server does not go by the name {name}. {advice}"))(scope, receive, send)


def _name(host: str) -> str:
    """Of a host or a URL: without its port or a final dot, and an IPv6 address without its brackets."""
    host = host.strip().lower().removeprefix("http://").removeprefix("https://").partition("/")[0]
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return (host.partition(":")[0] if host.count(":") == 1 else host).removesuffix(".")


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
