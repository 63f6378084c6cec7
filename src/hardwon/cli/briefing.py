"""The command that asks memory: recall."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hardwon import Kind, Memory
from hardwon.cli.options import EndUser, Json, Project
from hardwon.cli.output import hint_at_projects, say, say_json, warn
from hardwon.signals.text import count


def recall(
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help="The task that is starting.")] = None,
    error: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The output of a step that failed; - reads standard input."),
    ] = None,
    command: Annotated[
        str | None, typer.Option(metavar="CMD", help="The command that failed, or that is about to run.")
    ] = None,
    artifact: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A file or other artifact in hand. Repeatable.")
    ] = None,
    kind: Annotated[
        list[Kind] | None, typer.Option(case_sensitive=False, metavar="K", help="Only this kind. Repeatable.")
    ] = None,
    budget: Annotated[int | None, typer.Option(metavar="TOKENS", min=0, help="The most tokens. Default: 600.")] = None,
    project: Project = None,
    checkout: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The files to check records against. Default: the project's, if you are in it."
        ),
    ] = None,
    end_user: EndUser = None,
    as_json: Json = False,
) -> None:
    """Print the briefing that an agent would be given, or nothing if nothing applies."""
    if error == "-":
        error = sys.stdin.buffer.read().decode("utf-8", "replace")
    with Memory.open(project=project, checkout=checkout) as memory:
        briefing = memory.recall(
            task,
            error=error,
            command=command,
            artifacts=artifact or (),
            kinds=kind or (),
            budget=budget,
            end_user=end_user,
        )
        if not briefing:
            hint_at_projects(memory)
    if briefing.omitted and not briefing:
        warn(f"{count(briefing.omitted, 'record')} applied, but none fits the budget.")
    if as_json:
        say_json(briefing)
    elif briefing:
        say(briefing.text)
