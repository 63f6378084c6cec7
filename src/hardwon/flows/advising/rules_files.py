"""Find and read the rules files that agents load by themselves, such as AGENTS.md and CLAUDE.md."""

import re
from pathlib import Path

from hardwon import clients
from hardwon.core.errors import RefusedError


def loaded_files(root: Path) -> list[Path]:
    """Return the files in which a rule must be written for both Codex and Claude Code to load it.

    Codex loads AGENTS.md. Claude Code loads it only if there is no CLAUDE.md or that imports it, so we never create a
    CLAUDE.md.
    """
    agents = root / "AGENTS.md"
    claude = next((path for path in (root / "CLAUDE.md", root / ".claude" / "CLAUDE.md") if path.is_file()), None)
    if claude is None:
        return [agents]
    if not agents.is_file():
        return [claude]
    imports_agents = claude.samefile(agents) or re.search(r"(?<!\S)@(\.\.?/)?AGENTS\.md\b", read_rules(claude) or "")
    return [agents] if imports_agents else [claude, agents]


def loaded_texts(root: Path, agent: str = "") -> tuple[str, ...]:
    """Return the text of the rules files that an agent loads. For an unknown agent, return one text per client."""
    if agent in clients.MODULES:
        return (_loaded_by(clients.client_named(agent), root),)
    # Skip clients with no rules: a project that has rules for only one agent is presumably used with that one.
    texts = (_loaded_by(client, root) for client in clients.all_clients())
    return tuple(dict.fromkeys(text for text in texts if text))


def _loaded_by(client: clients.Client, root: Path) -> str:
    return "\n".join(filter(str.strip, map(_read_or_empty, dict.fromkeys(client.rules_files(root, _read_or_empty)))))


def _read_or_empty(path: Path) -> str:
    """Return a file's text, or "" if it cannot be read, in which case the agent has not read it either."""
    try:
        return read_rules(path) or "" if path.is_file() else ""
    except (RefusedError, OSError):
        return ""


def read_rules(path: Path) -> str | None:
    """Return a rules file's text, or None if it does not exist. Raises RefusedError if it cannot be read.

    Bytes that are not valid UTF-8 are escaped, so that they can be written back unchanged.
    """
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise RefusedError(f"Cannot read {path}: {error.strerror}.") from error
    if b"\0" in data:
        raise RefusedError(f"{path} is not UTF-8, which is what agents read; save it as that.")
    return data.decode("utf-8", "surrogateescape")
