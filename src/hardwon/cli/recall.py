"""The command that asks memory: recall."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from hardwon import Kind, Memory, Settings
from hardwon.cli.empty_result_hints import hint_at_projects
from hardwon.cli.options import EndUser, Json, Project
from hardwon.cli.output import piped, say, say_json, warn
from hardwon.core.errors import UsageError
from hardwon.core.home_directory import default_home, user_path
from hardwon.core.lesson import Domains, Method, Pool, Struggle
from hardwon.signals.text_cleaning import count
from hardwon.store import FILE_NAME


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
    tool: Annotated[str | None, typer.Option(metavar="NAME", help="A tool that is about to be called.")] = None,
    arguments: Annotated[str | None, typer.Option(metavar="JSON", help="Its arguments, as an object.")] = None,
    struggle: Annotated[
        Struggle | None, typer.Option(case_sensitive=False, help="Look up lessons for an agent that is stuck so.")
    ] = None,
    kind: Annotated[
        list[Kind] | None, typer.Option(case_sensitive=False, metavar="K", help="Only this kind. Repeatable.")
    ] = None,
    budget: Annotated[int | None, typer.Option(metavar="TOKENS", min=0, help="The most tokens. Default: 600.")] = None,
    pool: Annotated[
        Domains | None, typer.Option(case_sensitive=False, help="Lessons of the task's domain, of the others, or all.")
    ] = None,
    domain: Annotated[
        str | None, typer.Option(metavar="D", help="The task's domain. Default: that of the project's latest run.")
    ] = None,
    source_model: Annotated[str | None, typer.Option(metavar="M", help="Only lessons from this model's runs.")] = None,
    lesson: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this lesson. Repeatable.")] = None,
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
            metavar="DIR", help="The files to check records against. Default: the project's, if you are in it."
        ),
    ] = None,
    end_user: EndUser = None,
    as_json: Json = False,
) -> None:
    """Print the briefing that an agent would be given, or nothing if nothing applies."""
    if error == "-":
        error = piped()
    if source and not (user_path(source) / FILE_NAME).is_file():
        raise UsageError(f"There is no store in {source}. `hardwon pool {source}` builds one.")
    # A pool is asked with the user's models, but it is one file, wherever the user's own store is.
    settings = replace(Settings.load(default_home()), database_url="", runs_url="") if source else None
    with Memory.open(source, project=project, checkout=checkout, settings=settings) as memory:
        briefing = memory.recall(
            task,
            error=error,
            command=command,
            artifacts=artifact or (),
            tool=tool,
            arguments=_object(arguments),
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


def _object(text: str | None) -> dict[str, object] | None:
    try:
        value: dict[str, object] | None = None if text is None else json.loads(text)
    except ValueError as error:
        raise UsageError(f"--arguments is not JSON: {error}.") from error
    return value
