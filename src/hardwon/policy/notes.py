"""Notes as they stand in the store: how they relate to one another, and what their testimony makes of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hardwon.core.event import Testimony
from hardwon.core.evidence import Cues
from hardwon.core.record import Record, Scope, SourceKind, Status, Type
from hardwon.core.times import now
from hardwon.policy import confidence, ledger, review
from hardwon.signals import anchors, marks
from hardwon.signals.statements import Relation, is_standing, relate
from hardwon.signals.terms import terms
from hardwon.store import Transaction

Likeness = Callable[[str, str], float | None]
"""The cosine of two texts, or None where no model can tell."""

_NEIGHBOURS = 20
_IN_FORCE = (Status.ACTIVE, Status.PENDING)


def relations(store: Transaction, note: Record, likeness: Likeness) -> dict[Relation, list[Record]]:
    """The notes in force in a note's own scope that say the same, and the active ones that say otherwise."""
    found: dict[Relation, list[Record]] = {relation: [] for relation in Relation}
    for other in _neighbours(store, note):
        if other.status in _IN_FORCE and not other.has_expired(now()):
            relation = _relation(other, note, likeness)
            if relation is Relation.SAME or other.status is Status.ACTIVE:
                found[relation].append(other)
    return found


def retired_twins(store: Transaction, note: Record, likeness: Likeness) -> list[Record]:
    """The notes that say the same, and that a person has taken out of use."""
    return [
        other
        for other in _neighbours(store, note)
        if other.status not in _IN_FORCE and "status" in other.curated
        if _relation(other, note, likeness) is Relation.SAME
    ]


def supersede(store: Transaction, rivals: Sequence[Record], winner: Record) -> None:
    for rival in rivals:
        retired = replace(rival, status=Status.DEPRECATED, metadata={**rival.metadata, "superseded_by": winner.id})
        ledger.commit(store, rival, retired, "superseded", f"The note {winner.id} replaces it.")


def reconsider(store: Transaction, note: Record, reason: str) -> Record | None:
    """After some of a note's testimony was withdrawn. None if nothing is left of it."""
    testimony = store.testimony.on(note.id)
    # An approval has no words of its own, so it cannot keep a note whose words were withdrawn.
    agreeing = [entry for entry in testimony if entry.agrees and entry.text]
    if not agreeing:
        ledger.erase(store, note, "withdrawn", reason)
        _reinstate(store, note)
        return None
    revised = believed(note, testimony)
    if note.content not in {entry.text for entry in agreeing}:
        revised = replace(revised, content=agreeing[0].text)
    if note.source not in {entry.source for entry in testimony if entry.agrees}:
        revised = replace(revised, source=agreeing[0].source)
    if note.owner not in {entry.user for entry in agreeing}:
        revised = replace(revised, owner=agreeing[0].user)
    revised = ledger.commit(store, note, review.applied(store, note, revised), "revised", reason)
    store.index.file(revised, cues_of(revised))
    store.audit.drop_text([note.id])
    return revised


def believed(note: Record, testimony: Sequence[Testimony]) -> Record:
    witnesses = len({entry.witness for entry in testimony if entry.agrees})
    belief = note.confidence if "confidence" in note.curated else confidence.of_note(testimony)
    return replace(note, confidence=belief, witnesses=witnesses)


def cues_of(note: Record) -> Cues:
    always = note.type is Type.USER_PREFERENCE or is_standing(note.content, is_anchored=bool(note.subjects))
    files = [anchor for path in note.artifacts for anchor in (anchors.artifact(path), anchors.file_name(path))]
    return Cues(
        anchors=frozenset({anchors.statement(note.content), *files, *([anchors.START] if always else [])}),
        passages={note.content: 1.0},
    )


def marks_of(store: Transaction, note: Record) -> list[str]:
    """Any of these says that a note's words were forgotten, be it under its project's former id."""
    names = store.merges.names(note.scope_id) if note.scope is Scope.PROJECT else [note.scope_id]
    return [marks.of_note(note.scope, name, note.content) for name in names]


def is_above(store: Transaction, note: Record) -> bool:
    """A reviewer has confirmed it, and the caller is none."""
    return note.source.kind is SourceKind.HUMAN_CONFIRMATION and not store.caller.governs(note.scope, note.scope_id)


def _neighbours(store: Transaction, note: Record) -> list[Record]:
    """The notes of the same scope that share words with a note, the active ones first."""
    near = store.index.notes_holding(note.scope, note.scope_id, terms(note.content), _NEIGHBOURS)
    near |= set(store.index.anchored_in(note.scope, note.scope_id, anchors.statement(note.content)))
    found = [other for other in store.records.get(near - {note.id}) if other.organization == note.organization]
    return sorted(found, key=lambda other: (other.status is not Status.ACTIVE, other.created))


def _relation(old: Record, new: Record, likeness: Likeness) -> Relation:
    if marks.of_statement(old.content) == marks.of_statement(new.content):
        return Relation.SAME
    # A note has many neighbours, and the words alone settle nearly all. Only the others are worth embedding.
    if (relation := relate(old.content, new.content, None)) is relate(old.content, new.content, 1.0):
        return relation
    return relate(old.content, new.content, likeness(old.content, new.content))


def _reinstate(store: Transaction, withdrawn: Record) -> None:
    """What a note had replaced stands again once nobody is known to have said that note."""
    for other in _neighbours(store, withdrawn):
        if other.metadata.get("superseded_by") == withdrawn.id and "status" not in other.curated:
            reinstated = review.applied(store, other, other.released())
            ledger.commit(store, other, reinstated, "restored", "The note that replaced it was withdrawn.")
