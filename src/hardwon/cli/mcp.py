"""The `mcp` command, which serves memory to any agent."""

import threading
from contextlib import ExitStack
from functools import cache

from hardwon import Memory
from hardwon.cli.open_memory import current_login
from hardwon.cli.options import Project
from hardwon.cli.output import stop_log_propagation
from hardwon.flows.advising.task import new_id


def mcp(project: Project = None) -> None:
    """Run the MCP server on standard input and output.

    It serves memory to any agent that speaks the Model Context Protocol.
    """
    from hardwon.agents.mcp_server import Request, build_server

    # MCP has no conversation id, so this process counts as one conversation, even if a client uses it for several.
    conversation, lock = new_id(), threading.Lock()
    with ExitStack() as stack:
        # Memory is opened on first use, so that an error reaches the model with its cause and the next call retries.
        # It is reopened when the login changes, so that `unshare` takes effect at once.
        opened = cache(lambda login: stack.enter_context(Memory.open(project=project)))

        def memory_for(request: Request) -> Memory:
            with lock:
                return opened(current_login())

        stop_log_propagation()
        build_server(memory_for, lambda request: conversation).run()
