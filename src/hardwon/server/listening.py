"""Open a listening socket, and serve an application on it with uvicorn."""

import socket

import uvicorn
from starlette.types import ASGIApp

from hardwon.core.errors import RefusedError

# Longer than clients and load balancers keep an idle connection, so the server never closes one that they are about to
# reuse.
_IDLE_SECONDS = 75
_GRACE_SECONDS = 20


def listen(host: str, port: int) -> socket.socket:
    """Return a listening socket, on which connections queue up at once. Port 0 picks a free port."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RefusedError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another.") from error
    # Connections inherit this. Without it a response's body waits about 40 ms for the headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_of(app: ASGIApp) -> uvicorn.Server:
    """Return a uvicorn server, to be started with `.run([listener])`.

    It has no access log, since URLs name projects and people.
    """
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        lifespan="on",
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    return uvicorn.Server(config)
