"""The client for pi. It cannot run commands as hooks, so an extension sends payloads in Claude Code's format."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from hardwon.clients.base import Client, Json, first_file, object_in
from hardwon.core.lazy_regex import regex
from hardwon.signals.tool_classification import text_in

if TYPE_CHECKING:
    from pathlib import Path

    from hardwon.clients.base import Read

_FOOTER = regex(r"Command (?:exited with code (-?\d{1,10})|(aborted))\s*\Z")
_FOOTER_CHARS = 60


class Pi(Client):
    name, title, program = "pi", "pi", "pi"
    home_folder, home_variable = ".pi/agent", "PI_CODING_AGENT_DIR"
    logs = ("sessions/*/*.jsonl",)
    project_hooks, user_hooks = ".pi/extensions/hardwon.js", "extensions/hardwon.js"
    plugin = "pi.js"
    trust_steps = "Start `pi` in this folder and trust the project."
    shells = ("bash", "powershell")

    def rules_files(self, root: "Path", read: "Read") -> Iterator["Path"]:
        for folder in (root, root / self.folder()):
            yield first_file(folder, "AGENTS.override.md", "AGENTS.md", "CLAUDE.md")

    def server_entry(self, command: list[str], variables: Mapping[str, str]) -> Json:
        """Return the server's entry with direct exposure. By default only scripts could call its tools."""
        return super().server_entry(command, variables) | {"exposure": "direct"}

    def loaded_hooks_file(self, folder: str) -> str:
        """Return the extension in `folder` itself, since pi does not search parent folders."""
        return self.hooks_file(folder)

    def translate(self, fields: Json) -> Json:
        response = object_in(fields, "tool_response")
        if fields.get("tool_name") in self.shells and response.get("isError"):
            output, code, is_aborted = failure_in(text_in(response, "output"))
            response = {"output": output, "exit_code": code, "isError": not is_aborted, "interrupted": is_aborted}
        return fields | {"tool_response": response}


def failure_in(text: str) -> tuple[str, int | None, bool]:
    """Split a failed command's result into its output, its exit code, and whether the user aborted it."""
    if footer := _FOOTER.search(text, max(len(text) - _FOOTER_CHARS, 0)):
        return text[: footer.start()].rstrip(), int(footer[1]) if footer[1] else None, bool(footer[2])
    return text, None, False


CLIENT = Pi()
