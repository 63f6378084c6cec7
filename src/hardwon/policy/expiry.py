"""Set and extend records' expiry times. Use and confirmation extend them, unless a person set the expiry."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from hardwon.core.record import Record, Scope, Status
from hardwon.core.settings import Policy
from hardwon.core.times import NEVER, now
from hardwon.store import Transaction

# Record a use at most this often. Otherwise every recall would need a write.
_USE_INTERVAL = timedelta(hours=1)


def renewed(record: Record, policy: Policy) -> Record:
    """Return the record with its lifetime restarted from now, unless a person set its expiry."""
    if "expires" in record.curated:
        return record
    lifetime = policy.lifetime(record.kind)
    return replace(record, expires=None if lifetime is None else now() + lifetime)


def with_expiry(record: Record, expires: datetime) -> Record:
    """Return the record with an expiry that a person chose, which later use does not extend."""
    return record.curate(expires=None if expires == NEVER else expires)


def used(records: Iterable[Record], policy: Policy) -> list[Record]:
    """Return renewed copies of the records whose last use is old enough to be updated."""
    timestamp, due = now(), []
    for record in records:
        lifetime = policy.lifetime(record.kind)
        interval = min(_USE_INTERVAL, lifetime / 10) if lifetime else _USE_INTERVAL
        if record.last_accessed is None or timestamp - record.last_accessed >= interval:
            due.append(replace(renewed(record, policy), last_accessed=timestamp))
    return due


def archive_expired(store: Transaction) -> None:
    """Archive expired records and delete expired checkpoints.

    Recall checks expiry itself, so this can wait for the next write.
    """
    # Imported here to keep the step hook fast: it imports this module, but never changes a record.
    from hardwon.policy import audited_writes

    for record in store.records.expired(now()):
        is_ours = record.organization == store.caller.organization
        if is_ours and (record.scope is not Scope.GLOBAL or store.caller.writes_global):
            archived = replace(record, status=Status.ARCHIVED)
            audited_writes.commit(store, record, archived, "archived", "It expired.", is_automatic=True)
    store.checkpoints.remove_expired(now())
