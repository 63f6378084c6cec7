"""What a writer may do, without a reviewer, to a note that rests on their word alone."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from hardwon.core.caller import Role
from hardwon.core.errors import AccessError, RefusedError
from hardwon.core.hashing import digest
from hardwon.core.record import Kind, Record, Status
from hardwon.core.times import now
from hardwon.policy import audited_writes, expiry, note_conflicts, notes, required_review, statement_screening
from hardwon.policy.note_conflicts import SimilarityFunction
from hardwon.signals.statements import StatementRelation
from hardwon.store import Transaction

# How far a note is believed, and who may read it, is for a reviewer to say.
_CORRECTABLE = {"content", "type", "cues"}
_RULINGS = ("approved", "rejected", "edited", "deprecated", "archived", "restored")


def is_sole_source(store: Transaction, record: Record) -> bool:
    """Whether the caller is a mere writer here, and nobody else has said, confirmed or ruled on the note."""
    caller = store.caller
    if record.kind is not Kind.NOTE or record.topic or record.organization != caller.organization:
        return False
    if caller.governs(record.scope, record.scope_id) or not caller.is_at_least(Role.WRITER):
        return False
    ruled = (own.user for own in store.audit.of(record.id) if own.action in _RULINGS and not own.is_automatic)
    return {*(entry.user for entry in store.testimony.on(record.id) if entry.agrees), *ruled} == {caller.user}


def correct(
    store: Transaction,
    note: Record,
    changes: dict[str, Any],
    expires: datetime | None,
    reason: str,
    similarity: SimilarityFunction,
) -> Record:
    """Edits a note for its author. New words count for no more than a new note would, and retire no other."""
    if beyond := sorted(changes.keys() - _CORRECTABLE):
        raise AccessError(f"{store.caller.user} is a writer, and setting a note's {beyond[0]} needs a reviewer.")
    if "content" in changes:
        if refusal := statement_screening.hard_refusal(changes["content"]):
            raise RefusedError(refusal)
        changes = {**changes, "content": statement_screening.redact_statement(changes["content"])}
    after = notes.with_updated_cues(note, note.curate(**changes))
    if after.content != note.content:
        after = _reworded(store, note, after, similarity)
    after = audited_writes.commit(
        store, note, expiry.with_expiry(after, expires) if expires else after, "edited", reason
    )
    store.index.file(after, notes.keys_of(after))
    return after


def _reworded(store: Transaction, before: Record, after: Record, similarity: SimilarityFunction) -> Record:
    said = [entry for entry in store.testimony.on(before.id) if entry.agrees][-1]
    correction = replace(said, id=digest(before.id, said.user, after.content), text=after.content, run="", time=now())
    store.testimony.put(before.id, correction)
    rivals = note_conflicts.duplicates_and_conflicts(store, after, similarity)[StatementRelation.CONTRADICTS]
    if rivals and after.status is Status.ACTIVE:
        after = after.held(f"It contradicts the note {rivals[0].id}.")
        after = replace(after, metadata={**after.metadata, "contradicts": [rival.id for rival in rivals]})
    return required_review.hold_if_required(store, before, after)
