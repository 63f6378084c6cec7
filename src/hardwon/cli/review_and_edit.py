"""The commands that correct memory: review, edit, deprecate, archive, restore and forget."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Annotated

import typer

from hardwon import Memory, Record
from hardwon.cli.open_memory import Team, both_memories, open_chosen, open_memory_with_record
from hardwon.cli.options import Cues, Expires, Json, Project, Reason, RecordId, Yes
from hardwon.cli.output import confirm, say, say_json, warn
from hardwon.cli.record_display import say_dossier
from hardwon.core.errors import RefusedError, UsageError
from hardwon.core.record import Sensitivity, Type
from hardwon.core.text_encoding import decode_prose
from hardwon.flows.curating.forgetting import Erased
from hardwon.flows.curating.records import awaits_review
from hardwon.signals.text_cleaning import count

_CHOICES = "[a]pprove, [e]dit and approve, [r]eject, [s]kip or [q]uit"


def review(
    approve: Annotated[list[str] | None, typer.Option(metavar="ID", help="Approve this record. Repeatable.")] = None,
    reject: Annotated[list[str] | None, typer.Option(metavar="ID", help="Reject this record. Repeatable.")] = None,
    reason: Reason = "",
    project: Project = None,
    all_projects: Annotated[bool, typer.Option("--all", help="Review the records of every project.")] = False,
    as_json: Json = False,
) -> None:
    """Approve or reject the records that wait for review.

    It asks about each in turn. Without a terminal, it lists them.
    """
    named = [*(approve or ()), *(reject or ())]
    with open_memory_with_record(named[0]) if named and not project else Memory.open(project=project) as memory:
        if approve or reject:
            for record_id in named:
                memory.records.show(record_id)  # Report a wrong id before changing anything.
            decisions = [(memory.records.approve, record_id) for record_id in approve or ()]
            decisions += [(memory.records.reject, record_id) for record_id in reject or ()]
            records = []
            for decide, record_id in decisions:
                with _reporting_retired_notes(memory, record_id, as_json=as_json):
                    records.append(decide(record_id, reason))
                    (warn if as_json else say)(_status_line(records[-1]))
            if as_json:
                say_json({"records": records})
            return
        found: list[Record] = []
        for source in both_memories(memory) if all_projects else [memory]:
            found += (waiting := source.records.pending(all_projects=all_projects))
            if waiting and not as_json:
                _review_each(source, waiting, reason)
    if as_json:
        say_json({"records": found})
    elif not found:
        say("Nothing waits for review.")


def edit(
    record_id: RecordId,
    content: Annotated[
        str | None, typer.Option("--content", "--text", metavar="TEXT", help="The record's new text.")
    ] = None,
    type: Annotated[
        Type | None, typer.Option(case_sensitive=False, metavar="T", help=f"The new type: {', '.join(Type)}.")
    ] = None,
    confidence: Annotated[float | None, typer.Option(metavar="C", help="The new confidence, from 0 to 1.")] = None,
    sensitivity: Annotated[Sensitivity | None, typer.Option(case_sensitive=False, help="The new sensitivity.")] = None,
    expires: Expires = None,
    cue: Cues = None,
    reason: Reason = "",
    as_json: Json = False,
) -> None:
    """Change a record's text or attributes.

    With no option, it opens the text in your editor.
    """
    with open_memory_with_record(record_id) as memory, _reporting_retired_notes(memory, record_id, as_json=as_json):
        if (content, type, confidence, sensitivity, expires, cue or None) == (None,) * 6 and sys.stdin.isatty():
            content = _edit_in_editor(memory.records.show(record_id).record)
        record = memory.records.edit(
            record_id,
            content=content,
            type=type,
            confidence=confidence,
            sensitivity=sensitivity,
            expires=expires,
            cues=cue or None,
            reason=reason,
        )
        say_dossier(memory, record.id, as_json=as_json)


def deprecate(record_id: RecordId, reason: Reason = "", as_json: Json = False) -> None:
    """Stop recalling a record that is wrong or outdated."""
    with open_memory_with_record(record_id) as memory:
        _say_changed(memory, memory.records.deprecate(record_id, reason), as_json)


def archive(record_id: RecordId, reason: Reason = "", as_json: Json = False) -> None:
    """Stop recalling a record that is no longer needed."""
    with open_memory_with_record(record_id) as memory:
        _say_changed(memory, memory.records.archive(record_id, reason), as_json)


def restore(record_id: RecordId, reason: Reason = "", as_json: Json = False) -> None:
    """Bring back a deprecated, archived or expired record."""
    with open_memory_with_record(record_id) as memory, _reporting_retired_notes(memory, record_id, as_json=as_json):
        _say_changed(memory, memory.records.restore(record_id, reason), as_json)


def forget(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="The reason, which is kept in the audit log.")],
    record_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="The record's id, or a prefix of it.")] = None,
    run: Annotated[
        str | None, typer.Option(metavar="R", help="Erase this run, and its evidence in every record.")
    ] = None,
    project: Annotated[str | None, typer.Option(metavar="P", help="Erase all of this project's data.")] = None,
    user: Annotated[str | None, typer.Option(metavar="U", help="Erase all of this user's or end user's data.")] = None,
    team: Team = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be erased and what would stay, and change nothing.")
    ] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Erase a record, run, project or user permanently.

    Learning the same logs again does not bring it back.
    """
    opened: AbstractContextManager[Memory]
    if team is None and project and project.strip():
        opened = Memory.open(project=project)
    else:
        opened = (
            open_memory_with_record(record_id)
            if team is None and record_id and record_id.strip()
            else open_chosen(team)
        )
    with opened as memory:

        def erase(*, dry_run: bool) -> Erased:
            return memory.forget(record_id, run=run, project=project, user=user, reason=reason, dry_run=dry_run)

        if (project is not None or user is not None) and not dry_run:
            preview = erase(dry_run=True)
            warn("\n".join((f"This erases {_describe_erased(preview)}.", *(() if yes else preview.stays))))
            if not (yes or confirm("Erase them?")):
                raise RefusedError("Nothing was erased. Give --yes to go ahead.")
        erased = erase(dry_run=dry_run)
        for name in memory.promotion.files_holding(erased.records):
            warn(f"{name} still holds a rule made from it; `hardwon promote --write` removes that.")
    say_json(erased) if as_json else _say_erased(erased, dry_run)


def _say_erased(erased: Erased, dry_run: bool) -> None:
    say(f"{'This would erase' if dry_run else 'Erased'} {_describe_erased(erased)}.")
    if erased.revised:
        say(f"{count(len(erased.revised), 'other record')} {'would change' if dry_run else 'changed'} with that.")
    if erased.scrubbed:
        say(f"Its text {'would be' if dry_run else 'was'} taken out of {count(len(erased.scrubbed), 'stored run')}.")
    for sentence in erased.stays:
        say(sentence)


def _review_each(memory: Memory, waiting: Sequence[Record], reason: str) -> None:
    """Print each pending record with the notes that it conflicts with. On a terminal, ask for a decision."""
    for number, listed in enumerate(waiting, 1):
        # An earlier decision may have retired it.
        record = next(filter(awaits_review, memory.records.get([listed.id])), None)
        if record is None:
            continue
        say(f"\n{number} of {len(waiting)}: {record.id} ({record.kind}, {record.scope} {record.scope_id})")
        say(f"  {record.content}\n  Held: {record.metadata.get('held', '')}")
        rivals = memory.records.rivals(record.id)
        for rival in rivals.to_retire:
            say(f"  It would replace: {rival.content}")
        for rival in rivals.held:
            say(f"  Also held, and says otherwise: {rival.content}")
        if sys.stdin.isatty() and not _ask_for_decision(memory, record, reason):
            return
    if not sys.stdin.isatty():
        say("\nDecide with `hardwon review --approve ID` or `--reject ID`.")


def _ask_for_decision(memory: Memory, record: Record, reason: str) -> bool:
    """Ask for a decision on a record and apply it. Return False if the user quits."""
    while (answer := typer.prompt(_CHOICES, default="s").strip().lower()[:1]) != "s":
        try:
            with _reporting_retired_notes(memory, record.id):
                if answer == "e" and not _reword(memory, record, reason):
                    continue
                if answer in ("a", "e", "r"):
                    say(
                        _status_line(
                            (memory.records.reject if answer == "r" else memory.records.approve)(record.id, reason)
                        )
                    )
            if answer in ("a", "e", "r", "q"):
                return bool(answer != "q")
        except RefusedError as error:
            warn(str(error))
    return True


def _reword(memory: Memory, record: Record, reason: str) -> bool:
    """Ask for a record's new text and save it.

    Return False if the text would replace a note that was not shown before, and the user then declines.
    """
    text, shown = typer.prompt("New text"), memory.records.rivals(record.id).to_retire
    others = [rival for rival in memory.records.rivals(record.id, text).to_retire if rival not in shown]
    for rival in others:
        say(f"  In these words it would replace: {rival.content}")
    if others and not confirm("Go ahead?"):
        return False
    memory.records.edit(record.id, content=text, reason=reason)
    return True


@contextmanager
def _reporting_retired_notes(memory: Memory, record_id: str, *, as_json: bool = False) -> Iterator[None]:
    """After the block, print the notes that its decision on a record has retired."""
    before = {note.id for note in memory.records.rivals(record_id).retired}
    yield
    for note in memory.records.rivals(record_id).retired:
        if note.id not in before:
            (warn if as_json else say)(f"That retired the note {note.id}: {note.content}")


def _edit_in_editor(record: Record) -> str:
    """Open a record's text in the user's editor, and return the new text."""
    import os
    import shlex
    import subprocess
    import tempfile
    from pathlib import Path

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor:
        raise UsageError("Give --content, or set EDITOR.")
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "record.md")
        draft.write_text(record.content + "\n", encoding="utf-8")
        try:
            subprocess.run([*shlex.split(editor), draft], check=True)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            raise RefusedError(f"Nothing was changed: the editor failed ({error}).") from error
        text = "\n".join(decode_prose(draft.read_bytes(), "replace").splitlines()).strip()
    if text == record.content:
        raise RefusedError("Nothing was changed.")
    return text


def _say_changed(memory: Memory, record: Record, as_json: bool) -> None:
    say_dossier(memory, record.id, as_json=True) if as_json else say(_status_line(record))


def _status_line(record: Record) -> str:
    return f"{record.id} is now {record.status}."


def _describe_erased(erased: Erased) -> str:
    checkpoints = f", {count(erased.checkpoints, 'checkpoint')}" if erased.checkpoints else ""
    return f"{count(len(erased.records), 'record')}{checkpoints} and {count(len(erased.runs), 'run')}"
