"""Read the runs of some logs, deduplicate them, and order them by start time."""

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
    """A run to replay, with its task and its thread's analysis."""

    stored: StoredRun
    task: str
    """An id shared by all attempts at a task and all runs of their conversations. They never learn from each other."""
    analysis: ThreadAnalysis
    """The analysis of the run's whole thread, since a later request may show what fixed its error."""
    run: Run
    """The run as it appears in `analysis`."""


class _OrderEntry(NamedTuple):
    id: str
    conversation: str
    started: datetime | None
    subject: str


class OrderedRuns:
    """The runs to replay.

    They are held in a store, which detects copies and continuations as `learn` does, and keeps them out of RAM.
    """

    def __init__(self, store: Store, caller: Caller) -> None:
        self.skipped: list[Skipped] = []
        self._store, self._caller = store, caller
        self._entries: dict[str, _OrderEntry] = {}

    def read(
        self, paths: Iterable[str | os.PathLike[str]], default_project: str, *, moves_logs: bool, progress: Progress
    ) -> None:
        """Read logs into the store. A run gets `default_project` if it names no project, or if `moves_logs` is set."""
        reader, logs = LogReader(self.skipped), list(find_logs(paths))
        with self._store.write(self._caller) as store:
            for done, log in enumerate(logs):
                progress("Reading", done, len(logs))
                if isinstance(log, Skipped):
                    self.skipped.append(log)
                    continue
                for run in map(relocate_and_redact, reader.runs(log)):
                    project = default_project if moves_logs else run.project or default_project
                    if stored := store_if_new(store, replace(run, project=project), ""):
                        self._entries[stored.run.id] = _entry(stored.run)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[ReplayedRun]:
        """Yield the runs by start time. Those without one come last, in the order in which they were read."""
        order = sorted(
            self._entries.values(), key=lambda entry: entry.started.timestamp() if entry.started else float("inf")
        )
        first_subjects = {entry.conversation: entry.subject for entry in reversed(order)}
        runs_left = Counter(entry.conversation for entry in order)
        open_conversations: dict[str, list[ThreadAnalysis]] = {}
        for entry in order:
            with self._store.read(self._caller) as store:
                stored = store.runs.get(entry.id)
                if entry.conversation not in open_conversations:
                    runs = [_with_call_ids(run) for run in store.runs.conversation(entry.conversation)]
                    open_conversations[entry.conversation] = list(learn.analyse_threads(runs))
            assert stored is not None
            analyses = open_conversations[entry.conversation]
            analysis, run = next(
                (analysis, run) for analysis in analyses for run in analysis.runs if run.id == entry.id
            )
            yield ReplayedRun(stored, first_subjects[entry.conversation], analysis, run)
            runs_left[entry.conversation] -= 1
            if not runs_left[entry.conversation]:
                del open_conversations[entry.conversation]


def _entry(run: Run) -> _OrderEntry:
    """Return a run's entry. The same request in a new conversation gets the same subject, as another attempt."""
    subject = run.instance or " ".join(run.task.lower().split()) or run.conversation
    return _OrderEntry(run.id, run.conversation, run.started, digest(subject))


def _with_call_ids(run: Run) -> Run:
    """Give each step a unique id, because the advice that follows a step is logged under that id."""
    steps = [replace(step, id=f"{run.id}:{number}") for number, step in enumerate(run.steps, 1)]
    return replace(run, steps=steps)
