"""Redact stored data again during a rebuild, since a newer release may recognise secrets that an older one missed."""

from collections.abc import Iterable
from dataclasses import replace

from hardwon.core.evidence import IndexKeys
from hardwon.core.record import Record, Source, Status
from hardwon.core.run import Run
from hardwon.flows.learning import read_logs
from hardwon.policy import audited_writes, statement_screening
from hardwon.signals.phrase_erasure import rewritten
from hardwon.signals.redaction import sanitise_and_redact
from hardwon.store import Transaction

_REASON = "It held a secret or invisible text that is now recognised."


def newly_redacted(runs: Iterable[Run]) -> list[Run]:
    """Return redacted copies of the runs from which the current rules remove more text."""
    return [redacted for run in runs if (redacted := read_logs.redact_run(run)) != run]


def replace_runs(store: Transaction, runs: Iterable[Run]) -> None:
    """Redact the stored copies of these runs and their evidence, and clear cached text that may quote them."""
    for run in runs:
        # It may have been forgotten or changed since it was read.
        if stored := store.runs.get(run.id):
            store.runs.put(replace(stored, run=read_logs.redact_run(stored.run)))
            # Findings that a model wrote survive a rebuild, so they must be redacted too.
            findings = [
                replace(finding, detail=rewritten(finding.detail, sanitise_and_redact))
                for finding in store.evidence.of_run(run.id)
            ]
            store.evidence.replace(run.project, [run.id], findings)
            store.conversations.drop_text([run.project])
            store.reply_cache.clear()


def redact_records(store: Transaction) -> bool:
    """Redact all records, with their history and the text that agents were given. Return whether any changed."""
    changed = [(record, redacted) for record in store.records.select() if (redacted := _redacted(record)) != record]
    for record, redacted in changed:
        keys = store.index.keys_of(record)
        is_broken = record.status in (Status.ACTIVE, Status.PENDING) and statement_screening.is_broken_by_redaction(
            redacted
        )
        # The rebuild restores a learned record if its runs still support a usable one.
        after = replace(redacted, status=Status.DEPRECATED) if is_broken else redacted
        after = audited_writes.commit(store, record, after, "redacted", _REASON, time=record.updated, is_automatic=True)
        store.audit.drop_text([record.id])
        passages = {sanitise_and_redact(text): weight for text, weight in keys.passages.items()}
        store.index.file(after, IndexKeys(anchors=frozenset(map(sanitise_and_redact, keys.anchors)), passages=passages))
        for entry in store.testimony.on(record.id):
            store.testimony.put(
                record.id, replace(entry, text=sanitise_and_redact(entry.text), source=_redacted_source(entry.source))
            )
    if changed:
        store.conversations.drop_text(None)
    return bool(changed)


def _redacted(record: Record) -> Record:
    return replace(
        record,
        content=sanitise_and_redact(record.content),
        advice=rewritten(record.advice, sanitise_and_redact),
        metadata=rewritten(record.metadata, sanitise_and_redact),
        cues=tuple(map(sanitise_and_redact, record.cues)),
        source=_redacted_source(record.source),
    )


def _redacted_source(source: Source) -> Source:
    return Source(source.kind, sanitise_and_redact(source.reference))
