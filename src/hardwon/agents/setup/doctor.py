"""All of `doctor`'s checks in order, and those of each agent."""

import asyncio
import os
import shutil
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from hardwon import clients
from hardwon.agents.hook.entries import hooks_in, line_of
from hardwon.agents.setup import checks, documents, policies, team, trust
from hardwon.agents.setup.checks import Check, Verdict
from hardwon.agents.setup.documents import Document
from hardwon.agents.setup.site import Site
from hardwon.agents.setup.target import Target, is_our_hook, is_our_plugin, is_our_server, is_present, server_command
from hardwon.clients.base import BEGIN, SERVER, STOP_FAILURE, Client
from hardwon.core.errors import HardwonError, RefusedError
from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.signals.text import count
from hardwon.store import FILE_NAME
from hardwon.traces.fields import Fields

# Codex gives a server 10 seconds to start, and Claude Code 30.
_START_SECONDS = 30


def examine(site: Site, home: Path) -> Iterator[Check]:
    try:
        settings, login = Settings.load(home), Login.load(str(home))
    except HardwonError as error:
        yield Check("settings", Verdict.PROBLEM, str(error), "Correct it. Until then hooks give and learn nothing.")
    else:
        if settings.for_project(site.project).disable:
            fix = "Unset HARDWON_DISABLE, and take `disable` out of config.toml."
            yield Check("settings", Verdict.WARNING, "hardwon's hooks are turned off here.", fix)
        if not (login and login.shares(site.project)):
            yield from checks.of_store(home, site, settings)
        if login:
            yield from team.of_team(login, site.project, settings)
        yield checks.of_embedder(settings)
        yield checks.of_chat_model(settings.for_project(site.project))
    yield from _of_agents(site, home)
    yield from checks.of_hook_errors(home)
    yield from checks.of_queue(home)


def _of_agents(site: Site, home: Path) -> Iterator[Check]:
    targets = [_serving(client, site, home) for client in clients.every()]
    present = [target for target in targets if is_present(target.client) or target.hooks_file.exists()]
    if not present:
        fix = "Install one, or name it: `hardwon init --agent NAME`."
        yield Check("agents", Verdict.WARNING, "None of the agents that hardwon has hooks for is found.", fix)
    # Every agent starts the same server.
    (program, *arguments), variables = server_command(home)
    try_server = cache(lambda: _try_server({"command": program, "args": arguments, "env": variables}, site.checkout))
    for target in present:
        try:
            yield from _of_plugin(target) if target.client.plugin else _of_agent(target, site, try_server)
        except RefusedError as error:
            yield Check(target.client.title, Verdict.PROBLEM, str(error), f"Then run {_init(target)}.")


def _serving(client: Client, site: Site, home: Path) -> Target:
    """The set-up that answers in this project: its own, or else the user's."""
    own, users = Target(client, site.checkout, home), Target(client, None, home)
    return users if users.has_hooks and not (site.is_project and own.has_hooks) else own


def _of_plugin(target: Target) -> Iterator[Check]:
    text, name = documents.read(target.hooks_file), f"{target.client.title} plugin"
    if not text:
        yield _not_set_up(target)
    elif is_our_plugin(text) and text != target.plugin():
        detail = f"{target.hooks_file} is of another version, installation or store."
        yield Check(name, Verdict.PROBLEM, detail, f"Run {_init(target)}.")
    else:
        yield Check(name, Verdict.OK, f"It is in {target.hooks_file}.")


def _of_agent(target: Target, site: Site, try_server: Callable[[], tuple[Verdict, str]]) -> Iterator[Check]:
    assert target.servers
    client, (servers_file, table) = target.client, target.servers
    settings = Document.at(target.hooks_file).get(())
    hooks = {event: list(hooks_in(settings, event).values()) for event in client.events}
    server = Document.at(servers_file).get((*table, SERVER))
    if not any(hooks.values()) and _has_marketplace_plugin(client, site):
        yield _of_obstacles(target, site) or Check(f"{client.title} hooks", Verdict.OK, "They come from the plugin.")
        return
    if not any(hooks.values()) and server is None:
        yield _not_set_up(target)
        return
    in_place = _of_hooks(target, hooks)
    yield in_place if in_place.status is Verdict.PROBLEM else _of_obstacles(target, site) or in_place
    if client.name == "codex" and any(hooks.values()):
        yield _of_trust(target, site, {line_of(hook) for own in hooks.values() for hook in own})

    name, wanted, fix = f"{client.title} MCP", target.server(), f"Run {_init(target)}."
    if server is None:
        yield Check(name, Verdict.PROBLEM, f"{servers_file} does not name the server.", fix)
    elif not is_our_server(server):
        # A repository can bring such a file along, so its command is not for us to run.
        yield Check(name, Verdict.OK, "The server was set up by hand, and is not tried.")
    elif (server["command"], server["env"]["HARDWON_HOME"]) != (wanted["command"], wanted["env"]["HARDWON_HOME"]):
        yield Check(name, Verdict.PROBLEM, "The server is that of another installation or store.", fix)
    elif not (target.home / FILE_NAME).exists():
        yield Check(name, Verdict.OK, "The server is in place. It is not tried, since that would create the store.")
    else:
        verdict, detail = try_server()
        yield Check(name, verdict, detail, "" if verdict is Verdict.OK else "Run `hardwon mcp` to see its error.")


def _not_set_up(target: Target) -> Check:
    return Check(target.client.title, Verdict.WARNING, "It is not set up for this project.", f"Run {_init(target)}.")


def _has_marketplace_plugin(client: Client, site: Site) -> bool:
    if client.name != "claude-code":
        return False
    paths = client.hooks_file(None), site.checkout / ".claude" / "settings.json", client.hooks_file(str(site.checkout))
    tables = (Fields(Document.at(Path(path)).get(("enabledPlugins",))).raw for path in paths)
    enabled = {name: value for table in tables for name, value in table.items()}
    return any(value for name, value in enabled.items() if name.startswith("hardwon@"))


def _of_obstacles(target: Target, site: Site) -> Check | None:
    found = policies.obstacle(target, site.checkout)
    return Check(f"{target.client.title} hooks", Verdict.PROBLEM, *found) if found else None


def _of_hooks(target: Target, hooks: dict[str, list[dict[str, Any]]]) -> Check:
    name, fix = f"{target.client.title} hooks", f"Run {_init(target)}."
    for event, own in hooks.items():
        for hook in filter(is_our_hook, own):
            if line_of(hook) != line_of(target.hook(event)):
                return Check(name, Verdict.PROBLEM, f"They are of another installation or store: {line_of(hook)}", fix)
    if missing := [event for event, own in hooks.items() if not own]:
        # The first release installed no hooks for these, and the rest work without them.
        verdict = Verdict.WARNING if set(missing) <= {BEGIN, STOP_FAILURE} else Verdict.PROBLEM
        return Check(name, verdict, f"{target.hooks_file} has none for {', '.join(missing)}.", fix)
    return Check(name, Verdict.OK, f"All {len(hooks)} are in {target.hooks_file}.")


def _of_trust(target: Target, site: Site, commands: set[str]) -> Check:
    name, program, steps = "Codex trust", shutil.which(target.client.program), target.client.trust_steps
    listed = trust.listed_hooks(program, site.checkout) if program and Path(target.client.folder()).is_dir() else None
    if listed is None:
        why = "`codex app-server` did not answer" if program else "`codex` is not on the PATH"
        if trust.is_on_record(target, site):
            detail = f"Trust is on record, but whether it still holds is unknown: {why}."
            return Check(name, Verdict.WARNING, detail, "Type /hooks in Codex to see.")
        return Check(name, Verdict.WARNING, f"No trust is on record, and Codex cannot be asked: {why}.", steps)
    ours = [hook for hook in listed if hook.text("command") in commands]
    if not ours:
        return Check(name, Verdict.PROBLEM, "Codex loads none of the hooks: the folder is not trusted.", steps)
    if skipped := [hook for hook in ours if hook.text("trustStatus") != "trusted" or hook.get("enabled") is False]:
        detail = f"Codex skips {count(len(skipped), 'hook')}: not trusted, changed since, or turned off."
        return Check(name, Verdict.PROBLEM, detail, steps)
    return Check(name, Verdict.OK, f"Codex trusts all {len(ours)} hooks.")


def _try_server(server: dict[str, Any], folder: Path) -> tuple[Verdict, str]:
    import mcp
    from mcp.client.stdio import stdio_client

    async def count_tools() -> int:
        parameters = mcp.StdioServerParameters(**server, cwd=folder)
        with Path(os.devnull).open("w") as nowhere:
            async with asyncio.timeout(_START_SECONDS), mcp.Client(stdio_client(parameters, nowhere)) as client:
                return len((await client.list_tools()).tools)

    try:
        return Verdict.OK, f"The server starts, and offers {count(asyncio.run(count_tools()), 'tool')}."
    except (OSError, mcp.MCPError, ExceptionGroup):
        return Verdict.PROBLEM, "The server does not start."


def _init(target: Target) -> str:
    return f"`hardwon init {'' if target.checkout else '--global '}--agent {target.client.name}`"
