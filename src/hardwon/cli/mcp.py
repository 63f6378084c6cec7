"""The command that serves memory to any agent: mcp."""

import threading
from contextlib import ExitStack
from functools import cache

from hardwon import Memory
from hardwon.cli.open_memory import current_login
from hardwon.cli.options import Project
from hardwon.cli.output import warn_only_once
from hardwon.flows.advising.task import new_id


def mcp(project: Project = None) -> None:
    """Serve memory to an agent over the Model Context Protocol, on standard input and output."""
    from hardwon.agents.mcp_server import Request, build_server

    # The protocol names no conversation, and clients start a server for each one or for several.
    conversation, lock = new_id(), threading.Lock()
    with ExitStack() as stack:
        # Opened on first use, so that a fault reaches the model with its cause and is tried again at the next call.
        # It is opened anew once the login has changed, so that a project that was opted out stays here at once.
        opened = cache(lambda login: stack.enter_context(Memory.open(project=project)))

        def memory_for(request: Request) -> Memory:
            with lock:
                return opened(current_login())

        warn_only_once()
        build_server(memory_for, lambda request: conversation).run()
