"""Find and learn runs that worked in a different repository from the one in which their conversation began."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.memory import Memory
from hardwon.traces import Skipped
from hardwon.traces.project_log import ProjectLog


class RepositoryVisit(NamedTuple):
    """The parts of some logs that worked in another repository, with that repository's project."""

    project: str
    checkout: Path
    logs: list[ProjectLog]
    is_shared: bool


def visits_in(home: Path, learned: Sequence[ProjectLog]) -> Iterator[RepositoryVisit]:
    """Yield the parts of learned logs that belong to other projects, except those whose hooks are turned off."""
    settings, login = Settings.load(home), Login.load(str(home.absolute()))
    for project, checkout in {name: top for log in learned for name, top in log.elsewhere.items()}.items():
        if not settings.for_project(project).disable:
            logs = [log.part_of(project) for log in learned if project in log.elsewhere]
            yield RepositoryVisit(project, checkout, logs, bool(login and login.shares(project)))


def learn_past_visits(home: Path, learned: Sequence[ProjectLog]) -> list[Skipped]:
    """Learn those parts into the local store, and return what was skipped.

    Shared projects are left out: sending a project's past to a team requires `init` in that project.
    """
    skipped = []
    for visit in visits_in(home, learned):
        if not visit.is_shared:
            with Memory.open(home, project=visit.project, checkout=visit.checkout, use_login=False) as memory:
                skipped += memory.learn(visit.logs, ask_model=False).skipped
    return skipped
