"""The agents that hardwon has hooks for. Each is one module with a `Client`, and one entry in `MODULES`.

The step hook imports its client's module on every tool call. To keep that fast, none of them may import `pathlib` or
`dataclasses` at the top.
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
"""Maps each client's name to its module in this package."""


def client_named(name: str) -> Client:
    """Return the client with this name, importing only its own module."""
    client: Client = __import__(f"{__name__}.{MODULES[name]}", fromlist=["CLIENT"]).CLIENT
    return client


def all_clients() -> list[Client]:
    return [*map(client_named, MODULES)]
