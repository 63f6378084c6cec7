"""Records that a later conversation showed to be wrong or outdated. They are deprecated, and keep their history."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from hardwon.core.caller import Caller
from hardwon.core.evidence import Candidate
from hardwon.core.note_events import Decision, Ruling
from hardwon.core.record import Record, Scope, SourceKind, Status
from hardwon.policy import audited_writes, required_review
from hardwon.store import Transaction

# In a record's metadata: the retirement that was last applied to it, so that none is applied twice.
_MARK = "retired"
_IN_FORCE = (Status.ACTIVE, Status.PENDING)


class Retirement(NamedTuple):
    run: str
    witness: str
    time: str
    """In ISO format; empty if the run has none."""
    is_replaced: bool


def may_overrule(caller: Caller, record: Record) -> bool:
    """Whether a conversation of the caller's may amend or retire a record. What was approved takes a reviewer."""
    is_approved = record.source.kind is SourceKind.HUMAN_CONFIRMATION
    is_within_reach = record.scope in (Scope.USER, Scope.PROJECT) and record.organization == caller.organization
    return is_within_reach and (not is_approved or caller.governs(record.scope, record.scope_id))


def apply(store: Transaction, record: Record, retirement: Retirement | None) -> Decision | None:
    """Deprecates a record, or with None restores it, as when the run that retired it is forgotten."""
    mark = record.metadata.get(_MARK)
    if retirement and mark != list(retirement) and record.status in _IN_FORCE:
        reason = f"Run {retirement.run} {'replaced it with a note' if retirement.is_replaced else 'showed it wrong'}."
        changed = replace(
            record,
            status=Status.DEPRECATED,
            curated=tuple(name for name in record.curated if name != "status"),
            metadata={**record.metadata, _MARK: list(retirement)},
        )
        return _committed(store, record, changed, "superseded", reason)
    if mark and not retirement:
        changed = replace(record, metadata={name: value for name, value in record.metadata.items() if name != _MARK})
        if record.status is Status.DEPRECATED and "status" not in record.curated:
            changed = replace(changed, status=Status.PENDING if "held" in record.metadata else Status.ACTIVE)
        reason = "What retired it was withdrawn."
        return _committed(store, record, required_review.hold_if_required(store, record, changed), "restored", reason)
    return None


def carried_over(before: Record, record: Record, candidate: Candidate) -> Record:
    """A record that is worked out again stays retired, unless a later conversation has borne it out."""
    if not (mark := before.metadata.get(_MARK)):
        return record
    retirement = Retirement(*mark)
    times = (item.time for item in candidate.support if item.time and item.witness != retirement.witness)
    is_revived = retirement.time and any(time > datetime.fromisoformat(retirement.time) for time in times)
    stays = "status" not in record.curated and (retirement.is_replaced or not is_revived)
    return replace(
        record, status=Status.DEPRECATED if stays else record.status, metadata={**record.metadata, _MARK: mark}
    )


def _committed(store: Transaction, before: Record, after: Record, action: str, reason: str) -> Decision:
    return Decision(
        Ruling.SUPERSEDED, reason, audited_writes.commit(store, before, after, action, reason, is_automatic=True)
    )
