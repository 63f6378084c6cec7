"""The liveness, readiness and Prometheus endpoints, which need no token, and the metrics behind them."""

import time
from collections.abc import Iterator

from fastapi import APIRouter, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hardwon.core.caller import Caller
from hardwon.core.errors import StoreError
from hardwon.core.http_api import Problem
from hardwon.core.upload import UploadState
from hardwon.server.service import Service
from hardwon.store import Store

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}


class Metrics:
    """The server's Prometheus metrics. Every label comes from a fixed set, so none holds a tenant's name or an id."""

    def __init__(self, store: Store) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_StoreCollector(store))
        labels = ["method", "route"]
        self.requests = Counter("hardwon_requests", "Requests answered.", [*labels, "status"], registry=registry)
        self.seconds = Histogram("hardwon_request_seconds", "Time to answer a request.", labels, registry=registry)
        self.in_progress = Gauge("hardwon_requests_in_progress", "Requests being answered.", registry=registry)


class _StoreCollector(Collector):
    """Collects metrics of the whole store, which are the same on every server that shares it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            with self._store.read(Caller()) as store:
                counts = store.uploads.counts()
        except StoreError:
            counts = None
        yield GaugeMetricFamily("hardwon_store_up", "Whether the store answers.", value=counts is not None)
        if counts is not None:
            uploads = GaugeMetricFamily("hardwon_uploads", "Uploads that are kept, by state.", labels=["state"])
            for state in UploadState:
                uploads.add_metric([state], counts.get(state, 0))
            yield uploads


class MetricsMiddleware:
    """Middleware that counts and times requests."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status, started = 500, time.perf_counter()

        async def send_and_record_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            with self._metrics.in_progress.track_inprogress():
                await self._app(scope, receive, send_and_record_status)
        finally:
            method = scope["method"] if scope["method"] in _METHODS else "other"
            # Label with the route's template. A request that middleware refused has no route.
            route = getattr(scope.get("route"), "path_format", "none")
            self._metrics.requests.labels(method, route, status).inc()
            self._metrics.seconds.labels(method, route).observe(time.perf_counter() - started)


def routes(service: Service, metrics: Metrics) -> APIRouter:
    router = APIRouter(tags=["health"], generate_unique_id_function=lambda route: route.name)

    @router.get("/healthz")
    async def health() -> dict[str, str]:
        """Report that the process is alive. This succeeds while the store is down, as a restart would not help."""
        return {"status": "ok"}

    @router.get("/readyz", responses={503: {"model": Problem}})
    def readiness() -> dict[str, str]:
        """Report that the store is reachable too."""
        with service.store.read(Caller()) as store:
            store.api_tokens.with_digest("")
        return {"status": "ok"}

    @router.get("/metrics", response_class=Response)
    def prometheus_metrics() -> Response:
        """Return this process's metrics in Prometheus's text format."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router
