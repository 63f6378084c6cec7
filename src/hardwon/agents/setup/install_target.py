"""Where hardwon is installed in one agent's settings, and the entries that it adds there."""

import json
import re
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from hardwon.agents.hook.settings_entries import command_line_of, hooks_in, parse_settings
from hardwon.agents.setup import settings_files
from hardwon.agents.setup.json_editing import Keys
from hardwon.agents.setup.settings_files import SettingsDocument
from hardwon.clients import Client
from hardwon.core.errors import RefusedError

_OUR_HOOK = re.compile(r"""(?:& )?['"]?(?:/|[A-Za-z]:).* hook --agent \S+ (?:--scope user )?--home .+""")
_ENDS_WITH_HOME = re.compile(r""".* --home (?:'.*'|".*"|\S+)""")
_PLUGIN_HEADING = "// Written by `hardwon init`, and removed by `hardwon uninstall`. Changes to it are lost.\n"


@dataclass(frozen=True, slots=True)
class InstallTarget:
    """One agent's settings, either for a checkout or for all of the user's projects.

    Where an agent has both shared and personal settings files, the personal ones are used, since the entries hold paths
    of this machine.
    """

    client: Client
    checkout: Path | None
    """The checkout, or None for the user's own settings."""
    home: Path
    """hardwon's home folder."""

    @property
    def hooks_file(self) -> Path:
        return Path(self.client.hooks_file(str(self.checkout) if self.checkout else None))

    @property
    def servers(self) -> tuple[Path, Keys] | None:
        """The file that lists the agent's MCP servers, and the keys of that table."""
        place = self.client.servers_place(str(self.checkout) if self.checkout else None)
        return (Path(place[0]), place[1]) if place else None

    @property
    def has_hooks(self) -> bool:
        """Whether any hook or plugin here calls hardwon. False if the file cannot be read."""
        try:
            text = settings_files.read(self.hooks_file) or ""
        except RefusedError:
            return False
        if self.client.plugin:
            return is_our_plugin(text)
        settings = parse_settings(text.encode())
        return any(hooks_in(settings, event) for event in self.client.events)

    @property
    def has_hooks_for_this_store(self) -> bool:
        # The home folder is the command's last word, so a quote follows it. Without the quote, `store` would match
        # `store-2`.
        pattern = re.escape(self.home.absolute().as_posix()) + r"""\\?['"]"""
        return self.has_hooks and bool(re.search(pattern, settings_files.read(self.hooks_file) or ""))

    @property
    def needs_trust(self) -> bool:
        """Whether the agent skips these hooks until the user has followed its `trust_steps`."""
        return bool(self.client.trust_steps and (self.checkout or self.client.user_hooks_need_trust))

    def read_settings(self, path: Path | str) -> SettingsDocument:
        """Parse one of the agent's settings files. Raises RefusedError if the agent could not read it either."""
        return SettingsDocument.at(Path(path), allow_comments=self.client.settings_allow_comments)

    def hook(self, event: str) -> dict[str, Any]:
        """Return the hook entry to install for an event."""
        return self.client.hook_entry(event, self._command())

    def server(self) -> dict[str, Any]:
        """Return the MCP server entry to install."""
        return self.client.server_entry(*server_command(self.home))

    def plugin(self) -> str:
        """Return the source of the plugin file to install."""
        folder = files("hardwon.clients") / "plugins"
        constants = f"const HOOK = {json.dumps(self._command())};\nconst SERVER = {json.dumps(self.server())};\n"
        parts = ((folder / name).read_text(encoding="utf-8") for name in ("hook.js", self.client.plugin))
        return "\n".join((_PLUGIN_HEADING + constants, *parts))

    def _command(self) -> list[str]:
        """Return the hook's command. It names no version, and needs no PATH or environment variable.

        It must stay the same across upgrades, because Codex stops trusting a hook whose command changes.
        """
        scope = () if self.checkout else ("--scope", "user")
        return [*_launcher(), "hook", "--agent", self.client.name, *scope, "--home", self.home.absolute().as_posix()]


def is_present(client: Client) -> bool:
    """Return whether the agent's folder or program exists on this machine."""
    return Path(client.folder()).is_dir() or bool(shutil.which(client.program))


def server_command(home: Path) -> tuple[list[str], dict[str, str]]:
    """Return the MCP server's command and environment variables."""
    return [*_launcher(), "mcp"], {"HARDWON_HOME": home.absolute().as_posix()}


def is_our_hook(hook: dict[str, Any]) -> bool:
    """Return whether a hook was written by `init`, of this or another installation, and not by hand."""
    line = command_line_of(hook)
    return bool(_OUR_HOOK.fullmatch(line) and ("args" in hook or _ENDS_WITH_HOME.fullmatch(line)))


def is_our_server(server: Any) -> bool:
    """Return whether an MCP server entry was written by `init`, and not by hand."""
    match server:
        case {"command": str(program), "args": list(arguments), "env": {"HARDWON_HOME": str()}}:
            return Path(program).is_absolute() and "mcp" in arguments
    return False


def is_our_plugin(text: str) -> bool:
    return text.startswith(_PLUGIN_HEADING.rstrip())


def _launcher() -> list[str]:
    """Return the command that starts this installation of hardwon, by its absolute path."""
    script = Path(sysconfig.get_path("scripts"), "hardwon.exe" if sys.platform == "win32" else "hardwon")
    # Without -P, a folder named hardwon in the agent's project would be run instead.
    return [script.as_posix()] if script.is_file() else [Path(sys.executable).as_posix(), "-P", "-m", "hardwon"]
