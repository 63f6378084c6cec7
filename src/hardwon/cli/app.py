"""The table of commands."""

from typing import Annotated

import typer

from hardwon.cli import (
    briefing,
    browsing,
    curating,
    evaluation,
    experiments,
    hooks,
    lessons,
    logs,
    mcp,
    notes,
    replay,
    setting_up,
    sharing,
    stats,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(setting_up.init)
app.command()(logs.learn)
app.command()(briefing.recall)
app.command()(notes.remember)
app.command("list")(browsing.list_records)
app.command()(browsing.show)
app.command()(curating.review)
app.command()(curating.edit)
app.command()(curating.deprecate)
app.command()(curating.archive)
app.command()(curating.restore)
app.command()(curating.forget)
app.command()(sharing.promote)
app.command()(sharing.export)
app.command("import")(sharing.import_)
app.command()(logs.inspect)
app.command()(logs.grade)
app.command()(lessons.pool)
app.command()(lessons.spending)
app.command()(browsing.projects)
app.command()(browsing.audit)
app.command()(hooks.hook)
app.command()(hooks.why)
app.command()(mcp.mcp)
app.command()(setting_up.doctor)
app.command()(setting_up.worker)
app.command()(setting_up.uninstall)
app.add_typer(setting_up.project, name="project")
app.command()(replay.replay)
app.command()(stats.stats)
app.command()(experiments.experiment)
app.command()(experiments.analyze)
app.add_typer(notes.checkpoint, name="checkpoint")
app.add_typer(evaluation.evaluation, name="eval")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hardwon {version('hardwon')}")
        raise typer.Exit


@app.callback()
def _hardwon(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Experience memory for agents: learn from their logs, and brief the next run."""
