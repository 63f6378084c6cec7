"""How a note stands to the others of its scope: which say the same, which say otherwise, and which it replaces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from hardwon.core.record import Kind, Record, Status
from hardwon.core.times import now
from hardwon.policy import audited_writes, required_review
from hardwon.signals import index_anchors, tombstone_hashes
from hardwon.signals.search_terms import terms
from hardwon.signals.statements import StatementRelation, relate
from hardwon.store import Transaction

SimilarityFunction = Callable[[str, str], float | None]
"""The cosine of two texts, or None where no model can tell."""

HIDDEN = "redacted"
"""In a note's metadata: a short hash of what redaction took out of it."""

_NEIGHBOURS = 20
_IN_FORCE = (Status.ACTIVE, Status.PENDING)


@dataclass(frozen=True, slots=True)
class Rivals:
    """The notes that a decision on a note bears on, as they stand now."""

    to_retire: Sequence[Record] = ()
    """It replaces these once it is approved, restored or reworded: they say otherwise, or the same."""
    held: Sequence[Record] = ()
    """These say otherwise and wait for review, so that it retires none of them."""
    retired: Sequence[Record] = ()
    """It has replaced these."""


def rivals_of(store: Transaction, note: Record, similarity: SimilarityFunction) -> Rivals:
    if note.kind is not Kind.NOTE:
        return Rivals()
    related, neighbours = duplicates_and_conflicts(store, note, similarity), _neighbours(store, note)
    held = (other for other in neighbours if other.status is Status.PENDING and not other.has_expired(now()))
    return Rivals(
        to_retire=[*related[StatementRelation.CONTRADICTS], *related[StatementRelation.SAME]],
        held=[other for other in held if _relation(other, note, similarity) is StatementRelation.CONTRADICTS],
        retired=[other for other in neighbours if other.metadata.get("superseded_by") == note.id],
    )


def duplicates_and_conflicts(
    store: Transaction, note: Record, similarity: SimilarityFunction
) -> dict[StatementRelation, list[Record]]:
    """The notes in force in a note's own scope that say the same, and the active ones that say otherwise."""
    found: dict[StatementRelation, list[Record]] = {relation: [] for relation in StatementRelation}
    for other in _neighbours(store, note):
        if other.status in _IN_FORCE and not other.has_expired(now()):
            relation = _relation(other, note, similarity)
            if relation is StatementRelation.SAME or other.status is Status.ACTIVE:
                found[relation].append(other)
    return found


def retired_duplicates(store: Transaction, note: Record, similarity: SimilarityFunction) -> list[Record]:
    """The notes that say the same, and that a person has taken out of use."""
    return [
        other
        for other in _neighbours(store, note)
        if other.status not in _IN_FORCE and "status" in other.curated
        if _relation(other, note, similarity) is StatementRelation.SAME
    ]


def supersede(store: Transaction, rivals: Sequence[Record], winner: Record) -> None:
    for rival in rivals:
        retired = replace(rival, status=Status.DEPRECATED, metadata={**rival.metadata, "superseded_by": winner.id})
        audited_writes.commit(store, rival, retired, "superseded", f"The note {winner.id} replaces it.")


def reinstate(store: Transaction, withdrawn: Record) -> None:
    """What a note had replaced stands again once nobody is known to have said that note."""
    for other in _neighbours(store, withdrawn):
        if other.metadata.get("superseded_by") == withdrawn.id and "status" not in other.curated:
            reinstated = required_review.hold_if_required(store, other, other.released())
            audited_writes.commit(store, other, reinstated, "restored", "The note that replaced it was withdrawn.")


def _neighbours(store: Transaction, note: Record) -> list[Record]:
    """The notes of the same scope that share words with a note, the active ones first."""
    near = store.index.search_notes(note.scope, note.scope_id, terms(note.content), _NEIGHBOURS)
    near |= set(store.index.anchored_in(note.scope, note.scope_id, index_anchors.statement(note.content)))
    found = [other for other in store.records.get(near - {note.id}) if other.organization == note.organization]
    return sorted(found, key=lambda other: (other.status is not Status.ACTIVE, other.created))


def _relation(old: Record, new: Record, similarity: SimilarityFunction) -> StatementRelation:
    relation = _relation_of_words(old, new, similarity)
    differs_unseen = len({old.metadata.get(HIDDEN), new.metadata.get(HIDDEN)} - {None}) > 1
    return StatementRelation.UNRELATED if relation is StatementRelation.SAME and differs_unseen else relation


def _relation_of_words(old: Record, new: Record, similarity: SimilarityFunction) -> StatementRelation:
    if tombstone_hashes.of_statement(old.content) == tombstone_hashes.of_statement(new.content):
        return StatementRelation.SAME
    # A note has many neighbours, and the words alone settle nearly all. Only the others are worth embedding.
    if (relation := relate(old.content, new.content, None)) is relate(old.content, new.content, 1.0):
        return relation
    return relate(old.content, new.content, similarity(old.content, new.content))
