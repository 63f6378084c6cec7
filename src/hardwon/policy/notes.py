"""What a note's words and testimony make of it: how far it is believed, how it is found, and who may change it."""

from collections.abc import Sequence
from dataclasses import replace

from hardwon.core.cue import START, SUBJECT, Cue, When, written
from hardwon.core.event import Testimony
from hardwon.core.evidence import IndexKeys
from hardwon.core.record import Record, Scope, SourceKind, Type
from hardwon.policy import confidence, ledger, relations, review
from hardwon.signals import anchors, marks
from hardwon.signals.paths import is_project_path
from hardwon.signals.quotations import quoted_cues
from hardwon.signals.statements import is_standing
from hardwon.store import Transaction


def reconsider(store: Transaction, note: Record, reason: str) -> Record | None:
    """After some of a note's testimony was withdrawn. None if nothing is left of it."""
    testimony = store.testimony.on(note.id)
    # An approval has no words of its own, so it cannot keep a note whose words were withdrawn.
    agreeing = [entry for entry in testimony if entry.agrees and entry.text]
    if not agreeing:
        ledger.erase(store, note, "withdrawn", reason)
        relations.reinstate(store, note)
        return None
    revised = believed(note, testimony)
    if note.content not in {entry.text for entry in agreeing}:
        revised = replace(revised, content=agreeing[0].text)
    if note.source not in {entry.source for entry in testimony if entry.agrees}:
        revised = replace(revised, source=agreeing[0].source)
    if note.owner not in {entry.user for entry in agreeing}:
        revised = replace(revised, owner=agreeing[0].user)
    revised = ledger.commit(store, note, review.applied(store, note, recued(note, revised)), "revised", reason)
    store.index.file(revised, keys_of(revised))
    store.audit.drop_text([note.id])
    return revised


def believed(note: Record, testimony: Sequence[Testimony]) -> Record:
    witnesses = len({entry.witness for entry in testimony if entry.agrees})
    belief = note.confidence if "confidence" in note.curated else confidence.of_note(testimony)
    return replace(note, confidence=belief, witnesses=witnesses)


def keys_of(note: Record) -> IndexKeys:
    files = [anchor for path in note.artifacts for anchor in (anchors.artifact(path), anchors.file_name(path))]
    return IndexKeys(anchors=frozenset({anchors.statement(note.content), *files}), passages={note.content: 1.0})


def cues_for(note: Record) -> tuple[str, ...]:
    """The cues that a note's own words and artifacts suggest."""
    always = note.type is Type.USER_PREFERENCE or is_standing(note.content, is_anchored=bool(note.subjects))
    files = [Cue(When.FILE, path) for path in note.subjects if is_project_path(path)]
    return written([*([START] if always else []), *quoted_cues(note.content), *files, SUBJECT])


def recued(before: Record, after: Record) -> Record:
    """A changed note, with cues that follow its new words unless they were given to it."""
    is_given = "cues" in after.curated or before.cues not in ((), (str(SUBJECT),), cues_for(before))
    return after if is_given else replace(after, cues=cues_for(after))


def marks_of(store: Transaction, note: Record) -> list[str]:
    """Any of these says that a note's words were forgotten, be it under its project's former id."""
    names = store.merges.names(note.scope_id) if note.scope is Scope.PROJECT else [note.scope_id]
    return [marks.of_note(note.scope, name, note.content) for name in names]


def is_above(store: Transaction, note: Record) -> bool:
    """A reviewer has confirmed it, and the caller is none."""
    return note.source.kind is SourceKind.HUMAN_CONFIRMATION and not store.caller.governs(note.scope, note.scope_id)
