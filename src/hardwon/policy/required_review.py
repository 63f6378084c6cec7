"""A project may require that a reviewer reads each of its records before an agent is told it."""

from dataclasses import replace

from hardwon.core.record import Record, Scope, Status
from hardwon.policy.advice_comparison import gives_same_advice
from hardwon.store import Transaction

_NEW = "The project requires review."
_CHANGED = "Its words have changed, and the project requires review."


def is_required(store: Transaction, project: str) -> bool:
    """A rule outlives a merge, whichever of the two projects had it."""
    reviewed = store.projects_under_review.projects
    return bool(reviewed) and not reviewed.isdisjoint(store.project_merges.names(project))


def hold_if_required(store: Transaction, before: Record | None, record: Record) -> Record:
    """The record, held if its words are not yet in force and its project requires review."""
    reason = _reason(before, record)
    if not reason or record.scope is not Scope.PROJECT or record.status is Status.PENDING:
        return record
    if not is_required(store, record.scope_id):
        return record
    if record.status is not Status.ACTIVE:
        # It stays retired, but new evidence must not bring it back unread.
        return replace(record.held(reason), status=record.status)
    # An earlier approval was for other words, or was given in another store.
    return replace(record.held(reason), curated=tuple(name for name in record.curated if name != "status"))


def _reason(before: Record | None, record: Record) -> str:
    if before is None:
        return _NEW
    if before.status is not Status.ACTIVE and "held" in before.metadata:
        return _CHANGED if before.metadata["held"] == _CHANGED else _NEW
    return "" if gives_same_advice(before, record) else _CHANGED
