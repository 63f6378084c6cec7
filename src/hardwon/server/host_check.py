"""Validate the Host header of each request."""

from collections.abc import Iterable
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from hardwon.core.http_api import HostError
from hardwon.server.responses import error_response

LOOPBACK = ("localhost", "127.0.0.1", "::1")


class HostCheck:
    """Middleware that refuses unknown host names, to prevent DNS rebinding.

    In that attack another site points its own name at this server. It needs a name, so a request with an IP address or
    no host at all, such as a health probe, is allowed.
    """

    def __init__(self, app: ASGIApp, hosts: Iterable[str] = ()) -> None:
        self._app = app
        self._names = {"", *LOOPBACK, *map(_host_name, hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = _host_name(Headers(scope=scope).get("host", "")) if scope["type"] == "http" else ""
        if name in self._names or _is_ip_address(name):
            return await self._app(scope, receive, send)
        advice = "Whoever runs it can add that with `hardwon serve --public-host NAME`, or in HARDWON_PUBLIC_HOST."
        return await error_response(HostError(f"This server does not go by the name {name}. {advice}"))(
            scope, receive, send
        )


def _host_name(host: str) -> str:
    """Return the name in a host or URL, without its port, a trailing dot or the brackets of an IPv6 address."""
    host = host.strip().lower().removeprefix("http://").removeprefix("https://").partition("/")[0]
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return (host.partition(":")[0] if host.count(":") == 1 else host).removesuffix(".")


def _is_ip_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
