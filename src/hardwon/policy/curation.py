"""Approve, edit, retire and restore records on a person's behalf. Later learning does not undo these changes."""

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
    """Activate a record and make it certain, unless a person has set its confidence.

    An approved note supersedes the notes that it duplicates or contradicts.
    """
    require_authority(store, record)
    if record.status not in (Status.PENDING, Status.ACTIVE):
        raise RefusedError(f"The record {record.id} is {record.status}; restore it instead.")
    if "expires" in record.curated and record.has_expired(now()):
        raise RefusedError(f"The record {record.id} has expired; give it a later expiry before you approve it.")
    approved = _confirm(store, record.released(), in_own_words=False).curate(status=Status.ACTIVE)
    if "confidence" in record.curated:
        approved = approved.curate(confidence=record.confidence)
    if record.topic and record.status is Status.PENDING:
        # Pin the advice, since the approval does not cover what later runs may change it to. Counts still update.
        approved = approved.curate(advice=record.advice) if record.advice else approved.curate(content=record.content)
    return _save(store, record, expiry.renewed(approved, policy), "approved", reason, similarity)


def retire(store: Transaction, record: Record, status: Status, action: str, reason: str) -> Record:
    """Take a record out of use by giving it `status`. `action` is the name for this in the audit."""
    if not author_edits.is_sole_source(store, record):
        require_authority(store, record)
    return audited_writes.commit(store, record, record.curate(status=status), action, reason)


def restore(store: Transaction, record: Record, reason: str, policy: Policy, similarity: SimilarityFunction) -> Record:
    """Bring back a deprecated, archived or expired record. One that still needs approval becomes pending."""
    require_authority(store, record)
    if record.status not in _RETIRED and not record.has_expired(now()):
        raise RefusedError(f"The record {record.id} is {record.status}, so there is nothing to restore.")
    unpinned = {"status", *(["expires"] if record.has_expired(now()) else [])}
    restored = replace(
        record,
        status=Status.PENDING if _lacks_approval(store, record) else Status.ACTIVE,
        curated=tuple(name for name in record.curated if name not in unpinned),
        metadata={name: value for name, value in record.metadata.items() if name != "superseded_by"},
    )
    if record.topic:
        restored = restored.curate(status=restored.status)
    elif not any(entry.agrees for entry in store.testimony.on(record.id)):
        # Its document no longer says it, so the person who restores it becomes its source.
        restored = _confirm(store, restored, in_own_words=True)
    return _save(store, record, expiry.renewed(restored, policy), "restored", reason, similarity)


def edit(
    store: Transaction,
    record: Record,
    changes: dict[str, Any],
    expires: datetime | None,
    reason: str,
    similarity: SimilarityFunction,
) -> Record:
    """Apply a person's changes to a record. New text counts as confirmed by them, unless they are only a writer."""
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
        edited = _confirm(store, replace(record, content=changes["content"]), in_own_words=True)
        # Pin the advice that the new text describes, since feedback from runs is checked against it.
        edited = edited.curate(advice=record.advice) if record.advice else edited
    edited = edited.curate(**changes)
    if record.kind is Kind.NOTE and not record.topic:
        edited = notes.with_updated_cues(record, edited)
    elif "cues" in changes:
        store.index.file(edited, store.index.keys_of(record))
    edited = expiry.with_expiry(edited, expires) if expires else edited
    edited = _save(store, record, edited, "edited", reason, similarity)
    if edited.sensitivity.rank < record.sensitivity.rank:
        _drop_earlier_text(store, edited)
    return edited


def rivals(store: Transaction, record: Record, content: str | None, similarity: SimilarityFunction) -> Rivals:
    """Return the notes that approving or restoring a record would affect. `content` is the text of a planned edit."""
    proposed = record if content is None else replace(record, content=statement_screening.redact_statement(content))
    found = note_conflicts.rivals_of(store, proposed, similarity)
    is_already_in_use = _is_in_use(record) and proposed.content == record.content
    is_retired = record.status in _RETIRED or record.has_expired(now())
    if is_already_in_use or (is_retired and _lacks_approval(store, record)):
        return replace(found, to_retire=())
    return found


def may_govern(caller: Caller, record: Record) -> bool:
    """Return whether the caller may approve, edit or retire a record."""
    is_writable = record.organization == caller.organization and (
        record.scope is not Scope.GLOBAL or caller.writes_global
    )
    return is_writable and caller.governs(record.scope, record.scope_id)


def require_authority(store: Transaction, record: Record) -> None:
    """Raise AccessError unless the caller has the role needed to curate a record."""
    caller = store.caller
    if record.organization != caller.organization:
        raise AccessError(f"The record {record.id} belongs to another organization.")
    caller.require(caller.role_to_govern(record.scope, record.scope_id))


def _lacks_approval(store: Transaction, record: Record) -> bool:
    """Return whether a retired record must go back to review when restored. An edit does not count as approval."""
    if "held" not in record.metadata:
        return False
    earlier = [change.before["status"] for change in store.audit.of(record.id) if "status" in change.before]
    last_live = next((status for status in (record.status, *reversed(earlier)) if status not in _RETIRED), None)
    return last_live == Status.PENDING or record.source.kind is not SourceKind.HUMAN_CONFIRMATION


def _is_in_use(record: Record) -> bool:
    return record.status is Status.ACTIVE and not record.has_expired(now())


def _drop_earlier_text(store: Transaction, record: Record) -> None:
    """Remove a record's earlier wordings from its audit entries and testimony.

    Lowering the sensitivity lets more people read those too, but only the current text was cleared for them.
    """
    store.audit.drop_text([record.id])
    for entry in store.testimony.on(record.id):
        if entry.text not in ("", record.content):
            store.testimony.put(record.id, replace(entry, text=""))


def _confirm(store: Transaction, record: Record, *, in_own_words: bool) -> Record:
    """Mark a record as confirmed by the caller. With `in_own_words`, the caller also counts as having stated it."""
    user = store.caller.user
    source = Source(SourceKind.HUMAN_CONFIRMATION, record.source.reference)
    feedback.overrule(store, record)
    if record.topic:
        return record.curate(confidence=confidence.CERTAIN, source=source)
    # Reuse an existing witness: a confirmation makes a note certain, but does not add to its witness count.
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


def _save(
    store: Transaction, before: Record, after: Record, action: str, reason: str, similarity: SimilarityFunction
) -> Record:
    """Store a curated record. A note is reindexed and, if newly in use or reworded, supersedes conflicting notes."""
    after = audited_writes.commit(store, before, after, action, reason)
    if after.kind is Kind.NOTE:
        store.index.file(after, notes.keys_of(after))
        if _is_in_use(after) and not (_is_in_use(before) and before.content == after.content):
            note_conflicts.supersede(store, note_conflicts.rivals_of(store, after, similarity).to_retire, after)
    return after
