"""What a person may do to a record. Learning does not undo it."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from hardwon.core.caller import Caller
from hardwon.core.errors import AccessError, RefusedError, UsageError
from hardwon.core.event import Testimony
from hardwon.core.identity import digest
from hardwon.core.record import Kind, Record, Source, SourceKind, Status
from hardwon.core.settings import Policy
from hardwon.core.times import now
from hardwon.policy import confidence, feedback, ledger, lifecycle, notes, relations, screening
from hardwon.policy.relations import Likeness
from hardwon.signals.statements import Relation
from hardwon.store import Transaction


def approve(store: Transaction, record: Record, reason: str, policy: Policy, likeness: Likeness) -> Record:
    """Confirms a record. A note then replaces those that it contradicts."""
    require_authority(store, record)
    if record.status not in (Status.PENDING, Status.ACTIVE):
        raise RefusedError(f"The record {record.id} is {record.status}; restore it instead.")
    approved = _confirmed(store, record.released(), in_own_words=False).curate(status=Status.ACTIVE)
    if record.topic and record.status is Status.PENDING:
        # The approval is for this advice, not for whatever later runs make of it. Its counts go on moving.
        approved = approved.curate(advice=record.advice) if record.advice else approved.curate(content=record.content)
    return _settled(store, record, lifecycle.renewed(approved, policy), "approved", reason, likeness)


def retire(store: Transaction, record: Record, status: Status, action: str, reason: str) -> Record:
    require_authority(store, record)
    return ledger.commit(store, record, record.curate(status=status), action, reason)


def restore(store: Transaction, record: Record, reason: str, policy: Policy, likeness: Likeness) -> Record:
    require_authority(store, record)
    if record.status not in (Status.DEPRECATED, Status.ARCHIVED) and not record.has_expired(now()):
        raise RefusedError(f"The record {record.id} is {record.status}, so there is nothing to restore.")
    released = {"status", *(["expires"] if record.has_expired(now()) else [])}
    restored = replace(
        record,
        # What was never approved goes back to review, not round it.
        status=Status.PENDING
        if "held" in record.metadata and record.source.kind is not SourceKind.HUMAN_CONFIRMATION
        else Status.ACTIVE,
        curated=tuple(name for name in record.curated if name not in released),
        metadata={name: value for name, value in record.metadata.items() if name != "superseded_by"},
    )
    if record.topic:
        restored = restored.curate(status=restored.status)
    elif not any(entry.agrees for entry in store.testimony.on(record.id)):
        restored = _confirmed(store, restored, in_own_words=True)  # Its document no longer says it; this person does.
    return _settled(store, record, lifecycle.renewed(restored, policy), "restored", reason, likeness)


def edit(
    store: Transaction,
    record: Record,
    changes: dict[str, Any],
    expires: datetime | None,
    reason: str,
    likeness: Likeness,
) -> Record:
    """New words are a person's own, and are believed as such."""
    require_authority(store, record)
    if not 0 <= changes.get("confidence", 0) <= 1:
        raise UsageError(f"The confidence is {changes['confidence']}; it must be from 0 to 1.")
    edited = record
    if "content" in changes:
        if refusal := screening.hard_refusal(changes["content"]):
            raise RefusedError(refusal)
        changes = {**changes, "content": screening.cleaned(changes["content"])}
        edited = _confirmed(store, replace(record, content=changes["content"]), in_own_words=True)
        # The new words stand for this advice, and feedback is judged by it.
        edited = edited.curate(advice=record.advice) if record.advice else edited
    edited = edited.curate(**changes)
    if record.kind is Kind.NOTE and not record.topic:
        edited = notes.recued(record, edited)
    elif "cues" in changes:
        store.index.file(edited, store.index.keys_of(record))
    edited = lifecycle.ending(edited, expires) if expires else edited
    edited = _settled(store, record, edited, "edited", reason, likeness)
    if edited.sensitivity.rank < record.sensitivity.rank:
        _drop_earlier_words(store, edited)
    return edited


def may_govern(caller: Caller, record: Record) -> bool:
    return record.organization == caller.organization and caller.governs(record.scope, record.scope_id)


def require_authority(store: Transaction, record: Record) -> None:
    caller = store.caller
    if record.organization != caller.organization:
        raise AccessError(f"The record {record.id} belongs to another organization.")
    caller.require(caller.role_to_govern(record.scope, record.scope_id))


def _drop_earlier_words(store: Transaction, record: Record) -> None:
    """Only its present words were cleared for a wider audience, who can read its history and testimony too."""
    store.audit.drop_text([record.id])
    for entry in store.testimony.on(record.id):
        if entry.text not in ("", record.content):
            store.testimony.put(record.id, replace(entry, text=""))


def _confirmed(store: Transaction, record: Record, *, in_own_words: bool) -> Record:
    user = store.caller.user
    source = Source(SourceKind.HUMAN_CONFIRMATION, record.source.reference)
    feedback.overrule(store, record)
    if record.topic:
        return record.curate(confidence=confidence.CERTAIN, source=source)
    # The confirmation joins the witness that it confirms: it makes a note certain, not better attested.
    witness = next((entry.witness for entry in store.testimony.on(record.id) if entry.agrees), user)
    confirmation = Testimony(
        id=digest(record.id, user, record.content),
        text=record.content if in_own_words else "",
        source=source,
        user=user,
        witness=witness,
        confidence=confidence.CERTAIN,
        time=now(),
    )
    store.testimony.put(record.id, confirmation)
    return replace(record, confidence=confidence.CERTAIN, source=source)


def _settled(store: Transaction, before: Record, after: Record, action: str, reason: str, likeness: Likeness) -> Record:
    after = ledger.commit(store, before, after, action, reason)
    if after.kind is Kind.NOTE:
        store.index.file(after, notes.keys_of(after))
        if after.status is Status.ACTIVE and (before.status, before.content) != (after.status, after.content):
            related = relations.of(store, after, likeness)
            relations.supersede(store, [*related[Relation.CONTRADICTS], *related[Relation.SAME]], after)
    return after
