"""Whether Codex will run hardwon's hooks. It skips one that is not trusted without a word."""

import json
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from hardwon.agents.setup.install_target import InstallTarget
from hardwon.agents.setup.project_checkout import ProjectCheckout
from hardwon.agents.setup.settings_files import SettingsDocument
from hardwon.traces.json_fields import Fields, embedded

# It answers in well under a second.
_ANSWER_SECONDS = 15
_LISTING = 2


def listed_hooks(program: str, folder: Path) -> list[Fields] | None:
    """The hooks that Codex loads in a folder, each with its `trustStatus`. None if it does not tell."""
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "hardwon", "version": "0"}}},
        {"method": "initialized"},
        {"id": _LISTING, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    ]
    pipe, command = subprocess.PIPE, [program, "app-server"]
    with suppress(OSError), subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server:
        assert server.stdin and server.stdout
        watchdog = threading.Timer(_ANSWER_SECONDS, server.terminate)
        watchdog.start()
        try:
            # It exits when its input ends, answered or not.
            server.stdin.write("".join(f"{json.dumps(message)}\n" for message in messages).encode())
            server.stdin.flush()
            replies = (Fields(embedded(line.decode(errors="replace"))) for line in server.stdout)
            listing = next((reply for reply in replies if reply.get("id") == _LISTING), Fields()).first("result.data")
            server.stdin.close()
            server.wait()
        finally:
            watchdog.cancel()
        return listing.children("hooks") if listing else None
    return None


def is_trust_recorded(target: InstallTarget, site: ProjectCheckout) -> bool:
    """Whether Codex's settings hold trust for the folder and for hooks of this file, be it out of date."""
    config = SettingsDocument.at(Path(target.client.folder(), "config.toml"))
    levels = (config.get(("projects", str(folder), "trust_level")) for folder in (site.checkout, site.main_checkout))
    trusted = Fields(config.get(("hooks", "state"))).raw
    is_loaded = target.checkout is None or "trusted" in levels
    return is_loaded and any(key.startswith(f"{target.hooks_file}:") for key in trusted)
