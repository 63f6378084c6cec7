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
File = Annotated[Path, typer.Argument(metavar="FILE", help="A JSON Lines file.")]


def export(file: File, team: Team = None, as_json: Json = False) -> None:
    """Write everything in the store to a file."""
    with open_chosen(team) as memory:
        counts = memory.export(file)
    say_json(counts) if as_json else say(f"Exported {count(counts.records, 'record')} and {count(counts.runs, 'run')}.")


def import_(
    file: File,
    review: Annotated[bool, typer.Option("--review", help="Its records wait for approval.")] = False,
    team: Team = None,
    as_json: Json = False,
) -> None:
    """Take in an export: all of it, or on any fault none."""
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
        list[str] | None, typer.Argument(metavar="[ID]...", help="Only these records. Default: all the candidates.")
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Make them rules in the file that agents load.")] = False,
    skill: Annotated[str | None, typer.Option(metavar="NAME", help="Make them an Agent Skill instead.")] = None,
    yes: Yes = False,
    project: Project = None,
    as_json: Json = False,
) -> None:
    """List the records that several runs have confirmed; on request, turn them into rules."""
    with Memory.open(project=project) as memory:
        candidates = memory.promotion.candidates()
        revisions = memory.promotion.plan(record_ids or (), skill=skill)
        is_asked = bool(write or skill or yes or record_ids)
        for revision in revisions if is_asked else ():
            (warn if as_json else say)(revision.diff)
        is_agreed = is_asked and bool(revisions) and (yes or confirm("Write this?"))
        if is_agreed:
            memory.promotion.apply(revisions)

    outdated = sorted({rule for revision in revisions for rule in revision.removed})
    if as_json:
        files = [{"path": revision.name, "diff": revision.diff} for revision in revisions]
        say_json({"records": candidates, "outdated": outdated, "files": files, "written": is_agreed})
    elif is_agreed:
        for verb, is_kept in (("Wrote", True), ("Removed", False)):
            if names := [revision.name for revision in revisions if bool(revision.after) is is_kept]:
                say(f"{verb} {' and '.join(names)}.")
    elif not is_asked:
        _list_candidates(candidates, revisions)
        if outdated:
            say(f"Outdated rules to remove: {', '.join(outdated)}.")
        if revisions:
            say(f"`hardwon promote --write` shows the change to {' and '.join(change.name for change in revisions)}.")
    elif not revisions:
        say("There is nothing to change.")
    if is_asked and revisions and not is_agreed:
        raise RefusedError("Nothing was written. Give --yes to go ahead.")


def _list_candidates(candidates: Sequence[Record], revisions: Sequence[Revision]) -> None:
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
