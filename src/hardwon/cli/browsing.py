"""The commands that show what is stored: list, show and projects."""

from typing import Annotated, Any

import msgspec
import typer

from hardwon import Kind, Memory, Step
from hardwon.cli.options import Json, Project
from hardwon.cli.output import hint_at_projects, say, say_json, say_table
from hardwon.core.errors import UsageError
from hardwon.core.evidence import Evidence
from hardwon.core.record import Status
from hardwon.core.run import OutcomeSource
from hardwon.flows.browsing import Dossier
from hardwon.signals.errors import find_errors
from hardwon.signals.text import count, shorten, title
from hardwon.signals.tools import path_of

_CONTENT_LENGTH = 200
_STEP_LENGTH = 100
_EVIDENCE_SHOWN = 8


def list_records(
    kind: Annotated[
        list[Kind] | None, typer.Option(case_sensitive=False, metavar="K", help="Only this kind. Repeatable.")
    ] = None,
    status: Annotated[
        list[Status] | None,
        typer.Option(case_sensitive=False, metavar="S", help="Only this status. Repeatable."),
    ] = None,
    project: Project = None,
    all_projects: Annotated[bool, typer.Option("--all", help="The records of every project.")] = False,
    limit: Annotated[int | None, typer.Option(metavar="N", min=0, help="At most this many.")] = None,
    as_json: Json = False,
) -> None:
    """List records, the best attested of each kind first."""
    if project and all_projects:
        raise UsageError("Give --project or --all, not both.")
    with Memory.open(project=project) as memory:
        records = memory.records.list(kinds=kind or (), statuses=status or (), all_projects=all_projects, limit=limit)
        if not records and not all_projects:
            hint_at_projects(memory)
    if as_json:
        say_json({"records": records})
    elif records:
        rows = [["ID", "KIND", "STATUS", "CONFIDENCE", "SCOPE", "CONTENT"]]
        for record in records:
            facts = record.id[:10], record.kind, record.status, f"{record.confidence:.2f}", record.scope_id
            rows.append([*facts, shorten(record.content, _CONTENT_LENGTH)])
        say_table(rows)


def show(
    record_id: Annotated[str, typer.Argument(metavar="ID", help="A record's id, or its beginning.")],
    as_json: Json = False,
) -> None:
    """Show a record with its evidence and history."""
    with Memory.open() as memory:
        dossier = memory.records.show(record_id)
        if as_json:
            evidence = [_evidence_json(item) for item in dossier.evidence]
            say_json({**msgspec.to_builtins(dossier.record), "evidence": evidence, "history": dossier.history})
        else:
            _say_dossier(dossier, memory)


def projects(as_json: Json = False) -> None:
    """List the projects that have runs."""
    with Memory.open() as memory:
        known = memory.runs.projects()
    if as_json:
        say_json({"projects": [{"id": project, "runs": runs} for project, runs in known.items()]})
    elif known:
        say_table([["RUNS", "PROJECT"], *([str(runs), project] for project, runs in known.items())])


def _evidence_json(evidence: Evidence) -> dict[str, Any]:
    steps = [place._asdict() for place in evidence.places]
    return {**msgspec.to_builtins(evidence), "task": title(evidence.task), "places": steps}


def _say_dossier(dossier: Dossier, memory: Memory) -> None:
    record = dossier.record
    say(f"{record.content}\n")
    rows = [
        ["Id", record.id],
        ["Kind", f"{record.kind} ({record.type})"],
        ["Scope", f"{record.scope} {record.scope_id}"],
        [
            "Status",
            f"{record.status}. {record.metadata['held']}" if "held" in record.metadata else record.status,
        ],
        ["Confidence", f"{record.confidence:.2f}"],
        ["Source", str(record.source)],
        ["Sensitivity", record.sensitivity],
        ["Artifacts", ", ".join(record.artifacts)],
    ]
    say_table([row for row in rows if row[1]])

    say(f"\nEvidence from {count(len({item.run for item in dossier.evidence}), 'run')}, the latest first:")
    for evidence in dossier.evidence[::-1][:_EVIDENCE_SHOWN]:
        _say_evidence(evidence, memory)
    if len(dossier.evidence) > _EVIDENCE_SHOWN:
        say(f"  and {len(dossier.evidence) - _EVIDENCE_SHOWN} more; --json gives all.")

    say("\nHistory:")
    entries = [
        [f"{entry.time.astimezone():%Y-%m-%d %H:%M}", entry.user, entry.action, entry.reason]
        for entry in dossier.history
    ]
    say_table(entries, indent="  ")


def _say_evidence(evidence: Evidence, memory: Memory) -> None:
    stored = {run: memory.runs.get(run) for run in {evidence.run, *(place.run for place in evidence.places)}}
    basis = " by its tests" if evidence.outcome_source is OutcomeSource.TESTS else ""
    say(f"  run {evidence.run} ({evidence.outcome}{basis}): {title(evidence.task)}")
    if log := stored[evidence.run].log:
        say(f"    from {log}")
    for place in evidence.places:
        other = "" if place.run == evidence.run else f" of run {place.run}"
        say(f"    step {place.step}{other}: {_step_line(stored[place.run].run.steps[place.step - 1])}")


def _step_line(step: Step) -> str:
    action = shorten(step.action or f"{step.tool} {path_of(step)}", _STEP_LENGTH)
    errors = find_errors(step.observation) if step.exit_code or step.error else []
    return f"{action} → {shorten(errors[0].line, _STEP_LENGTH)}" if errors else action
