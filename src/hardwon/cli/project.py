"""The commands that govern a whole project: project review and project merge."""

import sys
from typing import Annotated

import typer

from hardwon import Memory
from hardwon.cli.options import Json, Project, Yes
from hardwon.cli.output import confirm_if_interactive, say, say_json, warn
from hardwon.signals.text_cleaning import count

project = typer.Typer(no_args_is_help=True, help="Merge projects, or require review in one.", rich_markup_mode=None)


@project.command()
def review(
    require: Annotated[
        bool | None,
        typer.Option(
            "--require/--no-require",
            help="Turn required review on or off. Default: show the current setting.",
            show_default=False,
        ),
    ] = None,
    project: Project = None,
    as_json: Json = False,
) -> None:
    """Show or set whether a project requires review.

    If it does, its new and changed records wait for a reviewer before any agent is given them.
    """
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
    old: Annotated[str, typer.Argument(help="The project to move, by the id that `hardwon projects` lists.")],
    new: Annotated[str, typer.Argument(help="The project to keep, as an id, git remote or folder.")],
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Move all of one project's data into another.

    From then on, logs that name the old id go to the new one.
    """
    with Memory.open(project=new) as memory:
        if not yes and sys.stdin.isatty():
            planned = memory.merge_projects(old, new, dry_run=True)
            erasing = f", and erase {planned.erased} that one of them had forgotten" if planned.erased else ""
            moving = f"{count(planned.runs, 'run')} and {count(planned.records, 'record')}"
            confirm_if_interactive(f"Move {moving} from {planned.old} to {planned.new}{erasing}?", yes=False)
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
