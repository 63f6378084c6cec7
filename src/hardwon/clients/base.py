"""The `Client` base class, which describes an agent's settings, hooks and logs, and functions that clients share.

The defaults are Claude Code's hook protocol. Other clients override what differs.
"""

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
"""The name of hardwon's MCP server. Log readers recognise its tool calls by this name."""

# Hook events, under Claude Code's names. BEGIN is a new context window that opens without a request.
START, BEGIN, REQUEST = "SessionStart", "SubagentStart", "UserPromptSubmit"
STEPS = STEP, FAILURE = "PostToolUse", "PostToolUseFailure"
REPLY = "AgentReply"
ENDS = STOP, STOP_FAILURE, SUBAGENT_STOP, END = "Stop", "StopFailure", "SubagentStop", "SessionEnd"
_EVENTS = (START, BEGIN, REQUEST, *STEPS, REPLY, *ENDS)

# The hook's own deadline comes first. Codex warns in every session if the hook at its end may take over 3 seconds.
_TIMEOUT_SECONDS, _END_TIMEOUT_SECONDS = 10, 3
# A hook needs only the last few lines of a log, but one line may hold a command's whole output.
_TAIL_BYTES = 1 << 20
_EXIT_CODE = regex(r"Exit code (-?\d{1,10})(?:\n|\Z)")
_FIRST_CD = regex(r"\s*cd +([\w.][\w./-]*?)/? *(?:&&|;)")


class Client:
    """An agent that has hooks: where it keeps its settings and logs, and what its hooks receive and print.

    In the methods, a `checkout` of None means the user's own settings, which apply in every project.
    """

    name: str
    """The value of `--agent`."""
    title: str
    """The name shown to people."""
    program: str
    """The agent's executable."""

    home_folder: str
    """The agent's own folder, relative to the user's home."""
    home_variable = ""
    """The environment variable that overrides `home_folder`."""
    logs: tuple[str, ...]
    """Glob patterns for the agent's logs, relative to `logs_folder`."""

    project_hooks: str
    """The file that holds a project's hooks, relative to the checkout."""
    user_hooks: str
    """The file that holds the user's hooks, relative to the agent's folder."""
    project_servers = user_servers = ""
    """The files that list MCP servers, relative like those of the hooks. Empty with a `plugin`, or without MCP."""
    servers_table = "mcpServers"
    """The key under which those files list the servers."""
    shares_hooks_with_worktrees = False
    """Whether a git worktree uses the hooks file of its main checkout."""
    has_hook_groups = True
    """Whether the settings list groups of hooks under an event, instead of the hooks themselves."""
    hooks_header: Mapping[str, Any] = {}
    """Other top-level keys that a hooks file must have."""
    plugin = ""
    """The file in `plugins` that calls the hook, for an agent that cannot run commands as hooks."""
    generated: tuple[str, ...] = ()
    """The files that the agent itself creates in a project's settings folder as soon as that exists."""
    trust_steps = ""
    """What the user must do before the agent runs a project's hooks."""
    user_hooks_need_trust = False
    """Whether `trust_steps` also apply to the hooks in the user's settings."""
    settings_allow_comments = False
    """Whether the agent accepts comments in its JSON settings files."""
    policy_folder = ""
    """The system folder in which administrators put the agent's policies. See `hook_policies`."""

    events: tuple[str, ...] = ()
    """The events that get a hook, under the agent's own names."""
    renamed_events: Mapping[str, str] = {}
    """Maps the agent's event names to Claude Code's, where they differ."""
    shells: tuple[str, ...] = ("Bash", "PowerShell")
    """The names of the agent's tools that run shell commands."""
    needs_journal = False
    """Whether the hook must keep its own log, because the agent's logs hold no tool results.

    For such an agent a request is only recorded. Its briefing is given with the first step that follows.
    """

    def folder(self) -> str:
        """Return the absolute path of the agent's own folder."""
        override = self.home_variable and os.environ.get(self.home_variable)
        return os.path.abspath(os.path.expanduser(override or f"~/{self.home_folder}"))

    def logs_folder(self) -> str:
        return self.folder()

    def rules_files(self, root: "Path", read: "Read") -> Iterator["Path"]:
        """Yield the rules files that the agent loads when a conversation starts in a checkout. They may not exist."""
        yield root / "AGENTS.md"

    def hooks_file(self, checkout: str | None) -> str:
        """Return the file in which hardwon's hooks are installed."""
        if checkout is None:
            return os.path.join(self.folder(), self.user_hooks)
        top = main_checkout(checkout) if self.shares_hooks_with_worktrees else checkout
        return os.path.join(top, self.project_hooks)

    def loaded_hooks_file(self, folder: str) -> str:
        """Return the project hooks file that the agent loads when it is started in `folder`, or "" for none."""
        return self.hooks_file(checkout_top(folder) or folder)

    def servers_place(self, checkout: str | None) -> tuple[str, tuple[str, ...]] | None:
        """Return the file that lists the agent's MCP servers and the keys of that table, or None if there is none."""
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
        """Return the settings entry that runs `command` at an event."""
        return {"type": "command", "command": command_line(command), "timeout": self.timeout(event)}

    def server_entry(self, command: list[str], variables: Mapping[str, str]) -> Json:
        """Return the settings entry that starts an MCP server with these environment variables."""
        return {"command": command[0], "args": command[1:], "env": dict(variables)}

    def timeout(self, event: str) -> int:
        """Return how many seconds the agent should allow the hook at an event."""
        return _END_TIMEOUT_SECONDS if self.event(event) == END else _TIMEOUT_SECONDS

    def event(self, name: str) -> str:
        """Return Claude Code's name for one of the agent's events, or "" if hardwon does not handle it."""
        return self.renamed_events.get(name) or (name if name in _EVENTS else "")

    def translate(self, fields: Json) -> Json | None:
        """Convert a hook payload to Claude Code's fields. Return None if the payload should be ignored."""
        return fields

    def complete(self, step: SimpleNamespace, fields: Json) -> None:
        """Fill in a shell command's exit code and working folder, where the payload does not state them."""
        if not step.error:
            step.exit_code = 0 if step.finished else None
        elif exit_line := _EXIT_CODE.match(step.observation):
            step.exit_code, step.observation = int(exit_line[1]), step.observation[exit_line.end() :]
            step.refused = "<sandbox_violations>" in step.observation
        # The payload gives the working folder after the command ran, so undo a leading `cd`.
        cd = _FIRST_CD.match(step.action)
        if cd and step.cwd.endswith(f"/{cd[1]}") and not os.path.isdir(f"{step.cwd}/{cd[1]}"):
            step.cwd = step.cwd.removesuffix(f"/{cd[1]}")

    def output(self, text: str, fields: Json) -> Json:
        """Return the JSON that the hook prints to add `text` to the agent's context."""
        return {"hookSpecificOutput": {"hookEventName": fields["hook_event_name"], "additionalContext": text}}


def command_line(words: list[str]) -> str:
    """Quote a command for a POSIX shell, or on Windows for PowerShell, where a quoted path needs a leading `&`."""
    if sys.platform != "win32":
        import shlex

        return shlex.join(words)
    line = " ".join(word if re.fullmatch(r"[\w./:-]+", word) else f'"{word}"' for word in words)
    return f"& {line}" if line.startswith('"') else line


def object_in(fields: Json, key: str) -> Json:
    """Return the object under `key`, parsing it if it was sent as a JSON string. Anything else reads as empty."""
    value = fields.get(key)
    try:
        value = json.loads(value, strict=False) if isinstance(value, str) and value.startswith("{") else value
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def last_lines(log: str) -> bytes:
    """Return the last megabyte of a log, or nothing if it cannot be read."""
    try:
        with open(log, "rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return file.read()
    except (OSError, ValueError):
        return b""


def first_file(folder: "Path", *names: str) -> "Path":
    """Return the first of the named files that exists in `folder`, or else the last one."""
    return next((folder / name for name in names if (folder / name).is_file()), folder / names[-1])


def with_imports(path: "Path", read: "Read") -> Iterator["Path"]:
    """Yield a rules file, and the files that it imports with `@path.md`."""
    yield path
    yield from (path.parent / os.path.expanduser(name) for name in re.findall(r"(?<!\S)@([\w~./-]+\.md)\b", read(path)))
