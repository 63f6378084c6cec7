"""How long records live. Use and confirmation extend a life, unless a person set its end."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from hardwon.core.record import Record, Scope, Status
from hardwon.core.settings import Policy
from hardwon.core.times import NEVER, now
from hardwon.store import Transaction

# Noting every use would make each recall a write.
_USE_INTERVAL = timedelta(hours=1)


def renewed(record: Record, policy: Policy) -> Record:
    if "expires" in record.curated:
        return record
    lifetime = policy.lifetime(record.kind)
    return replace(record, expires=None if lifetime is None else now() + lifetime)


def with_expiry(record: Record, expires: datetime) -> Record:
    """With the end that a person chose."""
    return record.curate(expires=None if expires == NEVER else expires)


def used(records: Iterable[Record], policy: Policy) -> list[Record]:
    """Those whose use is worth noting, as they are after it."""
    moment, due = now(), []
    for record in records:
        lifetime = policy.lifetime(record.kind)
        interval = min(_USE_INTERVAL, lifetime / 10) if lifetime else _USE_INTERVAL
        if record.last_accessed is None or moment - record.last_accessed >= interval:
            due.append(replace(renewed(record, policy), last_accessed=moment))
    return due


def archive_expired(store: Transaction) -> None:
    """Archives what has expired. Recall does not depend on it, so it can wait for the next write."""
    from hardwon.policy import audited_writes  # The step hook imports this module, and changes no record.

    for record in store.records.expired(now()):
        is_ours = record.organization == store.caller.organization
        if is_ours and (record.scope is not Scope.GLOBAL or store.caller.writes_global):
            archived = replace(record, status=Status.ARCHIVED)
            audited_writes.commit(store, record, archived, "archived", "It expired.", is_automatic=True)
    store.checkpoints.remove_expired(now())
