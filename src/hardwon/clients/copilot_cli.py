"""The client for GitHub Copilot CLI. Its payloads use camel case, and do not name their event."""

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from hardwon.clients.base import END, FAILURE, REQUEST, START, STEP, STOP, Client, HookSwitch, Json, object_in
from hardwon.core.lazy_regex import regex
from hardwon.signals.tool_classification import text_in

if TYPE_CHECKING:
    from pathlib import Path

    from hardwon.clients.base import Read

# Each event, with a payload field that identifies it: no later event in this table has that field.
# `userPromptSubmitted` is not used, because a hook's output there may be dropped.
_EVENTS = {
    "userPromptTransformed": (REQUEST, "transformedPrompt"),
    "postToolUse": (STEP, "toolResult"),
    "postToolUseFailure": (FAILURE, "toolName"),
    "agentStop": (STOP, "stopReason"),
    "sessionEnd": (END, "reason"),
    "sessionStart": (START, "source"),
}
_FOOTER = regex(r"\n?<(?:shellId: \S+ completed|exited) with exit code (-?\d{1,10})>\s*\Z")
_FOOTER_CHARS = 200


class CopilotCli(Client):
    name, title, program = "copilot-cli", "Copilot CLI", "copilot"
    home_folder, home_variable = ".copilot", "COPILOT_HOME"
    logs = ("session-state/*/events.jsonl", "session-state/*.jsonl")
    project_hooks, user_hooks = ".github/hooks/hardwon.json", "hooks/hardwon.json"
    project_servers, user_servers = ".github/mcp.json", "mcp-config.json"
    has_hook_groups = False
    hooks_header: Mapping[str, int] = {"version": 1}
    trust_steps = "Start `copilot` in this folder and trust the folder."
    renamed_events: Mapping[str, str] = {name: event for name, (event, _) in _EVENTS.items()}
    events = tuple(_EVENTS)
    shells = ("bash", "powershell")

    def rules_files(self, root: "Path", read: "Read") -> Iterator["Path"]:
        yield from (root / name for name in ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"))
        yield root / self.folder() / "copilot-instructions.md"

    def hook_switches(self, checkout: str) -> list[HookSwitch]:
        return [(os.path.join(self.folder(), "settings.json"), ("disableAllHooks",), True)]

    def translate(self, fields: Json) -> Json | None:
        event = next((name for name, (_, field) in _EVENTS.items() if field in fields), "")
        if not event or "hook_event_name" in fields:
            return None
        # A subagent has a session id of its own, but writes to its parent's log.
        session = text_in(fields, "parentAgentId", "sessionId")
        log = os.path.join(self.folder(), "session-state", session, "events.jsonl")
        text = text_in(object_in(fields, "toolResult"), "textResultForLlm")
        output, code = shell_result(text) if (is_shell := fields.get("toolName") in self.shells) else (text, None)
        return fields | {
            "hook_event_name": event,
            "session_id": session,
            "agent_id": fields.get("agentId"),
            "transcript_path": text_in(fields, "transcriptPath") or log,
            "tool_name": fields.get("toolName"),
            "tool_input": object_in(fields, "toolArgs") or fields.get("toolArgs"),
            "tool_response": {
                "output": output,
                "exit_code": code,
                "interrupted": is_shell and code is None and "error" not in fields,
            },
        }

    def output(self, text: str, fields: Json) -> Json:
        if self.event(fields["hook_event_name"]) == REQUEST:
            return {"modifiedTransformedPrompt": f"{text_in(fields, 'transformedPrompt', 'prompt')}\n\n{text}"}
        return {"additionalContext": text}


def shell_result(text: str) -> tuple[str, int | None]:
    """Split a shell tool's result into output and exit code. The code is None while the command is running."""
    footer = _FOOTER.search(text, max(len(text) - _FOOTER_CHARS, 0))
    return (text[: footer.start()], int(footer[1])) if footer else (text, None)


CLIENT = CopilotCli()
