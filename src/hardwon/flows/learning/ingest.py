"""Learning from logs, runs, documents and git history."""

import os
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from hardwon.core import project_id
from hardwon.core.errors import LogError
from hardwon.core.evidence import RULES_VERSION
from hardwon.core.hashing import digest
from hardwon.core.model_spending import Usage
from hardwon.core.progress import Progress
from hardwon.core.record import Kind, Record
from hardwon.core.run import Outcome, OutcomeSource, Run
from hardwon.flows.context import Context
from hardwon.flows.curating.submit_notes import learn_document
from hardwon.flows.learning.batches import BATCH_SIZE, Batches, BatchResult
from hardwon.flows.learning.deduplicate import IncomingRun
from hardwon.flows.learning.read_logs import (
    LogReader,
    redact_run,
    relocate_and_redact,
    validate_run,
    with_machine_and_person,
)
from hardwon.providers.command_chat import MARK
from hardwon.signals.redaction import redact
from hardwon.store.processed_logs import LogReading
from hardwon.traces import Log, Skipped, find_logs, git_history
from hardwon.traces.incremental_reading import IncrementalReader
from hardwon.traces.log_file import READERS_VERSION

Input = Run | Log | str | os.PathLike[str]
# Each project's part of a log is noted as read separately, under the path, this separator and the project.
PART_SEPARATOR = "\0"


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
    queued: int = 0
    """How many runs and documents wait in the outbox, because the team's server cannot be reached."""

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
    only: Container[str] | None = None
    """The projects whose runs are taken; others are passed over."""


class Ingest:
    """Reads what it is given, and hands the runs to `keep` in batches."""

    def __init__(self, context: Context, labels: Labels, report: Report) -> None:
        self._context, self._labels, self._report = context, labels, report
        self._reader = LogReader(report.skipped)
        self._batches = Batches(context, self._note)
        self._batch: list[IncomingRun] = []
        self._batch_size = 0
        self._readings: dict[str, LogReading] = {}
        self._known_logs: set[str] = set()
        self._origins: dict[str, set[str]] = {}
        self._changed_logs: set[str] = set()

    def runs_given(self) -> list[str]:
        """The ids of the runs that were given, whether or not they were known.

        Of a log that has changed, only what is new: a conversation is given again after each of its turns.
        """
        origins = (ids for log, ids in self._origins.items() if not log or log not in self._changed_logs)
        with self._context.read() as store:
            known = store.model_backlog.read_from(self._known_logs - self._changed_logs, chain(*origins))
        return list(dict.fromkeys((*known, *self._report.runs)))

    def learn(self, sources: Sequence[Input], progress: Progress) -> None:
        runs = [validate_run(source) for source in sources if isinstance(source, Run)]
        logs = [source for source in sources if isinstance(source, Log)]
        work = [*runs, *logs, *find_logs(source for source in sources if not isinstance(source, Run | Log))]
        with self._batching():
            for done, item in enumerate(work):
                progress("Learning", done, len(work))
                if isinstance(item, Skipped):
                    self._report.skipped.append(item)
                elif isinstance(item, Log):
                    self._read(item)
                elif self._is_wanted(item.project):
                    self._add(item, "", is_placed=True)

    def learn_history(self, folder: Path, limit: int, progress: Progress) -> None:
        with self._batching():
            try:
                self._read_history(folder, limit, progress)
            except LogError as error:
                self._report.skipped.append(Skipped(str(folder), str(error)))

    def learn_documents(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        for path in paths:
            try:
                decisions = learn_document(self._context, Path(path))
            except LogError as error:
                self._report.skipped.append(Skipped(str(path), str(error)))
            else:
                self._report.note([decision.record for decision in decisions if decision.record and decision.is_change])

    def keep(self, batch: Sequence[IncomingRun], readings: Mapping[str, LogReading]) -> None:
        """The readings are of the logs whose last runs are in this batch."""
        self._batches.add(batch, readings)

    @contextmanager
    def _batching(self) -> Iterator[None]:
        with closing(self._batches):
            yield
            self._flush()
            self._batches.finish()

    def _read_history(self, folder: Path, limit: int, progress: Progress) -> None:
        """A commit never changes, so one that is known is not read again."""
        commits = git_history.commits(folder, limit)
        project = self._context.project if self._labels.moves_logs else project_id.from_folder(folder)
        if not self._is_wanted(project):
            return
        with self._context.read() as store:
            project = store.project_merges.current(project)
            new = [commit for commit in commits if project not in store.runs.projects_of(git_history.run_id(commit))]
        self._report.runs_read += len(commits) - len(new)
        for done, run in enumerate(git_history.runs(folder, new)):
            progress("Reading commits", done, len(new))
            self._add(replace(run, project=project), str(folder.absolute()), is_placed=True)

    def _read(self, log: Log) -> None:
        """Adds the runs of a log that may have changed since it was last read."""
        # Taken first, so that a log which grows while it is read is read again next time.
        content = log.stamp()
        path = str(log.path.absolute()) if log.path else log.name
        name = path + PART_SEPARATOR + log.part if log.part else path
        with self._context.read() as store:
            last = store.processed_logs.last_reading(name) if content else None
        if last and last.stamp == self._stamp(log, content, last.instances):
            self._count_known(path, last.runs)
            return
        may_resume = last and last.position_stamp == self._stamp(log, READERS_VERSION, last.instances)
        incremental = IncrementalReader(last.position if last and may_resume else None)
        failures, own_conversations = len(self._report.skipped), set[str]()
        added = self._add_all(_without_own_calls(self._reader.runs(log, incremental), own_conversations), path)
        instances, unread = {instance for _, instance in added}, 0
        if last and incremental.overlap is not None:
            instances.update(last.instances)
            unread = last.runs - sum(run_id in incremental.overlap for run_id, _ in added)
            self._count_known(path, unread)
        if content and len(self._report.skipped) == failures:
            names = sorted(instances)
            self._readings[name] = LogReading(
                self._stamp(log, content, names),
                names,
                len(added) + unread,
                # The message that shows a conversation to be hardwon's own must not be skipped next time.
                None if own_conversations else incremental.position,
                self._stamp(log, READERS_VERSION, names),
            )

    def _add_all(self, runs: Iterable[Run], path: str) -> list[tuple[str, str]]:
        """Adds a log's runs that are of a wanted project. Returns the id and the instance of each."""
        added = []
        for run in runs:
            run = replace(run, project="") if self._labels.moves_logs else run
            if self._is_wanted(run.project):
                added.append((run.id, run.instance))
                self._add(run, path, is_placed=self._labels.moves_logs)
        return added

    def _count_known(self, path: str, runs: int) -> None:
        """Counts as read the runs of a log that did not have to be parsed again."""
        self._report.runs_read += runs
        self._known_logs.add(redact(path))

    def _stamp(self, log: Log, content: object, instances: Sequence[str]) -> str:
        labels = self._labels
        grades = [self._reader.grade(log, instance) for instance in instances]
        project = labels.moves_logs and self._context.project
        # Newer readers may find more in a log that has not changed.
        return digest(RULES_VERSION, content, project, labels.domain, labels.outcome, labels.only, *grades)

    def _is_wanted(self, project: str) -> bool:
        return self._labels.only is None or (project or self._context.project) in self._labels.only

    def _add(self, run: Run, log: str, *, is_placed: bool) -> None:
        labels = self._labels
        run = redact_run(run) if self._context.is_served else relocate_and_redact(with_machine_and_person(run))
        run = replace(run, project=run.project or self._context.project)
        if labels.domain:
            run = replace(run, domain=labels.domain)
        if labels.outcome:
            run = replace(run, outcome=labels.outcome, outcome_source=OutcomeSource.STATED)
        log = redact(log)
        self._origins.setdefault(log, set()).add(run.id)
        self._batch.append(IncomingRun(run, log, is_placed))
        self._batch_size += run.size
        if self._batch_size >= BATCH_SIZE:
            self._flush()

    def _flush(self) -> None:
        if self._batch or self._readings:
            self.keep(self._batch, self._readings)
        self._batch, self._batch_size, self._readings = [], 0, {}

    def _note(self, result: BatchResult) -> None:
        report = self._report
        report.runs_read += len(result.arrivals)
        for arrival, kept in result.arrivals:
            if kept:
                self._changed_logs.add(arrival.log)
                report.runs.append(kept.run.id)
                report.runs_new += kept.is_new
                report.runs_updated += not kept.is_new
        report.note(result.records)


def _without_own_calls(runs: Iterable[Run], own: set[str]) -> Iterator[Run]:
    """Leaves out the conversations in which an agent served as hardwon's model, and adds their ids to `own`.

    Learning from them would never end.
    """
    for run in runs:
        if any(MARK in map(str.strip, text.splitlines()) for text in (run.task, *run.said) if MARK in text):
            own.add(run.conversation)
        elif not (run.conversation and run.conversation in own):
            yield run
