"""The last stage of a rebuild: keep, deprecate or replace the records that earlier learning rules made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hardwon.core.advice import advice_of
from hardwon.core.advice.pitfall import PitfallAdvice
from hardwon.core.cue import Cue, CueTrigger, normalise_cues
from hardwon.core.kinds import learner_of
from hardwon.core.note_events import Decision, Event
from hardwon.core.record import Kind, Record, SourceKind, Status
from hardwon.policy import audited_writes, feedback, note_conflicts, notes, required_review
from hardwon.policy.advice_comparison import gives_same_advice
from hardwon.store import Transaction
from hardwon.store.rebuilds import FormerSupport

REASON = "The rules for learning have changed, and no longer support it."
# The metadata key for the runs that used to support a record. It has no evidence now, but forgetting those runs must
# still find it.
_METADATA_KEY = "former_runs"
_LIVE_STATUSES = (Status.ACTIVE, Status.PENDING)
# Curated fields that pass to a pitfall's successor even if the fix differs. Text and approval are handled separately.
_INHERITED_FIELDS = ("sensitivity", "expires", "type", "cues")


def former_runs(record: Record) -> Sequence[str]:
    """Return the runs that used to support a record which the current rules do not. Empty for any other record."""
    runs: Sequence[str] = record.metadata.get(_METADATA_KEY, ())
    return runs


def confirm_note(store: Transaction, event: Event, decision: Decision) -> None:
    """Mark a note as still supported, because the current rules also find its statement in the run.

    A statement that they would hold for review does not support an active note.
    """
    note = decision.record
    if note and not (event.hold and note.status is not Status.PENDING and "held" not in note.metadata):
        store.rebuilds.confirm(note.id)


def settle(store: Transaction, record: Record, *, is_confirmed: bool) -> Record:
    """Reindex a record after a rebuild, and deprecate it if it lost its support and no person has endorsed it."""
    keys, support = store.index.keys_of(record), store.rebuilds.former_support(record.id)
    is_statement = record.kind is Kind.NOTE and not record.topic
    if is_statement:
        is_confirmed |= any(entry.agrees and not entry.run for entry in store.testimony.on(record.id))
    reason = "It was derived again."
    if is_confirmed or not support:
        after = _restore_note(store, record) if is_confirmed and former_runs(record) else record
    else:
        after, reason = _mark_unsupported(store, record, support), REASON
    after = _backfill_cues(after)
    if after != record:
        action = "deprecated" if record.status is not after.status is Status.DEPRECATED else "rebuilt"
        after = audited_writes.commit(store, record, after, action, reason, time=record.updated, is_automatic=True)
    store.index.file(after, notes.keys_of(after) if is_statement else keys)
    if is_statement and record.status is not after.status is Status.DEPRECATED:
        note_conflicts.reinstate(store, record)
    return after


def _restore_note(store: Transaction, note: Record) -> Record:
    """Restore a note that an earlier rebuild deprecated and the current rules support again.

    The gate does this for learned records.
    """
    note = replace(note, metadata={name: value for name, value in note.metadata.items() if name != _METADATA_KEY})
    if note.status is not Status.DEPRECATED or "status" in note.curated or "superseded_by" in note.metadata:
        return note
    return required_review.hold_if_required(
        store, None, replace(note, status=Status.PENDING if "held" in note.metadata else Status.ACTIVE)
    )


def _mark_unsupported(store: Transaction, record: Record, support: Sequence[FormerSupport]) -> Record:
    """Return an unsupported record with its former runs noted, deprecated if it has a successor or no endorsement."""
    successors = [
        successor.id
        for successor in _successors(store, record, support)
        if _transfer_to_successor(store, record, successor)
    ]
    metadata = {**record.metadata, _METADATA_KEY: sorted({*former_runs(record), *(former.run for former in support)})}
    if successors and record.status in _LIVE_STATUSES:
        # Unpin the status: a person chose to make it active, not deprecated.
        curated = tuple(name for name in record.curated if name != "status")
        metadata["superseded_by"] = successors[0]
        return replace(record, status=Status.DEPRECATED, curated=curated, metadata=metadata)
    keeps_status = record.status not in _LIVE_STATUSES or _is_endorsed(record)
    return replace(record, status=record.status if keeps_status else Status.DEPRECATED, metadata=metadata)


def _is_endorsed(record: Record) -> bool:
    """Return whether a record is active and a person approved, reworded or restored it."""
    is_chosen = record.source.kind is SourceKind.HUMAN_CONFIRMATION or "status" in record.curated
    return record.status is Status.ACTIVE and is_chosen


def _successors(store: Transaction, record: Record, support: Sequence[FormerSupport]) -> list[Record]:
    """Return the pitfalls that the current rules derive from the same failed steps, possibly under another topic."""
    if record.kind is not Kind.PITFALL:
        return []
    failures, learner = {former.places[0] for former in support if former.places}, learner_of(record.kind, record.topic)
    topics = Counter(
        finding.topic
        for run in sorted({former.run for former in support})
        for finding in store.evidence.of_run(run)
        if finding.kind is record.kind and not failures.isdisjoint(finding.places)
        if learner_of(finding.kind, finding.topic) == learner
    )
    found = (
        other for topic, _ in topics.most_common() for other in store.records.on(record.scope_id, record.kind, topic)
    )
    return [other for other in found if other.id != record.id and _is_supported(store, other)]


def _is_supported(store: Transaction, record: Record) -> bool:
    return not former_runs(record) and not store.rebuilds.is_unconfirmed(record.id)


def _transfer_to_successor(store: Transaction, old: Record, successor: Record) -> bool:
    """Copy a record's curated fields and feedback to a successor. Return whether the successor replaces it."""
    is_same = gives_same_advice(old, successor) or _has_same_fixes(old, successor)
    # A different fix for the same error is an alternative, not a successor.
    if old.topic == successor.topic and not is_same:
        return False
    values = {name: getattr(old, name) for name in _INHERITED_FIELDS if name in old.curated}
    endorsement = {"status": Status.ACTIVE, "source": old.source, "confidence": old.confidence}
    if old.status not in _LIVE_STATUSES and "status" in old.curated:
        values["status"] = old.status
    elif _is_endorsed(old) and is_reworded(store, old):
        values |= {**endorsement, "content": old.content, "advice": successor.advice}
    elif _is_endorsed(old) and is_same:
        values |= {**endorsement, "advice": successor.advice}
    values = {name: value for name, value in values.items() if name not in successor.curated}
    if values:
        after = (successor.released() if values.get("status") is Status.ACTIVE else successor).curate(**values)
        reason = f"It takes over what a person set of the record {old.id}."
        after = audited_writes.commit(store, successor, after, "rebuilt", reason, is_automatic=True)
        store.index.file(after, store.index.keys_of(successor))
    if is_same and (reports := store.feedback.on(old.id)):
        for report in reports:
            store.feedback.put(replace(report, record=successor.id))
        feedback.reconsider(store, [successor.id], f"It takes over the reports on the record {old.id}.")
    return "advice" in values or not _is_endorsed(old)


def _has_same_fixes(old: Record, successor: Record) -> bool:
    """Return whether the old record's text quotes all of the successor's fixes, however each words the error."""
    advice = advice_of(successor)
    quotes = set(advice.quotes()) - {advice.error} if isinstance(advice, PitfallAdvice) else set()
    return bool(quotes) and all(f"`{quote}`" in old.content for quote in quotes)


def is_reworded(store: Transaction, record: Record) -> bool:
    """Return whether a person wrote the record's text.

    Pinned text does not show this, since earlier releases also pinned the text of a record that was only approved.
    """
    return "content" in record.curated and any(change.action == "edited" for change in store.audit.of(record.id))


def _backfill_cues(record: Record) -> Record:
    """Return the record with cues added, if it was stored before cues existed and has not been given any since."""
    if record.kind is Kind.NOTE and not record.topic:
        return notes.with_updated_cues(record, record)
    if record.cues or "cues" in record.curated:
        return record
    error = record.metadata.get("error") if former_runs(record) else None
    return replace(record, cues=normalise_cues([Cue(CueTrigger.ERROR, error)])) if error else record
