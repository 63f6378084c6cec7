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
from hardwon.cli.output import confirm, confirm_if_interactive, progress_display, say, say_json, say_table, warn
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
        typer.Option(
            "--agent", case_sensitive=False, help="Set up this agent. Repeatable. Default: those found on this machine."
        ),
    ] = None,
    is_global: Annotated[
        bool,
        typer.Option(
            "--global", help="Set up every project. Each one's old logs are learned when you first work in it."
        ),
    ] = False,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="P", help="Leave this folder or project out of --global. Repeatable."),
    ] = None,
    model: model_consent.ModelOption = None,
    yes: Yes = False,
) -> None:
    """Set up your agents, and learn this project's logs.

    It installs each agent's hooks and the MCP server, after showing which files it will change.
    """
    from hardwon.agents.hook.initial_learning import mark_learned
    from hardwon.agents.setup.installation import InstallPlan
    from hardwon.agents.setup.project_checkout import ProjectCheckout

    workspace, home = ProjectCheckout(Path.cwd()), default_home()
    if exclude and not is_global:
        raise UsageError("--exclude goes with --global.")
    if not (workspace.is_project or is_global):
        raise RefusedError(f"{workspace.checkout} is no project. Run `hardwon init` in a repository, or give --global.")
    chosen, excluded = _chosen_clients(agents), [_project_to_exclude(name) for name in exclude or ()]
    is_excluded = workspace.project in excluded or Settings.load(home).for_project(workspace.project).disable
    learns = not is_global or bool(workspace.is_project and workspace.git_folder and not is_excluded)
    if model and not learns:
        raise UsageError("--model is consent for one project. Give it in that project's repository.")
    targets = [_target(client, workspace, home, is_global=is_global) for client in chosen]

    def make_plan() -> InstallPlan:
        plan = InstallPlan.to_install(workspace, home, targets)
        for project in excluded:
            plan.exclude(project)
        return plan

    logs = _say_what_is_learned(workspace, home, chosen) if learns else []
    _say_plan(make_plan(), "No settings need to change.")
    if not (yes or confirm("Go ahead?")):
        raise RefusedError("Nothing was changed. Give --yes to go ahead.")

    read_all_logs = not learns or _learn(workspace, logs, ask=not yes)
    if learns:
        mark_learned(str(home), str(workspace.checkout))
        if not logs:
            learning_summary.say_no_logs(chosen)
    # Plan again, because a running agent may have changed its settings in the meantime.
    plan = make_plan()
    plan.apply()
    if plan.edits:
        say(f"\nChanged {count(len(plan.edits), 'file')}. New sessions will be briefed and learned.")
    if learns:
        model_consent.offer_reflection(workspace, home, [client.name for client in chosen], model, ask=not yes)
    _say_next_steps(targets)
    if is_excluded and workspace.project not in excluded:
        warn(
            f"Warning: the hooks are off for {workspace.project}. "
            f"To turn them on, take `disable` out of {home / FILE_NAME}."
        )
    _finish(plan, failed=not read_all_logs)


def uninstall(
    agents: Annotated[
        list[Agent] | None,
        typer.Option(
            "--agent", case_sensitive=False, help="Remove only this agent's set-up. Repeatable. Default: all."
        ),
    ] = None,
    is_global: Annotated[
        bool,
        typer.Option(
            "--global",
            help="Remove what `init --global` installed. This is the default if the project has no set-up itself.",
        ),
    ] = False,
    yes: Yes = False,
) -> None:
    """Remove the hooks and settings that `init` installed.

    It acts on this project unless you give --global. What was learned is kept.
    """
    from hardwon.agents.setup.install_target import InstallTarget
    from hardwon.agents.setup.installation import InstallPlan
    from hardwon.agents.setup.project_checkout import ProjectCheckout

    workspace, home = ProjectCheckout(Path.cwd()), default_home()
    chosen = _chosen_clients(agents) if agents else clients.all_clients()
    has_global_hooks = any(InstallTarget(client, None, home).has_hooks for client in chosen)
    has_project_hooks = workspace.is_project and any(
        InstallTarget(client, workspace.checkout, home).has_hooks for client in chosen
    )
    if has_global_hooks and not (has_project_hooks or is_global):
        say("hardwon is set up for every project. To leave out only this one: `hardwon init --global --exclude .`")
        is_global = True
    plan = InstallPlan.to_uninstall(workspace, home, chosen, is_global=is_global)
    _say_plan(plan, "There is nothing of `hardwon init` to remove.")
    if plan.edits:
        confirm_if_interactive("Go ahead?", yes=yes)
        InstallPlan.to_uninstall(workspace, home, chosen, is_global=is_global).apply()
        if plan.changes_model:
            model_consent.clear_model_backlog(workspace, home)
        say("\nDone. What was learned stays; `hardwon forget --project . --reason TEXT` erases it.")
    if has_global_hooks and not is_global:
        say("The set-up for every project stays, and now serves this one. `hardwon uninstall --global` removes it.")
    _finish(plan)


def doctor(
    clear: Annotated[bool, typer.Option("--clear", help="Clear the log of hook errors.")] = False,
    as_json: Json = False,
) -> None:
    """Check the set-up, and say how to fix what is wrong.

    It checks the store, the models, the agents' hooks and the queue of logs.
    """
    from hardwon.agents.hook import error_log
    from hardwon.agents.setup.doctor import run_checks
    from hardwon.agents.setup.health_checks import CheckStatus
    from hardwon.agents.setup.project_checkout import ProjectCheckout

    if clear:
        error_log.clear(default_home())
    checks = list(run_checks(ProjectCheckout(Path.cwd()), default_home().absolute()))
    is_healthy = all(check.status is not CheckStatus.PROBLEM for check in checks)
    if as_json:
        say_json({"ok": is_healthy, "checks": checks})
    else:
        rows = []
        for check in checks:
            rows.append([check.status, check.name, check.detail])
            rows += [["", "", f"→ {check.fix}"]] if check.fix else []
        say_table(rows)
    if not is_healthy:
        raise typer.Exit(1)


def _chosen_clients(agents: Sequence[Agent] | None) -> list[clients.Client]:
    """Return the clients that `--agent` names, or else those found on this machine."""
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
    """Return the project id for a value of `--exclude`.

    The checks are strict, because after a typo a project that the user believes is excluded would be learned.
    """
    folder = project_id.named_folder(name)
    if folder is None and name.startswith((".", "/", "~")):
        raise UsageError(f"--exclude: there is no folder {name}.")
    if folder is None and Path(name, ".git").exists():
        folder = Path(name).resolve()
    if folder and not project_id.checkout_root(folder):
        warn(f"Warning: {folder} is no repository. The repositories in it are not left out; name each of them.")
    return project_id.from_folder(folder) if folder else project_id.from_name(name)


def _target(client: clients.Client, workspace: "ProjectCheckout", home: Path, *, is_global: bool) -> "InstallTarget":
    """Return where to install a client's hooks. A project that `init --global` covers needs no files of its own."""
    from hardwon.agents.setup.install_target import InstallTarget

    for_project, for_user = InstallTarget(client, workspace.checkout, home), InstallTarget(client, None, home)
    return for_user if is_global or (for_user.has_hooks_for_this_store and not for_project.has_hooks) else for_project


def _say_what_is_learned(
    workspace: "ProjectCheckout", home: Path, chosen: Sequence[clients.Client]
) -> list["ProjectLog"]:
    """Print which logs and commits will be learned and where they will be stored. Return the logs."""
    login = current_login()
    place = str(home)
    if login and login.shares(workspace.project):
        place = f"{login.url} (this project is shared, so its logs are sent there, redacted)"
    say(f"Project: {workspace.project}\nStore: {place}")
    logs = {client.title: workspace.logs(client, home) for client in chosen}
    say(f"Logs to learn: {', '.join(f'{len(found):,} of {title}' for title, found in logs.items())}.")
    if workspace.git_folder:
        say(f"The latest {DEFAULT_COMMITS:,} commits are read too.")
    return [log for found in logs.values() for log in found]


def _say_next_steps(targets: Sequence["InstallTarget"]) -> None:
    """Print how to make the agents trust the hooks, and how to check or undo the set-up."""
    if needing_trust := [target.client for target in targets if target.needs_trust]:
        say("\nThese agents skip hooks until you trust them, and may not say so:")
        say_table([[client.title, client.trust_steps] for client in needing_trust], indent="  ")
    undo = "hardwon uninstall" if any(target.checkout for target in targets) else "hardwon uninstall --global"
    say(f"\n`hardwon doctor` checks the set-up, and `{undo}` undoes it.")


def _learn(workspace: "ProjectCheckout", logs: Sequence["ProjectLog"], *, ask: bool) -> bool:
    """Learn the project's logs and commits, and print a summary. Return whether every log could be read."""
    with Memory.open(project=workspace.project, checkout=workspace.checkout) as memory:
        with progress_display() as progress:
            # The chat model is not asked: nobody expects a set-up to spend tokens on a whole history.
            report = memory.learn(
                logs, git=workspace.checkout if workspace.git_folder else None, progress=progress, ask_model=False
            )
        records = memory.records.list(kinds=[Kind.PITFALL, Kind.NOTE])
        if logs:
            say()
            learn.say_report(report, held=sum(map(awaits_review, records)))
            learning_summary.say_costliest(costliest := learning_summary.costliest(records))
            if costliest:
                learning_summary.ask_keep_or_drop(memory, costliest, ask=ask)
            else:
                say("No mistake has been repeated so far, and no instruction.")
        if logs and memory.settings.has_chat_model and not memory.settings.chat_agent:
            say("The chat model was not asked. `hardwon learn --distill --estimate` tells what its lessons would cost.")
    skipped = dict.fromkeys(report.skipped + learn_past_visits(default_home(), logs))
    for entry in skipped:
        warn(f"Skipped {entry.path}: {entry.reason}")
    return not skipped


def _say_plan(plan: "InstallPlan", if_empty: str) -> None:
    """Print the files that a plan changes, and its warnings."""
    say("\nChanges:" if plan.edits else if_empty)
    for edit in plan.edits:
        verb = "create" if edit.before is None else "delete" if edit.after is None else "edit"
        say(f"  {verb:6} {edit.path}\n         to {edit.summary}")
    sys.stdout.flush()  # Otherwise, in a pipe, the question would be printed before the plan.
    for remark in (*plan.warnings, *plan.refusals):
        warn(f"Warning: {remark}")


def _finish(plan: "InstallPlan", *, failed: bool = False) -> None:
    """Fail the command if the plan could not change a file, or if `failed` is set."""
    if plan.refusals:
        raise RefusedError(f"Done only in part: {count(len(plan.refusals), 'file')} had to be left alone; see above.")
    if failed:
        raise typer.Exit(1)
