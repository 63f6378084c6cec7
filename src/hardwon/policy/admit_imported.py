"""The gate for records imported from another store. They keep their status and confidence."""

from dataclasses import replace

from hardwon.core.cue import normalise_cues
from hardwon.core.note_events import Decision, ImportedRecord, Ruling
from hardwon.core.record import Kind, Record, Source, Status
from hardwon.core.settings import Policy
from hardwon.policy import audited_writes, note_conflicts, notes, required_review
from hardwon.policy.note_conflicts import SimilarityFunction
from hardwon.policy.statement_screening import MAX_LENGTH, redact_statement
from hardwon.signals import tombstone_hashes
from hardwon.signals.redaction import redact, redact_value
from hardwon.signals.statements import StatementRelation
from hardwon.store import Transaction


def admit(store: Transaction, event: ImportedRecord, policy: Policy, similarity: SimilarityFunction) -> Decision:
    """Write, merge, hold or reject an imported record, and return the decision."""
    event = _redact_import(event)
    record = event.record
    testimony = [entry for entry in event.testimony if not entry.run or store.runs.has(entry.run)]
    has_lost_its_runs = bool(event.testimony) and not any(entry.agrees for entry in testimony)
    if reason := "Its runs were forgotten." if has_lost_its_runs else _rejection_reason(store, record, policy):
        return Decision(Ruling.REJECTED, reason, is_change=False)

    before = next(iter(store.records.get([record.id])), None)
    if before is None:
        store.records.require_unclaimed(record.id)
    if before and (event.for_review or before.updated >= record.updated or (before.curated and not record.curated)):
        return Decision(Ruling.MERGED, "This store's version of it stands.", before, is_change=False)
    if record.kind is Kind.NOTE and record.status is Status.ACTIVE and before is None and event.neighbours:
        related = note_conflicts.duplicates_and_conflicts(store, record, similarity)
        duplicates, conflicts = (
            [other for other in related[relation] if other.id in event.neighbours]
            for relation in (StatementRelation.SAME, StatementRelation.CONTRADICTS)
        )
        if duplicates and duplicates[0].status is Status.ACTIVE:
            return Decision(
                Ruling.MERGED, f"The note {duplicates[0].id} says the same.", duplicates[0], is_change=False
            )
        if conflicts:
            record = record.held(f"It was imported, and contradicts the note {conflicts[0].id}.")
    if event.for_review and record.status is Status.ACTIVE:
        record = record.held("It was imported for review.").curate(status=Status.PENDING)
    if record.kind is Kind.NOTE and not record.cues:  # Exports in format 1 have no cues.
        record = replace(record, cues=notes.cues_for(record))
    record = required_review.hold_if_required(store, before, record)

    audited_writes.commit(store, before, record, "imported", "It came from an export.", time=record.updated)
    for entry in testimony:
        store.testimony.put(record.id, entry)
    store.index.file(record, notes.keys_of(record) if record.kind is Kind.NOTE else event.keys)
    ruling = Ruling.HELD if record.status is Status.PENDING else Ruling.MERGED if before else Ruling.WRITTEN
    return Decision(ruling, "It was imported.", record)


def _rejection_reason(store: Transaction, record: Record, policy: Policy) -> str:
    """Return the reason to reject an imported record, or "" if there is none."""
    if store.tombstones.among([tombstone_hashes.of_record(record.id), *notes.tombstones_of(store, record)]):
        return "It was forgotten."
    if record.artifacts and all(map(policy.ignores, record.artifacts)):
        return "It is about an ignored path."
    # The limit is doubled because redaction may have lengthened a note that was originally short enough.
    return "It is too long." if record.kind is Kind.NOTE and len(record.content) > 2 * MAX_LENGTH else ""


def _redact_import(event: ImportedRecord) -> ImportedRecord:
    """Redact all the text of an imported record, including its index keys and testimony."""
    record, keys = event.record, event.keys
    return replace(
        event,
        record=replace(
            record,
            content=redact_statement(record.content),
            advice=redact_value(record.advice),
            cues=normalise_cues(map(redact, record.cues)),
            source=_redact_source(record.source),
            artifacts=tuple(map(redact, record.artifacts)),
            topic=redact(record.topic),
            metadata=redact_value(record.metadata),
        ),
        keys=replace(
            keys,
            anchors=frozenset(map(redact, keys.anchors)),
            passages={redact(text): weight for text, weight in keys.passages.items()},
        ),
        testimony=tuple(
            replace(entry, text=redact_statement(entry.text), source=_redact_source(entry.source))
            for entry in event.testimony
        ),
    )


def _redact_source(source: Source) -> Source:
    return Source(source.kind, redact(source.reference))
