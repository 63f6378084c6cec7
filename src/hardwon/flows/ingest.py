"""Learning from logs and runs, a batch to a transaction."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

from hardwon.core import project as projects
from hardwon.core.errors import LogError
from hardwon.core.identity import digest
from hardwon.core.record import Kind, Record
from hardwon.core.run import Outcome, OutcomeSource, Run
from hardwon.core.spending import Usage
from hardwon.flows.context import Context
from hardwon.flows.keeping import keep
from hardwon.flows.reading import Reader, checked, cleaned, seen_from
from hardwon.flows.relearning import relearn
from hardwon.flows.remembering import learn_document
from hardwon.policy import lifecycle
from hardwon.providers.command import MARK
from hardwon.signals.redaction import redact
from hardwon.store import Transaction
from hardwon.store.logs import Reading
from hardwon.traces import Log, Skipped, find_logs, history

Input = Run | str | os.PathLike[str]
Progress = Callable[[str, int, int], None]
"""Told the stage, how much of it is done, and how much there is."""

# About half a second of work: what Ctrl-C loses, and how long another writer waits.
_BATCH_STEPS = 2000


@dataclass
class Report:
    """What one call of `learn` did."""

    runs_read: int = 0
    runs_new: int = 0
    runs_updated: int = 0
    """Known runs that had grown, or got a grade."""
    skipped: list[Skipped] = field(default_factory=list)
    records: dict[str, Kind] = field(default_factory=dict, repr=False)
    """The ids of the records that are new or changed."""
    runs: list[str] = field(default_factory=list, repr=False)
    """The ids of the runs that are."""
    spent: Usage = field(default_factory=Usage)
    """On the chat model."""
    estimate: Usage | None = None
    """What the chat model would take, if that was asked instead."""
    waiting: int = 0
    """How many runs still wait for the chat model."""
    stopped: str = ""
    """Why they do."""

    @property
    def written(self) -> dict[str, int]:
        counts = Counter(self.records.values())
        return {kind.value: counts[kind] for kind in Kind if counts[kind]}

    def note(self, records: Sequence[Record]) -> None:
        self.records.update({record.id: record.kind for record in records})


@dataclass(frozen=True, slots=True, kw_only=True)
class Labels:
    """What the caller says of all the runs."""

    moves_logs: bool
    """The caller's project is not only for runs that name none, but also for logs that name another."""
    domain: str | None
    outcome: Outcome | None


class _Arrival(NamedTuple):
    run: Run
    log: str
    is_placed: bool
    """Somebody chose its project."""


class Ingest:
    def __init__(self, context: Context, labels: Labels, report: Report) -> None:
        self._context, self._labels, self._report = context, labels, report
        self._reader = Reader(report.skipped)
        self._batch: list[_Arrival] = []
        self._batch_steps = 0
        self._readings: dict[str, Reading] = {}
        self._unchanged_logs: set[str] = set()
        self._origins: dict[str, set[str]] = {}
        self._changed_logs: set[str] = set()

    def runs_given(self) -> list[str]:
        """The ids of the runs that were given, whether or not they were known.

        Of a log that has changed, only what is new: a conversation is given again after each of its turns.
        """
        origins = (ids for log, ids in self._origins.items() if not log or log not in self._changed_logs)
        with self._context.read() as store:
            known = store.backlog.read_from(self._unchanged_logs, chain(*origins))
        return list(dict.fromkeys((*known, *self._report.runs)))

    def learn(self, sources: Sequence[Input], progress: Progress) -> None:
        runs = [checked(source) for source in sources if isinstance(source, Run)]
        work = [*runs, *find_logs(source for source in sources if not isinstance(source, Run))]
        for done, item in enumerate(work):
            progress("Learning", done, len(work))
            if isinstance(item, Skipped):
                self._report.skipped.append(item)
            elif isinstance(item, Run):
                self._add(item, "", is_placed=True)
            else:
                self._read(item)
        self._flush()

    def learn_history(self, folder: Path, limit: int, progress: Progress) -> None:
        """A commit never changes, so one that is known is not read again."""
        try:
            commits = history.commits(folder, limit)
            project = self._context.project if self._labels.moves_logs else projects.from_folder(folder)
            with self._context.read() as store:
                project = store.merges.current(project)
                new = [commit for commit in commits if project not in store.runs.projects_of(history.run_id(commit))]
            self._report.runs_read += len(commits) - len(new)
            for done, run in enumerate(history.runs(folder, new)):
                progress("Reading commits", done, len(new))
                self._add(replace(run, project=project), str(folder.absolute()), is_placed=True)
        except LogError as error:
            self._report.skipped.append(Skipped(str(folder), str(error)))
        self._flush()

    def learn_documents(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        for path in paths:
            try:
                decisions = learn_document(self._context, Path(path))
            except LogError as error:
                self._report.skipped.append(Skipped(str(path), str(error)))
            else:
                self._report.note([decision.record for decision in decisions if decision.record and decision.is_change])

    def _read(self, log: Log) -> None:
        # Taken first, so that a log which grows while it is read is read again next time.
        content = log.stamp()
        path = str(log.path.absolute()) if log.path else log.name
        with self._context.read() as store:
            last = store.logs.last_reading(path) if content else None
        if last and last.stamp == self._stamp(log, content, last.instances):
            self._report.runs_read += last.runs
            self._unchanged_logs.add(redact(path))
            return
        instances, failures = [], len(self._report.skipped)
        for run in _without_own_calls(self._reader.runs(log)):
            instances.append(run.instance)
            moved = self._labels.moves_logs
            self._add(replace(run, project="") if moved else run, path, is_placed=moved)
        if content and len(self._report.skipped) == failures:
            names = sorted(set(instances))
            self._readings[path] = Reading(self._stamp(log, content, names), names, len(instances))

    def _stamp(self, log: Log, content: str | None, instances: Sequence[str]) -> str:
        labels = self._labels
        grades = [self._reader.grade(log, instance) for instance in instances]
        return digest(content, labels.moves_logs and self._context.project, labels.domain, labels.outcome, *grades)

    def _add(self, run: Run, log: str, *, is_placed: bool) -> None:
        labels = self._labels
        run = cleaned(run)
        run = replace(run, project=run.project or self._context.project)
        if labels.domain:
            run = replace(run, domain=labels.domain)
        if labels.outcome:
            run = replace(run, outcome=labels.outcome, outcome_source=OutcomeSource.STATED)
        self._origins.setdefault(redact(log), set()).add(run.id)
        self._batch.append(_Arrival(run, redact(log), is_placed))
        self._batch_steps += len(run.steps) + 1
        if self._batch_steps >= _BATCH_STEPS:
            self._flush()

    def _flush(self) -> None:
        if not (self._batch or self._readings):
            return
        with self._context.write() as store:
            lifecycle.keep_house(store)
            outcomes = [keep(store, self._placed(store, arrival), arrival.log) for arrival in self._batch]
            kept = [outcome for outcome in outcomes if outcome]
            records = relearn(self._context, store, dict.fromkeys(run.conversation for run, _ in kept))
            for path, reading in self._readings.items():
                store.logs.note(path, reading)
        self._changed_logs.update(arrival.log for arrival in compress(self._batch, outcomes))
        self._report.runs_read += len(self._batch)
        self._report.runs_new += sum(is_new for _, is_new in kept)
        self._report.runs_updated += sum(not is_new for _, is_new in kept)
        self._report.runs += (run.id for run, _ in kept)
        self._report.note(records)
        self._batch, self._batch_steps, self._readings = [], 0, {}

    @staticmethod
    def _placed(store: Transaction, arrival: _Arrival) -> Run:
        """A known run stays in its project, although the folder that told us of it may be gone by now."""
        run = arrival.run
        # The log names only a folder. While that existed, a hook may have seen its project and its checkout.
        began = store.conversations.beginning(run.conversation) if run.cwd else None
        if began and not os.path.isdir(run.cwd):  # noqa: PTH112  Unlike `Path`, it takes any name that a log may hold.
            if not arrival.is_placed and run.project == run.cwd:
                run = replace(run, project=began.project)
            if top := next((folder for folder in Path(run.cwd).parents if digest(folder) == began.place), None):
                run = seen_from(top, run)
        run = replace(run, project=store.merges.current(run.project))
        known = [] if arrival.is_placed else store.runs.projects_of(run.id)
        project = known[0] if known and run.project not in known else run.project
        return replace(run, project=project, domain=run.domain or project)


def _without_own_calls(runs: Iterable[Run]) -> Iterator[Run]:
    """An agent that serves as hardwon's model logs those calls too. Learning from them would never end."""
    own = set()
    for run in runs:
        if any(MARK in map(str.strip, text.splitlines()) for text in (run.task, *run.said) if MARK in text):
            own.add(run.conversation)
        elif not (run.conversation and run.conversation in own):
            yield run
