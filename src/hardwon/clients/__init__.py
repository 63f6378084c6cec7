"""The agents that hardwon has hooks for. Each is one module with a `Client`, and one entry in the table here.

The step hook imports its own client's module, so none of them may import `pathlib` or `dataclasses` at the top.
"""

from hardwon.clients.base import Client

__all__ = ["MODULES", "Client", "every", "named"]

MODULES = {
    "claude-code": "claude_code",
    "codex": "codex",
    "gemini-cli": "gemini_cli",
    "copilot-cli": "copilot_cli",
    "opencode": "opencode",
    "pi": "pi",
    "cursor": "cursor",
}


def named(name: str) -> Client:
    client: Client = __import__(f"{__name__}.{MODULES[name]}", fromlist=["CLIENT"]).CLIENT
    return client


def every() -> list[Client]:
    return [*map(named, MODULES)]
