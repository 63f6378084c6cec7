"""Find the notes in a scope that duplicate or contradict a note, and supersede or reinstate them."""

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
"""Returns the cosine similarity of two texts, or None if no embedding model can compare them."""

FINGERPRINT_KEY = "redacted"
"""The metadata key for a short hash of the values that were redacted from a note."""

_MAX_SIMILAR_NOTES = 20
_LIVE_STATUSES = (Status.ACTIVE, Status.PENDING)


@dataclass(frozen=True, slots=True)
class Rivals:
    """The notes that are affected by a decision on a note."""

    to_retire: Sequence[Record] = ()
    """The notes that duplicate or contradict it. It supersedes them once it is approved, restored or reworded."""
    held: Sequence[Record] = ()
    """The pending notes that contradict it. It does not supersede these."""
    retired: Sequence[Record] = ()
    """The notes that it has already superseded."""


def rivals_of(store: Transaction, note: Record, similarity: SimilarityFunction) -> Rivals:
    """Return the notes that a note would supersede, conflicts with in review, or has already superseded."""
    if note.kind is not Kind.NOTE:
        return Rivals()
    related, similar = duplicates_and_conflicts(store, note, similarity), _similar_notes(store, note)
    held = (other for other in similar if other.status is Status.PENDING and not other.has_expired(now()))
    return Rivals(
        to_retire=[*related[StatementRelation.CONTRADICTS], *related[StatementRelation.SAME]],
        held=[other for other in held if _relation(other, note, similarity) is StatementRelation.CONTRADICTS],
        retired=[other for other in similar if other.metadata.get("superseded_by") == note.id],
    )


def duplicates_and_conflicts(
    store: Transaction, note: Record, similarity: SimilarityFunction
) -> dict[StatementRelation, list[Record]]:
    """Group the similar, unexpired notes in a note's scope by their relation to it.

    Duplicates may be active or pending. The other groups hold only active notes.
    """
    found: dict[StatementRelation, list[Record]] = {relation: [] for relation in StatementRelation}
    for other in _similar_notes(store, note):
        if other.status in _LIVE_STATUSES and not other.has_expired(now()):
            relation = _relation(other, note, similarity)
            if relation is StatementRelation.SAME or other.status is Status.ACTIVE:
                found[relation].append(other)
    return found


def retired_duplicates(store: Transaction, note: Record, similarity: SimilarityFunction) -> list[Record]:
    """Return the duplicates of a note that a person has deprecated or archived."""
    return [
        other
        for other in _similar_notes(store, note)
        if other.status not in _LIVE_STATUSES and "status" in other.curated
        if _relation(other, note, similarity) is StatementRelation.SAME
    ]


def supersede(store: Transaction, rivals: Sequence[Record], winner: Record) -> None:
    """Deprecate `rivals` and mark them as replaced by `winner`."""
    for rival in rivals:
        retired = replace(rival, status=Status.DEPRECATED, metadata={**rival.metadata, "superseded_by": winner.id})
        audited_writes.commit(store, rival, retired, "superseded", f"The note {winner.id} replaces it.")


def reinstate(store: Transaction, withdrawn: Record) -> None:
    """Restore the notes that a withdrawn note had superseded, except those whose status a person set."""
    for other in _similar_notes(store, withdrawn):
        if other.metadata.get("superseded_by") == withdrawn.id and "status" not in other.curated:
            reinstated = required_review.hold_if_required(store, other, other.released())
            audited_writes.commit(store, other, reinstated, "restored", "The note that replaced it was withdrawn.")


def _similar_notes(store: Transaction, note: Record) -> list[Record]:
    """Return the notes of the same scope that share words with a note, the active ones first."""
    ids = store.index.search_notes(note.scope, note.scope_id, terms(note.content), _MAX_SIMILAR_NOTES)
    ids |= set(store.index.anchored_in(note.scope, note.scope_id, index_anchors.statement(note.content)))
    found = [other for other in store.records.get(ids - {note.id}) if other.organization == note.organization]
    return sorted(found, key=lambda other: (other.status is not Status.ACTIVE, other.created))


def _relation(old: Record, new: Record, similarity: SimilarityFunction) -> StatementRelation:
    """Return how two notes relate. Notes that differ in a redacted value are not duplicates."""
    relation = _text_relation(old, new, similarity)
    redacted_values_differ = len({old.metadata.get(FINGERPRINT_KEY), new.metadata.get(FINGERPRINT_KEY)} - {None}) > 1
    return StatementRelation.UNRELATED if relation is StatementRelation.SAME and redacted_values_differ else relation


def _text_relation(old: Record, new: Record, similarity: SimilarityFunction) -> StatementRelation:
    if tombstone_hashes.of_statement(old.content) == tombstone_hashes.of_statement(new.content):
        return StatementRelation.SAME
    # Embedding is slow, and the words alone decide nearly every pair. Embed only if similarity could change the result.
    if (relation := relate(old.content, new.content, None)) is relate(old.content, new.content, 1.0):
        return relation
    return relate(old.content, new.content, similarity(old.content, new.content))
