"""Run all the checks of `hardwon doctor` in order. The checks of each agent's hooks and MCP server are here too."""

import asyncio
import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from hardwon import clients
from hardwon.agents.hook.settings_entries import command_line_of, hooks_in
from hardwon.agents.setup import codex_trust, disabled_hooks, health_checks, settings_files, team_checks
from hardwon.agents.setup.health_checks import CheckStatus, HealthCheck
from hardwon.agents.setup.install_target import (
    InstallTarget,
    is_our_hook,
    is_our_plugin,
    is_our_server,
    is_present,
    server_command,
)
from hardwon.agents.setup.project_checkout import ProjectCheckout
from hardwon.clients.base import BEGIN, SERVER, STOP_FAILURE, Client
from hardwon.core.errors import HardwonError, RefusedError
from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.signals.text_cleaning import count
from hardwon.store import FILE_NAME
from hardwon.traces.json_fields import Fields

# Codex gives a server 10 seconds to start, and Claude Code 30.
_SERVER_START_SECONDS = 30


def run_checks(site: ProjectCheckout, home: Path) -> Iterator[HealthCheck]:
    """Yield the result of every check for a checkout."""
    try:
        settings, login = Settings.load(home), Login.load(str(home))
    except HardwonError as error:
        yield HealthCheck(
            "settings", CheckStatus.PROBLEM, str(error), "Correct it. Until then hooks give and learn nothing."
        )
    else:
        if settings.for_project(site.project).disable:
            fix = "Unset HARDWON_DISABLE, and take `disable` out of config.toml."
            yield HealthCheck("settings", CheckStatus.WARNING, "hardwon's hooks are turned off here.", fix)
        if not (login and login.shares(site.project)):
            yield from health_checks.check_store(home, site, settings)
        if login:
            yield from team_checks.check_team(login, site.project, settings)
        yield health_checks.check_embedder(settings)
        yield health_checks.check_chat_model(settings.for_project(site.project))
    yield from _check_agents(site, home)
    yield from health_checks.check_hook_errors(home)
    yield from health_checks.check_queue(home)


def _check_agents(site: ProjectCheckout, home: Path) -> Iterator[HealthCheck]:
    targets = [_active_target(client, site, home) for client in clients.all_clients()]
    present = [target for target in targets if is_present(target.client) or target.hooks_file.exists()]
    if not present:
        fix = "Install one, or name it: `hardwon init --agent NAME`."
        yield HealthCheck("agents", CheckStatus.WARNING, "None of the agents that hardwon has hooks for is found.", fix)
    # Every agent uses the same server, so it is started only once.
    (program, *arguments), variables = server_command(home)
    try_server = cache(lambda: _try_server({"command": program, "args": arguments, "env": variables}, site.checkout))
    for target in present:
        try:
            yield from _check_plugin(target) if target.client.plugin else _check_agent(target, site, try_server)
        except RefusedError as error:
            yield HealthCheck(
                target.client.title, CheckStatus.PROBLEM, str(error), f"Then run {_init_command(target)}."
            )


def _active_target(client: Client, site: ProjectCheckout, home: Path) -> InstallTarget:
    """Return the installation that applies in this project: the project's own, or else the user's."""
    own, users = InstallTarget(client, site.checkout, home), InstallTarget(client, None, home)
    return users if users.has_hooks and not (site.is_project and own.has_hooks) else own


def _check_plugin(target: InstallTarget) -> Iterator[HealthCheck]:
    """Check the plugin file of an agent that cannot run commands as hooks."""
    text, name = settings_files.read(target.hooks_file), f"{target.client.title} plugin"
    if not text:
        yield _not_set_up(target)
    elif is_our_plugin(text) and text != target.plugin():
        detail = f"{target.hooks_file} is of another version, installation or store."
        yield HealthCheck(name, CheckStatus.PROBLEM, detail, f"Run {_init_command(target)}.")
    else:
        yield HealthCheck(name, CheckStatus.OK, f"It is in {target.hooks_file}.")


def _check_agent(
    target: InstallTarget, site: ProjectCheckout, try_server: Callable[[], tuple[CheckStatus, str]]
) -> Iterator[HealthCheck]:
    """Check the hooks and the MCP server in an agent's settings."""
    client, servers = target.client, target.servers
    settings = target.read_settings(target.hooks_file).get(())
    hooks = {event: list(hooks_in(settings, event).values()) for event in client.events}
    server = target.read_settings(servers[0]).get((*servers[1], SERVER)) if servers else None
    if not any(hooks.values()) and _has_marketplace_plugin(target, site):
        yield _check_not_disabled(target, site) or HealthCheck(
            f"{client.title} hooks", CheckStatus.OK, "They come from the plugin."
        )
        return
    if not any(hooks.values()) and server is None:
        yield _not_set_up(target)
        return
    hooks_check = _check_hooks(target, hooks)
    yield hooks_check if hooks_check.status is CheckStatus.PROBLEM else _check_not_disabled(target, site) or hooks_check
    # Only Codex can be asked whether it trusts the hooks, through a protocol of its own.
    if client.name == "codex" and any(hooks.values()):
        yield codex_trust.check_trust(
            target, site, {command_line_of(hook) for event_hooks in hooks.values() for hook in event_hooks}
        )
    if servers:
        yield from _check_server(target, servers[0], server, try_server)


def _check_server(
    target: InstallTarget, servers_file: Path, server: Any, try_server: Callable[[], tuple[CheckStatus, str]]
) -> Iterator[HealthCheck]:
    """Check the entry for the MCP server in an agent's settings, which is None if there is none."""
    name, wanted, fix = f"{target.client.title} MCP", target.server(), f"Run {_init_command(target)}."
    if server is None:
        yield HealthCheck(name, CheckStatus.PROBLEM, f"{servers_file} does not name the server.", fix)
    elif not is_our_server(server):
        # The file may have come with the repository, so it is not safe to run its command.
        yield HealthCheck(name, CheckStatus.OK, "The server was set up by hand, and is not tried.")
    elif (server["command"], server["env"]["HARDWON_HOME"]) != (wanted["command"], wanted["env"]["HARDWON_HOME"]):
        yield HealthCheck(name, CheckStatus.PROBLEM, "The server is that of another installation or store.", fix)
    elif not (target.home / FILE_NAME).exists():
        yield HealthCheck(
            name, CheckStatus.OK, "The server is in place. It is not tried, since that would create the store."
        )
    else:
        status, detail = try_server()
        yield HealthCheck(
            name, status, detail, "" if status is CheckStatus.OK else "Run `hardwon mcp` to see its error."
        )


def _not_set_up(target: InstallTarget) -> HealthCheck:
    return HealthCheck(
        target.client.title, CheckStatus.WARNING, "It is not set up for this project.", f"Run {_init_command(target)}."
    )


def _has_marketplace_plugin(target: InstallTarget, site: ProjectCheckout) -> bool:
    paths = target.client.marketplace_settings(str(site.checkout))
    tables = (Fields(target.read_settings(path).get(("enabledPlugins",))).raw for path in paths)
    enabled = {name: value for table in tables for name, value in table.items()}
    return any(value for name, value in enabled.items() if name.startswith("hardwon@"))


def _check_not_disabled(target: InstallTarget, site: ProjectCheckout) -> HealthCheck | None:
    """Return a problem if a policy or a setting turns the hooks off, and otherwise None."""
    found = disabled_hooks.why_hooks_are_disabled(target, site.checkout)
    return HealthCheck(f"{target.client.title} hooks", CheckStatus.PROBLEM, *found) if found else None


def _check_hooks(target: InstallTarget, hooks: dict[str, list[dict[str, Any]]]) -> HealthCheck:
    """Check that every event has a hook, and that it runs this installation with this store."""
    name, fix = f"{target.client.title} hooks", f"Run {_init_command(target)}."
    for event, event_hooks in hooks.items():
        for hook in filter(is_our_hook, event_hooks):
            if command_line_of(hook) != command_line_of(target.hook(event)):
                return HealthCheck(
                    name,
                    CheckStatus.PROBLEM,
                    f"They are of another installation or store: {command_line_of(hook)}",
                    fix,
                )
    if missing := [event for event, event_hooks in hooks.items() if not event_hooks]:
        # The first release installed no hooks for these, and the rest work without them.
        status = CheckStatus.WARNING if set(missing) <= {BEGIN, STOP_FAILURE} else CheckStatus.PROBLEM
        return HealthCheck(name, status, f"{target.hooks_file} has none for {', '.join(missing)}.", fix)
    return HealthCheck(name, CheckStatus.OK, f"All {len(hooks)} are in {target.hooks_file}.")


def _try_server(server: dict[str, Any], folder: Path) -> tuple[CheckStatus, str]:
    """Start the MCP server and list its tools. Return the status and a message."""
    import mcp
    from mcp.client.stdio import stdio_client

    async def count_tools() -> int:
        parameters = mcp.StdioServerParameters(**server, cwd=folder)
        with Path(os.devnull).open("w") as devnull:
            async with asyncio.timeout(_SERVER_START_SECONDS), mcp.Client(stdio_client(parameters, devnull)) as client:
                return len((await client.list_tools()).tools)

    try:
        return CheckStatus.OK, f"The server starts, and offers {count(asyncio.run(count_tools()), 'tool')}."
    except (OSError, mcp.MCPError, ExceptionGroup):
        return CheckStatus.PROBLEM, "The server does not start."


def _init_command(target: InstallTarget) -> str:
    return f"`hardwon init {'' if target.checkout else '--global '}--agent {target.client.name}`"
