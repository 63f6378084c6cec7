"""The `recall` command."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hardwon import Kind, Memory, Settings
from hardwon.cli.empty_result_hints import hint_at_projects
from hardwon.cli.options import EndUser, Json, Project
from hardwon.cli.output import read_stdin, say, say_json, warn
from hardwon.core.errors import UsageError
from hardwon.core.home_directory import default_home, user_path
from hardwon.core.lesson import Domains, Method, Pool, Struggle
from hardwon.signals.text_cleaning import count
from hardwon.store import FILE_NAME


def recall(
    task: Annotated[str | None, typer.Argument(metavar="[TASK]", help="The task that is starting.")] = None,
    error: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The output of a step that failed. Give - to read standard input."),
    ] = None,
    command: Annotated[
        str | None, typer.Option(metavar="CMD", help="The command that failed, or that is about to run.")
    ] = None,
    artifact: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A file or other artifact that the agent is working on. Repeatable."),
    ] = None,
    tool: Annotated[str | None, typer.Option(metavar="NAME", help="A tool that is about to be called.")] = None,
    arguments: Annotated[
        str | None, typer.Option(metavar="JSON", help="The tool's arguments, as a JSON object.")
    ] = None,
    struggle: Annotated[
        Struggle | None,
        typer.Option(case_sensitive=False, help="Recall lessons for an agent that is stuck in this way."),
    ] = None,
    kind: Annotated[
        list[Kind] | None,
        typer.Option(case_sensitive=False, metavar="K", help="Recall only records of this kind. Repeatable."),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(metavar="TOKENS", min=0, help="The maximum size of the briefing, in tokens. Default: 600."),
    ] = None,
    pool: Annotated[
        Domains | None,
        typer.Option(
            case_sensitive=False, help="Take lessons from the task's domain, from the other domains, or from all."
        ),
    ] = None,
    domain: Annotated[
        str | None, typer.Option(metavar="D", help="The task's domain. Default: that of the project's latest run.")
    ] = None,
    source_model: Annotated[
        str | None, typer.Option(metavar="M", help="Recall only lessons from this model's runs.")
    ] = None,
    lesson: Annotated[list[str] | None, typer.Option(metavar="ID", help="Recall only this lesson. Repeatable.")] = None,
    method: Annotated[
        Method, typer.Option(case_sensitive=False, help="How lessons are retrieved. All but the default need --from.")
    ] = Method.DEFAULT,
    source: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Recall from a store that `hardwon pool` built.")
    ] = None,
    project: Project = None,
    checkout: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The checkout to check records against. Default: the project's, if you are in it."
        ),
    ] = None,
    end_user: EndUser = None,
    as_json: Json = False,
) -> None:
    """Print the briefing that an agent would be given.

    It prints nothing if no record applies.
    """
    if error == "-":
        error = read_stdin()
    if source and not (user_path(source) / FILE_NAME).is_file():
        raise UsageError(f"There is no store in {source}. `hardwon pool {source}` builds one.")
    # A pool uses the user's model settings, but is always a SQLite file, even if the user's own store is not.
    settings = replace(Settings.load(default_home()), database_url="", runs_url="") if source else None
    with Memory.open(source, project=project, checkout=checkout, settings=settings) as memory:
        briefing = memory.recall(
            task,
            error=error,
            command=command,
            artifacts=artifact or (),
            tool=tool,
            arguments=_parse_arguments(arguments),
            struggle=struggle,
            pool=Pool(pool, domain, source_model, lesson and [memory.records.show(name).record.id for name in lesson]),
            method=method,
            kinds=kind or (),
            budget=budget,
            end_user=end_user,
        )
        if not (briefing or source):
            hint_at_projects(memory)
    if briefing.omitted and not briefing:
        warn(f"{count(briefing.omitted, 'record')} applied, but none fits the budget.")
    if as_json:
        say_json(briefing)
    elif briefing:
        say(briefing.text)


def _parse_arguments(text: str | None) -> dict[str, object] | None:
    """Parse the JSON of `--arguments`."""
    try:
        value: dict[str, object] | None = None if text is None else json.loads(text)
    except ValueError as error:
        raise UsageError(f"--arguments is not JSON: {error}.") from error
    return value
