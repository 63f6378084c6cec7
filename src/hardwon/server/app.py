"""Assemble the server as one ASGI application."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, nullcontext
from importlib.metadata import version

from fastapi import FastAPI
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp
from starlette.routing import Route

from hardwon.server import health_and_metrics, mcp, pages
from hardwon.server.host_check import HostCheck
from hardwon.server.jobs import Jobs
from hardwon.server.middleware import MCP_PATH, RequestGuard
from hardwon.server.request_limits import RequestLimits
from hardwon.server.responses import add_error_handlers
from hardwon.server.routes import briefings, notes, projects, records, replica_sync, runs, uploads
from hardwon.server.service import Service

_ROUTE_MODULES = (briefings, notes, records, runs, uploads, projects, replica_sync)
_DESCRIPTION = "Experience memory for a team's agents. The token says who is calling; the query names the project."


def create_app(
    service: Service, limits: RequestLimits | None = None, *, hosts: Iterable[str] = (), works: bool = True
) -> FastAPI:
    """Return the server's application.

    `hosts` are the names that it answers to, besides `localhost` and any IP address. If `works` is false, it only
    accepts uploads, and other processes learn them.
    """
    limits, metrics = limits or RequestLimits(), health_and_metrics.Metrics(service.store)
    sessions = mcp.sessions(service, limits)
    jobs = Jobs(service.store, service.settings, service.embedding)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with sessions.run():
            with jobs.working() if works else nullcontext():
                yield

    # FastAPI's documentation pages are turned off because they load scripts from a CDN.
    app = FastAPI(
        title="hardwon",
        version=version("hardwon"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.service, app.state.limits, app.state.metrics = service, limits, metrics
    app.state.jobs = jobs
    for module in _ROUTE_MODULES:
        app.include_router(module.routes)
    app.include_router(health_and_metrics.routes(service, metrics))
    # Only POST: a stateless server has nothing to stream on a GET, and the protocol says to refuse it.
    app.router.routes.append(Route(MCP_PATH, StreamableHTTPASGIApp(sessions), methods=["POST"]))
    pages.mount(app, service)
    add_error_handlers(app, pages.error_page)
    app.add_middleware(RequestGuard, service=service, limits=limits)
    app.add_middleware(HostCheck, hosts=hosts)
    app.add_middleware(health_and_metrics.MetricsMiddleware, metrics=metrics)
    return app
