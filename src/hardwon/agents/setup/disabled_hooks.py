"""Settings by which an agent runs none of the user's hooks, and says nothing of it."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from hardwon.agents.setup.install_target import InstallTarget
from hardwon.agents.setup.settings_files import SettingsDocument

_MANAGED_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}
CLAUDE_CODE_POLICIES = Path(_MANAGED_FOLDERS.get(sys.platform, "/etc/claude-code"))
CODEX_POLICIES = Path(os.environ.get("PROGRAMDATA", ""), "OpenAI/Codex") if os.name == "nt" else Path("/etc/codex")
_ASK = "Ask your administrator to add hardwon's hooks there. Until then use `hardwon learn` and the MCP server."


def why_hooks_are_disabled(target: InstallTarget, checkout: Path) -> tuple[str, str] | None:
    """What keeps the hooks from running, and what to do about it."""
    for path, key in _policies(target):
        if SettingsDocument.at(path).get((key,)) is True:
            return f"A policy keeps them from running: {key} is set in {path}.", _ASK
    for path, keys, off in _switches(target, checkout):
        # The first of these to say anything decides.
        if (value := SettingsDocument.at(path).get(keys)) is not None:
            return ("All hooks are turned off.", f"Take {'.'.join(keys)} out of {path}.") if value is off else None
    return None


def _policies(target: InstallTarget) -> Iterator[tuple[Path, str]]:
    if target.client.name == "claude-code":
        # The last is its copy of what an organization sets on the server.
        paths = CLAUDE_CODE_POLICIES / "managed-settings.json", *CLAUDE_CODE_POLICIES.glob("managed-settings.d/*.json")
        for path in (*paths, Path(target.client.folder(), "remote-settings.json")):
            yield from ((path, key) for key in ("allowManagedHooksOnly", "disableAllHooks"))
    elif target.client.name == "codex":
        yield CODEX_POLICIES / "requirements.toml", "allow_managed_hooks_only"


def _switches(target: InstallTarget, checkout: Path) -> Iterator[tuple[Path, tuple[str, ...], bool]]:
    client = target.client
    own, users = Path(client.hooks_file(str(checkout))), Path(client.hooks_file(None))
    if client.name == "claude-code":
        yield from ((path, ("disableAllHooks",), True) for path in (own, checkout / ".claude/settings.json", users))
    elif client.name == "gemini-cli":
        yield from ((path, ("hooksConfig", "enabled"), False) for path in (own, users))
    elif client.name == "copilot-cli":
        yield Path(client.folder(), "settings.json"), ("disableAllHooks",), True
