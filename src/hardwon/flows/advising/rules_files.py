"""The rules files that agents load by themselves."""

import re
from pathlib import Path

from hardwon import clients
from hardwon.core.errors import RefusedError


def loaded_files(root: Path) -> list[Path]:
    """Codex loads AGENTS.md. So does Claude Code, but only while there is no CLAUDE.md, which we never create."""
    agents = root / "AGENTS.md"
    claude = next((path for path in (root / "CLAUDE.md", root / ".claude" / "CLAUDE.md") if path.is_file()), None)
    if claude is None:
        return [agents]
    if not agents.is_file():
        return [claude]
    defers = claude.samefile(agents) or re.search(r"(?<!\S)@(\.\.?/)?AGENTS\.md\b", read_rules(claude) or "")
    return [agents] if defers else [claude, agents]


def loaded_texts(root: Path, agent: str = "") -> tuple[str, ...]:
    """All that an agent in a checkout has been told by its rules files. If the agent is unknown, the same for each."""
    if agent in clients.MODULES:
        return (_loaded_by(clients.client_named(agent), root),)
    # A project that has rules for one agent alone is worked on with that one.
    texts = (_loaded_by(client, root) for client in clients.all_clients())
    return tuple(dict.fromkeys(text for text in texts if text))


def _loaded_by(client: clients.Client, root: Path) -> str:
    return "\n".join(filter(str.strip, map(_text, dict.fromkeys(client.rules_files(root, _text)))))


def _text(path: Path) -> str:
    """A file that cannot be read has told an agent nothing."""
    try:
        return read_rules(path) or "" if path.is_file() else ""
    except (RefusedError, OSError):
        return ""


def read_rules(path: Path) -> str | None:
    """Bytes that are no UTF-8 are carried along unchanged."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise RefusedError(f"Cannot read {path}: {error.strerror}.") from error
    if b"\0" in data:
        raise RefusedError(f"{path} is not UTF-8, which is what agents read; save it as that.")
    return data.decode("utf-8", "surrogateescape")
