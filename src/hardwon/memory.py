"""`Memory`: all that a program needs."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from hardwon import recall
from hardwon.core import project as projects
from hardwon.core.briefing import Briefing, Query
from hardwon.core.caller import Caller
from hardwon.core.errors import UsageError
from hardwon.core.record import Kind
from hardwon.core.run import Outcome, Run
from hardwon.core.settings import Settings, default_home
from hardwon.flows.browsing import Records, Runs
from hardwon.flows.embedding import Embedding
from hardwon.flows.ingest import Ingest, Labels, Progress, Report, Source
from hardwon.signals.redaction import redact
from hardwon.signals.text import printable
from hardwon.store import Store


class Memory:
    """What agents have learned, as one caller sees it from one project. Threads may share it."""

    def __init__(self, store: Store, settings: Settings, caller: Caller, project: str | None) -> None:
        self.project = projects.from_folder(Path.cwd()) if project is None else projects.from_name(project)
        self.settings = settings
        self.caller = caller
        self.records = Records(store, caller, self.project)
        self.runs = Runs(store, caller)
        self._store = store
        self._has_chosen_project = project is not None
        self._embedding = Embedding(store, caller, settings.embedding_model)

    @classmethod
    def open(
        cls,
        home: str | os.PathLike[str] | None = None,
        *,
        project: str | None = None,
        caller: Caller | None = None,
        settings: Settings | None = None,
    ) -> Self:
        """Opens the store in a folder, by default `HARDWON_HOME`, and creates it if need be.

        The project is an id, a git remote or a folder; by default that of the current folder.
        """
        if "://" in str(home):
            raise UsageError("The store must be a folder; this version of hardwon opens no URL.")
        folder = default_home() if home is None else Path(home).expanduser()
        settings = settings or Settings.load(folder)
        return cls(Store(folder), settings, caller or Caller(), project)

    def learn(
        self,
        *sources: Source | Iterable[Source],
        domain: str | None = None,
        outcome: Outcome | str | None = None,
        progress: Progress = lambda stage, done, total: None,
        report: Report | None = None,
    ) -> Report:
        """Learns from runs, log files and folders of logs. Whatever was learned before counts once.

        If this memory was opened on a project, logs go there; else each goes to the project that it names.
        A log that cannot be read is listed in the report. Pass in a `report` to have it even if learning is
        interrupted: it then tells what was kept.
        """
        report = report or Report()
        labels = Labels(
            project=self.project,
            moves_logs=self._has_chosen_project,
            domain=domain,
            outcome=None if outcome is None else Outcome(outcome),
        )
        Ingest(self._store, self.caller, labels, report).learn(_flattened(sources), progress)
        self._embedding.catch_up(progress)
        return report

    def recall(
        self,
        task: str | None = None,
        *,
        error: str | None = None,
        command: str | None = None,
        artifacts: Iterable[str] = (),
        kinds: Iterable[Kind | str] = (),
        budget: int | None = None,
    ) -> Briefing:
        """The briefing for a task that starts, an error just seen, a command about to run, or some artifacts."""
        query = Query(
            project=self.project,
            task=_as_learned(task),
            error=_as_learned(error),
            command=_as_learned(command),
            artifacts=(artifacts,) if isinstance(artifacts, str) else tuple(artifacts),
            kinds=Kind.each(kinds),
            budget=self.settings.budget if budget is None else budget,
        )
        if query.budget < 0:
            raise UsageError(f"The budget is {budget}; it cannot be negative.")
        if (
            not (query.task or query.error or query.command or query.artifacts)
            and (task, error, command) != (None,) * 3
        ):
            return Briefing()
        meaning = self._embedding.meaning(self.project, query.task)
        with self._store.read(self.caller) as store:
            return recall.brief(store, query, self.settings, meaning)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _as_learned(text: str | None) -> str:
    """A query is cleaned as runs are, or it would not match them."""
    return redact(printable(text)).strip() if text else ""


def _flattened(sources: Iterable[Source | Iterable[Source]]) -> list[Source]:
    flat: list[Source] = []
    for source in sources:
        if isinstance(source, Run | str | os.PathLike):
            flat.append(source)
        elif isinstance(source, Iterable) and not isinstance(source, dict | bytes):
            flat += _flattened(source)
        else:
            raise UsageError(f"Cannot learn from a {type(source).__name__}; give a Run or the path of a log.")
    return flat
