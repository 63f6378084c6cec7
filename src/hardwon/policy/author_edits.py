"""The edits that a writer may make, without a reviewer, to a note of which they are the only source."""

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

# Only a reviewer may set confidence or sensitivity.
_EDITABLE_FIELDS = {"content", "type", "cues"}
_REVIEW_ACTIONS = ("approved", "rejected", "edited", "deprecated", "archived", "restored")


def is_sole_source(store: Transaction, record: Record) -> bool:
    """Return whether the caller is only a writer here, and nobody else has stated, confirmed or reviewed the note."""
    caller = store.caller
    if record.kind is not Kind.NOTE or record.topic or record.organization != caller.organization:
        return False
    if caller.governs(record.scope, record.scope_id) or not caller.is_at_least(Role.WRITER):
        return False
    reviewers = (
        change.user
        for change in store.audit.of(record.id)
        if change.action in _REVIEW_ACTIONS and not change.is_automatic
    )
    return {*(entry.user for entry in store.testimony.on(record.id) if entry.agrees), *reviewers} == {caller.user}


def correct(
    store: Transaction,
    note: Record,
    changes: dict[str, Any],
    expires: datetime | None,
    reason: str,
    similarity: SimilarityFunction,
) -> Record:
    """Edit a note on behalf of its author.

    The new text gets no more confidence than a new note would, and does not supersede other notes.
    """
    if forbidden := sorted(changes.keys() - _EDITABLE_FIELDS):
        raise AccessError(f"{store.caller.user} is a writer, and setting a note's {forbidden[0]} needs a reviewer.")
    if "content" in changes:
        if refusal := statement_screening.hard_refusal(changes["content"]):
            raise RefusedError(refusal)
        changes = {**changes, "content": statement_screening.redact_statement(changes["content"])}
    after = notes.with_updated_cues(note, note.curate(**changes))
    if after.content != note.content:
        after = _apply_rewording(store, note, after, similarity)
    after = audited_writes.commit(
        store, note, expiry.with_expiry(after, expires) if expires else after, "edited", reason
    )
    store.index.file(after, notes.keys_of(after))
    return after


def _apply_rewording(store: Transaction, before: Record, after: Record, similarity: SimilarityFunction) -> Record:
    """Add testimony for a note's new text, and hold the note if it now contradicts another or needs review."""
    latest = [entry for entry in store.testimony.on(before.id) if entry.agrees][-1]
    correction = replace(
        latest, id=digest(before.id, latest.user, after.content), text=after.content, run="", time=now()
    )
    store.testimony.put(before.id, correction)
    conflicts = note_conflicts.duplicates_and_conflicts(store, after, similarity)[StatementRelation.CONTRADICTS]
    if conflicts and after.status is Status.ACTIVE:
        after = after.held(f"It contradicts the note {conflicts[0].id}.")
        after = replace(after, metadata={**after.metadata, "contradicts": [other.id for other in conflicts]})
    return required_review.hold_if_required(store, before, after)
