"""Read logs, runs and git history into batches of redacted runs. Nothing here writes to the store."""

import os
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from hardwon.core import project_id
from hardwon.core.errors import LogError
from hardwon.core.evidence import RULES_VERSION
from hardwon.core.hashing import digest
from hardwon.core.progress import Progress
from hardwon.core.run import Outcome, OutcomeSource, Run
from hardwon.flows.context import Context
from hardwon.flows.learning.batches import FinishedLog, RunBatch, batched
from hardwon.flows.learning.deduplicate import IncomingRun
from hardwon.flows.learning.read_logs import (
    LogReader,
    redact_run,
    relocate_and_redact,
    validate_run,
    with_machine_and_person,
)
from hardwon.flows.learning.report import Report
from hardwon.providers.command_chat import MARK
from hardwon.signals.redaction import redact
from hardwon.store.processed_logs import LogReading
from hardwon.traces import Log, Skipped, find_logs, git_history
from hardwon.traces.incremental_reading import IncrementalReader
from hardwon.traces.log_file import READERS_VERSION

Input = Run | Log | str | os.PathLike[str]
# Each project's part of a log is marked as read separately, under the path, this separator and the project.
PART_SEPARATOR = "\0"


@dataclass(frozen=True, slots=True, kw_only=True)
class Labels:
    """What the caller of `learn` states about all of the runs."""

    moves_logs: bool
    """Whether the caller's project also applies to logs that name another project."""
    domain: str | None
    outcome: Outcome | None
    only: Container[str] | None = None
    """If set, the runs of all other projects are skipped."""


class Ingest:
    """Reads the inputs of one `learn`. What is unchanged or unreadable goes into the report, and into no batch."""

    def __init__(self, context: Context, labels: Labels, report: Report) -> None:
        self._context, self._labels, self._report = context, labels, report
        self._reader = LogReader(report.skipped)
        self._known_logs: set[str] = set()
        self._run_ids: dict[str, set[str]] = {}

    def read_inputs(self, inputs: Sequence[Input], progress: Progress) -> Iterator[RunBatch]:
        """Yield the given runs, and those of the given logs, files and folders."""
        return batched(self._read_inputs(inputs, progress))

    def read_commits(self, folder: Path, limit: int, progress: Progress) -> Iterator[RunBatch]:
        """Yield a run for each of a repository's latest commits that is not stored yet."""
        return batched(self._read_commits(folder, limit, progress))

    def runs_given(self, changed_logs: set[str]) -> list[str]:
        """Return the ids of the stored runs that were among the inputs, whether or not they were new.

        Of a log that has changed, only the new runs count: a conversation is given again after each of its turns.
        """
        given = (ids for log, ids in self._run_ids.items() if not log or log not in changed_logs)
        with self._context.read() as store:
            known = store.model_backlog.read_from(self._known_logs - changed_logs, chain(*given))
        return list(dict.fromkeys((*known, *self._report.runs)))

    def _read_inputs(self, inputs: Sequence[Input], progress: Progress) -> Iterator[IncomingRun | FinishedLog]:
        runs = [validate_run(item) for item in inputs if isinstance(item, Run)]
        logs = [item for item in inputs if isinstance(item, Log)]
        work = [*runs, *logs, *find_logs(item for item in inputs if not isinstance(item, Run | Log))]
        for done, item in enumerate(work):
            progress("Learning", done, len(work))
            if isinstance(item, Skipped):
                self._report.skipped.append(item)
            elif isinstance(item, Log):
                yield from self._read_log(item)
            elif self._is_wanted(item.project):
                yield self._prepare(item, "", is_placed=True)

    def _read_commits(self, folder: Path, limit: int, progress: Progress) -> Iterator[IncomingRun]:
        try:
            commits = git_history.commits(folder, limit)
            project = self._context.project if self._labels.moves_logs else project_id.from_folder(folder)
            if not self._is_wanted(project):
                return
            with self._context.read() as store:
                project = store.project_merges.current(project)
                new = [each for each in commits if project not in store.runs.projects_of(git_history.run_id(each))]
            self._report.runs_read += len(commits) - len(new)
            for done, run in enumerate(git_history.runs(folder, new)):
                progress("Reading commits", done, len(new))
                yield self._prepare(replace(run, project=project), str(folder.absolute()), is_placed=True)
        except LogError as error:
            self._report.skipped.append(Skipped(str(folder), str(error)))

    def _read_log(self, log: Log) -> Iterator[IncomingRun | FinishedLog]:
        """Yield the runs that may have changed since the log was last read, and then how far it has been read now."""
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
        run_ids, instances = [], set()
        for run in _without_own_calls(self._reader.runs(log, incremental), own_conversations):
            run = replace(run, project="") if self._labels.moves_logs else run
            if self._is_wanted(run.project):
                run_ids.append(run.id)
                instances.add(run.instance)
                yield self._prepare(run, path, is_placed=self._labels.moves_logs)

        unread = 0
        if last and incremental.overlap is not None:
            instances.update(last.instances)
            unread = last.runs - sum(run_id in incremental.overlap for run_id in run_ids)
            self._count_known(path, unread)
        if content and len(self._report.skipped) == failures:
            names = sorted(instances)
            # The message that shows a conversation to be hardwon's own must not be skipped next time.
            position = None if own_conversations else incremental.position
            stamp, position_stamp = self._stamp(log, content, names), self._stamp(log, READERS_VERSION, names)
            yield FinishedLog(name, LogReading(stamp, names, len(run_ids) + unread, position, position_stamp))

    def _count_known(self, path: str, runs: int) -> None:
        """Count as read the runs of a log that did not have to be parsed again."""
        self._report.runs_read += runs
        self._known_logs.add(redact(path))

    def _stamp(self, log: Log, content: object, instances: Sequence[str]) -> str:
        """Hash all that decides what a log yields: its content, its grades, the labels and the version of the rules."""
        labels = self._labels
        grades = [self._reader.grade(log, instance) for instance in instances]
        project = labels.moves_logs and self._context.project
        return digest(RULES_VERSION, content, project, labels.domain, labels.outcome, labels.only, *grades)

    def _is_wanted(self, project: str) -> bool:
        return self._labels.only is None or (project or self._context.project) in self._labels.only

    def _prepare(self, run: Run, log: str, *, is_placed: bool) -> IncomingRun:
        """Redact a run and apply the labels to it."""
        labels = self._labels
        run = redact_run(run) if self._context.is_served else relocate_and_redact(with_machine_and_person(run))
        run = replace(run, project=run.project or self._context.project)
        if labels.domain:
            run = replace(run, domain=labels.domain)
        if labels.outcome:
            run = replace(run, outcome=labels.outcome, outcome_source=OutcomeSource.STATED)
        log = redact(log)
        self._run_ids.setdefault(log, set()).add(run.id)
        return IncomingRun(run, log, is_placed)


def _without_own_calls(runs: Iterable[Run], own: set[str]) -> Iterator[Run]:
    """Leave out the conversations in which an agent served as hardwon's model, and add their ids to `own`.

    Learning from them would never end.
    """
    for run in runs:
        if any(MARK in map(str.strip, text.splitlines()) for text in (run.task, *run.said) if MARK in text):
            own.add(run.conversation)
        elif not (run.conversation and run.conversation in own):
            yield run
