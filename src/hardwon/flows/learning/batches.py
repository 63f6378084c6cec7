"""Keeping runs a batch to a transaction. The heavy work is done before it, so that no other writer waits for that."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from hardwon.core.record import Record
from hardwon.core.run import Run
from hardwon.flows.context import Context
from hardwon.flows.effectiveness import measure_runs
from hardwon.flows.learning import conversation_chunks
from hardwon.flows.learning.conversation_chunks import Chunk
from hardwon.flows.learning.deduplicate import IncomingRun, StoredResult, store_if_new, to_store, with_known_project
from hardwon.flows.learning.derive import Topic, derive_deferred, derive_from_new_runs
from hardwon.flows.learning.parallel_extraction import ExtractionJob, ExtractionPool, collect
from hardwon.policy import expiry
from hardwon.store import Transaction
from hardwon.store.processed_logs import LogReading
from hardwon.store.runs import DamagedRunError

# About half a second of work. Ctrl-C loses at most two batches.
BATCH_SIZE = 2000


class BatchResult(NamedTuple):
    """What one transaction did."""

    arrivals: Sequence[tuple[IncomingRun, StoredResult | None]]
    records: Sequence[Record]


@dataclass(frozen=True, slots=True)
class _Batch:
    arrivals: Sequence[IncomingRun]
    readings: Mapping[str, LogReading]
    chunks: Sequence[Chunk]
    orders: Sequence[ExtractionJob]


class Batches:
    """While other processes extraction one batch, this one stores the batch before it and reads the next."""

    def __init__(self, context: Context, tell: Callable[[BatchResult], None]) -> None:
        self._context, self._tell = context, tell
        self._processes: ExtractionPool | None = None
        self._waiting: _Batch | None = None
        self._decided: set[Topic] = set()

    def add(self, arrivals: Sequence[IncomingRun], readings: Mapping[str, LogReading]) -> None:
        # A conversation is foreseen rightly only if all that came before in it is stored.
        if self._waiting and _names(self._waiting.arrivals) & _names(arrivals):
            self._store_waiting()
        with self._context.read() as store:
            ahead = _foreseen(store, (with_known_project(store, arrival) for arrival in arrivals))
            # To measure briefings takes a chunk's threads, which another process does not hand back.
            unbriefed = [chunk for chunk in ahead if not measure_runs.was_briefed(store, chunk.runs[0])]
        if self._processes is None and sum(chunk.size for chunk in unbriefed) >= BATCH_SIZE:
            self._processes = ExtractionPool.start()
        orders = self._processes.order(unbriefed) if self._processes else []
        self._store_waiting()
        self._waiting = _Batch(arrivals, readings, ahead, orders)
        if not orders:  # There is nothing to wait for.
            self._store_waiting()

    def finish(self) -> None:
        """Stores the last batch, and brings up to date the topics that were put off, by this call or an earlier one."""
        self._store_waiting()
        self.close()
        for records in derive_deferred(self._context):
            self._tell(BatchResult((), records))

    def close(self) -> None:
        if self._processes:
            self._processes.close()
        self._processes, self._waiting, self._decided = None, None, set()

    def _store_waiting(self) -> None:
        if batch := self._waiting:
            self._waiting = None
            collect(batch.orders)
            self._store(batch)

    def _store(self, batch: _Batch) -> None:
        _study(batch.chunks)
        with self._context.write() as store:
            expiry.archive_expired(store)
            outcomes = [_kept(store, arrival) for arrival in batch.arrivals]
            runs = [kept.run for kept in outcomes if kept]
            records = derive_from_new_runs(self._context, store, runs, batch.chunks, self._decided)
            for path, reading in batch.readings.items():
                store.processed_logs.note(path, reading)
        self._tell(BatchResult(list(zip(batch.arrivals, outcomes, strict=True)), records))


def extract_ahead(context: Context, runs: Iterable[Run]) -> list[Chunk]:
    """What `derive_from_new_runs` will need once these runs are kept, worked out with no transaction open."""
    with context.read() as store:
        ahead = _foreseen(store, runs)
    _study(ahead)
    return ahead


def _foreseen(store: Transaction, runs: Iterable[Run]) -> list[Chunk]:
    coming = []
    for run in runs:
        with suppress(DamagedRunError):  # It is reported when the run is to be kept.
            if stored := to_store(store, run):
                coming.append(stored.run)
    return list(conversation_chunks.predict_chunks(store, coming))


def _kept(store: Transaction, arrival: IncomingRun) -> StoredResult | None:
    """A run whose stored copy is damaged is left out: only that copy shows what was forgotten of it."""
    try:
        return store_if_new(store, with_known_project(store, arrival), arrival.log)
    except DamagedRunError as error:
        logging.getLogger("hardwon").warning("%s It is left out.", error)
        return None


def _study(ahead: Iterable[Chunk]) -> None:
    for chunk in ahead:
        chunk.extract()


def _names(arrivals: Iterable[IncomingRun]) -> set[str]:
    return {name for arrival in arrivals for name in (arrival.run.id, arrival.run.conversation) if name}
