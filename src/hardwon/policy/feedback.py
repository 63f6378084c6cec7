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

# Room for what was tried and what happened; a log belongs in a run.
_LONGEST_REASON = 500


def admit(store: Transaction, record: Record, feedback: Feedback) -> Record:
    """Keeps a report, and returns the record as it then stands."""
    if record.organization != store.caller.organization:
        raise AccessError(f"The record {record.id} belongs to another organization.")
    known = next((entry for entry in store.feedback.on(record.id) if entry.witness == feedback.witness), None)
    if known and known.user != feedback.user and feedback.source is SourceKind.TASK_SUMMARY:
        raise AccessError("Another user has reported on this record from that conversation.")
    is_repeat = known is not None and known.helped == feedback.helped
    # Saying it again does not move it past a person's approval, or past what others have said since.
    store.feedback.put(_cleaned(replace(feedback, time=known.time) if known and is_repeat else feedback))
    if is_repeat:
        return record
    # The reporter's own words stay out of the audit, which outlives the record that they may quote.
    who = "An agent reported" if feedback.source is SourceKind.TASK_SUMMARY else "A run showed"
    reason = f"{who} that it {'helped' if feedback.helped else 'was wrong'}."
    if feedback_weighting.apply_feedback(store, record) != record:
        return audited_writes.commit(store, record, record, "reported", reason)
    audited_writes.log(store, record.id, "reported", reason)
    return record


def take_in(store: Transaction, imported: Iterable[Feedback]) -> None:
    """Adds another store's reports, where their records and runs are here."""
    touched = set()
    for feedback in imported:
        if store.records.get([feedback.record]) and (not feedback.run or store.runs.has(feedback.run)):
            store.feedback.put(_cleaned(feedback))
            touched.add(feedback.record)
    reconsider(store, touched, "An export held reports on it.")


def reconsider(store: Transaction, record_ids: Iterable[str], reason: str) -> list[Record]:
    """After their feedback has changed. Returns those that changed with it."""
    stale = (
        record for record in store.records.get(record_ids) if feedback_weighting.apply_feedback(store, record) != record
    )
    return [audited_writes.commit(store, record, record, "revised", reason, is_automatic=True) for record in stale]


def overrule(store: Transaction, record: Record) -> None:
    """A person has looked at the record, so what was reported until now no longer counts."""
    if store.feedback.on(record.id):
        user, source = store.caller.user, SourceKind.HUMAN_CONFIRMATION
        store.feedback.put(
            Feedback(record=record.id, witness=digest(user, source), helped=True, source=source, user=user, time=now())
        )


def _cleaned(feedback: Feedback) -> Feedback:
    return replace(feedback, reason=shorten(statement_screening.redact_statement(feedback.reason), _LONGEST_REASON))
