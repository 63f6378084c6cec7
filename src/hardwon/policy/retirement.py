"""Deprecate records that a later conversation showed to be wrong or outdated. They keep their history."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from hardwon.core.caller import Caller
from hardwon.core.evidence import Candidate
from hardwon.core.note_events import Decision, Ruling
from hardwon.core.record import Record, Scope, SourceKind, Status
from hardwon.policy import audited_writes, required_review
from hardwon.store import Transaction

# The metadata key for the retirement last applied to a record, so that none is applied twice.
_METADATA_KEY = "retired"
_LIVE_STATUSES = (Status.ACTIVE, Status.PENDING)


class Retirement(NamedTuple):
    """A finding, from one run, that a record is wrong or outdated."""

    run: str
    witness: str
    time: str
    """The run's time in ISO format, or empty if it has none."""
    is_replaced: bool
    """Whether the run replaced the record with a note, rather than only showing it to be wrong."""


def may_overrule(caller: Caller, record: Record) -> bool:
    """Return whether the caller's conversations may amend or retire a record. An approved one needs a reviewer."""
    is_approved = record.source.kind is SourceKind.HUMAN_CONFIRMATION
    is_in_scope = record.scope in (Scope.USER, Scope.PROJECT) and record.organization == caller.organization
    return is_in_scope and (not is_approved or caller.governs(record.scope, record.scope_id))


def apply(store: Transaction, record: Record, retirement: Retirement | None) -> Decision | None:
    """Deprecate a record, or undo that if `retirement` is None. Return None if nothing changes.

    A retirement is undone when, for example, the run behind it is forgotten.
    """
    applied = record.metadata.get(_METADATA_KEY)
    if retirement and applied != list(retirement) and record.status in _LIVE_STATUSES:
        reason = f"Run {retirement.run} {'replaced it with a note' if retirement.is_replaced else 'showed it wrong'}."
        changed = replace(
            record,
            status=Status.DEPRECATED,
            curated=tuple(name for name in record.curated if name != "status"),
            metadata={**record.metadata, _METADATA_KEY: list(retirement)},
        )
        return _commit(store, record, changed, "superseded", reason)
    if applied and not retirement:
        changed = replace(
            record, metadata={name: value for name, value in record.metadata.items() if name != _METADATA_KEY}
        )
        if record.status is Status.DEPRECATED and "status" not in record.curated:
            changed = replace(changed, status=Status.PENDING if "held" in record.metadata else Status.ACTIVE)
        reason = "What retired it was withdrawn."
        return _commit(store, record, required_review.hold_if_required(store, record, changed), "restored", reason)
    return None


def carried_over(before: Record, record: Record, candidate: Candidate) -> Record:
    """Carry a stored record's retirement over to its newly derived version.

    It stays deprecated unless a person set its status, or it was not replaced and a later conversation supports it.
    """
    if not (applied := before.metadata.get(_METADATA_KEY)):
        return record
    retirement = Retirement(*applied)
    times = (item.time for item in candidate.support if item.time and item.witness != retirement.witness)
    has_later_support = retirement.time and any(time > datetime.fromisoformat(retirement.time) for time in times)
    stays_retired = "status" not in record.curated and (retirement.is_replaced or not has_later_support)
    return replace(
        record,
        status=Status.DEPRECATED if stays_retired else record.status,
        metadata={**record.metadata, _METADATA_KEY: applied},
    )


def _commit(store: Transaction, before: Record, after: Record, action: str, reason: str) -> Decision:
    return Decision(
        Ruling.SUPERSEDED, reason, audited_writes.commit(store, before, after, action, reason, is_automatic=True)
    )
