"""Filter a log down to the runs of one project."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from hardwon.core import project_id
from hardwon.core.run import Run
from hardwon.traces.decompression import Warn
from hardwon.traces.incremental_reading import IncrementalReader
from hardwon.traces.log_discovery import find_logs
from hardwon.traces.log_file import Log


class ProjectLog(Log):
    """A view of a log that yields only one project's runs.

    If the conversation began in the project (`began_here`), that is every run except those that worked in another
    repository on this machine.
    """

    def __init__(self, log: Log, project: str, *, began_here: bool) -> None:
        super().__init__(log.path)
        self._log, self._project, self._began_here = log, project, began_here
        self.part = "" if began_here else project
        self.elsewhere: dict[str, Path] = {}
        """The projects of the runs that have been left out so far, each mapped to its checkout."""

    def part_of(self, project: str) -> "ProjectLog":
        """Return a view of the same log for another project."""
        return ProjectLog(self._log, project, began_here=False)

    def stamp(self) -> str | None:
        return self._log.stamp()

    def runs(self, warn: Warn, incremental: IncrementalReader | None = None) -> Iterator[Run]:
        for run in self._log.runs(warn, incremental):
            checkout = project_id.checkout_root(Path(run.cwd)) if run.cwd and run.project != self._project else None
            project = project_id.from_folder(checkout) if checkout else run.project
            if project == self._project or (self._began_here and not checkout):
                yield run
            elif checkout:
                self.elsewhere[project] = checkout


def parts_of(paths: Iterable[Path], project: str, *, began_here: bool) -> list[ProjectLog]:
    """Return a project's view of each log in these paths. Unreadable paths are kept, so that learning reports why."""
    logs = (log if isinstance(log, Log) else Log(Path(log.path)) for log in find_logs(paths))
    return [ProjectLog(log, project, began_here=began_here) for log in logs]
