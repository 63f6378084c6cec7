"""Check whether Codex trusts hardwon's hooks. It silently skips those that it does not trust."""

import json
import shutil
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from hardwon.agents.setup.health_checks import CheckStatus, HealthCheck
from hardwon.agents.setup.install_target import InstallTarget
from hardwon.agents.setup.project_checkout import ProjectCheckout
from hardwon.signals.text_cleaning import count
from hardwon.traces.json_fields import Fields, embedded

# Codex normally answers in well under a second.
_TIMEOUT_SECONDS = 15
_LIST_REQUEST_ID = 2


def check_trust(target: InstallTarget, site: ProjectCheckout, commands: set[str]) -> HealthCheck:
    """Check that Codex trusts the hooks with these commands. If Codex cannot be asked, read its settings instead."""
    name, program, steps = "Codex trust", shutil.which(target.client.program), target.client.trust_steps
    listed = listed_hooks(program, site.checkout) if program and Path(target.client.folder()).is_dir() else None
    if listed is None:
        why = "`codex app-server` did not answer" if program else "`codex` is not on the PATH"
        if _is_trust_recorded(target, site):
            detail = f"Trust is on record, but whether it still holds is unknown: {why}."
            return HealthCheck(name, CheckStatus.WARNING, detail, "Type /hooks in Codex to see.")
        return HealthCheck(
            name, CheckStatus.WARNING, f"No trust is on record, and Codex cannot be asked: {why}.", steps
        )
    ours = [hook for hook in listed if hook.text("command") in commands]
    if not ours:
        return HealthCheck(
            name, CheckStatus.PROBLEM, "Codex loads none of the hooks: the folder is not trusted.", steps
        )
    if skipped := [hook for hook in ours if hook.text("trustStatus") != "trusted" or hook.get("enabled") is False]:
        detail = f"Codex skips {count(len(skipped), 'hook')}: not trusted, changed since, or turned off."
        return HealthCheck(name, CheckStatus.PROBLEM, detail, steps)
    return HealthCheck(name, CheckStatus.OK, f"Codex trusts all {len(ours)} hooks.")


def listed_hooks(program: str, folder: Path) -> list[Fields] | None:
    """Ask Codex for the hooks that it loads in a folder, each with its `trustStatus`. Return None if that fails."""
    messages = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "hardwon", "version": "0"}}},
        {"method": "initialized"},
        {"id": _LIST_REQUEST_ID, "method": "hooks/list", "params": {"cwds": [str(folder)]}},
    ]
    pipe, command = subprocess.PIPE, [program, "app-server"]
    with suppress(OSError), subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server:
        assert server.stdin and server.stdout
        watchdog = threading.Timer(_TIMEOUT_SECONDS, server.terminate)
        watchdog.start()
        try:
            # Keep stdin open until the reply is read: the server exits at end of input, even before it answers.
            server.stdin.write("".join(f"{json.dumps(message)}\n" for message in messages).encode())
            server.stdin.flush()
            replies = (Fields(embedded(line.decode(errors="replace"))) for line in server.stdout)
            listing = next((reply for reply in replies if reply.get("id") == _LIST_REQUEST_ID), Fields()).first(
                "result.data"
            )
            server.stdin.close()
            server.wait()
        finally:
            watchdog.cancel()
        return listing.children("hooks") if listing else None
    return None


def _is_trust_recorded(target: InstallTarget, site: ProjectCheckout) -> bool:
    """Return whether Codex's settings record trust for the folder and the hooks file. That may be out of date."""
    config = target.read_settings(Path(target.client.folder(), "config.toml"))
    levels = (config.get(("projects", str(folder), "trust_level")) for folder in (site.checkout, site.main_checkout))
    trusted = Fields(config.get(("hooks", "state"))).raw
    is_loaded = target.checkout is None or "trusted" in levels
    return is_loaded and any(key.startswith(f"{target.hooks_file}:") for key in trusted)
