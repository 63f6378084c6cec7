"""The agents that hardwon has hooks for. Each is one module with a `Client`, and one entry in the table here.

The step hook imports its own client's module, so none of them may import `pathlib` or `dataclasses` at the top.
"""

from hardwon.clients.base import Client

__all__ = ["MODULES", "Client", "all_clients", "client_named"]

MODULES = {
    "claude-code": "claude_code",
    "codex": "codex",
    "gemini-cli": "gemini_cli",
    "copilot-cli": "copilot_cli",
    "opencode": "opencode",
    "pi": "pi",
    "cursor": "cursor",
}


def client_named(name: str) -> Client:
    client: Client = __import__(f"{__name__}.{MODULES[name]}", fromlist=["CLIENT"]).CLIENT
    return client


def all_clients() -> list[Client]:
    return [*map(client_named, MODULES)]
