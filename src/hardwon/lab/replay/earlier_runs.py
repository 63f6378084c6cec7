"""What may be known when a run begins: all earlier runs, apart from those of its own task."""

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
    """A run is learned once another task comes up, and taken out again for as long as its own task is back."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._waiting: dict[str, list[StoredRun]] = defaultdict(list)
        self._learned: dict[str, list[str]] = defaultdict(list)
        self._errors: dict[tuple[str, str], set[str]] = defaultdict(set)

    def prepare_for(self, turn: ReplayedRun) -> None:
        context = self._context
        with context.write() as store:
            own = list(filter(None, map(store.runs.get, self._learned.pop(turn.task, []))))
            topics = _take_out(store, own)
            others = {task: self._waiting.pop(task) for task in list(self._waiting) if task != turn.task}
            for task, runs in others.items():
                self._learned[task] += (stored.run.id for stored in runs)
                for stored in runs:
                    store.runs.put(stored)
            conversations = dict.fromkeys(stored.run.conversation for runs in others.values() for stored in runs)
            derive_again(context, store, conversations, topics)
        self._waiting[turn.task] += own
        context.embedding.embed_missing(context.caller)

    def add(self, turn: ReplayedRun, signatures: Iterable[str]) -> None:
        """A run that has had its turn, with the errors that it met."""
        self._waiting[turn.task].append(turn.stored)
        for signature in signatures:
            self._errors[turn.run.project, signature].add(turn.task)

    def has_met(self, turn: ReplayedRun, signature: str) -> bool:
        """Whether an earlier run of the project, on another task, met an error."""
        return bool(self._errors.get((turn.run.project, signature), set()) - {turn.task})

    def context_of(self, turn: ReplayedRun) -> Context:
        root = turn.analysis.timeline.root
        return replace(self._context, project=turn.run.project, folder=Path(root) if root else self._context.folder)


def _take_out(store: Transaction, runs: Sequence[StoredRun]) -> set[Topic]:
    """Returns the topics that have to be worked out again. Unlike forgetting, it bars nothing from coming back."""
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
