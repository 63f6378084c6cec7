"""What a person may do to a record. Learning does not undo it."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from hardwon.core.caller import Caller
from hardwon.core.errors import AccessError, RefusedError, UsageError
from hardwon.core.hashing import digest
from hardwon.core.note_events import Testimony
from hardwon.core.record import Kind, Record, Scope, Source, SourceKind, Status
from hardwon.core.settings import Policy
from hardwon.core.times import now
from hardwon.policy import (
    audited_writes,
    author_edits,
    confidence,
    expiry,
    feedback,
    note_conflicts,
    notes,
    statement_screening,
)
from hardwon.policy.note_conflicts import Rivals, SimilarityFunction
from hardwon.store import Transaction

_RETIRED = (Status.DEPRECATED, Status.ARCHIVED)


def approve(store: Transaction, record: Record, reason: str, policy: Policy, similarity: SimilarityFunction) -> Record:
    """Confirms a record, as certain unless a person has set its confidence. A note then replaces its rivals."""
    require_authority(store, record)
    if record.status not in (Status.PENDING, Status.ACTIVE):
        raise RefusedError(f"The record {record.id} is {record.status}; restore it instead.")
    if "expires" in record.curated and record.has_expired(now()):
        raise RefusedError(f"The record {record.id} has expired; give it a later expiry before you approve it.")
    approved = _confirmed(store, record.released(), in_own_words=False).curate(status=Status.ACTIVE)
    if "confidence" in record.curated:
        approved = approved.curate(confidence=record.confidence)
    if record.topic and record.status is Status.PENDING:
        # The approval is for this advice, not for whatever later runs make of it. Its counts go on moving.
        approved = approved.curate(advice=record.advice) if record.advice else approved.curate(content=record.content)
    return _settled(store, record, expiry.renewed(approved, policy), "approved", reason, similarity)


def retire(store: Transaction, record: Record, status: Status, action: str, reason: str) -> Record:
    if not author_edits.is_sole_source(store, record):
        require_authority(store, record)
    return audited_writes.commit(store, record, record.curate(status=status), action, reason)


def restore(store: Transaction, record: Record, reason: str, policy: Policy, similarity: SimilarityFunction) -> Record:
    require_authority(store, record)
    if record.status not in _RETIRED and not record.has_expired(now()):
        raise RefusedError(f"The record {record.id} is {record.status}, so there is nothing to restore.")
    released = {"status", *(["expires"] if record.has_expired(now()) else [])}
    restored = replace(
        record,
        status=Status.PENDING if _lacks_approval(store, record) else Status.ACTIVE,
        curated=tuple(name for name in record.curated if name not in released),
        metadata={name: value for name, value in record.metadata.items() if name != "superseded_by"},
    )
    if record.topic:
        restored = restored.curate(status=restored.status)
    elif not any(entry.agrees for entry in store.testimony.on(record.id)):
        restored = _confirmed(store, restored, in_own_words=True)  # Its document no longer says it; this person does.
    return _settled(store, record, expiry.renewed(restored, policy), "restored", reason, similarity)


def edit(
    store: Transaction,
    record: Record,
    changes: dict[str, Any],
    expires: datetime | None,
    reason: str,
    similarity: SimilarityFunction,
) -> Record:
    """New words are a person's own, and are believed as such."""
    if author_edits.is_sole_source(store, record):
        return author_edits.correct(store, record, changes, expires, reason, similarity)
    require_authority(store, record)
    if not 0 <= changes.get("confidence", 0) <= 1:
        raise UsageError(f"The confidence is {changes['confidence']}; it must be from 0 to 1.")
    edited = record
    if "content" in changes:
        if refusal := statement_screening.hard_refusal(changes["content"]):
            raise RefusedError(refusal)
        changes = {**changes, "content": statement_screening.redact_statement(changes["content"])}
        edited = _confirmed(store, replace(record, content=changes["content"]), in_own_words=True)
        # The new words stand for this advice, and feedback is judged by it.
        edited = edited.curate(advice=record.advice) if record.advice else edited
    edited = edited.curate(**changes)
    if record.kind is Kind.NOTE and not record.topic:
        edited = notes.with_updated_cues(record, edited)
    elif "cues" in changes:
        store.index.file(edited, store.index.keys_of(record))
    edited = expiry.with_expiry(edited, expires) if expires else edited
    edited = _settled(store, record, edited, "edited", reason, similarity)
    if edited.sensitivity.rank < record.sensitivity.rank:
        _drop_earlier_words(store, edited)
    return edited


def rivals(store: Transaction, record: Record, content: str | None, similarity: SimilarityFunction) -> Rivals:
    """What approving or restoring a record would retire, with its own words or with those of an edit."""
    worded = record if content is None else replace(record, content=statement_screening.redact_statement(content))
    found = note_conflicts.rivals_of(store, worded, similarity)
    is_in_force_already = _is_in_force(record) and worded.content == record.content
    is_retired = record.status in _RETIRED or record.has_expired(now())
    if is_in_force_already or (is_retired and _lacks_approval(store, record)):
        return replace(found, to_retire=())
    return found


def may_govern(caller: Caller, record: Record) -> bool:
    is_writable = record.organization == caller.organization and (
        record.scope is not Scope.GLOBAL or caller.writes_global
    )
    return is_writable and caller.governs(record.scope, record.scope_id)


def require_authority(store: Transaction, record: Record) -> None:
    caller = store.caller
    if record.organization != caller.organization:
        raise AccessError(f"The record {record.id} belongs to another organization.")
    caller.require(caller.role_to_govern(record.scope, record.scope_id))


def _lacks_approval(store: Transaction, record: Record) -> bool:
    """Whether a retired record must go back to review. An edit makes its words a person's, but approves nothing."""
    if "held" not in record.metadata:
        return False
    earlier = [change.before["status"] for change in store.audit.of(record.id) if "status" in change.before]
    last_live = next((status for status in (record.status, *reversed(earlier)) if status not in _RETIRED), None)
    return last_live == Status.PENDING or record.source.kind is not SourceKind.HUMAN_CONFIRMATION


def _is_in_force(record: Record) -> bool:
    return record.status is Status.ACTIVE and not record.has_expired(now())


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


def _settled(
    store: Transaction, before: Record, after: Record, action: str, reason: str, similarity: SimilarityFunction
) -> Record:
    after = audited_writes.commit(store, before, after, action, reason)
    if after.kind is Kind.NOTE:
        store.index.file(after, notes.keys_of(after))
        if _is_in_force(after) and not (_is_in_force(before) and before.content == after.content):
            note_conflicts.supersede(store, note_conflicts.rivals_of(store, after, similarity).to_retire, after)
    return after
