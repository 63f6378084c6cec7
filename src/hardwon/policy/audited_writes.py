"""Every change to a record is made here, together with its audit entry."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from hardwon.core.evidence import IndexKeys
from hardwon.core.record import Change, Record
from hardwon.core.times import now
from hardwon.policy import feedback_weighting
from hardwon.store import Transaction

_AUDITED = ("content", "type", "status", "confidence", "sensitivity", "artifacts", "cues", "expires", "source")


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
    # Here, so that no way of learning or saying it again can shake off its feedback.
    after = replace(feedback_weighting.apply_feedback(store, after) if before else after, updated=time or now())
    changed = [name for name in _AUDITED if before is None or getattr(before, name) != getattr(after, name)]
    if before is None and after.topic:
        # A learned record's text can be long, and follows from its evidence.
        changed = [name for name in changed if name not in ("content", "cues")]
    store.records.put(after)
    old, new = _values(before, changed) if before else {}, _values(after, changed)
    log(store, after.id, action, reason, old, new, is_automatic=is_automatic)
    return after


def erase(store: Transaction, record: Record, action: str, reason: str, *, is_automatic: bool = False) -> None:
    """Leaves of a record only that it existed, and who did what to it."""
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


def _values(record: Record, names: list[str]) -> dict[str, Any]:
    values = {name: getattr(record, name) for name in names}
    # A source's reference may be somebody's words, which the audit would outlive.
    values |= {"source": record.source.kind} if "source" in values else {}
    return {name: value.isoformat() if isinstance(value, datetime) else value for name, value in values.items()}
