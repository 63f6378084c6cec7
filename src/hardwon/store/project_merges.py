"""Map the former ids of merged projects to their current ids."""

from collections.abc import Callable

from hardwon.core.caller import Role
from hardwon.store.transaction_part import TransactionPart


class ProjectMerges(TransactionPart):
    def add(self, old: str, new: str) -> None:
        """Record that `old` was merged into `new`.

        `new` becomes a current id, and every id that mapped to `old` now maps directly to `new`.
        """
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
        """Delete the mappings from a project's former ids."""
        self._caller.require(Role.ADMIN, project)
        query = "DELETE FROM merged_projects WHERE organization = ? AND new = ?"
        self._db.execute(query, (self._caller.organization, project))

    def current(self, project: str) -> str:
        """Return a project's current id, which is `project` itself unless it was merged into another."""
        query = "SELECT new FROM merged_projects WHERE organization = ? AND old = ?"
        row = self._db.execute(query, (self._caller.organization, project)).fetchone()
        return str(row[0]) if row and self._caller.may_enter(row[0]) else project

    def names(self, project: str) -> list[str]:
        """Return a project's id, followed by its former ids.

        Ids and tombstones are hashes of the id that the project had when they were made, so look-ups need all of them.
        """
        query = "SELECT old FROM merged_projects WHERE organization = ? AND new = ? ORDER BY old"
        return [project, *(old for (old,) in self._db.execute(query, (self._caller.organization, project)))]

    def id_in(self, project: str, id_under: Callable[[str], str], is_taken: Callable[[str], object]) -> str:
        """Return an id that is derived from a project's id, reusing one from before a merge if it is in use.

        `id_under` derives the id from a project's id, and `is_taken` says whether an id is in use.
        """
        present, *former = map(id_under, self.names(project))
        return next(filter(is_taken, (present, *former)), present) if former else present

    def all(self) -> dict[str, str]:
        """Return the map from former ids to current ids, for the projects that the caller may access."""
        query = "SELECT old, new FROM merged_projects WHERE organization = ? ORDER BY old"
        rows = self._db.execute(query, (self._caller.organization,))
        return {old: new for old, new in rows if self._caller.may_enter(new)}
