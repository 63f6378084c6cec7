"""Hold new and changed records in projects that require a review before agents are given them."""

from dataclasses import replace

from hardwon.core.record import Record, Scope, Status
from hardwon.policy.advice_comparison import gives_same_advice
from hardwon.store import Transaction

_NEW_REASON = "The project requires review."
_CHANGED_REASON = "Its words have changed, and the project requires review."


def is_required(store: Transaction, project: str) -> bool:
    """Return whether a project requires review. A merged project does if any of the original projects did."""
    reviewed = store.projects_under_review.projects
    return bool(reviewed) and not reviewed.isdisjoint(store.project_merges.names(project))


def hold_if_required(store: Transaction, before: Record | None, record: Record) -> Record:
    """Return the record, held for review if it is new or its advice changed and its project requires review."""
    reason = _review_reason(before, record)
    if not reason or record.scope is not Scope.PROJECT or record.status is Status.PENDING:
        return record
    if not is_required(store, record.scope_id):
        return record
    if record.status is not Status.ACTIVE:
        # It stays retired, but is marked as held so that new evidence cannot reactivate it without a review.
        return replace(record.held(reason), status=record.status)
    # Unpin the status: any earlier approval was for different text, or was given in another store.
    return replace(record.held(reason), curated=tuple(name for name in record.curated if name != "status"))


def _review_reason(before: Record | None, record: Record) -> str:
    """Return why this version of a record would need review, or "" if it would not."""
    if before is None:
        return _NEW_REASON
    if before.status is not Status.ACTIVE and "held" in before.metadata:
        return _CHANGED_REASON if before.metadata["held"] == _CHANGED_REASON else _NEW_REASON
    return "" if gives_same_advice(before, record) else _CHANGED_REASON
