"""Group runs into batches, one for each transaction, and extract their findings before the transaction begins."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from hardwon.core.run import Run
from hardwon.flows.context import Context
from hardwon.flows.effectiveness import measure_runs
from hardwon.flows.learning import conversation_chunks
from hardwon.flows.learning.conversation_chunks import Chunk
from hardwon.flows.learning.deduplicate import IncomingRun, to_store, with_known_project
from hardwon.flows.learning.parallel_extraction import ExtractionJob, ExtractionPool, collect
from hardwon.store import Transaction
from hardwon.store.processed_logs import LogReading
from hardwon.store.runs import DamagedRunError

# About half a second of work. Ctrl-C loses at most two batches.
BATCH_SIZE = 2000


class FinishedLog(NamedTuple):
    """Follows a log's last run in a stream of runs."""

    name: str
    reading: LogReading


@dataclass(slots=True)
class RunBatch:
    runs: list[IncomingRun] = field(default_factory=list)
    readings: dict[str, LogReading] = field(default_factory=dict)
    """The logs that count as read once this batch is stored, by name."""


class _Pending(NamedTuple):
    batch: RunBatch
    chunks: Sequence[Chunk]
    jobs: Sequence[ExtractionJob]

    def finish(self) -> tuple[RunBatch, Sequence[Chunk]]:
        collect(self.jobs)
        return self.batch, _extract(self.chunks)


def batched(items: Iterable[IncomingRun | FinishedLog]) -> Iterator[RunBatch]:
    """Group a stream of runs into batches of about `BATCH_SIZE`."""
    batch, size = RunBatch(), 0
    for item in items:
        if isinstance(item, FinishedLog):
            batch.readings[item.name] = item.reading
            continue
        batch.runs.append(item)
        size += item.run.size
        if size >= BATCH_SIZE:
            yield batch
            batch, size = RunBatch(), 0
    if batch.runs or batch.readings:
        yield batch


def with_findings(
    context: Context, batches: Iterable[RunBatch]
) -> Generator[tuple[RunBatch, Sequence[Chunk]], None, None]:
    """Yield each batch with its conversations' chunks, already extracted, so that no other writer waits for that.

    The caller must store a batch before it asks for the next. Given enough work, other processes extract one batch
    while this one stores the batch before it and reads the next. Close the generator to end them.
    """
    pool: ExtractionPool | None = None
    pending: _Pending | None = None
    with ExitStack() as cleanup:
        for batch in batches:
            # A conversation's chunks can be predicted only once its earlier runs are stored.
            if pending and _ids(pending.batch) & _ids(batch):
                yield pending.finish()
                pending = None
            with context.read() as store:
                chunks = _predict_chunks(store, (with_known_project(store, incoming) for incoming in batch.runs))
                # Measuring a briefing needs the chunk's analysis, which another process does not send back.
                unbriefed = [chunk for chunk in chunks if not measure_runs.was_briefed(store, chunk.runs[0])]
            is_large = sum(chunk.size for chunk in unbriefed) >= BATCH_SIZE
            if is_large and pool is None and (pool := ExtractionPool.start()):
                cleanup.callback(pool.close)
            earlier, pending = pending, _Pending(batch, chunks, pool.submit(unbriefed) if pool else [])
            if earlier:
                yield earlier.finish()
            if not pending.jobs:
                yield pending.finish()
                pending = None
        if pending:
            yield pending.finish()


def extract_ahead(context: Context, runs: Iterable[Run]) -> Sequence[Chunk]:
    """Return the extracted chunks that will hold some runs once they are stored. It takes no write lock."""
    with context.read() as store:
        chunks = _predict_chunks(store, runs)
    return _extract(chunks)


def _predict_chunks(store: Transaction, runs: Iterable[Run]) -> list[Chunk]:
    coming = []
    for run in runs:
        with suppress(DamagedRunError):  # It is reported when the run is stored.
            if stored := to_store(store, run):
                coming.append(stored.run)
    return list(conversation_chunks.predict_chunks(store, coming))


def _extract(chunks: Sequence[Chunk]) -> Sequence[Chunk]:
    for chunk in chunks:
        chunk.extract()
    return chunks


def _ids(batch: RunBatch) -> set[str]:
    """Return the ids of a batch's runs and conversations."""
    return {name for incoming in batch.runs for name in (incoming.run.id, incoming.run.conversation) if name}
