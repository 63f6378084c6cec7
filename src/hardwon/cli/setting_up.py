"""The commands that set agents up and keep them working: init, uninstall, doctor, worker and project."""

import signal
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hardwon import Kind, Memory
from hardwon.agents.setup import Agent
from hardwon.cli import logs as learning
from hardwon.cli.opening import current_login
from hardwon.cli.options import Json, Project, Yes
from hardwon.cli.output import confirm, progress_display, say, say_json, say_table, warn
from hardwon.core.errors import RefusedError, UsageError
from hardwon.core.home import default_home
from hardwon.core.record import Status
from hardwon.core.settings import Settings
from hardwon.flows.queue import FAILED, WAITING, Queue
from hardwon.flows.records import most_repeated
from hardwon.signals.text import count
from hardwon.store import open_store

if TYPE_CHECKING:
    from hardwon.agents.setup.installation import Plan
    from hardwon.agents.setup.site import Site

project = typer.Typer(no_args_is_help=True, help="Merge projects, or require review in one.", rich_markup_mode=None)


def init(
    agents: Annotated[
        list[Agent] | None,
        typer.Option("--agent", case_sensitive=False, help="Repeatable. Default: those found on this machine."),
    ] = None,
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
        raise RefusedError("Neither Claude Code nor Codex is found. Name one: --agent claude-code or --agent codex.")
    chosen = [client.agent for client in clients]
    logs = {client.title: site.logs(client) for client in clients}
    plan = Plan.to_install(site, home, chosen)

    login = current_login()
    place = str(home)
    if login and login.shares(site.project):
        place = f"{login.url} (this project is shared, so its logs are sent there, redacted)"
    say(f"Project: {site.project}\nStore: {place}")
    say(f"Logs to learn: {', '.join(f'{len(found):,} of {title}' for title, found in logs.items())}.")
    _say_plan(plan, "No settings need to change.")
    if not (yes or confirm("Go ahead?")):
        raise RefusedError("Nothing was changed. Give --yes to go ahead.")

    is_whole = _learn(site, [log for found in logs.values() for log in found])
    # An agent that is running may have written its settings since.
    plan = Plan.to_install(site, home, chosen)
    plan.apply()
    if plan.edits:
        say(f"\nChanged {count(len(plan.edits), 'file')}. New sessions will be briefed and learned.")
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
        _ask_if_attended("Go ahead?", yes=yes)
        Plan.to_uninstall(site, home, agents or list(Agent)).apply()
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


def worker(
    retry: Annotated[bool, typer.Option("--retry", help="Try the logs that failed again.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Drop the logs that failed from the queue.")] = False,
    once: Annotated[bool, typer.Option("--once", help="Exit also when the store is PostgreSQL.")] = False,
) -> None:
    """Learn the logs that hooks have queued, and exit. Hooks start this by themselves.

    With HARDWON_DATABASE_URL set it stays, and learns what is uploaded to the servers of that store.
    """
    from hardwon.agents.worker import work

    if retry and clear:
        raise UsageError("Give --retry or --clear, not both.")
    home = default_home()
    if not (once or retry or clear) and (settings := Settings.load(home)).database_url:
        _work_for_team(home, settings)
        return
    queue = Queue(home)
    for entry in queue.entries(FAILED) if retry else ():
        queue.put(entry._replace(time=time.time(), tries=0, reason=""), WAITING)
    if clear:
        queue.drop(states=(FAILED,))
    done = work(home)
    if done is None:
        say("Another worker is at it, and will learn all that is queued.")
        return
    failed = [entry for entry in done if entry.reason]
    say(f"Learned {count(len(done) - len(failed), 'log')}.")
    for entry in failed:
        warn(f"Skipped {entry.log}: {entry.reason}")
    if failed:
        raise typer.Exit(1)


def _work_for_team(home: Path, settings: Settings) -> None:
    from hardwon.flows.embedding import Embedding
    from hardwon.server.jobs import Jobs

    # An orchestrator's way to say Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), closing(open_store(home, settings)) as store:
        with Jobs(store, settings, Embedding(store, settings)).working() as has_broken_off:
            warn(f"Working for {store.name}")
            has_broken_off.wait()
        raise typer.Exit(1)


@project.command()
def review(
    require: Annotated[
        bool | None, typer.Option("--require/--no-require", help="Default: show how it is.", show_default=False)
    ] = None,
    project: Project = None,
    as_json: Json = False,
) -> None:
    """Have a project's new and changed records wait for a reviewer before any agent is told them."""
    with Memory.open(project=project) as memory:
        if require is not None:
            memory.require_review(require)
        name, required = memory.project, memory.requires_review()
    if as_json:
        say_json({"project": name, "required": required})
    elif required:
        say(f"{name} requires review. `hardwon review` lists the records that wait.")
    else:
        say(f"{name} does not require review.")


@project.command()
def merge(
    old: Annotated[str, typer.Argument(help="The id to give up, as `hardwon projects` lists it.")],
    new: Annotated[str, typer.Argument(help="The id to keep, or a git remote or a folder.")],
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Move all of one project into another. Logs that name the old id go to the new one from then on."""
    with Memory.open(project=new) as memory:
        if not yes and sys.stdin.isatty():
            planned = memory.merge_projects(old, new, dry_run=True)
            erasing = f", and erase {planned.erased} that one of them had forgotten" if planned.erased else ""
            moving = f"{count(planned.runs, 'run')} and {count(planned.records, 'record')}"
            _ask_if_attended(f"Move {moving} from {planned.old} to {planned.new}{erasing}?", yes=False)
        merged = memory.merge_projects(old, new)
        if merged.old in memory.settings.projects:
            warn(f"config.toml has settings for {merged.old}. They apply again once you rename their table.")
    if as_json:
        say_json(merged)
        return
    say(f"Moved {count(merged.runs, 'run')} and {count(merged.records, 'record')} from {merged.old} to {merged.new}.")
    if merged.erased:
        say(f"Erased {count(merged.erased, 'record')} that one of the two had forgotten.")
    if merged.held:
        say(f"Held back: {count(merged.held, 'note')} on which the two disagree. `hardwon review` goes through them.")


def _learn(site: "Site", logs: Sequence[Path]) -> bool:
    """Whether every log could be read."""
    with Memory.open(project=site.project, checkout=site.checkout) as memory:
        with progress_display() as progress:
            # Nobody expects a set-up to spend on a whole history.
            report = memory.learn(logs, progress=progress, ask_model=False)
        records = memory.records.list(kinds=[Kind.PITFALL, Kind.NOTE])
    if logs:
        say()
        held = sum(record.status is Status.PENDING for record in records)
        mistakes = most_repeated(records)[: learning.MISTAKES_SHOWN]
        learning.say_report(report, mistakes, held)
        if not mistakes:
            say("No mistake has been repeated so far.")
        if memory.settings.has_chat_model:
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


def _ask_if_attended(question: str, *, yes: bool) -> None:
    """For what a script may do unasked."""
    if not yes and sys.stdin.isatty() and not confirm(question):
        raise RefusedError("Nothing was changed.")


def _finish(plan: "Plan", *, failed: bool = False) -> None:
    if plan.refusals:
        raise RefusedError(f"Done only in part: {count(len(plan.refusals), 'file')} had to be left alone; see above.")
    if failed:
        raise typer.Exit(1)
