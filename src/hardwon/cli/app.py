"""The table of commands."""

import re
import sys
from importlib import import_module
from typing import Annotated

import typer

# Each is a function, or a group of them, in a module of this package.
COMMANDS = {
    "init": "setup.init",
    "learn": "learn.learn",
    "recall": "recall.recall",
    "search": "search.search",
    "remember": "notes_and_checkpoints.remember",
    "ui": "web_ui.ui",
    "list": "list_and_show.list_records",
    "show": "list_and_show.show",
    "review": "review_and_edit.review",
    "edit": "review_and_edit.edit",
    "deprecate": "review_and_edit.deprecate",
    "archive": "review_and_edit.archive",
    "restore": "review_and_edit.restore",
    "forget": "review_and_edit.forget",
    "promote": "export_import_promote.promote",
    "export": "export_import_promote.export",
    "import": "export_import_promote.import_",
    "backup": "backup.backup",
    "rebuild": "rebuild.rebuild",
    "inspect": "learn.inspect",
    "grade": "learn.grade",
    "projects": "list_and_show.projects",
    "project": "project.project",
    "audit": "list_and_show.audit",
    "checkpoint": "notes_and_checkpoints.checkpoint",
    "why": "hooks.why",
    "doctor": "setup.doctor",
    "uninstall": "setup.uninstall",
    "hook": "hooks.hook",
    "mcp": "mcp.mcp",
    "worker": "worker.worker",
    "login": "login.login",
    "logout": "login.logout",
    "share": "login.share",
    "unshare": "login.unshare",
    "sync": "login.sync",
    "serve": "serve.serve",
    "token": "api_tokens.token",
    "move": "move_to_postgres.move",
    "pool": "pool_and_spending.pool",
    "spending": "pool_and_spending.spending",
    "replay": "replay.replay",
    "stats": "stats.stats",
    "experiment": "experiments.experiment",
    "analyze": "experiments.analyze",
    "eval": "evaluation.evaluation",
}
# These show or change records, so they first bring the store up to today's rules. No agent waits for them in a hook.
_REBUILD_FIRST = frozenset(
    "init learn recall search ui list show review edit deprecate archive restore forget promote grade stats".split()  # noqa: SIM905
)


def build(wanted: str = "") -> typer.Typer:
    """With only the wanted command if there is one of that name, so that it does not wait for the others' imports."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_hardwon)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        module, attribute = COMMANDS[name].split(".")
        command = getattr(import_module(f"hardwon.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            # Left to itself, the list of commands would cut a summary off at the end of its line.
            app.command(name, short_help=re.split(r"(?<=\.)\s", command.__doc__ or "")[0])(command)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hardwon {version('hardwon')}")
        raise typer.Exit


def _hardwon(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Experience memory for agents: learn from their logs, and brief the next run."""
    if context.invoked_subcommand in _REBUILD_FIRST and "--help" not in sys.argv:
        from hardwon.cli.rebuild import rebuild_if_outdated

        rebuild_if_outdated()
