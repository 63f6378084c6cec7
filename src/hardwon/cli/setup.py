"""The commands that set agents up and keep them working: init, uninstall and doctor."""

import sys
from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hardwon import Kind, Memory, clients
from hardwon.agents.other_repositories import learn_past_visits
from hardwon.cli import learn, learning_summary, model_consent
from hardwon.cli.open_memory import current_login
from hardwon.cli.options import Json, Yes
from hardwon.cli.output import ask_if_attended, confirm, progress_display, say, say_json, say_table, warn
from hardwon.core import project_id
from hardwon.core.errors import RefusedError, UsageError
from hardwon.core.home_directory import default_home
from hardwon.core.settings import FILE_NAME, Settings
from hardwon.flows.curating.records import awaits_review
from hardwon.signals.text_cleaning import count
from hardwon.traces.git_history import DEFAULT_COMMITS

if TYPE_CHECKING:
    from hardwon.agents.setup.install_target import InstallTarget
    from hardwon.agents.setup.installation import InstallPlan
    from hardwon.agents.setup.project_checkout import ProjectCheckout
    from hardwon.traces.project_log import ProjectLog

Agent = Enum("Agent", {name: name for name in clients.MODULES})  # type: ignore[misc]


def init(
    agents: Annotated[
        list[Agent] | None,
        typer.Option("--agent", case_sensitive=False, help="Repeatable. Default: those found on this machine."),
    ] = None,
    is_global: Annotated[
        bool, typer.Option("--global", help="For every project. Each one's old logs are learned when it is first used.")
    ] = False,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="P", help="With --global: a folder or project to leave out. Repeatable."),
    ] = None,
    model: model_consent.ModelOption = None,
    yes: Yes = False,
) -> None:
    """Learn your agents' logs of this project, and install their hooks and the MCP server."""
    from hardwon.agents.hook.initial_learning import mark_learned
    from hardwon.agents.setup.installation import InstallPlan
    from hardwon.agents.setup.project_checkout import ProjectCheckout

    site, home = ProjectCheckout(Path.cwd()), default_home()
    if exclude and not is_global:
        raise UsageError("--exclude goes with --global.")
    if not (site.is_project or is_global):
        raise RefusedError(f"{site.checkout} is no project. Run `hardwon init` in a repository, or give --global.")
    chosen, excluded = _chosen(agents), [_project_to_exclude(name) for name in exclude or ()]
    is_left_out = site.project in excluded or Settings.load(home).for_project(site.project).disable
    learns = not is_global or bool(site.is_project and site.git_folder and not is_left_out)
    if model and not learns:
        raise UsageError("--model is consent for one project. Give it in that project's repository.")
    targets = [_target(client, site, home, is_global=is_global) for client in chosen]

    def planned() -> InstallPlan:
        plan = InstallPlan.to_install(site, home, targets)
        for project in excluded:
            plan.exclude(project)
        return plan

    logs = _say_what_is_learned(site, home, chosen) if learns else []
    _say_plan(planned(), "No settings need to change.")
    if not (yes or confirm("Go ahead?")):
        raise RefusedError("Nothing was changed. Give --yes to go ahead.")

    is_whole = not learns or _learn(site, logs, ask=not yes)
    if learns:
        mark_learned(str(home), str(site.checkout))
        if not logs:
            learning_summary.say_no_logs(chosen)
    # An agent that is running may have written its settings since.
    plan = planned()
    plan.apply()
    if plan.edits:
        say(f"\nChanged {count(len(plan.edits), 'file')}. New sessions will be briefed and learned.")
    if learns:
        model_consent.offer_reflection(site, home, [client.name for client in chosen], model, ask=not yes)
    _say_next_steps(targets)
    if is_left_out and site.project not in excluded:
        warn(
            f"Warning: the hooks are off for {site.project}. To turn them on, take `disable` out of {home / FILE_NAME}."
        )
    _finish(plan, failed=not is_whole)


def uninstall(
    agents: Annotated[
        list[Agent] | None, typer.Option("--agent", case_sensitive=False, help="Repeatable. Default: all.")
    ] = None,
    is_global: Annotated[
        bool,
        typer.Option("--global", help="What `init --global` installed. Default, if the project has no set-up itself."),
    ] = False,
    yes: Yes = False,
) -> None:
    """Remove what `init` installed for this project. What was learned stays."""
    from hardwon.agents.setup.install_target import InstallTarget
    from hardwon.agents.setup.installation import InstallPlan
    from hardwon.agents.setup.project_checkout import ProjectCheckout

    site, home = ProjectCheckout(Path.cwd()), default_home()
    chosen = _chosen(agents) if agents else clients.all_clients()
    has_global = any(InstallTarget(client, None, home).has_hooks for client in chosen)
    has_own = site.is_project and any(InstallTarget(client, site.checkout, home).has_hooks for client in chosen)
    if has_global and not (has_own or is_global):
        say("hardwon is set up for every project. To leave out only this one: `hardwon init --global --exclude .`")
        is_global = True
    plan = InstallPlan.to_uninstall(site, home, chosen, is_global=is_global)
    _say_plan(plan, "There is nothing of `hardwon init` to remove.")
    if plan.edits:
        ask_if_attended("Go ahead?", yes=yes)
        InstallPlan.to_uninstall(site, home, chosen, is_global=is_global).apply()
        if plan.changes_model:
            model_consent.withdraw_work(site, home)
        say("\nDone. What was learned stays; `hardwon forget --project . --reason TEXT` erases it.")
    if has_global and not is_global:
        say("The set-up for every project stays, and now serves this one. `hardwon uninstall --global` removes it.")
    _finish(plan)


def doctor(
    clear: Annotated[bool, typer.Option("--clear", help="Drop the hook errors seen so far.")] = False,
    as_json: Json = False,
) -> None:
    """Check the store, the models, the agents' hooks and the queue, and say how to fix what is wrong."""
    from hardwon.agents.hook import error_log
    from hardwon.agents.setup.doctor import run_checks
    from hardwon.agents.setup.health_checks import CheckStatus
    from hardwon.agents.setup.project_checkout import ProjectCheckout

    if clear:
        error_log.clear(default_home())
    checks = list(run_checks(ProjectCheckout(Path.cwd()), default_home().absolute()))
    is_sound = all(check.status is not CheckStatus.PROBLEM for check in checks)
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


def _chosen(agents: Sequence[Agent] | None) -> list[clients.Client]:
    from hardwon.agents.setup.install_target import is_present

    if agents:
        return [clients.client_named(agent.value) for agent in dict.fromkeys(agents)]
    if found := list(filter(is_present, clients.all_clients())):
        return found
    raise RefusedError(
        f"No agent is found. Name one: --agent {'|'.join(clients.MODULES)}. "
        "Other agents need no `init`: give their logs to `hardwon learn`, and connect them to `hardwon mcp`."
    )


def _project_to_exclude(name: str) -> str:
    """A slip here would have a project learned that the user believes to be left out."""
    folder = project_id.named_folder(name)
    if folder is None and name.startswith((".", "/", "~")):
        raise UsageError(f"--exclude: there is no folder {name}.")
    if folder is None and Path(name, ".git").exists():
        folder = Path(name).resolve()
    if folder and not project_id.checkout_root(folder):
        warn(f"Warning: {folder} is no repository. The repositories in it are not left out; name each of them.")
    return project_id.from_folder(folder) if folder else project_id.from_name(name)


def _target(client: clients.Client, site: "ProjectCheckout", home: Path, *, is_global: bool) -> "InstallTarget":
    """A project that `init --global` already serves needs no files of its own."""
    from hardwon.agents.setup.install_target import InstallTarget

    own, users = InstallTarget(client, site.checkout, home), InstallTarget(client, None, home)
    return users if is_global or (users.has_hooks_for_this_store and not own.has_hooks) else own


def _say_what_is_learned(site: "ProjectCheckout", home: Path, chosen: Sequence[clients.Client]) -> list["ProjectLog"]:
    """Returns the logs."""
    login = current_login()
    place = str(home)
    if login and login.shares(site.project):
        place = f"{login.url} (this project is shared, so its logs are sent there, redacted)"
    say(f"Project: {site.project}\nStore: {place}")
    logs = {client.title: site.logs(client, home) for client in chosen}
    say(f"Logs to learn: {', '.join(f'{len(found):,} of {title}' for title, found in logs.items())}.")
    if site.git_folder:
        say(f"The latest {DEFAULT_COMMITS:,} commits are read too.")
    return [log for found in logs.values() for log in found]


def _say_next_steps(targets: Sequence["InstallTarget"]) -> None:
    if asking := [target.client for target in targets if target.needs_trust]:
        say("\nThese agents skip hooks until you trust them, and may not say so:")
        say_table([[client.title, client.trust_steps] for client in asking], indent="  ")
    undo = "hardwon uninstall" if any(target.checkout for target in targets) else "hardwon uninstall --global"
    say(f"\n`hardwon doctor` checks the set-up, and `{undo}` undoes it.")


def _learn(site: "ProjectCheckout", logs: Sequence["ProjectLog"], *, ask: bool) -> bool:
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
            learn.say_report(report, held=sum(map(awaits_review, records)))
            learning_summary.say_costliest(costliest := learning_summary.costliest(records))
            if costliest:
                learning_summary.offer_choice(memory, costliest, ask=ask)
            else:
                say("No mistake has been repeated so far, and no instruction.")
        if logs and memory.settings.has_chat_model and not memory.settings.chat_agent:
            say("The chat model was not asked. `hardwon learn --distill --estimate` tells what its lessons would cost.")
    skipped = dict.fromkeys(report.skipped + learn_past_visits(default_home(), logs))
    for entry in skipped:
        warn(f"Skipped {entry.path}: {entry.reason}")
    return not skipped


def _say_plan(plan: "InstallPlan", if_empty: str) -> None:
    say("\nChanges:" if plan.edits else if_empty)
    for edit in plan.edits:
        verb = "create" if edit.before is None else "delete" if edit.after is None else "edit"
        say(f"  {verb:6} {edit.path}\n         to {edit.summary}")
    sys.stdout.flush()  # Or, in a pipe, the question would come before the plan.
    for remark in (*plan.warnings, *plan.refusals):
        warn(f"Warning: {remark}")


def _finish(plan: "InstallPlan", *, failed: bool = False) -> None:
    if plan.refusals:
        raise RefusedError(f"Done only in part: {count(len(plan.refusals), 'file')} had to be left alone; see above.")
    if failed:
        raise typer.Exit(1)
