"""The `ui` command, which shows this machine's memory in a browser."""

import sys
import threading
import webbrowser
from contextlib import closing, suppress
from typing import Annotated
from urllib.parse import urlencode

import typer

from hardwon import Memory
from hardwon.cli.open_memory import current_login
from hardwon.cli.options import Project
from hardwon.cli.output import say, warn
from hardwon.core.home_directory import default_home
from hardwon.core.optional_dependencies import requiring_extra
from hardwon.core.settings import Settings
from hardwon.store import open_store


def ui(
    project: Project = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 0,
    browser: Annotated[bool, typer.Option(help="Open the link in a browser, as well as printing it.")] = True,
) -> None:
    """Browse, review and correct your memory in a web browser.

    It shows this machine's store. A team's pages are on its server.
    """
    with requiring_extra("server", "`hardwon ui`"):
        from hardwon.server.listening import listen, server_of, url_of
        from hardwon.server.pages import LocalSignIn, local_app
        from hardwon.server.service import Service

    home = default_home()
    settings = Settings.load(home)
    with (
        Memory.open(home, project=project, settings=settings, use_login=False) as local_memory,
        closing(open_store(home, settings)) as store,
        listen("127.0.0.1", port) as listener,
    ):
        sign_in_method = LocalSignIn(Service(store, settings), local_memory)
        is_known = any(count.scope_id == local_memory.project for count in local_memory.records.counts())
        first_page = {"next": f"/?{urlencode({'project': local_memory.project})}"} if project or is_known else {}

        def link(token: str) -> str:
            return f"{url_of(listener)}/sign-in?{urlencode({'token': token, **first_page})}"

        if login := current_login():
            warn(f"Your team's pages, with the projects that you share, are at {login.url}/")
        warn("This machine's memory is at the link below. Whoever has it can change it. Ctrl-C stops the pages.")
        say(link(sign_in_method.token))
        sys.stdout.flush()
        if browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(link(sign_in_method.ticket()),), daemon=True).start()
        with suppress(KeyboardInterrupt):
            server_of(local_app(sign_in_method)).run([listener])
