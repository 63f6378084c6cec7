"""What hardwon must know of an agent. The defaults are Claude Code's protocol, which the others vary."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from hardwon.core.folder_lookup import checkout_top, main_checkout
from hardwon.core.lazy_regex import regex

if TYPE_CHECKING:
    from pathlib import Path

    Read = Callable[[Path], str]

Json = dict[str, Any]
HookSwitch = tuple[str, tuple[str, ...], bool]
"""A setting that turns hooks off: its file, the keys that lead to it, and the value that means "off"."""

SERVER = "hardwon"
"""The MCP server's name, by which readers of logs know its calls."""

# The events, by Claude Code's names. BEGIN is a context window that opens without a request.
START, BEGIN, REQUEST = "SessionStart", "SubagentStart", "UserPromptSubmit"
STEPS = STEP, FAILURE = "PostToolUse", "PostToolUseFailure"
REPLY = "AgentReply"
ENDS = STOP, STOP_FAILURE, SUBAGENT_STOP, END = "Stop", "StopFailure", "SubagentStop", "SessionEnd"
_EVENTS = (START, BEGIN, REQUEST, *STEPS, REPLY, *ENDS)

# The hook gives up long before this. Codex warns in every session of more than 3 seconds at its end.
_TIMEOUT_SECONDS, _LAST_TIMEOUT_SECONDS = 10, 3
# What a hook looks for is among the last lines of a log, but one line may hold all of an output.
_TAIL_BYTES = 1 << 20
_EXIT_CODE = regex(r"Exit code (-?\d{1,10})(?:\n|\Z)")
_FIRST_CD = regex(r"\s*cd +([\w.][\w./-]*?)/? *(?:&&|;)")


class Client:
    """A `checkout` of None stands for the user's own settings, which apply in every project."""

    name: str
    title: str
    program: str

    home_folder: str
    """Its own folder, under the user's home."""
    home_variable = ""
    """The variable that moves that folder."""
    logs: tuple[str, ...]
    """Patterns under `logs_folder`."""

    project_hooks: str
    user_hooks: str
    """Under its own folder."""
    project_servers = user_servers = ""
    """Where its MCP servers are listed. Empty if its plugin registers the server."""
    servers_table = "mcpServers"
    shares_hooks_with_worktrees = False
    has_hook_groups = True
    """An event lists groups of hooks, and not the hooks themselves."""
    hooks_header: Mapping[str, Any] = {}
    """What a file of hooks must hold besides."""
    plugin = ""
    """The file in `plugins` that calls the hook, for an agent that runs no commands by itself."""
    generated: tuple[str, ...] = ()
    """What the agent itself puts in a project's settings folder as soon as there is one."""
    trust_steps = ""
    """What a person must do before it runs the hooks of a project."""
    user_hooks_need_trust = False
    """Whether `trust_steps` also apply to the hooks in the user's settings."""
    settings_allow_comments = False
    """Whether the agent accepts comments in its JSON settings files."""
    policy_folder = ""
    """The system folder in which administrators put the agent's policies. See `hook_policies`."""

    events: tuple[str, ...] = ()
    """Those that get a hook, by its own names."""
    renamed_events: Mapping[str, str] = {}
    shells: tuple[str, ...] = ("Bash", "PowerShell")
    needs_journal = False
    """Its logs hold no results of tools, so the hook writes down what it sees.

    A request is only written down. Its briefing comes with the first step that follows.
    """

    def folder(self) -> str:
        moved = self.home_variable and os.environ.get(self.home_variable)
        return os.path.abspath(os.path.expanduser(moved or f"~/{self.home_folder}"))

    def logs_folder(self) -> str:
        return self.folder()

    def rules_files(self, root: "Path", read: "Read") -> Iterator["Path"]:
        """The files that it loads at the start of a conversation in a checkout. They need not exist."""
        yield root / "AGENTS.md"

    def hooks_file(self, checkout: str | None) -> str:
        if checkout is None:
            return os.path.join(self.folder(), self.user_hooks)
        top = main_checkout(checkout) if self.shares_hooks_with_worktrees else checkout
        return os.path.join(top, self.project_hooks)

    def loaded_hooks_file(self, folder: str) -> str:
        """The project's file of hooks that it loads when it is started in a folder; "" for none."""
        return self.hooks_file(checkout_top(folder) or folder)

    def servers_place(self, checkout: str | None) -> tuple[str, tuple[str, ...]] | None:
        """The file that lists its MCP servers, and the keys of that table."""
        if not self.project_servers:
            return None
        path = (checkout, self.project_servers) if checkout else (self.folder(), self.user_servers)
        return os.path.join(*path), (self.servers_table,)

    def hook_policies(self) -> Iterable[HookSwitch]:
        """Return the settings by which an administrator can block hooks. Any one of them is enough."""
        return ()

    def hook_switches(self, checkout: str) -> Iterable[HookSwitch]:
        """Return the settings by which the user can turn hooks off. The first one that is set decides."""
        return ()

    def marketplace_settings(self, checkout: str) -> Iterable[str]:
        """Return the files whose `enabledPlugins` can enable hardwon's marketplace plugin. Later files win."""
        return ()

    def hook_entry(self, event: str, command: list[str]) -> Json:
        return {"type": "command", "command": command_line(command), "timeout": self.timeout(event)}

    def server_entry(self, command: list[str], variables: Mapping[str, str]) -> Json:
        return {"command": command[0], "args": command[1:], "env": dict(variables)}

    def timeout(self, event: str) -> int:
        return _LAST_TIMEOUT_SECONDS if self.event(event) == END else _TIMEOUT_SECONDS

    def event(self, name: str) -> str:
        """Empty for one at which hardwon has nothing to do."""
        return self.renamed_events.get(name) or (name if name in _EVENTS else "")

    def translate(self, fields: Json) -> Json | None:
        """A hook's payload with Claude Code's fields, or None for one that is to be ignored."""
        return fields

    def complete(self, step: SimpleNamespace, fields: Json) -> None:
        """Gives a shell command the exit code and the folder that its payload does not state."""
        if not step.error:
            step.exit_code = 0 if step.finished else None
        elif stated := _EXIT_CODE.match(step.observation):
            step.exit_code, step.observation = int(stated[1]), step.observation[stated.end() :]
            step.refused = "<sandbox_violations>" in step.observation
        # The folder is reported as the command left it.
        moved = _FIRST_CD.match(step.action)
        if moved and step.cwd.endswith(f"/{moved[1]}") and not os.path.isdir(f"{step.cwd}/{moved[1]}"):
            step.cwd = step.cwd.removesuffix(f"/{moved[1]}")

    def output(self, text: str, fields: Json) -> Json:
        """What the hook prints to add a text to the agent's context."""
        return {"hookSpecificOutput": {"hookEventName": fields["hook_event_name"], "additionalContext": text}}


def command_line(words: list[str]) -> str:
    """For a POSIX shell, or on Windows for PowerShell, which runs a quoted path only after `&`."""
    if sys.platform != "win32":
        import shlex

        return shlex.join(words)
    line = " ".join(word if re.fullmatch(r"[\w./:-]+", word) else f'"{word}"' for word in words)
    return f"& {line}" if line.startswith('"') else line


def object_in(fields: Json, key: str) -> Json:
    """An object, also one that was sent as a string of JSON. Anything else reads as empty."""
    value = fields.get(key)
    try:
        value = json.loads(value, strict=False) if isinstance(value, str) and value.startswith("{") else value
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def last_lines(log: str) -> bytes:
    """The end of a log. Nothing, if it cannot be read."""
    try:
        with open(log, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return file.read()
    except (OSError, ValueError):
        return b""


def first_file(folder: "Path", *names: str) -> "Path":
    """The first of these that exists, or else the last."""
    return next((folder / name for name in names if (folder / name).is_file()), folder / names[-1])


def with_imports(path: "Path", read: "Read") -> Iterator["Path"]:
    """A rules file, and those that it names as `@path.md`."""
    yield path
    yield from (path.parent / os.path.expanduser(name) for name in re.findall(r"(?<!\S)@([\w~./-]+\.md)\b", read(path)))
