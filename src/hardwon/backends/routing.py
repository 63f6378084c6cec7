"""Routes what a logged-in machine learns: runs of shared projects go to the team, and the others stay local."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hardwon.backends.protocol import Backend, LearnRequest
from hardwon.core.login import Login
from hardwon.core.run import Run

if TYPE_CHECKING:
    from hardwon.core.progress import Progress
    from hardwon.flows.learning.ingest import Input
    from hardwon.flows.learning.report import Report


@dataclass(frozen=True, slots=True)
class ProjectFilter:
    """A container, for use with `in`, of either the shared projects or the unshared ones."""

    login: Login
    is_shared: bool

    def __contains__(self, project: object) -> bool:
        return self.login.shares(str(project)) == self.is_shared

    def __str__(self) -> str:
        """Describe the filter for a log's stamp, so that the log is read again after the shared projects change."""
        return str((self.is_shared, self.login.shares_all, sorted(self.login.shared), sorted(self.login.private)))


@dataclass(frozen=True, slots=True)
class LearnRouter:
    """Divides one call of `learn` between the two backends, by the project of each run."""

    login: Login
    project: str
    """The project that the memory was opened on."""
    open_other: Callable[[], Backend]
    """Opens the backend that this project does not use. It is called only if some runs may belong there."""

    def learn(self, backend: Backend, request: LearnRequest, report: Report, progress: Progress) -> None:
        """Send its own projects' runs and all documents to `backend`, and the remaining runs to the other backend."""
        if not self._may_need_both(request):
            backend.learn(request, report, progress)
            return
        request = replace(request, inputs=list(_with_pipes_read(request, report)))
        backend.learn(self._part_for(backend, request), report, progress)
        rest = replace(request, documents=(), estimate=False, ask_model=request.ask_model and not request.estimate)
        with closing(self.open_other()) as other:
            other.learn(self._part_for(other, rest), report, progress)
        report.skipped[:] = dict.fromkeys(report.skipped)

    def _part_for(self, backend: Backend, request: LearnRequest) -> LearnRequest:
        """Restrict a request to the projects that belong on this backend."""
        only = ProjectFilter(self.login, is_shared=bool(backend.server))
        return replace(request, labels=replace(request.labels, only=only))

    def _may_need_both(self, request: LearnRequest) -> bool:
        """Return whether a request may include runs of a project that uses the other backend."""
        if self.login.shares_all and not self.login.private:
            return False
        named = {given.project for given in request.inputs if isinstance(given, Run)} - {"", self.project}
        has_logs = request.git is not None or not all(isinstance(given, Run) for given in request.inputs)
        return bool(named) or (has_logs and not request.labels.moves_logs)


def _with_pipes_read(request: LearnRequest, report: Report) -> Iterator[Input]:
    """Yield the inputs with each pipe replaced by its runs.

    Both backends read the inputs, and a pipe can be read only once.
    """
    from hardwon.flows.learning.read_logs import LogReader
    from hardwon.traces import Log

    for given in request.inputs:
        if isinstance(given, Run | Log) or not (os.fspath(given) == "-" or Path(given).is_fifo()):
            yield given
        else:
            runs = LogReader(report.skipped).runs(Log(None if os.fspath(given) == "-" else Path(given)))
            yield from (replace(run, project="") if request.labels.moves_logs else run for run in runs)
