"""The table of commands."""

import re
import sys
from importlib import import_module
from typing import Annotated

import typer

# Each is a function, or a group of them, in a module of this package.
COMMANDS = {
    "init": "setting_up.init",
    "learn": "logs.learn",
    "recall": "briefing.recall",
    "search": "search.search",
    "remember": "notes.remember",
    "ui": "ui.ui",
    "list": "browsing.list_records",
    "show": "browsing.show",
    "review": "curating.review",
    "edit": "curating.edit",
    "deprecate": "curating.deprecate",
    "archive": "curating.archive",
    "restore": "curating.restore",
    "forget": "curating.forget",
    "promote": "transfer.promote",
    "export": "transfer.export",
    "import": "transfer.import_",
    "backup": "backup.backup",
    "rebuild": "rebuilding.rebuild",
    "inspect": "logs.inspect",
    "grade": "logs.grade",
    "projects": "browsing.projects",
    "project": "project.project",
    "audit": "browsing.audit",
    "checkpoint": "notes.checkpoint",
    "why": "hooks.why",
    "doctor": "setting_up.doctor",
    "uninstall": "setting_up.uninstall",
    "hook": "hooks.hook",
    "mcp": "mcp.mcp",
    "worker": "worker.worker",
    "login": "login.login",
    "logout": "login.logout",
    "share": "login.share",
    "unshare": "login.unshare",
    "sync": "login.sync",
    "serve": "serving.serve",
    "token": "tokens.token",
    "move": "moving.move",
    "pool": "lessons.pool",
    "spending": "lessons.spending",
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
        from hardwon.cli.rebuilding import catch_up

        catch_up()
