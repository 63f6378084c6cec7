"""An application on a port."""

import socket

import uvicorn
from starlette.types import ASGIApp

from hardwon.core.errors import RefusedError

# Longer than clients and load balancers keep an idle connection, so that it is never we who close one in use.
_IDLE_SECONDS = 75
_GRACE_SECONDS = 20


def listen(host: str, port: int) -> socket.socket:
    """Port 0 is any free one. Requests queue up from now on."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise RefusedError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another.") from error
    # Connections inherit it. Without it an answer's body waits some 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_of(app: ASGIApp) -> uvicorn.Server:
    """Run it with `.run([listener])`. It logs no requests, since their addresses name projects and people."""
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
