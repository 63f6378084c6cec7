"""The projects whose records wait for a reviewer."""

from hardwon.core.caller import Role
from hardwon.store.part import Part


class Reviewed(Part):
    def __contains__(self, project: str) -> bool:
        query = "SELECT 1 FROM reviewed_projects WHERE organization = ? AND project = ?"
        return self._db.execute(query, (self._caller.organization, project)).fetchone() is not None

    def add(self, project: str) -> None:
        self._caller.require(Role.ADMIN, project)
        self._db.execute(
            "INSERT INTO reviewed_projects VALUES (?, ?) ON CONFLICT DO NOTHING", (self._caller.organization, project)
        )

    def remove(self, project: str) -> None:
        """The id may be a former one, to which no token gives access."""
        self._caller.require(Role.ADMIN)
        self._db.execute(
            "DELETE FROM reviewed_projects WHERE organization = ? AND project = ?", (self._caller.organization, project)
        )
