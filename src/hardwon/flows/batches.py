"""Keeping runs a batch to a transaction. The heavy work is done before it, so that no other writer waits for that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from hardwon.core.record import Record
from hardwon.core.run import Run
from hardwon.flows import chapters, measuring
from hardwon.flows.chapters import Chapter
from hardwon.flows.context import Context
from hardwon.flows.keeping import Arrival, Kept, keep, placed
from hardwon.flows.relearning import Topic, learn_kept, take_up
from hardwon.policy import lifecycle
from hardwon.store import Transaction
from hardwon.store.logs import Reading

if TYPE_CHECKING:
    from hardwon.flows.processes import Order, Processes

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
    orders: "Sequence[Order]"


class Batches:
    """While other processes study one batch, this one stores the batch before it and reads the next."""

    def __init__(self, context: Context, tell: Callable[[Result], None]) -> None:
        self._context, self._tell = context, tell
        self._processes: Processes | None = None
        self._waiting: _Batch | None = None
        self._decided: set[Topic] = set()

    def add(self, arrivals: Sequence[Arrival], readings: Mapping[str, Reading]) -> None:
        # A rehearsal foresees a conversation rightly only if all that came before in it is stored.
        if self._waiting and _conversations(self._waiting.arrivals) & _conversations(arrivals):
            self._store_waiting()
        ahead, briefed = _foreseen(self._context, arrivals)
        if self._processes:
            orders = self._processes.order([chapter for chapter in ahead if chapter not in briefed])
            self._store_waiting()
            self._waiting = _Batch(arrivals, readings, ahead, orders)
            return
        if sum(arrival.run.size for arrival in arrivals) >= BATCH_SIZE and ahead:
            from hardwon.flows.processes import Processes

            self._processes = Processes.start()  # They are ready by the time that the next batch is.
        self._store(_Batch(arrivals, readings, ahead, ()))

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
            from hardwon.flows.processes import collect

            self._waiting = None
            collect(batch.orders)
            self._store(batch)

    def _store(self, batch: _Batch) -> None:
        _study(batch.chapters)
        with self._context.write() as store:
            lifecycle.keep_house(store)
            outcomes = _keep(store, batch.arrivals)
            runs = [kept.run for kept in outcomes if kept]
            records = learn_kept(self._context, store, runs, batch.chapters, self._decided)
            for path, reading in batch.readings.items():
                store.logs.note(path, reading)
        self._tell(Result(list(zip(batch.arrivals, outcomes, strict=True)), records))


def studied(context: Context, runs: Iterable[Run]) -> list[Chapter]:
    """What `learn_kept` will need once these runs are kept, worked out with no transaction open."""
    with context.store.write(context.caller, rehearsal=True) as store:
        ahead = list(chapters.of_runs(store, [kept.run for run in runs if (kept := keep(store, run, ""))]))
    _study(ahead)
    return ahead


def _foreseen(context: Context, arrivals: Sequence[Arrival]) -> tuple[list[Chapter], list[Chapter]]:
    """The chapters as they will be, and those of them whose briefings are to be measured, which takes their stories."""
    if not arrivals:
        return [], []
    with context.store.write(context.caller, rehearsal=True) as store:
        ahead = list(chapters.of_runs(store, [kept.run for kept in _keep(store, arrivals) if kept]))
        return ahead, [chapter for chapter in ahead if measuring.was_briefed(store, chapter.runs[0])]


def _keep(store: Transaction, arrivals: Sequence[Arrival]) -> list[Kept | None]:
    return [keep(store, placed(store, arrival), arrival.log) for arrival in arrivals]


def _study(ahead: Iterable[Chapter]) -> None:
    for chapter in ahead:
        chapter.study()


def _conversations(arrivals: Iterable[Arrival]) -> set[str]:
    return {arrival.run.conversation or arrival.run.id for arrival in arrivals}
