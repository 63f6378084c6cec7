"""The memory available to a replayed run: all earlier runs, except those of its own task."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from hardwon.flows.context import Context
from hardwon.flows.learning.derive import derive_again
from hardwon.flows.learning.evidence import Topic
from hardwon.lab.replay.ordered_runs import ReplayedRun
from hardwon.policy import notes
from hardwon.store import StoredRun, Transaction


class EarlierRuns:
    """A store of the runs replayed so far.

    A run is learned when a different task comes up, and is removed again while its own task is being replayed.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._waiting: dict[str, list[StoredRun]] = defaultdict(list)
        self._learned: dict[str, list[str]] = defaultdict(list)
        self._errors: dict[tuple[str, str], set[str]] = defaultdict(set)

    def prepare_for(self, replayed: ReplayedRun) -> None:
        """Update the store to hold every earlier run of other tasks, and no run of this run's task."""
        context = self._context
        with context.write() as store:
            same_task = list(filter(None, map(store.runs.get, self._learned.pop(replayed.task, []))))
            topics = _remove_runs(store, same_task)
            others = {task: self._waiting.pop(task) for task in list(self._waiting) if task != replayed.task}
            for task, runs in others.items():
                self._learned[task] += (stored.run.id for stored in runs)
                for stored in runs:
                    store.runs.put(stored)
            conversations = dict.fromkeys(stored.run.conversation for runs in others.values() for stored in runs)
            derive_again(context, store, conversations, topics)
        self._waiting[replayed.task] += same_task
        context.embedding.embed_missing(context.caller)

    def add(self, replayed: ReplayedRun, signatures: Iterable[str]) -> None:
        """Queue a run that has been replayed for learning, and record the signatures of its errors."""
        self._waiting[replayed.task].append(replayed.stored)
        for signature in signatures:
            self._errors[replayed.run.project, signature].add(replayed.task)

    def has_met(self, replayed: ReplayedRun, signature: str) -> bool:
        """Return whether an earlier run of the project, on another task, met the error with this signature."""
        return bool(self._errors.get((replayed.run.project, signature), set()) - {replayed.task})

    def context_of(self, replayed: ReplayedRun) -> Context:
        """Return the context for a run's project and folder."""
        root = replayed.analysis.timeline.root
        return replace(self._context, project=replayed.run.project, folder=Path(root) if root else self._context.folder)


def _remove_runs(store: Transaction, runs: Sequence[StoredRun]) -> set[Topic]:
    """Remove runs from the store, and return the topics that must be derived again.

    Unlike forgetting, this leaves no tombstones, so the runs can be learned again.
    """
    if not runs:
        return set()
    ids = [stored.run.id for stored in runs]
    topics = {Topic(*topic) for topic in store.evidence.topics_of(ids)}
    weakened = store.testimony.withdraw(entry.id for _, entry in store.testimony.given(runs=ids))
    for stored in runs:
        store.runs.remove(stored.run)
    for note in store.records.get(weakened):
        notes.reconsider(store, note, "Its task is being tried again.")
    return topics
