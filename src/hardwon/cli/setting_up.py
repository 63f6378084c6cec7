"""The commands that set agents up and keep them working: init, uninstall and doctor."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hardwon import Kind, Memory
from hardwon.agents.setup import Agent
from hardwon.cli import consent, first_run
from hardwon.cli import logs as learning
from hardwon.cli.opening import current_login
from hardwon.cli.options import Json, Yes
from hardwon.cli.output import ask_if_attended, confirm, progress_display, say, say_json, say_table, warn
from hardwon.core.errors import RefusedError
from hardwon.core.home import default_home
from hardwon.flows.curating.records import waits
from hardwon.signals.text import count
from hardwon.traces.history import DEFAULT_COMMITS

if TYPE_CHECKING:
    from hardwon.agents.setup.installation import Plan
    from hardwon.agents.setup.site import Site


def init(
    agents: Annotated[
        list[Agent] | None,
        typer.Option("--agent", case_sensitive=False, help="Repeatable. Default: those found on this machine."),
    ] = None,
    model: consent.ModelOption = None,
    yes: Yes = False,
) -> None:
    """Learn this project's Claude Code and Codex logs, and install the hooks and the MCP server."""
    from hardwon.agents.setup import trust
    from hardwon.agents.setup.installation import Plan
    from hardwon.agents.setup.site import Site

    site, home = Site(Path.cwd()), default_home()
    if site.checkout in (Path.home().resolve(), Path(site.checkout.anchor)):
        raise RefusedError(f"{site.checkout} is no project. Run `hardwon init` in a repository.")
    clients = site.clients(agents) if agents else [client for client in site.clients() if client.is_present]
    if not clients:
        raise RefusedError(
            "Neither Claude Code nor Codex is found. Name one: --agent claude-code or --agent codex. "
            "Other agents need no `init`: give their logs to `hardwon learn`, and connect them to `hardwon mcp`."
        )
    chosen = [client.agent for client in clients]
    logs = {client.title: site.logs(client) for client in clients}
    plan = Plan.to_install(site, home, chosen)

    login = current_login()
    place = str(home)
    if login and login.shares(site.project):
        place = f"{login.url} (this project is shared, so its logs are sent there, redacted)"
    say(f"Project: {site.project}\nStore: {place}")
    say(f"Logs to learn: {', '.join(f'{len(found):,} of {title}' for title, found in logs.items())}.")
    if site.git_folder:
        say(f"The latest {DEFAULT_COMMITS:,} commits are read too.")
    _say_plan(plan, "No settings need to change.")
    if not (yes or confirm("Go ahead?")):
        raise RefusedError("Nothing was changed. Give --yes to go ahead.")

    is_whole = _learn(site, [log for found in logs.values() for log in found], ask=not yes)
    if not any(logs.values()):
        first_run.say_no_logs(clients)
    # An agent that is running may have written its settings since.
    plan = Plan.to_install(site, home, chosen)
    plan.apply()
    if plan.edits:
        say(f"\nChanged {count(len(plan.edits), 'file')}. New sessions will be briefed and learned.")
    consent.offer_reflection(site, home, chosen, model, ask=not yes)
    if Agent.CODEX in chosen:
        say(f"\nCodex skips hooks until you trust them, and does not say so.\n{trust.STEPS}")
    say("\n`hardwon doctor` checks the set-up, and `hardwon uninstall` undoes it.")
    _finish(plan, failed=not is_whole)


def uninstall(
    agents: Annotated[
        list[Agent] | None, typer.Option("--agent", case_sensitive=False, help="Repeatable. Default: all.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Remove what `init` installed for this project. What was learned stays."""
    from hardwon.agents.setup.installation import Plan
    from hardwon.agents.setup.site import Site

    site, home = Site(Path.cwd()), default_home()
    plan = Plan.to_uninstall(site, home, agents or list(Agent))
    _say_plan(plan, "There is nothing of `hardwon init` to remove.")
    if plan.edits:
        ask_if_attended("Go ahead?", yes=yes)
        Plan.to_uninstall(site, home, agents or list(Agent)).apply()
        if plan.changes_model:
            consent.withdraw_work(site, home)
        say("\nDone. What was learned stays; `hardwon forget --project . --reason TEXT` erases it.")
    _finish(plan)


def doctor(
    clear: Annotated[bool, typer.Option("--clear", help="Drop the hook errors seen so far.")] = False,
    as_json: Json = False,
) -> None:
    """Check the store, the models, the agents' hooks and the queue, and say how to fix what is wrong."""
    from hardwon.agents.hook import faults
    from hardwon.agents.setup.checks import Verdict
    from hardwon.agents.setup.doctor import examine
    from hardwon.agents.setup.site import Site

    if clear:
        faults.clear(default_home())
    checks = list(examine(Site(Path.cwd()), default_home().absolute()))
    is_sound = all(check.status is not Verdict.PROBLEM for check in checks)
    if as_json:
        say_json({"ok": is_sound, "checks": checks})
    else:
        rows = []
        for check in checks:
            rows.append([check.status, check.name, check.detail])
            rows += [["", "", f"→ {check.fix}"]] if check.fix else []
        say_table(rows)
    if not is_sound:
        raise typer.Exit(1)


def _learn(site: "Site", logs: Sequence[Path], *, ask: bool) -> bool:
    """Whether every log could be read."""
    with Memory.open(project=site.project, checkout=site.checkout) as memory:
        with progress_display() as progress:
            # Nobody expects a set-up to spend on a whole history.
            report = memory.learn(
                logs, git=site.checkout if site.git_folder else None, progress=progress, ask_model=False
            )
        records = memory.records.list(kinds=[Kind.PITFALL, Kind.NOTE])
        if logs:
            say()
            learning.say_report(report, held=sum(map(waits, records)))
            first_run.say_costliest(costliest := first_run.costliest(records))
            if costliest:
                first_run.offer_choice(memory, costliest, ask=ask)
            else:
                say("No mistake has been repeated so far, and no instruction.")
        if logs and memory.settings.has_chat_model and not memory.settings.chat_agent:
            say("The chat model was not asked. `hardwon learn --distill --estimate` tells what its lessons would cost.")
    for entry in report.skipped:
        warn(f"Skipped {entry.path}: {entry.reason}")
    return not report.skipped


def _say_plan(plan: "Plan", if_empty: str) -> None:
    say("\nChanges:" if plan.edits else if_empty)
    for edit in plan.edits:
        verb = "create" if edit.before is None else "delete" if edit.after is None else "edit"
        say(f"  {verb:6} {edit.path}\n         to {edit.summary}")
    sys.stdout.flush()  # Or, in a pipe, the question would come before the plan.
    for remark in (*plan.remarks, *plan.refusals):
        warn(f"Warning: {remark}")


def _finish(plan: "Plan", *, failed: bool = False) -> None:
    if plan.refusals:
        raise RefusedError(f"Done only in part: {count(len(plan.refusals), 'file')} had to be left alone; see above.")
    if failed:
        raise typer.Exit(1)
