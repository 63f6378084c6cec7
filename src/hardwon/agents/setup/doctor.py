"""All of `doctor`'s checks in order, and those of each agent."""

import asyncio
import os
import shutil
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from hardwon.agents.setup import Agent, checks, team, trust
from hardwon.agents.setup.checks import Check, Verdict
from hardwon.agents.setup.clients import SERVER, Client, hooks_in, is_our_hook, is_our_server
from hardwon.agents.setup.documents import Document
from hardwon.agents.setup.site import Site
from hardwon.core.errors import HardwonError, RefusedError
from hardwon.core.settings import Settings
from hardwon.remote.login import Login
from hardwon.signals.text import count
from hardwon.store import FILE_NAME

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
    present = [client for client in site.clients() if client.is_present or client.hooks_file.exists()]
    if not present:
        fix = "Install one, or run `hardwon init --agent claude-code` or `--agent codex`."
        yield Check("agents", Verdict.WARNING, "Neither Claude Code nor Codex is found.", fix)
    # Every agent starts the same server.
    try_server = cache(lambda: _try_server(present[0].server(home), site.checkout))
    for client in present:
        try:
            yield from _of_agent(client, site, home, try_server)
        except RefusedError as error:
            yield Check(client.title, Verdict.PROBLEM, str(error), f"Then run {_init(client)}.")


def _of_agent(client: Client, site: Site, home: Path, try_server: Callable[[], tuple[Verdict, str]]) -> Iterator[Check]:
    file = Document.at(client.hooks_file)
    hooks = {event: list(hooks_in(file, event).values()) for event in client.events}
    server = Document.at(client.servers_file).get((*client.servers_table, SERVER))
    if not any(hooks.values()) and server is None:
        yield Check(client.title, Verdict.WARNING, "It is not set up for this project.", f"Run {_init(client)}.")
        return
    yield _of_hooks(client, site, home, hooks)
    if client.agent is Agent.CODEX and any(hooks.values()):
        yield _of_trust(client, site, {hook["command"] for own in hooks.values() for hook in own})

    name, wanted, fix = f"{client.title} MCP", client.server(home), f"Run {_init(client)}."
    if server is None:
        yield Check(name, Verdict.PROBLEM, f"{client.servers_file} does not name the server.", fix)
    elif not is_our_server(server):
        # A repository can bring such a file along, so its command is not for us to run.
        yield Check(name, Verdict.OK, "The server was set up by hand, and is not tried.")
    elif (server["command"], server["env"]["HARDWON_HOME"]) != (wanted["command"], wanted["env"]["HARDWON_HOME"]):
        yield Check(name, Verdict.PROBLEM, "The server is that of another installation or store.", fix)
    elif not (home / FILE_NAME).exists():
        yield Check(name, Verdict.OK, "The server is in place. It is not tried, since that would create the store.")
    else:
        verdict, detail = try_server()
        yield Check(name, verdict, detail, "" if verdict is Verdict.OK else "Run `hardwon mcp` to see its error.")


def _of_hooks(client: Client, site: Site, home: Path, hooks: dict[str, list[dict[str, Any]]]) -> Check:
    name, fix = f"{client.title} hooks", f"Run {_init(client)}."
    if missing := [event for event, own in hooks.items() if not own]:
        return Check(name, Verdict.PROBLEM, f"{client.hooks_file} has none for {', '.join(missing)}.", fix)
    for event, own in hooks.items():
        for hook in filter(is_our_hook, own):
            if hook["command"] != client.hook(event, home)["command"]:
                return Check(
                    name, Verdict.PROBLEM, f"They are of another installation or store: {hook['command']}", fix
                )
    if client.agent is Agent.CLAUDE_CODE:
        # The first of these to say anything decides.
        for path in (client.hooks_file, site.checkout / ".claude" / "settings.json", client.folder / "settings.json"):
            if is_off := Document.at(path).get(("disableAllHooks",)):
                return Check(name, Verdict.PROBLEM, "All hooks are turned off.", f"Take disableAllHooks out of {path}.")
            if is_off is False:
                break
    return Check(name, Verdict.OK, f"All {len(hooks)} are in {client.hooks_file}.")


def _of_trust(client: Client, site: Site, commands: set[str]) -> Check:
    name, program = "Codex trust", shutil.which(client.program)
    listed = trust.listed_hooks(program, site.checkout) if program and client.folder.is_dir() else None
    if listed is None:
        why = "`codex app-server` did not answer" if program else "`codex` is not on the PATH"
        if trust.is_on_record(client, site):
            detail = f"Trust is on record, but whether it still holds is unknown: {why}."
            return Check(name, Verdict.WARNING, detail, "Type /hooks in Codex to see.")
        return Check(name, Verdict.WARNING, f"No trust is on record, and Codex cannot be asked: {why}.", trust.STEPS)
    ours = [hook for hook in listed if hook.text("command") in commands]
    if not ours:
        return Check(name, Verdict.PROBLEM, "Codex loads none of the hooks: the folder is not trusted.", trust.STEPS)
    if skipped := [hook for hook in ours if hook.text("trustStatus") != "trusted" or hook.get("enabled") is False]:
        detail = f"Codex skips {count(len(skipped), 'hook')}: not trusted, changed since, or turned off."
        return Check(name, Verdict.PROBLEM, detail, trust.STEPS)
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


def _init(client: Client) -> str:
    return f"`hardwon init --agent {client.agent.value}`"
