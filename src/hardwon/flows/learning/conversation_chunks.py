"""Split conversations into chunks, which are learned one at a time. Nearly every conversation is a single chunk."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from hardwon import learn
from hardwon.core.evidence import Finding
from hardwon.core.run import Outcome, Run
from hardwon.learn.thread_analysis import ThreadAnalysis

if TYPE_CHECKING:
    from hardwon.store import Transaction

# This is days of work for an agent, and far longer than the search for an error's fix. It limits the memory that
# learning takes, and how much is learned again when a conversation continues.
CHUNK_SIZE = 2000

_Item = TypeVar("_Item")


class Extraction(NamedTuple):
    """Everything that the rules learn from a chunk, as plain data that can be sent between processes."""

    findings: Sequence[Finding]
    tested: Mapping[str, Outcome]
    """The outcome that each run's own tests suggest, by run id."""


class Chunk:
    """Consecutive runs that are analysed together, since a later run may hold the fix for an earlier one's error.

    Extraction depends only on the runs, so it can be done outside a transaction, and in another process.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.extraction: Extraction | None = None
        """The cached result of `extract`."""

    @cached_property
    def size(self) -> int:
        return sum(run.size for run in self.runs)

    @cached_property
    def analyses(self) -> list[ThreadAnalysis]:
        return list(learn.analyse_threads(self.runs))

    def extract(self) -> Extraction:
        """Apply the rules to the runs, unless that has been done already, and return the result."""
        self.extraction = self.extraction or Extraction(
            [finding for analysis in self.analyses for finding in learn.extract(analysis)],
            {run.id: learn.tested_outcome(analysis, run) for analysis in self.analyses for run in analysis.runs},
        )
        return self.extraction


def of_conversations(
    store: "Transaction", conversations: Iterable[str], containing: set[str] | None = None
) -> Iterator[Chunk]:
    """Yield the chunks of stored conversations. With `containing`, yield only those with one of these run ids."""
    for conversation in conversations:
        for ids in group_by_size(store.runs.sizes(conversation).items(), CHUNK_SIZE):
            if (containing is None or not containing.isdisjoint(ids)) and (runs := store.runs.intact(ids)):
                yield Chunk(runs)


def of_runs(store: "Transaction", runs: Sequence[Run]) -> Iterator[Chunk]:
    """Yield the chunks that contain these stored runs."""
    return of_conversations(store, dict.fromkeys(run.conversation for run in runs), {run.id for run in runs})


def predict_chunks(store: "Transaction", runs: Iterable[Run]) -> Iterator[Chunk]:
    """Yield the chunks that will most likely contain these runs once they are stored."""
    incoming: dict[str, dict[str, Run]] = defaultdict(dict)
    conversation_of: dict[str, str] = {}
    for run in runs:
        # A run that a resumed conversation repeats stays in the original conversation.
        if conversation_of.setdefault(run.id, run.conversation) == run.conversation:
            incoming[run.conversation][run.id] = run
    for conversation, new in incoming.items():
        sizes = store.runs.sizes(conversation) | {run.id: run.size for run in new.values()}
        for ids in group_by_size(sizes.items(), CHUNK_SIZE):
            if not new.keys().isdisjoint(ids):
                by_id = new | {run.id: run for run in store.runs.intact(set(ids) - new.keys())}
                yield Chunk(sorted((by_id[run_id] for run_id in ids if run_id in by_id), key=_start))


def _start(run: Run) -> float:
    return run.started.timestamp() if run.started else -math.inf


def group_by_size(sized: Iterable[tuple[_Item, int]], size: int) -> Iterator[list[_Item]]:
    """Group `(item, size)` pairs into lists of items whose sizes add up to about `size`.

    Each list ends with the item that fills it, so appending items never moves an earlier boundary.
    """
    group, filled = [], 0
    for item, item_size in sized:
        group.append(item)
        filled += item_size
        if filled >= size:
            yield group
            group, filled = [], 0
    if group:
        yield group
