"""The ids of projects that were merged into others."""

from collections.abc import Callable

from hardwon.core.caller import Role
from hardwon.store.transaction_part import TransactionPart


class ProjectMerges(TransactionPart):
    def add(self, old: str, new: str) -> None:
        """`new` is a present id from now on, and all that led to `old` leads straight to it."""
        organization = self._caller.organization
        for project in (old, new):
            self._caller.require(Role.ADMIN, project)
        self._db.execute(
            "DELETE FROM merged_projects WHERE organization = ? AND old IN (?, ?)", (organization, old, new)
        )
        self._db.execute(
            "UPDATE merged_projects SET new = ? WHERE organization = ? AND new = ?", (new, organization, old)
        )
        self._db.execute("INSERT INTO merged_projects VALUES (?, ?, ?)", (organization, old, new))

    def remove(self, project: str) -> None:
        """Its former ids lead nowhere any more."""
        self._caller.require(Role.ADMIN, project)
        query = "DELETE FROM merged_projects WHERE organization = ? AND new = ?"
        self._db.execute(query, (self._caller.organization, project))

    def current(self, project: str) -> str:
        """The id that a project goes by now."""
        query = "SELECT new FROM merged_projects WHERE organization = ? AND old = ?"
        row = self._db.execute(query, (self._caller.organization, project)).fetchone()
        return str(row[0]) if row and self._caller.may_enter(row[0]) else project

    def names(self, project: str) -> list[str]:
        """A project's id, and then its former ones. Ids and marks are hashes of the name of their day."""
        query = "SELECT old FROM merged_projects WHERE organization = ? AND new = ? ORDER BY old"
        return [project, *(old for (old,) in self._db.execute(query, (self._caller.organization, project)))]

    def id_in(self, project: str, id_under: Callable[[str], str], is_taken: Callable[[str], object]) -> str:
        """An id that depends on a project's name: one from before a merge, if that is in use."""
        present, *former = map(id_under, self.names(project))
        return next(filter(is_taken, (present, *former)), present) if former else present

    def all(self) -> dict[str, str]:
        query = "SELECT old, new FROM merged_projects WHERE organization = ? ORDER BY old"
        rows = self._db.execute(query, (self._caller.organization,))
        return {old: new for old, new in rows if self._caller.may_enter(new)}
