"""The gate for reports that a record helped or was wrong."""

from collections.abc import Iterable
from dataclasses import replace

from hardwon.core.errors import AccessError
from hardwon.core.feedback import Feedback
from hardwon.core.hashing import digest
from hardwon.core.record import Record, SourceKind
from hardwon.core.times import now
from hardwon.policy import audited_writes, feedback_weighting, statement_screening
from hardwon.signals.text_cleaning import shorten
from hardwon.store import Transaction

# Long enough to say what was tried and what happened. A whole log belongs in a run.
_MAX_REASON_LENGTH = 500


def admit(store: Transaction, record: Record, feedback: Feedback) -> Record:
    """Store a report, and return the record with the report applied."""
    if record.organization != store.caller.organization:
        raise AccessError(f"The record {record.id} belongs to another organization.")
    previous = next((entry for entry in store.feedback.on(record.id) if entry.witness == feedback.witness), None)
    if previous and previous.user != feedback.user and feedback.source is SourceKind.TASK_SUMMARY:
        raise AccessError("Another user has reported on this record from that conversation.")
    is_repeat = previous is not None and previous.helped == feedback.helped
    # A repeated report keeps its first time, so it cannot move after a person's approval or later reports.
    store.feedback.put(_redact_reason(replace(feedback, time=previous.time) if previous and is_repeat else feedback))
    if is_repeat:
        return record
    # Keep the reporter's text out of the audit: it may quote the record, and the audit outlives the record.
    who = "An agent reported" if feedback.source is SourceKind.TASK_SUMMARY else "A run showed"
    reason = f"{who} that it {'helped' if feedback.helped else 'was wrong'}."
    if feedback_weighting.apply_feedback(store, record) != record:
        return audited_writes.commit(store, record, record, "reported", reason)
    audited_writes.log(store, record.id, "reported", reason)
    return record


def import_reports(store: Transaction, imported: Iterable[Feedback]) -> None:
    """Add reports from another store, skipping those whose record or run is not in this one."""
    touched = set()
    for feedback in imported:
        if store.records.get([feedback.record]) and (not feedback.run or store.runs.has(feedback.run)):
            store.feedback.put(_redact_reason(feedback))
            touched.add(feedback.record)
    reconsider(store, touched, "An export held reports on it.")


def reconsider(store: Transaction, record_ids: Iterable[str], reason: str) -> list[Record]:
    """Reapply feedback to records whose reports have changed, and return the records that changed as a result."""
    stale = (
        record for record in store.records.get(record_ids) if feedback_weighting.apply_feedback(store, record) != record
    )
    return [audited_writes.commit(store, record, record, "revised", reason, is_automatic=True) for record in stale]


def overrule(store: Transaction, record: Record) -> None:
    """Record that a person has reviewed the record, so that earlier reports no longer count."""
    if store.feedback.on(record.id):
        user, source = store.caller.user, SourceKind.HUMAN_CONFIRMATION
        store.feedback.put(
            Feedback(record=record.id, witness=digest(user, source), helped=True, source=source, user=user, time=now())
        )


def _redact_reason(feedback: Feedback) -> Feedback:
    """Redact and shorten a report's reason."""
    return replace(feedback, reason=shorten(statement_screening.redact_statement(feedback.reason), _MAX_REASON_LENGTH))
