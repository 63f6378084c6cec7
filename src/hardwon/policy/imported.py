"""The gate for records from another store, which keep their status and confidence."""

from dataclasses import replace

from hardwon.core.event import Decision, Imported, Ruling
from hardwon.core.evidence import Cues
from hardwon.core.record import Kind, Source, Status
from hardwon.core.settings import Policy
from hardwon.policy import ledger
from hardwon.policy.notes import cues_of
from hardwon.policy.screening import cleaned
from hardwon.signals import marks
from hardwon.signals.redaction import redact, redact_value
from hardwon.store import Transaction


def admit(store: Transaction, event: Imported, policy: Policy) -> Decision:
    given = event.record
    record = replace(
        given,
        content=cleaned(given.content),
        source=Source(given.source.kind, redact(given.source.reference)),
        artifacts=tuple(map(redact, given.artifacts)),
        topic=redact(given.topic),
        metadata=redact_value(given.metadata),
    )
    testimony = [
        replace(entry, text=cleaned(entry.text), source=Source(entry.source.kind, redact(entry.source.reference)))
        for entry in event.testimony
        if not entry.run or store.runs.has(entry.run)
    ]
    has_lost_its_runs = event.testimony and not any(entry.agrees for entry in testimony)
    if has_lost_its_runs or store.forgotten.among([marks.of_record(record.id), marks.of_statement(record.content)]):
        return Decision(Ruling.REJECTED, "It was forgotten.", is_change=False)
    if record.artifacts and all(map(policy.ignores, record.artifacts)):
        return Decision(Ruling.REJECTED, "It is about an ignored path.", is_change=False)
    before = next(iter(store.records.get([record.id])), None)
    if before and before.updated >= record.updated:
        return Decision(Ruling.MERGED, "This store has it as it is, or newer.", before, is_change=False)

    if event.for_review and record.status is Status.ACTIVE:
        record = record.held("It was imported for review.").curate(status=Status.PENDING)
    store.records.put(record)
    for entry in testimony:
        store.testimony.put(record.id, entry)
    store.index.file(record, cues_of(record) if record.kind is Kind.NOTE else _cleaned_cues(event.cues))
    ledger.log(store, record.id, "imported", "It came from an export.", after={"status": record.status})
    ruling = Ruling.HELD if record.status is Status.PENDING else Ruling.MERGED if before else Ruling.WRITTEN
    return Decision(ruling, "It was imported.", record)


def _cleaned_cues(cues: Cues) -> Cues:
    return Cues(
        anchors=frozenset(map(redact, cues.anchors)),
        passages={redact(text): weight for text, weight in cues.passages.items()},
    )
