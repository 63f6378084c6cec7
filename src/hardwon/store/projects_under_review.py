"""Storage for the list of projects whose records require review."""

from functools import cached_property

from hardwon.core.caller import Role
from hardwon.store.transaction_part import TransactionPart


class ProjectsUnderReview(TransactionPart):
    @cached_property
    def projects(self) -> set[str]:
        """The projects that require review. It is cached, since the gate checks it for every record."""
        query = "SELECT project FROM reviewed_projects WHERE organization = ?"
        return {project for (project,) in self._db.execute(query, (self._caller.organization,))}

    def add(self, project: str) -> None:
        self._caller.require(Role.ADMIN, project)
        self._db.execute(
            "INSERT INTO reviewed_projects VALUES (?, ?) ON CONFLICT DO NOTHING", (self._caller.organization, project)
        )
        self.projects.add(project)

    def remove(self, project: str) -> None:
        """Stop requiring review in a project.

        Access to the project is not checked, since the id may be a former one, to which no token gives access.
        """
        self._caller.require(Role.ADMIN)
        self._db.execute(
            "DELETE FROM reviewed_projects WHERE organization = ? AND project = ?", (self._caller.organization, project)
        )
        self.projects.discard(project)
