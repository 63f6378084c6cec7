"""The path from a log to a record. Start here to follow `learn`."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from hardwon.core.errors import LogError
from hardwon.flows.context import Context
from hardwon.flows.curating.submit_notes import learn_document
from hardwon.flows.learning.batches import RunBatch, with_findings
from hardwon.flows.learning.deduplicate import IncomingRun, StoredResult, store_if_new, with_known_project
from hardwon.flows.learning.derive import derive_deferred, update_records
from hardwon.flows.learning.evidence import Topic, add_evidence
from hardwon.flows.learning.report import Report
from hardwon.policy import expiry
from hardwon.store import Transaction
from hardwon.store.runs import DamagedRunError
from hardwon.traces import Skipped


def learn_runs(context: Context, batches: Iterable[RunBatch], report: Report) -> set[str]:
    """Store runs and derive records from them, a batch to a transaction. Return the logs that held anything new.

    logs ─▶ Run ─▶ Finding ─▶ Evidence ─▶ Candidate ─▶ Record
    """
    changed_logs: set[str] = set()
    derived: set[Topic] = set()
    with closing(with_findings(context, batches)) as extracted:
        for batch, chunks in extracted:  # Runs to findings, by the rules of `learn`.
            with context.write() as store:
                expiry.archive_expired(store)
                stored = list(_store_runs(store, batch.runs))
                runs = [result.run for _, result in stored]
                changes = add_evidence(context, store, runs, chunks)  # Findings to evidence.
                records = update_records(context, store, changes, derived)  # Evidence to candidates, through the gate.
                for name, reading in batch.readings.items():
                    store.processed_logs.note(name, reading)
            _count_runs(report, batch, [result for _, result in stored])
            report.note(records)
            changed_logs.update(log for log, _ in stored)
    for records in derive_deferred(context):
        report.note(records)
    return changed_logs


def learn_documents(context: Context, paths: Iterable[str | os.PathLike[str]], report: Report) -> None:
    """Put each document's statements to the gate. A document that cannot be read is listed in the report."""
    for path in paths:
        try:
            decisions = learn_document(context, Path(path))
        except LogError as error:
            report.skipped.append(Skipped(str(path), str(error)))
        else:
            report.note([decision.record for decision in decisions if decision.record and decision.is_change])


def _store_runs(store: Transaction, runs: Iterable[IncomingRun]) -> Iterator[tuple[str, StoredResult]]:
    """Store the runs that are new or have changed, and yield each with its log.

    A run whose stored copy is damaged is left out: only that copy shows what was forgotten of it.
    """
    for incoming in runs:
        try:
            if result := store_if_new(store, with_known_project(store, incoming), incoming.log):
                yield incoming.log, result
        except DamagedRunError as error:
            logging.getLogger("hardwon").warning("%s It is left out.", error)


def _count_runs(report: Report, batch: RunBatch, stored: list[StoredResult]) -> None:
    report.runs_read += len(batch.runs)
    report.runs += (result.run.id for result in stored)
    report.runs_new += sum(result.is_new for result in stored)
    report.runs_updated += sum(not result.is_new for result in stored)
