"""The command that serves memory to a team: serve."""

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

_USUAL = RequestLimits()


def serve(
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, envvar="HARDWON_PORT", help="0 is any free one.")
    ] = 8765,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", envvar="HARDWON_HOST", help="Where to listen; 0.0.0.0 is everywhere.")
    ] = "127.0.0.1",
    public_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", envvar="HARDWON_PUBLIC_HOST", help="A name by which the server is reached."),
    ] = None,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", envvar="HARDWON_NO_WORKER", help="Leave learning to `hardwon worker`.")
    ] = False,
    max_body_mb: Annotated[
        float, typer.Option(metavar="MB", min=0.001, max=1e6, envvar="HARDWON_MAX_BODY_MB", help="Of a request.")
    ] = _USUAL.body_bytes / MEGABYTE,
    max_upload_mb: Annotated[
        float, typer.Option(metavar="MB", min=0.001, max=1e6, envvar="HARDWON_MAX_UPLOAD_MB", help="Of an upload.")
    ] = _USUAL.upload_bytes / MEGABYTE,
    max_import_mb: Annotated[
        float, typer.Option(metavar="MB", min=0.001, max=1e6, envvar="HARDWON_MAX_IMPORT_MB", help="Of an import.")
    ] = _USUAL.import_bytes / MEGABYTE,
    rate: Annotated[
        int, typer.Option(metavar="N", min=1, envvar="HARDWON_RATE", help="The most requests of a user in a minute.")
    ] = _USUAL.requests_per_minute,
) -> None:
    """Serve memory to a team: the HTTP API, MCP and the web pages. Every caller needs a token."""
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
        # uvicorn shuts down in good order, and then raises the signal again.
        with suppress(KeyboardInterrupt):
            server_of(app).run([listener])
