"""The client for Gemini CLI. It renames Claude Code's events, and has one event for passing and failing steps."""

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from hardwon.clients.base import END, REQUEST, START, STEP, STOP, Client, HookSwitch, Json, object_in, with_imports
from hardwon.core.lazy_regex import regex
from hardwon.signals.tool_classification import text_in

if TYPE_CHECKING:
    from pathlib import Path

    from hardwon.clients.base import Read

_FOOTER = regex(r"(?:\n(?:Exit Code|Signal|Background PIDs|Process Group PGID): .*)+\Z")
_EXIT_CODE = regex(r"Exit Code: (-?\d{1,10})")
# The footer is a few short lines.
_FOOTER_CHARS = 500
UNFINISHED = ("Command was cancelled", "Command moved to back")
TIMED_OUT = "Command was automatically cancelled"


class GeminiCli(Client):
    name, title, program = "gemini-cli", "Gemini CLI", "gemini"
    logs = ("tmp/*/chats/**/*.json*",)
    project_hooks = project_servers = ".gemini/settings.json"
    user_hooks = user_servers = "settings.json"
    trust_steps = "Start `gemini` in this folder and trust the folder."
    settings_allow_comments = True
    renamed_events: Mapping[str, str] = {"BeforeAgent": REQUEST, "AfterTool": STEP, "AfterAgent": STOP}
    events = (START, *renamed_events, END)
    shells = ("run_shell_command",)

    def folder(self) -> str:
        """Return the `.gemini` folder. Unlike other agents' variables, GEMINI_CLI_HOME names its parent."""
        return os.path.abspath(os.path.expanduser(os.path.join(os.environ.get("GEMINI_CLI_HOME") or "~", ".gemini")))

    def rules_files(self, root: "Path", read: "Read") -> Iterator["Path"]:
        for folder in (root, root / self.folder()):
            yield from with_imports(folder / "GEMINI.md", read)

    def hook_entry(self, event: str, command: list[str]) -> Json:
        return super().hook_entry(event, command) | {"name": "hardwon", "timeout": 1000 * self.timeout(event)}

    def loaded_hooks_file(self, folder: str) -> str:
        """Return the hooks file in `folder` itself, since Gemini CLI does not search parent folders."""
        return self.hooks_file(folder)

    def hook_switches(self, checkout: str) -> list[HookSwitch]:
        return [(self.hooks_file(scope), ("hooksConfig", "enabled"), False) for scope in (checkout, None)]

    def translate(self, fields: Json) -> Json:
        response, tool_input = object_in(fields, "tool_response"), object_in(fields, "tool_input")
        text, error = unfenced(text_in(response, "llmContent")), text_in(object_in(response, "error"), "message")
        result: Json = {"output": error, "isError": bool(error)}
        if fields.get("tool_name") in self.shells:
            footer = _FOOTER.search(text, max(len(text) - _FOOTER_CHARS, 0))
            code = _EXIT_CODE.search(footer[0]) if footer else None
            result = {
                "output": text[: footer.start() if footer else None].removeprefix("Output: ").removeprefix("(empty)"),
                "exit_code": int(code[1]) if code else None,
                "isError": bool(error) or text.startswith(TIMED_OUT),
                "interrupted": tool_input.get("is_background") or text.startswith(UNFINISHED),
            }
            fields = fields | {"cwd": os.path.join(text_in(fields, "cwd"), text_in(tool_input, "dir_path"))}
        elif not error:
            result["output"] = text
        return fields | {"tool_response": result}


def unfenced(text: str) -> str:
    """Remove the `<untrusted_context>` tags in which newer versions wrap a tool's output."""
    inner = text.removeprefix("<untrusted_context>\n")
    return text if inner == text else inner.rstrip().removesuffix("</untrusted_context>").removesuffix("\n")


CLIENT = GeminiCli()
