"""The commands that move memory into files and back: export, import and promote."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from hardwon import Memory
from hardwon.cli.open_memory import Team, open_chosen
from hardwon.cli.options import Json, Project, Yes
from hardwon.cli.output import confirm, say, say_json, say_table, warn
from hardwon.core.errors import RefusedError
from hardwon.core.record import Record
from hardwon.flows.curating.promote_to_rules import Revision
from hardwon.signals.rules_file_block import rule_of
from hardwon.signals.text_cleaning import count, shorten

_RULE_LENGTH = 140
File = Annotated[Path, typer.Argument(metavar="FILE", help="The export file, in JSON Lines.")]


def export(file: File, team: Team = None, as_json: Json = False) -> None:
    """Export everything in the store to a file."""
    with open_chosen(team) as memory:
        counts = memory.export(file)
    say_json(counts) if as_json else say(f"Exported {count(counts.records, 'record')} and {count(counts.runs, 'run')}.")


def import_(
    file: File,
    review: Annotated[bool, typer.Option("--review", help="Hold the imported records for review.")] = False,
    team: Team = None,
    as_json: Json = False,
) -> None:
    """Import a file that `export` wrote.

    If any part of it fails, nothing is imported.
    """
    with open_chosen(team) as memory:
        counts = memory.import_(file, review=review)
    if as_json:
        say_json(counts)
        return
    say(f"Imported {count(counts.records, 'record')} and {count(counts.runs, 'run')}.")
    others = {
        "Waiting for review": counts.held,
        "Skipped, as known or forgotten here": counts.skipped,
        "Erased, as forgotten there": counts.erased,
    }
    for label, number in others.items():
        if number:
            say(f"{label}: {number:,}.")


def promote(
    record_ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="The records to promote. Default: all the confirmed ones."),
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Write the records as rules in the file that agents load.")
    ] = False,
    skill: Annotated[
        str | None, typer.Option(metavar="NAME", help="Write the records as an Agent Skill of this name instead.")
    ] = None,
    yes: Yes = False,
    project: Project = None,
    as_json: Json = False,
) -> None:
    """Turn confirmed records into rules in your agents' files.

    With no option, it only lists the records that several runs have confirmed.
    """
    with Memory.open(project=project) as memory:
        candidates = memory.promotion.candidates()
        revisions = memory.promotion.plan(record_ids or (), skill=skill)
        wants_to_write = bool(write or skill or yes or record_ids)
        for revision in revisions if wants_to_write else ():
            (warn if as_json else say)(revision.diff)
        is_confirmed = wants_to_write and bool(revisions) and (yes or confirm("Write this?"))
        if is_confirmed:
            memory.promotion.apply(revisions)

    outdated = sorted({rule for revision in revisions for rule in revision.removed})
    if as_json:
        files = [{"path": revision.name, "diff": revision.diff} for revision in revisions]
        say_json({"records": candidates, "outdated": outdated, "files": files, "written": is_confirmed})
    elif is_confirmed:
        for verb, has_content in (("Wrote", True), ("Removed", False)):
            if names := [revision.name for revision in revisions if bool(revision.after) is has_content]:
                say(f"{verb} {' and '.join(names)}.")
    elif not wants_to_write:
        _list_candidates(candidates, revisions)
        if outdated:
            say(f"Outdated rules to remove: {', '.join(outdated)}.")
        if revisions:
            say(f"`hardwon promote --write` shows the change to {' and '.join(change.name for change in revisions)}.")
    elif not revisions:
        say("There is nothing to change.")
    if wants_to_write and revisions and not is_confirmed:
        raise RefusedError("Nothing was written. Give --yes to go ahead.")


def _list_candidates(candidates: Sequence[Record], revisions: Sequence[Revision]) -> None:
    """Print the confirmed records that the rules files lack, and count those that they already hold."""
    rows = [
        [record.id[:10], str(record.witnesses), shorten(rule_of(record), _RULE_LENGTH)]
        for record in candidates
        if any(record.id in revision.added for revision in revisions)
    ]
    if rows:
        say_table([["ID", "RUNS", "RULE"], *rows])
    elif not candidates:
        say("No record has been confirmed often enough yet.")
    if written := len(candidates) - len(rows):
        say(f"The rules files already hold {count(written, 'confirmed record')}.")
