"""Detect settings that make an agent skip the user's hooks without any warning."""

from pathlib import Path

from hardwon.agents.setup.install_target import InstallTarget

_POLICY_FIX = "Ask your administrator to add hardwon's hooks there. Until then use `hardwon learn` and the MCP server."


def why_hooks_are_disabled(target: InstallTarget, checkout: Path) -> tuple[str, str] | None:
    """Return what keeps the hooks from running and how to fix it, or None if nothing does."""
    for path, keys, off in target.client.hook_policies():
        if target.read_settings(path).get(keys) is off:
            return f"A policy keeps them from running: {'.'.join(keys)} is set in {Path(path)}.", _POLICY_FIX
    for path, keys, off in target.client.hook_switches(str(checkout)):
        if (value := target.read_settings(path).get(keys)) is not None:
            fix = f"Take {'.'.join(keys)} out of {Path(path)}."
            return ("All hooks are turned off.", fix) if value is off else None
    return None
