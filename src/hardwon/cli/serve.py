"""The `serve` command, which runs a team's server."""

from contextlib import closing, suppress
from typing import Annotated

import typer

from hardwon.cli.output import warn
from hardwon.core.errors import UsageError
from hardwon.core.home_directory import default_home
from hardwon.core.optional_dependencies import requiring_extra
from hardwon.core.settings import Settings
from hardwon.server.request_limits import MEGABYTE, RequestLimits
from hardwon.store import open_store

_DEFAULT_LIMITS = RequestLimits()


def serve(
    port: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=65535, envvar="HARDWON_PORT", help="The port to listen on. 0 picks a free one."
        ),
    ] = 8765,
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS", envvar="HARDWON_HOST", help="The address to listen on. 0.0.0.0 means every interface."
        ),
    ] = "127.0.0.1",
    public_host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            envvar="HARDWON_PUBLIC_HOST",
            help="A host name that clients use to reach the server. Repeatable.",
        ),
    ] = None,
    no_worker: Annotated[
        bool,
        typer.Option(
            "--no-worker",
            envvar="HARDWON_NO_WORKER",
            help="Do not learn uploads in this process; leave them to `hardwon worker`.",
        ),
    ] = False,
    max_body_mb: Annotated[
        float,
        typer.Option(
            metavar="MB", min=0.001, max=1e6, envvar="HARDWON_MAX_BODY_MB", help="The maximum size of a request's body."
        ),
    ] = _DEFAULT_LIMITS.body_bytes / MEGABYTE,
    max_upload_mb: Annotated[
        float,
        typer.Option(
            metavar="MB", min=0.001, max=1e6, envvar="HARDWON_MAX_UPLOAD_MB", help="The maximum size of an upload."
        ),
    ] = _DEFAULT_LIMITS.upload_bytes / MEGABYTE,
    max_import_mb: Annotated[
        float,
        typer.Option(
            metavar="MB", min=0.001, max=1e6, envvar="HARDWON_MAX_IMPORT_MB", help="The maximum size of an import."
        ),
    ] = _DEFAULT_LIMITS.import_bytes / MEGABYTE,
    rate: Annotated[
        int,
        typer.Option(
            metavar="N", min=1, envvar="HARDWON_RATE", help="The maximum number of requests per user per minute."
        ),
    ] = _DEFAULT_LIMITS.requests_per_minute,
) -> None:
    """Run a team's server: the HTTP API, MCP and web pages.

    Every caller needs a token.
    """
    with requiring_extra("server", "The server"):
        from hardwon.server.app import create_app
        from hardwon.server.host_check import LOOPBACK
        from hardwon.server.listening import listen, server_of, url_of
        from hardwon.server.logging_setup import set_up_logging
        from hardwon.server.service import Service

    limits = RequestLimits(
        body_bytes=round(max_body_mb * MEGABYTE),
        upload_bytes=round(max_upload_mb * MEGABYTE),
        import_bytes=round(max_import_mb * MEGABYTE),
        requests_per_minute=rate,
    )
    home = default_home()
    settings = Settings.load(home)
    if no_worker and not settings.database_url:
        raise UsageError("On SQLite the server itself learns. --no-worker needs HARDWON_DATABASE_URL.")
    with closing(open_store(home, settings)) as store, listen(host, port) as listener:
        set_up_logging()
        service = Service(store, settings)
        app = create_app(service, limits, hosts=[host, *(public_host or ())], works=not no_worker)
        warn(f"Serving {store.name} at {url_of(listener)}")
        if not service.tokens.list():
            warn("Nobody has a token yet. Make one with `hardwon token create`.")
        if host not in LOOPBACK:
            warn("Tokens travel unencrypted over plain HTTP; put a proxy with TLS in front.")
            if not public_host:
                warn("A client that calls this server by name is refused until you give that with --public-host.")
        # uvicorn shuts down gracefully, and then raises the signal again.
        with suppress(KeyboardInterrupt):
            server_of(app).run([listener])
