"""The projects whose records wait for a reviewer."""

from functools import cached_property

from hardwon.core.caller import Role
from hardwon.store.transaction_part import TransactionPart


class ProjectsUnderReview(TransactionPart):
    @cached_property
    def projects(self) -> set[str]:
        """Read once, since the gate asks for every record."""
        query = "SELECT project FROM reviewed_projects WHERE organization = ?"
        return {project for (project,) in self._db.execute(query, (self._caller.organization,))}

    def add(self, project: str) -> None:
        self._caller.require(Role.ADMIN, project)
        self._db.execute(
            "INSERT INTO reviewed_projects VALUES (?, ?) ON CONFLICT DO NOTHING", (self._caller.organization, project)
        )
        self.projects.add(project)

    def remove(self, project: str) -> None:
        """The id may be a former one, to which no token gives access."""
        self._caller.require(Role.ADMIN)
        self._db.execute(
            "DELETE FROM reviewed_projects WHERE organization = ? AND project = ?", (self._caller.organization, project)
        )
        self.projects.discard(project)
