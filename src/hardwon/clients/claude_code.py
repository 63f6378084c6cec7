"""Claude Code."""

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

# Values of a prompt's `source`: notifications, other agents' messages, and timers. A script's task has "sdk".
_OWN_PROMPTS = ("system", "loop_wakeup", "schedule_wakeup", "poll_event")
# From when it writes a payload until the hook reads it.
_LATEST_START_SECONDS = 5
_POLICY_FOLDERS = {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}


class ClaudeCode(Client):
    name, title, program = "claude-code", "Claude Code", "claude"
    home_folder, home_variable = ".claude", "CLAUDE_CONFIG_DIR"
    logs = ("projects/*/*.jsonl", "projects/*/*/subagents/**/*.jsonl")
    project_hooks, user_hooks = ".claude/settings.local.json", "settings.json"
    # On Windows it does not follow a worktree to its main checkout for this file.
    shares_hooks_with_worktrees = sys.platform != "win32"
    policy_folder = _POLICY_FOLDERS.get(sys.platform, "/etc/claude-code")
    events = (START, REQUEST, *STEPS, BEGIN, STOP, STOP_FAILURE, END)

    def rules_files(self, root: "Path", read: "Read") -> Iterator["Path"]:
        home = root / self.folder()
        own = [path for path in (root / "CLAUDE.md", root / ".claude" / "CLAUDE.md") if path.is_file()]
        rules = (path for folder in (root / ".claude", home) for path in sorted(folder.glob("rules/**/*.md")))
        # A rule for some paths is loaded only once the agent opens one of them.
        general = (path for path in rules if not re.match(r"---\s.*?^paths:", read(path), re.DOTALL | re.MULTILINE))
        for path in (*(own or [root / "AGENTS.md"]), root / "CLAUDE.local.md", home / "CLAUDE.md", *general):
            yield from with_imports(path, read)

    def servers_place(self, checkout: str | None) -> tuple[str, tuple[str, ...]]:
        """Its personal servers are all in one file, where a project's apply to each of its worktrees."""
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
        """On Windows the shell may be Git Bash or PowerShell. With `args` there is none."""
        entry = super().hook_entry(event, command)
        return entry | {"command": command[0], "args": command[1:]} if sys.platform == "win32" else entry

    def translate(self, fields: Json) -> Json | None:
        if _is_another_agents(fields) or _is_notice(fields):
            return None
        log, idle = text_in(fields, "transcript_path"), fields.get("seconds_since_last_response")
        if fields.get("source") == "fork" and log and not os.path.exists(log) and isinstance(idle, int | float):
            return fields | {"transcript_path": _forked_log(os.path.dirname(log), idle)}
        return fields

    def complete(self, step: SimpleNamespace, fields: Json) -> None:
        if not isinstance(fields.get("tool_response"), str):  # Bare output says nothing of how the command ended.
            super().complete(step, fields)

    def _settings_files(self, checkout: str) -> list[str]:
        """Return the user's, the project's and the local settings file, in rising order of precedence."""
        return [self.hooks_file(None), os.path.join(checkout, ".claude", "settings.json"), self.hooks_file(checkout)]


def _is_another_agents(fields: Json) -> bool:
    """Copilot CLI and Cursor run the hooks in Claude Code's settings too, but would drop or misread the answer."""
    log = os.path.basename(text_in(fields, "transcript_path"))
    return "cursor_version" in fields or ("timestamp" in fields and log in ("", "events.jsonl"))


def _is_notice(fields: Json) -> bool:
    """Whether it sent a prompt itself. A user's message from a channel is marked so too."""
    is_own = fields.get("hook_event_name") == REQUEST and fields.get("source") in _OWN_PROMPTS
    return is_own and not text_in(fields, "prompt").lstrip().startswith("<channel ")


def _forked_log(folder: str, idle: float) -> str:
    """A fork has no log yet, and names no parent. That is the one conversation whose last reply is just this old."""
    from datetime import datetime
    from glob import escape, glob

    found = []
    for log in glob(os.path.join(escape(folder), "*.jsonl")):
        with suppress(OSError, ValueError, LookupError, TypeError):  # It is no log, or is being written.
            if time.time() - os.stat(log).st_mtime <= idle + _LATEST_START_SECONDS:
                replies = [line for line in last_lines(log).splitlines() if b'"type":"assistant"' in line]
                age = time.time() - datetime.fromisoformat(json.loads(replies[-1])["timestamp"]).timestamp()
                found += [log] if -1 <= age - idle <= _LATEST_START_SECONDS else []
    return found[0] if len(found) == 1 else ""


CLIENT = ClaudeCode()
