"""Write and erase records. Every change to a record goes through here, so that it gets an audit entry."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from hardwon.core.evidence import IndexKeys
from hardwon.core.record import Change, Record
from hardwon.core.times import now
from hardwon.policy import feedback_weighting
from hardwon.store import Transaction

_AUDITED_FIELDS = ("content", "type", "status", "confidence", "sensitivity", "artifacts", "cues", "expires", "source")


def commit(
    store: Transaction,
    before: Record | None,
    after: Record,
    action: str,
    reason: str,
    *,
    time: datetime | None = None,
    is_automatic: bool = False,
) -> Record:
    """Store a record, add an audit entry with the fields that changed, and return the record as stored."""
    # Feedback is applied on every update, so that learning or stating a record again cannot reset it.
    after = replace(feedback_weighting.apply_feedback(store, after) if before else after, updated=time or now())
    changed = [name for name in _AUDITED_FIELDS if before is None or getattr(before, name) != getattr(after, name)]
    if before is None and after.topic:
        # Leave a new learned record's text out of the audit: it can be long, and can be derived from the evidence.
        changed = [name for name in changed if name not in ("content", "cues")]
    store.records.put(after)
    old, new = _audit_values(before, changed) if before else {}, _audit_values(after, changed)
    log(store, after.id, action, reason, old, new, is_automatic=is_automatic)
    return after


def erase(store: Transaction, record: Record, action: str, reason: str, *, is_automatic: bool = False) -> None:
    """Delete a record and remove its text from the audit, which keeps only who did what to it."""
    store.index.file(record, IndexKeys())
    store.records.remove(record)
    store.audit.drop_text([record.id])
    log(store, record.id, action, reason, {"kind": record.kind, "status": record.status}, is_automatic=is_automatic)


def log(
    store: Transaction,
    subject: str,
    action: str,
    reason: str,
    before: dict[str, Any] | None = None,
    after: dict[str, Any] | None = None,
    *,
    is_automatic: bool = False,
) -> None:
    """Add an audit entry in the caller's name."""
    store.audit.add(
        Change(
            subject=subject,
            time=now(),
            user=store.caller.user,
            action=action,
            reason=reason,
            before=before or {},
            after=after or {},
            is_automatic=is_automatic,
        )
    )


def _audit_values(record: Record, names: list[str]) -> dict[str, Any]:
    values = {name: getattr(record, name) for name in names}
    # Log only the source's kind. Its reference may quote somebody, and the audit outlives the record.
    values |= {"source": record.source.kind} if "source" in values else {}
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in values.items()}
