"""The client for Cursor. It accepts context when a conversation begins and after a step, but not with a request."""

import re
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING

from hardwon.clients.base import BEGIN, END, FAILURE, REPLY, REQUEST, STEP, STOP, Client, Json, command_line, object_in
from hardwon.signals.tool_classification import text_in

if TYPE_CHECKING:
    from pathlib import Path

    from hardwon.clients.base import Read


class Cursor(Client):
    name, title, program = "cursor", "Cursor", "cursor-agent"
    home_folder = ".cursor"
    logs = ("projects/*/agent-transcripts/**/*.jsonl",)
    project_hooks, user_hooks = ".cursor/hooks.json", "hooks.json"
    project_servers, user_servers = ".cursor/mcp.json", "mcp.json"
    has_hook_groups = False
    hooks_header: Mapping[str, int] = {"version": 1}
    trust_steps = "Open this folder in Cursor, trust the workspace, and enable the MCP server in its settings."
    renamed_events: Mapping[str, str] = {
        "sessionStart": BEGIN,
        "beforeSubmitPrompt": REQUEST,
        "postToolUse": STEP,
        "postToolUseFailure": FAILURE,
        "afterAgentResponse": REPLY,
        "stop": STOP,
        "sessionEnd": END,
    }
    events = tuple(renamed_events)
    shells = ("Shell",)
    needs_journal = True

    def rules_files(self, root: "Path", read: "Read") -> Iterator["Path"]:
        yield from (root / "AGENTS.md", root / ".cursorrules")
        for path in sorted(root.glob(".cursor/rules/**/*.mdc")):
            if re.search(r"^alwaysApply:\s*true", read(path), re.MULTILINE):
                yield path

    def hook_entry(self, event: str, command: list[str]) -> Json:
        return {"command": command_line(command), "timeout": self.timeout(event)}

    def server_entry(self, command: list[str], variables: Mapping[str, str]) -> Json:
        """Return the server's entry with `--project`, since Cursor does not start it in the project's folder."""
        return super().server_entry([*command, "--project", "${workspaceFolder}"], variables)

    def translate(self, fields: Json) -> Json:
        roots, tool_input = fields.get("workspace_roots"), object_in(fields, "tool_input")
        root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else ""
        return fields | {
            "session_id": text_in(fields, "conversation_id", "session_id"),
            "cwd": text_in(tool_input, "working_directory") or text_in(fields, "cwd") or root,
            "tool_input": tool_input,
            "tool_response": object_in(fields, "tool_output") or {"output": fields.get("tool_output")},
            "error": fields.get("error_message"),
        }

    def complete(self, step: SimpleNamespace, fields: Json) -> None:
        """Mark a command that the user denied. The exit code stays unknown, so the output decides."""
        step.refused = fields.get("failure_type") == "permission_denied"

    def output(self, text: str, fields: Json) -> Json:
        return {"additional_context": text}


CLIENT = Cursor()
