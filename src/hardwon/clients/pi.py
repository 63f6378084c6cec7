"""pi. It runs no commands as hooks, so an extension sends what Claude Code would."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from hardwon.clients.base import Client, Json, first_file, object_in
from hardwon.core.lazy_regex import regex
from hardwon.signals.tool_classification import text_in

if TYPE_CHECKING:
    from pathlib import Path

    from hardwon.clients.base import Read

_ENDING = regex(r"Command (?:exited with code (-?\d{1,10})|(aborted))\s*\Z")
_ENDING_CHARS = 60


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
        """By default a server's tools could be reached only from scripts."""
        return super().server_entry(command, variables) | {"exposure": "direct"}

    def loaded_hooks_file(self, folder: str) -> str:
        """It does not look above the folder in which it is started."""
        return self.hooks_file(folder)

    def translate(self, fields: Json) -> Json:
        response = object_in(fields, "tool_response")
        if fields.get("tool_name") in self.shells and response.get("isError"):
            output, code, is_aborted = failure_in(text_in(response, "output"))
            response = {"output": output, "exit_code": code, "isError": not is_aborted, "interrupted": is_aborted}
        return fields | {"tool_response": response}


def failure_in(text: str) -> tuple[str, int | None, bool]:
    """A failed command's output, its exit code, and whether a person stopped it."""
    if ending := _ENDING.search(text, max(len(text) - _ENDING_CHARS, 0)):
        return text[: ending.start()].rstrip(), int(ending[1]) if ending[1] else None, bool(ending[2])
    return text, None, False


CLIENT = Pi()
