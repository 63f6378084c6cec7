"""The client for Codex CLI. Its hooks follow Claude Code's, except that a command's result is plain text."""

import json
import os
from collections.abc import Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING

from hardwon.clients.base import (
    BEGIN,
    END,
    REQUEST,
    START,
    STEP,
    STOP,
    Client,
    HookSwitch,
    Json,
    first_file,
    last_lines,
)
from hardwon.core.folder_lookup import checkout_top
from hardwon.signals.tool_classification import text_in

if TYPE_CHECKING:
    from pathlib import Path

    from hardwon.clients.base import Read


class Codex(Client):
    name, title, program = "codex", "Codex", "codex"
    home_folder, home_variable = ".codex", "CODEX_HOME"
    logs = ("sessions/**/*.jsonl*", "archived_sessions/**/*.jsonl*")
    project_hooks, user_hooks = ".codex/hooks.json", "hooks.json"
    project_servers, user_servers, servers_table = ".codex/config.toml", "config.toml", "mcp_servers"
    shares_hooks_with_worktrees = True
    trust_steps = (
        "Start `codex` in this folder and trust the folder. Then type /hooks, and trust each of hardwon's hooks."
    )
    user_hooks_need_trust = True
    policy_folder = os.path.join(os.environ.get("PROGRAMDATA", ""), "OpenAI/Codex") if os.name == "nt" else "/etc/codex"
    events = (START, REQUEST, STEP, BEGIN, STOP, END)

    def rules_files(self, root: "Path", read: "Read") -> Iterator["Path"]:
        for folder in (root, root / self.folder()):
            yield first_file(folder, "AGENTS.override.md", "AGENTS.md")

    def loaded_hooks_file(self, folder: str) -> str:
        """Return the main checkout's hooks file, which a worktree loads only if it has a `.codex` folder itself."""
        has_folder = os.path.isdir(os.path.join(checkout_top(folder) or folder, ".codex"))
        return super().loaded_hooks_file(folder) if has_folder else ""

    def hook_policies(self) -> list[HookSwitch]:
        return [(os.path.join(self.policy_folder, "requirements.toml"), ("allow_managed_hooks_only",), True)]

    def complete(self, step: SimpleNamespace, fields: Json) -> None:
        """Read the exit code and the working folder from the log. If they are missing, the output decides."""
        if not isinstance(fields.get("tool_response"), str):
            super().complete(step, fields)
            return
        log = text_in(fields, "transcript_path")
        item = _completed_item(log, step.id) if log and step.id else {}
        if type(code := item.get("exit_code")) is int:
            step.exit_code = code
        step.refused = item.get("status") == "declined"
        if (folder := text_in(item, "cwd")).startswith("file://") and "%" in folder:
            from urllib.parse import unquote

            folder = unquote(folder)
        step.cwd = folder.removeprefix("file://") or step.cwd


def is_codex_payload(fields: Json) -> bool:
    """Return whether a payload comes from Codex. This is for hooks that are run without `--agent`."""
    return "turn_id" in fields or os.path.basename(text_in(fields, "transcript_path")).startswith("rollout-")


def _completed_item(log: str, call: str) -> Json:
    """Return the item that Codex logged when a tool call completed, or an empty dict."""
    tail = last_lines(log)
    quoted_id, end = json.dumps(call).encode(), len(tail)
    while (at := tail.rfind(quoted_id, 0, end)) >= 0:
        end = tail.rfind(b"\n", 0, at) + 1
        try:
            event = json.loads(tail[end:].partition(b"\n")[0])["payload"]
            if event["type"] == "item_completed" and event["item"]["id"] == call:
                return dict(event["item"])
        except (ValueError, LookupError, TypeError):  # Another kind of line, or one that is still being written.
            continue
    return {}


CLIENT = Codex()
