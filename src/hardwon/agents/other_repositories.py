"""Runs that worked in another repository than the one in which their conversation began."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hardwon.core.login import Login
from hardwon.core.settings import Settings
from hardwon.memory import Memory
from hardwon.traces import Skipped
from hardwon.traces.project_log import ProjectLog


class RepositoryVisit(NamedTuple):
    project: str
    checkout: Path
    logs: list[ProjectLog]
    is_shared: bool


def visits_in(home: Path, learned: Sequence[ProjectLog]) -> Iterator[RepositoryVisit]:
    """What was left out when these logs were learned, but for projects in which the hooks are turned off."""
    settings, login = Settings.load(home), Login.load(str(home.absolute()))
    for project, checkout in {name: top for log in learned for name, top in log.elsewhere.items()}.items():
        if not settings.for_project(project).disable:
            logs = [log.part_of(project) for log in learned if project in log.elsewhere]
            yield RepositoryVisit(project, checkout, logs, bool(login and login.shares(project)))


def learn_past_visits(home: Path, learned: Sequence[ProjectLog]) -> list[Skipped]:
    """On this machine alone: to send a project's past to a team takes an `init` in that project."""
    skipped = []
    for visit in visits_in(home, learned):
        if not visit.is_shared:
            with Memory.open(home, project=visit.project, checkout=visit.checkout, use_login=False) as memory:
                skipped += memory.learn(visit.logs, ask_model=False).skipped
    return skipped
