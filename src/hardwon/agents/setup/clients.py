"""The agents that `init` knows: where each keeps its logs and settings, and what hardwon adds there."""

import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hardwon.agents.setup import Agent
from hardwon.agents.setup.documents import Document
from hardwon.agents.setup.json_text import Keys
from hardwon.core.home import user_path
from hardwon.traces import sessions
from hardwon.traces.fields import Fields

SERVER = "hardwon"
"""The MCP server's name, by which readers of logs know its calls."""

# The hook gives up long before this. Codex warns in every session of more than 3 seconds at its end.
_TIMEOUT_SECONDS, _LAST_TIMEOUT_SECONDS = 10, 3
_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd")
_ANY_HOOK = re.compile(r"""\bhardwon(?:\.exe)?['"]? hook\b""")
_OUR_HOOK = re.compile(r"""['"]?(?:/|[A-Za-z]:).* hook --agent \S+ --home (?:'.*'|".*"|\S+)""")


@dataclass(frozen=True, slots=True, kw_only=True)
class Client:
    """One agent, as it is to be set up for one checkout."""

    agent: Agent
    title: str
    program: str
    folder: Path
    """Its own, in the user's home."""
    find_logs: Callable[[Path], list[Path]]
    events: tuple[str, ...]
    hooks_file: Path
    servers_file: Path
    servers_table: tuple[str, ...]

    @property
    def is_present(self) -> bool:
        return self.folder.is_dir() or bool(shutil.which(self.program))

    def hook(self, event: str, home: Path) -> dict[str, Any]:
        """It names no version and needs no PATH or variable. Codex's trust ends with any change to it."""
        words = [*_launcher(), "hook", "--agent", self.agent.value, "--home", home.as_posix()]
        timeout = _LAST_TIMEOUT_SECONDS if event == "SessionEnd" else _TIMEOUT_SECONDS
        return {"type": "command", "command": _command_line(words), "timeout": timeout}

    def server(self, home: Path) -> dict[str, Any]:
        program, *arguments = _launcher()
        return {"command": program, "args": [*arguments, "mcp"], "env": {"HARDWON_HOME": home.as_posix()}}


def client(agent: Agent, checkout: Path, main_checkout: Path) -> Client:
    """Only personal files are named, since the commands hold paths of this machine."""
    if agent is Agent.CLAUDE_CODE:
        moved = _moved("CLAUDE_CONFIG_DIR")
        # Claude Code applies both of these to every worktree.
        return Client(
            agent=agent,
            title="Claude Code",
            program="claude",
            folder=moved or Path.home() / ".claude",
            find_logs=sessions.of_claude_code,
            events=(*_EVENTS, "PostToolUseFailure"),
            hooks_file=main_checkout / ".claude" / "settings.local.json",
            servers_file=(moved or Path.home()) / ".claude.json",
            servers_table=("projects", main_checkout.as_posix(), "mcpServers"),
        )
    # Codex takes a worktree's hooks from the main checkout, but only if the worktree has a `.codex` of its own.
    return Client(
        agent=agent,
        title="Codex",
        program="codex",
        folder=_moved("CODEX_HOME") or Path.home() / ".codex",
        find_logs=sessions.of_codex,
        events=_EVENTS,
        hooks_file=main_checkout / ".codex" / "hooks.json",
        servers_file=checkout / ".codex" / "config.toml",
        servers_table=("mcp_servers",),
    )


def hooks_in(file: Document, event: str) -> dict[Keys, dict[str, Any]]:
    """The hooks of an event that call hardwon, each under its place in the file."""
    return {
        ("hooks", event, group_number, "hooks", number): hook.raw
        for group_number, group in enumerate(Fields(file.get(("hooks",))).items(event))
        for number, hook in enumerate(map(Fields, Fields(group).items("hooks")))
        if _ANY_HOOK.search(hook.text("command"))
    }


def is_our_hook(hook: dict[str, Any]) -> bool:
    """Made by `init`, of this or another installation, and not by hand."""
    return bool(_OUR_HOOK.fullmatch(hook["command"]))


def is_our_server(server: Any) -> bool:
    match server:
        case {"command": str(program), "args": [*_, "mcp"], "env": {"HARDWON_HOME": str()}}:
            return Path(program).is_absolute()
    return False


def _moved(variable: str) -> Path | None:
    return user_path(folder).absolute() if (folder := os.environ.get(variable)) else None


def _launcher() -> list[str]:
    script = Path(sysconfig.get_path("scripts"), "hardwon.exe" if sys.platform == "win32" else "hardwon")
    # Without -P, a folder named hardwon in the agent's project would be run instead.
    return [script.as_posix()] if script.is_file() else [Path(sys.executable).as_posix(), "-P", "-m", "hardwon"]


def _command_line(words: list[str]) -> str:
    if sys.platform == "win32":  # Both cmd and Git Bash take double quotes.
        return " ".join(word if re.fullmatch(r"[\w./:-]+", word) else f'"{word}"' for word in words)
    return shlex.join(words)
