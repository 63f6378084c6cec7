"""The client for Claude Code."""

import json
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import TYPE_CHECKING

from hardwon.clients.base import (
    BEGIN,
    END,
    REQUEST,
    START,
    STEPS,
    STOP,
    STOP_FAILURE,
    Client,
    HookSwitch,
    Json,
    last_lines,
    with_imports,
)
from hardwon.core.folder_lookup import main_checkout
from hardwon.signals.tool_classification import text_in

if TYPE_CHECKING:
    from pathlib import Path

    from hardwon.clients.base import Read

# The `source` of prompts that no user typed: notifications, other agents' messages and timers. A script's task has
# "sdk", and counts as a request.
_AUTOMATIC_SOURCES = ("system", "loop_wakeup", "schedule_wakeup", "poll_event")
# The longest time between Claude Code writing a payload and the hook reading it.
_MAX_HOOK_DELAY_SECONDS = 5
_POLICY_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}


class ClaudeCode(Client):
    name, title, program = "claude-code", "Claude Code", "claude"
    home_folder, home_variable = ".claude", "CLAUDE_CONFIG_DIR"
    logs = ("projects/*/*.jsonl", "projects/*/*/subagents/**/*.jsonl")
    project_hooks, user_hooks = ".claude/settings.local.json", "settings.json"
    # On Windows, Claude Code does not look in a worktree's main checkout for this file.
    shares_hooks_with_worktrees = sys.platform != "win32"
    policy_folder = _POLICY_FOLDERS.get(sys.platform, "/etc/claude-code")
    events = (START, REQUEST, *STEPS, BEGIN, STOP, STOP_FAILURE, END)

    def rules_files(self, root: "Path", read: "Read") -> Iterator["Path"]:
        home = root / self.folder()
        claude_files = [path for path in (root / "CLAUDE.md", root / ".claude" / "CLAUDE.md") if path.is_file()]
        rules = (path for folder in (root / ".claude", home) for path in sorted(folder.glob("rules/**/*.md")))
        # A rule with `paths:` is loaded only once the agent opens one of those paths.
        general = (path for path in rules if not re.match(r"---\s.*?^paths:", read(path), re.DOTALL | re.MULTILINE))
        for path in (*(claude_files or [root / "AGENTS.md"]), root / "CLAUDE.local.md", home / "CLAUDE.md", *general):
            yield from with_imports(path, read)

    def servers_place(self, checkout: str | None) -> tuple[str, tuple[str, ...]]:
        """Return the table in `.claude.json`, which holds all personal servers. A project's worktrees share one."""
        folder = self.folder() if os.environ.get(self.home_variable) else os.path.expanduser("~")
        project = ("projects", main_checkout(checkout).replace(os.sep, "/")) if checkout else ()
        return os.path.join(folder, ".claude.json"), (*project, self.servers_table)

    def hook_policies(self) -> Iterator[HookSwitch]:
        from pathlib import Path

        folder = Path(self.policy_folder)
        # Claude Code's copy of the settings that an organization manages on the server.
        remote = Path(self.folder(), "remote-settings.json")
        for path in (folder / "managed-settings.json", *folder.glob("managed-settings.d/*.json"), remote):
            yield from ((str(path), (key,), True) for key in ("allowManagedHooksOnly", "disableAllHooks"))

    def hook_switches(self, checkout: str) -> list[HookSwitch]:
        return [(path, ("disableAllHooks",), True) for path in reversed(self._settings_files(checkout))]

    def marketplace_settings(self, checkout: str) -> list[str]:
        return self._settings_files(checkout)

    def hook_entry(self, event: str, command: list[str]) -> Json:
        """Return the hook's entry. On Windows it uses `args` to bypass the shell, which is Git Bash or PowerShell."""
        entry = super().hook_entry(event, command)
        return entry | {"command": command[0], "args": command[1:]} if sys.platform == "win32" else entry

    def translate(self, fields: Json) -> Json | None:
        if _is_from_another_agent(fields) or _is_automatic_prompt(fields):
            return None
        log, idle = text_in(fields, "transcript_path"), fields.get("seconds_since_last_response")
        if fields.get("source") == "fork" and log and not os.path.exists(log) and isinstance(idle, int | float):
            return fields | {"transcript_path": _find_parent_log(os.path.dirname(log), idle)}
        return fields

    def complete(self, step: SimpleNamespace, fields: Json) -> None:
        if not isinstance(fields.get("tool_response"), str):  # Plain text does not say how the command ended.
            super().complete(step, fields)

    def _settings_files(self, checkout: str) -> list[str]:
        """Return the user's, the project's and the local settings file, in rising order of precedence."""
        return [self.hooks_file(None), os.path.join(checkout, ".claude", "settings.json"), self.hooks_file(checkout)]


def _is_from_another_agent(fields: Json) -> bool:
    """Return whether a payload comes from Copilot CLI or Cursor.

    Both also run the hooks in Claude Code's settings, but would drop or misread the output.
    """
    log = os.path.basename(text_in(fields, "transcript_path"))
    return "cursor_version" in fields or ("timestamp" in fields and log in ("", "events.jsonl"))


def _is_automatic_prompt(fields: Json) -> bool:
    """Return whether Claude Code sent a prompt itself. A channel message has the same `source`, but is a user's."""
    is_automatic = fields.get("hook_event_name") == REQUEST and fields.get("source") in _AUTOMATIC_SOURCES
    return is_automatic and not text_in(fields, "prompt").lstrip().startswith("<channel ")


def _find_parent_log(folder: str, idle: float) -> str:
    """Return the log of the conversation that was forked, or "" unless exactly one matches.

    A fork has no log yet, and its payload does not name the parent. The parent is the conversation whose last reply is
    `idle` seconds old.
    """
    from datetime import datetime
    from glob import escape, glob

    found = []
    for log in glob(os.path.join(escape(folder), "*.jsonl")):
        with suppress(OSError, ValueError, LookupError, TypeError):  # Not a log, or still being written.
            if time.time() - os.stat(log).st_mtime <= idle + _MAX_HOOK_DELAY_SECONDS:
                replies = [line for line in last_lines(log).splitlines() if b'"type":"assistant"' in line]
                age = time.time() - datetime.fromisoformat(json.loads(replies[-1])["timestamp"]).timestamp()
                found += [log] if -1 <= age - idle <= _MAX_HOOK_DELAY_SECONDS else []
    return found[0] if len(found) == 1 else ""


CLIENT = ClaudeCode()
