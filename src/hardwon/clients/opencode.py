"""The client for OpenCode. It cannot run commands as hooks, so a plugin sends payloads in Claude Code's format."""

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from hardwon.clients.base import Client, Json, first_file
from hardwon.signals.tool_classification import text_in

if TYPE_CHECKING:
    from pathlib import Path

    from hardwon.clients.base import Read


class OpenCode(Client):
    name, title, program = "opencode", "OpenCode", "opencode"
    logs = ("opencode*.db",)
    project_hooks, user_hooks = ".opencode/plugins/hardwon.js", "plugins/hardwon.js"
    plugin = "opencode.js"
    generated = (".gitignore", "package.json", "package-lock.json", "bun.lock", "node_modules")
    shells = ("bash", "shell")

    def folder(self) -> str:
        return _xdg_folder("XDG_CONFIG_HOME", "~/.config")

    def logs_folder(self) -> str:
        return _xdg_folder("XDG_DATA_HOME", "~/.local/share")

    def rules_files(self, root: "Path", read: "Read") -> Iterator["Path"]:
        yield first_file(root, "AGENTS.md", "CLAUDE.md")
        yield first_file(root / self.folder(), "AGENTS.md", os.path.expanduser("~/.claude/CLAUDE.md"))

    def server_entry(self, command: list[str], variables: Mapping[str, str]) -> Json:
        return {"type": "local", "command": command, "environment": dict(variables)}

    def translate(self, fields: Json) -> Json:
        """Add the log's path in the form `DATABASE#SESSION`, since all sessions share one database."""
        database = os.path.join(self.logs_folder(), os.environ.get("OPENCODE_DB") or "opencode.db")
        return fields | {"transcript_path": f"{database}#{text_in(fields, 'agent_id', 'session_id')}"}


def _xdg_folder(variable: str, default: str) -> str:
    return os.path.join(os.path.abspath(os.environ.get(variable) or os.path.expanduser(default)), "opencode")


CLIENT = OpenCode()
