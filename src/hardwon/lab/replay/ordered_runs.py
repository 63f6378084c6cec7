"""The runs of some logs, each once and in the order in which they began."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from hardwon import learn
from hardwon.core.caller import Caller
from hardwon.core.hashing import digest
from hardwon.core.progress import Progress
from hardwon.core.run import Run
from hardwon.flows.learning.deduplicate import store_if_new
from hardwon.flows.learning.read_logs import LogReader, relocate_and_redact
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.store import Store, StoredRun
from hardwon.traces import Skipped, find_logs


class ReplayedRun(NamedTuple):
    """A run whose turn has come."""

    stored: StoredRun
    task: str
    """Shared by all tries of a task and all runs of their conversations. These never teach one another."""
    analysis: ThreadAnalysis
    """Its whole line of work, since a later request may show what got past its error."""
    run: Run
    """As it is in that thread."""


class _OrderEntry(NamedTuple):
    id: str
    conversation: str
    started: datetime | None
    subject: str


class OrderedRuns:
    """The runs wait in a store, which tells copies and continuations as `learn` does, and keeps them out of memory."""

    def __init__(self, store: Store, caller: Caller) -> None:
        self.skipped: list[Skipped] = []
        self._store, self._caller = store, caller
        self._entries: dict[str, _OrderEntry] = {}

    def read(self, paths: Iterable[str | os.PathLike[str]], here: str, *, moves_logs: bool, progress: Progress) -> None:
        reader, logs = LogReader(self.skipped), list(find_logs(paths))
        with self._store.write(self._caller) as store:
            for done, log in enumerate(logs):
                progress("Reading", done, len(logs))
                if isinstance(log, Skipped):
                    self.skipped.append(log)
                    continue
                for run in map(relocate_and_redact, reader.runs(log)):
                    if kept := store_if_new(
                        store, replace(run, project=here if moves_logs else run.project or here), ""
                    ):
                        self._entries[kept.run.id] = _entry(kept.run)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[ReplayedRun]:
        """Runs whose logs give no time come last, in the order in which they were read."""
        order = sorted(self._entries.values(), key=lambda own: own.started.timestamp() if own.started else float("inf"))
        openings = {entry.conversation: entry.subject for entry in reversed(order)}
        left = Counter(entry.conversation for entry in order)
        under_way: dict[str, list[ThreadAnalysis]] = {}
        for entry in order:
            with self._store.read(self._caller) as store:
                stored = store.runs.get(entry.id)
                if entry.conversation not in under_way:
                    runs = [_with_call_ids(run) for run in store.runs.conversation(entry.conversation)]
                    under_way[entry.conversation] = list(learn.analyse_threads(runs))
            assert stored is not None
            analyses = under_way[entry.conversation]
            analysis, run = next(
                (analysis, run) for analysis in analyses for run in analysis.runs if run.id == entry.id
            )
            yield ReplayedRun(stored, openings[entry.conversation], analysis, run)
            left[entry.conversation] -= 1
            if not left[entry.conversation]:
                del under_way[entry.conversation]


def _entry(run: Run) -> _OrderEntry:
    """A request that is put again in a new conversation is another try."""
    subject = run.instance or " ".join(run.task.lower().split()) or run.conversation
    return _OrderEntry(run.id, run.conversation, run.started, digest(subject))


def _with_call_ids(run: Run) -> Run:
    """What is said after a step is logged under the step's id."""
    steps = [replace(step, id=f"{run.id}:{number}") for number, step in enumerate(run.steps, 1)]
    return replace(run, steps=steps)
