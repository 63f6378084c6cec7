"""The table of commands, and the Typer application that is built from it."""

import re
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

# The headings and order of `--help`. Each command is a function, or a Typer of subcommands, in this package.
GROUPS = {
    "Everyday": {
        "init": "setup.init",
        "why": "hooks.why",
        "remember": "notes_and_checkpoints.remember",
        "search": "search.search",
        "list": "list_and_show.list_records",
        "doctor": "setup.doctor",
    },
    "Learn and recall": {
        "learn": "learn.learn",
        "recall": "recall.recall",
        "inspect": "learn.inspect",
        "grade": "learn.grade",
        "checkpoint": "notes_and_checkpoints.checkpoint",
    },
    "Review and correct": {
        "ui": "web_ui.ui",
        "show": "list_and_show.show",
        "review": "review_and_edit.review",
        "edit": "review_and_edit.edit",
        "deprecate": "review_and_edit.deprecate",
        "archive": "review_and_edit.archive",
        "restore": "review_and_edit.restore",
        "forget": "review_and_edit.forget",
        "promote": "export_import_promote.promote",
        "audit": "list_and_show.audit",
    },
    "Manage the store": {
        "projects": "list_and_show.projects",
        "project": "project.project",
        "export": "export_import_promote.export",
        "import": "export_import_promote.import_",
        "backup": "backup.backup",
        "rebuild": "rebuild.rebuild",
    },
    "Connect agents": {
        "mcp": "mcp.mcp",
        "hook": "hooks.hook",
        "worker": "worker.worker",
        "uninstall": "setup.uninstall",
    },
    "Join a team": {
        "login": "login.login",
        "logout": "login.logout",
        "share": "login.share",
        "unshare": "login.unshare",
        "sync": "login.sync",
    },
    "Run a team's server": {
        "serve": "serve.serve",
        "token": "api_tokens.token",
        "move": "move_to_postgres.move",
    },
    "Measure": {
        "stats": "stats.stats",
        "spending": "pool_and_spending.spending",
        "replay": "replay.replay",
        "experiment": "experiments.experiment",
        "analyze": "experiments.analyze",
        "pool": "pool_and_spending.pool",
        "eval": "evaluation.evaluation",
    },
}
COMMANDS = {name: target for commands in GROUPS.values() for name, target in commands.items()}
# These show or change records, so they first rebuild a store that older rules derived. Hooks never run them.
_REBUILD_FIRST = frozenset(
    "init learn recall search ui list show review edit deprecate archive restore forget promote grade stats".split()  # noqa: SIM905
)


class _GroupedHelp(TyperGroup):
    """The top-level command, whose help lists the commands under the headings of `GROUPS`."""

    # Typed as Any because Typer's versions take these classes from different modules.
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in GROUPS.items():
            rows = [
                (name.ljust(width), command.get_short_help_str(formatter.width))
                for name in names
                if (command := self.commands.get(name))
            ]
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


def build(wanted: str = "") -> typer.Typer:
    """Build the application. If `wanted` names a command, add only that one, to avoid importing the others."""
    app = typer.Typer(
        cls=_GroupedHelp,
        epilog="Run `hardwon COMMAND --help` for a command's options.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_hardwon)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        module, attribute = COMMANDS[name].split(".")
        command = getattr(import_module(f"hardwon.cli.{module}"), attribute)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            # Without `short_help`, the list of commands would truncate a summary at the end of its line.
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
