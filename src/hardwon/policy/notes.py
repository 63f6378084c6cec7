"""What a note's words and testimony make of it: how far it is believed, how it is found, and who may change it."""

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
    """After some of a note's testimony was withdrawn. None if nothing is left of it."""
    testimony = store.testimony.on(note.id)
    # An approval has no words of its own, so it cannot keep a note whose words were withdrawn.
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
    witnesses = len({entry.witness for entry in testimony if entry.agrees})
    belief = note.confidence if "confidence" in note.curated else confidence.of_note(testimony)
    return replace(note, confidence=belief, witnesses=witnesses)


def keys_of(note: Record) -> IndexKeys:
    files = [
        anchor for path in note.artifacts for anchor in (index_anchors.artifact(path), index_anchors.file_name(path))
    ]
    return IndexKeys(anchors=frozenset({index_anchors.statement(note.content), *files}), passages={note.content: 1.0})


def cues_for(note: Record) -> tuple[str, ...]:
    """The cues that a note's own words and artifacts suggest."""
    always = note.type is Type.USER_PREFERENCE or applies_to_every_task(note.content, is_anchored=bool(note.subjects))
    files = [Cue(CueTrigger.FILE, path) for path in note.subjects if is_project_path(path)]
    return normalise_cues([*([START] if always else []), *quoted_cues(note.content), *files, SUBJECT])


def with_updated_cues(before: Record, after: Record) -> Record:
    """A changed note, with cues that follow its new words unless they were given to it."""
    is_given = "cues" in after.curated or before.cues not in ((), (str(SUBJECT),), cues_for(before))
    return after if is_given else replace(after, cues=cues_for(after))


def tombstones_of(store: Transaction, note: Record) -> list[str]:
    """Any of these says that a note's words were forgotten, be it under its project's former id."""
    names = store.project_merges.names(note.scope_id) if note.scope is Scope.PROJECT else [note.scope_id]
    return [tombstone_hashes.of_note(note.scope, name, note.content) for name in names]


def outranks_caller(store: Transaction, note: Record) -> bool:
    """A reviewer has confirmed it, and the caller is none."""
    return note.source.kind is SourceKind.HUMAN_CONFIRMATION and not store.caller.governs(note.scope, note.scope_id)
