"""Keeping runs a batch to a transaction. The heavy work is done before it, so that no other writer waits for that."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from hardwon.core.record import Record
from hardwon.core.run import Run
from hardwon.flows.context import Context
from hardwon.flows.effect import measuring
from hardwon.flows.learning import chapters
from hardwon.flows.learning.chapters import Chapter
from hardwon.flows.learning.keeping import Arrival, Kept, keep, placed, to_store
from hardwon.flows.learning.processes import Order, Processes, collect
from hardwon.flows.learning.relearning import Topic, learn_kept, take_up
from hardwon.policy import lifecycle
from hardwon.store import Transaction
from hardwon.store.logs import Reading
from hardwon.store.runs import DamagedRunError

# About half a second of work. Ctrl-C loses at most two batches.
BATCH_SIZE = 2000


class Result(NamedTuple):
    """What one transaction did."""

    arrivals: Sequence[tuple[Arrival, Kept | None]]
    records: Sequence[Record]


@dataclass(frozen=True, slots=True)
class _Batch:
    arrivals: Sequence[Arrival]
    readings: Mapping[str, Reading]
    chapters: Sequence[Chapter]
    orders: Sequence[Order]


class Batches:
    """While other processes study one batch, this one stores the batch before it and reads the next."""

    def __init__(self, context: Context, tell: Callable[[Result], None]) -> None:
        self._context, self._tell = context, tell
        self._processes: Processes | None = None
        self._waiting: _Batch | None = None
        self._decided: set[Topic] = set()

    def add(self, arrivals: Sequence[Arrival], readings: Mapping[str, Reading]) -> None:
        # A conversation is foreseen rightly only if all that came before in it is stored.
        if self._waiting and _names(self._waiting.arrivals) & _names(arrivals):
            self._store_waiting()
        with self._context.read() as store:
            ahead = _foreseen(store, (placed(store, arrival) for arrival in arrivals))
            # To measure briefings takes a chapter's stories, which another process does not hand back.
            unbriefed = [chapter for chapter in ahead if not measuring.was_briefed(store, chapter.runs[0])]
        if self._processes is None and sum(chapter.size for chapter in unbriefed) >= BATCH_SIZE:
            self._processes = Processes.start()
        orders = self._processes.order(unbriefed) if self._processes else []
        self._store_waiting()
        self._waiting = _Batch(arrivals, readings, ahead, orders)
        if not orders:  # There is nothing to wait for.
            self._store_waiting()

    def finish(self) -> None:
        """Stores the last batch, and brings up to date the topics that were put off, by this call or an earlier one."""
        self._store_waiting()
        self.close()
        for records in take_up(self._context):
            self._tell(Result((), records))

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
        _study(batch.chapters)
        with self._context.write() as store:
            lifecycle.keep_house(store)
            outcomes = [_kept(store, arrival) for arrival in batch.arrivals]
            runs = [kept.run for kept in outcomes if kept]
            records = learn_kept(self._context, store, runs, batch.chapters, self._decided)
            for path, reading in batch.readings.items():
                store.logs.note(path, reading)
        self._tell(Result(list(zip(batch.arrivals, outcomes, strict=True)), records))


def studied(context: Context, runs: Iterable[Run]) -> list[Chapter]:
    """What `learn_kept` will need once these runs are kept, worked out with no transaction open."""
    with context.read() as store:
        ahead = _foreseen(store, runs)
    _study(ahead)
    return ahead


def _foreseen(store: Transaction, runs: Iterable[Run]) -> list[Chapter]:
    coming = []
    for run in runs:
        with suppress(DamagedRunError):  # It is reported when the run is to be kept.
            if stored := to_store(store, run):
                coming.append(stored.run)
    return list(chapters.foreseen(store, coming))


def _kept(store: Transaction, arrival: Arrival) -> Kept | None:
    """A run whose stored copy is damaged is left out: only that copy shows what was forgotten of it."""
    try:
        return keep(store, placed(store, arrival), arrival.log)
    except DamagedRunError as error:
        logging.getLogger("hardwon").warning("%s It is left out.", error)
        return None


def _study(ahead: Iterable[Chapter]) -> None:
    for chapter in ahead:
        chapter.study()


def _names(arrivals: Iterable[Arrival]) -> set[str]:
    return {name for arrival in arrivals for name in (arrival.run.id, arrival.run.conversation) if name}
