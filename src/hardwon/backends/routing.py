"""Learning on a machine that is logged in: each run goes to the team or stays here, by its project."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hardwon.backends.local import Intake, Keeper
from hardwon.core.login import Login
from hardwon.core.run import Run
from hardwon.flows.context import Context

if TYPE_CHECKING:
    from hardwon.core.progress import Progress
    from hardwon.flows.learning.ingest import Input, Report


@dataclass(frozen=True, slots=True)
class Side:
    """The projects that are shared, or those that are not."""

    login: Login
    is_shared: bool

    def __contains__(self, project: object) -> bool:
        return self.login.shares(str(project)) == self.is_shared

    def __str__(self) -> str:
        """Part of a log's stamp, so that the log is read again once its projects have changed sides."""
        return str((self.is_shared, self.login.shares_all, sorted(self.login.shared), sorted(self.login.private)))


class Divided(Keeper):
    """The keeper of one side. It opens the `other` only for runs that may belong there."""

    def __init__(self, context: Context, login: Login, project: str, other: Callable[[], Divided]) -> None:
        super().__init__(context)
        self._login, self._opened_on, self._other = login, project, other

    def learn(self, intake: Intake, report: Report, progress: Progress) -> None:
        if not self._may_straddle(intake):
            self.take(intake, report, progress)
            return
        intake = replace(intake, inputs=list(_readable_twice(intake, report)))
        self.take(self._own_part(intake), report, progress)
        rest = replace(intake, documents=(), estimate=False, ask_model=intake.ask_model and not intake.estimate)
        with closing(self._other()) as other:
            other.take(other._own_part(rest), report, progress)
        report.skipped[:] = dict.fromkeys(report.skipped)

    def take(self, intake: Intake, report: Report, progress: Progress) -> None:
        """Learns on this side."""
        super().learn(intake, report, progress)

    def _own_part(self, intake: Intake) -> Intake:
        return replace(intake, labels=replace(intake.labels, only=Side(self._login, bool(self.server))))

    def _may_straddle(self, intake: Intake) -> bool:
        if self._login.shares_all and not self._login.private:
            return False
        named = {given.project for given in intake.inputs if isinstance(given, Run)} - {"", self._opened_on}
        has_logs = intake.git is not None or not all(isinstance(given, Run) for given in intake.inputs)
        return bool(named) or (has_logs and not intake.labels.moves_logs)


def _readable_twice(intake: Intake, report: Report) -> Iterator[Input]:
    """Each side reads the inputs for itself, which a pipe does not allow."""
    from hardwon.flows.learning.reading import Reader
    from hardwon.traces import Log

    for given in intake.inputs:
        if isinstance(given, Run | Log) or not (os.fspath(given) == "-" or Path(given).is_fifo()):
            yield given
        else:
            runs = Reader(report.skipped).runs(Log(None if os.fspath(given) == "-" else Path(given)))
            yield from (replace(run, project="") if intake.labels.moves_logs else run for run in runs)
