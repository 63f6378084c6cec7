"""A conversation is learned a chunk at a time. Nearly every conversation is one chunk."""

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

# Days of work for an agent, and many times as far as the search for a fix goes. It bounds the memory that learning
# takes, and what is learned again when a conversation goes on.
CHUNK_SIZE = 2000

_Item = TypeVar("_Item")


class Extraction(NamedTuple):
    """All that rules learn from a chunk, as plain data."""

    findings: Sequence[Finding]
    tested: Mapping[str, Outcome]
    """By a run's id, the outcome that its own tests suggest."""


class Chunk:
    """Runs that are read together, since a later request may hold the fix for an earlier one's error.

    Its extraction follows from its runs alone, so it can be made with no transaction open, and by another process.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = runs
        self.known: Extraction | None = None

    @cached_property
    def size(self) -> int:
        return sum(run.size for run in self.runs)

    @cached_property
    def analyses(self) -> list[ThreadAnalysis]:
        return list(learn.analyse_threads(self.runs))

    def extract(self) -> Extraction:
        self.known = self.known or Extraction(
            [finding for analysis in self.analyses for finding in learn.extract(analysis)],
            {run.id: learn.tested_outcome(analysis, run) for analysis in self.analyses for run in analysis.runs},
        )
        return self.known


def of_conversations(
    store: "Transaction", conversations: Iterable[str], holding: set[str] | None = None
) -> Iterator[Chunk]:
    """All their chunks, or those that hold one of the runs with these ids."""
    for conversation in conversations:
        for ids in portions(store.runs.sizes(conversation).items(), CHUNK_SIZE):
            if (holding is None or not holding.isdisjoint(ids)) and (runs := store.runs.intact(ids)):
                yield Chunk(runs)


def of_runs(store: "Transaction", runs: Sequence[Run]) -> Iterator[Chunk]:
    """The chunks that hold some stored runs."""
    return of_conversations(store, dict.fromkeys(run.conversation for run in runs), {run.id for run in runs})


def predict_chunks(store: "Transaction", runs: Iterable[Run]) -> Iterator[Chunk]:
    """The chunks that will most likely hold some runs once they are stored."""
    arriving: dict[str, dict[str, Run]] = defaultdict(dict)
    homes: dict[str, str] = {}
    for run in runs:
        # A run that a resumed conversation repeats stays in the first.
        if homes.setdefault(run.id, run.conversation) == run.conversation:
            arriving[run.conversation][run.id] = run
    for conversation, new in arriving.items():
        sizes = store.runs.sizes(conversation) | {run.id: run.size for run in new.values()}
        for ids in portions(sizes.items(), CHUNK_SIZE):
            if not new.keys().isdisjoint(ids):
                held = new | {run.id: run for run in store.runs.intact(set(ids) - new.keys())}
                yield Chunk(sorted((held[run_id] for run_id in ids if run_id in held), key=_start))


def _start(run: Run) -> float:
    return run.started.timestamp() if run.started else -math.inf


def portions(sized: Iterable[tuple[_Item, int]], size: int) -> Iterator[list[_Item]]:
    """Each ends with the item that fills it, so that what is added later moves no boundary."""
    portion, filled = [], 0
    for item, its_size in sized:
        portion.append(item)
        filled += its_size
        if filled >= size:
            yield portion
            portion, filled = [], 0
    if portion:
        yield portion
