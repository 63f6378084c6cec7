"""Derive a note's confidence, cues, index keys and tombstones from its text and testimony."""

from collections.abc import Sequence
from dataclasses import replace

from hardwon.core.cue import START, SUBJECT, Cue, CueTrigger, normalise_cues
from hardwon.core.evidence import IndexKeys
from hardwon.core.note_events import Testimony
from hardwon.core.record import Record, Scope, SourceKind, Type
from hardwon.policy import audited_writes, confidence, note_conflicts, required_review
from hardwon.signals import index_anchors, tombstone_hashes
from hardwon.signals.cues_from_quotes import quoted_cues
from hardwon.signals.paths import is_project_path
from hardwon.signals.statements import applies_to_every_task
from hardwon.store import Transaction


def reconsider(store: Transaction, note: Record, reason: str) -> Record | None:
    """Update a note after some of its testimony was withdrawn. If none supports it, erase it and return None."""
    testimony = store.testimony.on(note.id)
    # An approval has no text of its own, so it cannot keep a note whose statements were all withdrawn.
    agreeing = [entry for entry in testimony if entry.agrees and entry.text]
    if not agreeing:
        audited_writes.erase(store, note, "withdrawn", reason)
        note_conflicts.reinstate(store, note)
        return None
    revised = with_confidence(note, testimony)
    if note.content not in {entry.text for entry in agreeing}:
        revised = replace(revised, content=agreeing[0].text)
    if note.source not in {entry.source for entry in testimony if entry.agrees}:
        revised = replace(revised, source=agreeing[0].source)
    if note.owner not in {entry.user for entry in agreeing}:
        revised = replace(revised, owner=agreeing[0].user)
    revised = audited_writes.commit(
        store, note, required_review.hold_if_required(store, note, with_updated_cues(note, revised)), "revised", reason
    )
    store.index.file(revised, keys_of(revised))
    store.audit.drop_text([note.id])
    return revised


def with_confidence(note: Record, testimony: Sequence[Testimony]) -> Record:
    """Return the note with its witness count recomputed, and its confidence too unless a person set it."""
    witnesses = len({entry.witness for entry in testimony if entry.agrees})
    note_confidence = note.confidence if "confidence" in note.curated else confidence.of_note(testimony)
    return replace(note, confidence=note_confidence, witnesses=witnesses)


def keys_of(note: Record) -> IndexKeys:
    """Return the keys under which a note is indexed."""
    files = [
        anchor for path in note.artifacts for anchor in (index_anchors.artifact(path), index_anchors.file_name(path))
    ]
    return IndexKeys(anchors=frozenset({index_anchors.statement(note.content), *files}), passages={note.content: 1.0})


def cues_for(note: Record) -> tuple[str, ...]:
    """Return the default cues for a note, derived from its text and artifacts."""
    always = note.type is Type.USER_PREFERENCE or applies_to_every_task(note.content, is_anchored=bool(note.subjects))
    files = [Cue(CueTrigger.FILE, path) for path in note.subjects if is_project_path(path)]
    return normalise_cues([*([START] if always else []), *quoted_cues(note.content), *files, SUBJECT])


def with_updated_cues(before: Record, after: Record) -> Record:
    """Return a changed note with its cues derived again, unless they were set explicitly."""
    is_explicit = "cues" in after.curated or before.cues not in ((), (str(SUBJECT),), cues_for(before))
    return after if is_explicit else replace(after, cues=cues_for(after))


def tombstones_of(store: Transaction, note: Record) -> list[str]:
    """Return the hashes that would mark a note's text as forgotten, including under its project's former ids."""
    names = store.project_merges.names(note.scope_id) if note.scope is Scope.PROJECT else [note.scope_id]
    return [tombstone_hashes.of_note(note.scope, name, note.content) for name in names]


def outranks_caller(store: Transaction, note: Record) -> bool:
    """Return whether a reviewer confirmed the note and the caller is not a reviewer for its scope."""
    return note.source.kind is SourceKind.HUMAN_CONFIRMATION and not store.caller.governs(note.scope, note.scope_id)
