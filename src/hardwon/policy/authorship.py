"""What a writer may do, without a reviewer, to a note that rests on their word alone."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from hardwon.core.caller import Role
from hardwon.core.errors import AccessError, RefusedError
from hardwon.core.identity import digest
from hardwon.core.record import Kind, Record, Status
from hardwon.core.times import now
from hardwon.policy import ledger, lifecycle, notes, relations, review, screening
from hardwon.policy.relations import Likeness
from hardwon.signals.statements import Relation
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
    store: Transaction, note: Record, changes: dict[str, Any], expires: datetime | None, reason: str, likeness: Likeness
) -> Record:
    """Edits a note for its author. New words count for no more than a new note would, and retire no other."""
    if beyond := sorted(changes.keys() - _CORRECTABLE):
        raise AccessError(f"{store.caller.user} is a writer, and setting a note's {beyond[0]} needs a reviewer.")
    if "content" in changes:
        if refusal := screening.hard_refusal(changes["content"]):
            raise RefusedError(refusal)
        changes = {**changes, "content": screening.cleaned(changes["content"])}
    after = notes.recued(note, note.curate(**changes))
    if after.content != note.content:
        after = _reworded(store, note, after, likeness)
    after = ledger.commit(store, note, lifecycle.ending(after, expires) if expires else after, "edited", reason)
    store.index.file(after, notes.keys_of(after))
    return after


def _reworded(store: Transaction, before: Record, after: Record, likeness: Likeness) -> Record:
    said = [entry for entry in store.testimony.on(before.id) if entry.agrees][-1]
    correction = replace(said, id=digest(before.id, said.user, after.content), text=after.content, run="", time=now())
    store.testimony.put(before.id, correction)
    rivals = relations.of(store, after, likeness)[Relation.CONTRADICTS]
    if rivals and after.status is Status.ACTIVE:
        after = after.held(f"It contradicts the note {rivals[0].id}.")
        after = replace(after, metadata={**after.metadata, "contradicts": [rival.id for rival in rivals]})
    return review.applied(store, before, after)
