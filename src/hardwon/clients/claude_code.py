"""Claude Code."""

import os
import re
import sys
from collections.abc import Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING

from hardwon.clients.base import BEGIN, END, REQUEST, START, STEPS, STOP, STOP_FAILURE, Client, Json, with_imports
from hardwon.core.folders import main_checkout
from hardwon.signals.tools import text_in

if TYPE_CHECKING:
    from pathlib import Path

    from hardwon.clients.base import Read

# Values of a prompt's `source`: notifications, other agents' messages, and timers. A script's task has "sdk".
_OWN_PROMPTS = ("system", "loop_wakeup", "schedule_wakeup", "poll_event")


class ClaudeCode(Client):
    name, title, program = "claude-code", "Claude Code", "claude"
    home_folder, home_variable = ".claude", "CLAUDE_CONFIG_DIR"
    logs = ("projects/*/*.jsonl", "projects/*/*/subagents/**/*.jsonl")
    project_hooks, user_hooks = ".claude/settings.local.json", "settings.json"
    # On Windows it does not follow a worktree to its main checkout for this file.
    shares_hooks_with_worktrees = sys.platform != "win32"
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

    def hook_entry(self, event: str, command: list[str]) -> Json:
        """On Windows the shell may be Git Bash or PowerShell. With `args` there is none."""
        entry = super().hook_entry(event, command)
        return entry | {"command": command[0], "args": command[1:]} if sys.platform == "win32" else entry

    def translate(self, fields: Json) -> Json | None:
        return None if _is_another_agents(fields) or _is_notice(fields) else fields

    def complete(self, step: SimpleNamespace, fields: Json) -> None:
        if not isinstance(fields.get("tool_response"), str):  # Bare output says nothing of how the command ended.
            super().complete(step, fields)


def _is_another_agents(fields: Json) -> bool:
    """Copilot CLI and Cursor run the hooks in Claude Code's settings too, but would drop or misread the answer."""
    log = os.path.basename(text_in(fields, "transcript_path"))
    return "cursor_version" in fields or ("timestamp" in fields and log in ("", "events.jsonl"))


def _is_notice(fields: Json) -> bool:
    """Whether it sent a prompt itself. A user's message from a channel is marked so too."""
    is_own = fields.get("hook_event_name") == REQUEST and fields.get("source") in _OWN_PROMPTS
    return is_own and not text_in(fields, "prompt").lstrip().startswith("<channel ")


CLIENT = ClaudeCode()
