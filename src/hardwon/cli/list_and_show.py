"""The commands that show what is stored: list, show, projects and audit."""

from typing import Annotated

import typer

from hardwon import Kind, Memory
from hardwon.cli.empty_result_hints import hint_at_projects
from hardwon.cli.open_memory import Team, both_memories, open_chosen, open_memory_with_record
from hardwon.cli.options import Json, Project, RecordId
from hardwon.cli.output import say_json, say_table
from hardwon.cli.record_display import history_rows, say_dossier
from hardwon.core.errors import UsageError
from hardwon.core.record import Status
from hardwon.signals.text_cleaning import shorten

_CONTENT_LENGTH = 200


def list_records(
    kind: Annotated[
        list[Kind] | None,
        typer.Option(case_sensitive=False, metavar="K", help="List only records of this kind. Repeatable."),
    ] = None,
    status: Annotated[
        list[Status] | None,
        typer.Option(case_sensitive=False, metavar="S", help="List only records with this status. Repeatable."),
    ] = None,
    project: Project = None,
    all_projects: Annotated[bool, typer.Option("--all", help="List the records of every project.")] = False,
    limit: Annotated[int | None, typer.Option(metavar="N", min=0, help="List at most this many records.")] = None,
    as_json: Json = False,
) -> None:
    """List the stored records.

    Within each kind, those with the most support come first.
    """
    if project and all_projects:
        raise UsageError("Give --project or --all, not both.")
    with Memory.open(project=project) as memory:
        records = [
            record
            for source in (both_memories(memory) if all_projects else [memory])
            for record in source.records.list(
                kinds=kind or (), statuses=status or (), all_projects=all_projects, limit=limit
            )
        ][:limit]
        if not records and not all_projects:
            hint_at_projects(memory)
    if as_json:
        say_json({"records": records})
    elif records:
        rows = [["ID", "KIND", "STATUS", "CONFIDENCE", "SCOPE", "CONTENT"]]
        for record in records:
            cells = record.id[:10], record.kind, record.status, f"{record.confidence:.2f}", record.scope_id
            rows.append([*cells, shorten(record.content, _CONTENT_LENGTH)])
        say_table(rows)


def show(
    record_id: RecordId,
    as_json: Json = False,
) -> None:
    """Show a record with its evidence and history."""
    with open_memory_with_record(record_id) as memory:
        say_dossier(memory, record_id, as_json=as_json)


def projects(as_json: Json = False) -> None:
    """List the projects that have runs."""
    with Memory.open() as memory:
        known = [
            (project, runs, source.server)
            for source in both_memories(memory)
            for project, runs in source.runs.projects().items()
        ]
    if as_json:
        rows = ({"id": project, "runs": runs} | ({"server": url} if url else {}) for project, runs, url in known)
        say_json({"projects": list(rows)})
    elif known:
        say_table(
            [["RUNS", "PROJECT"], *([str(runs), project + (url and f" (at {url})")] for project, runs, url in known)]
        )


def audit(
    limit: Annotated[int, typer.Option(metavar="N", min=0, help="List at most this many changes.")] = 50,
    team: Team = None,
    as_json: Json = False,
) -> None:
    """List the latest changes to memory.

    Each entry of the audit log says who made the change, when and why.
    """
    with open_chosen(team) as memory:
        entries = memory.records.audit(limit)
    if as_json:
        say_json({"entries": entries})
    else:
        say_table([[entry.subject, *row] for entry, row in zip(entries, history_rows(entries), strict=True)])
