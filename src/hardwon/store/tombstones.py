"""Storage for tombstones, which keep what was forgotten from being learned again.

A tombstone's mark is a hash, and holds no text.
"""

from collections.abc import Iterable

from hardwon.store.transaction_part import EACH, TransactionPart, each


class Tombstones(TransactionPart):
    def add(self, marks: Iterable[str]) -> int:
        """Add tombstones, and return how many are new."""
        self._require_organization_lock()
        rows = [(self._caller.organization, mark) for mark in marks]
        added = self._db.executemany("INSERT INTO forgotten VALUES (?, ?) ON CONFLICT DO NOTHING", rows)
        return max(added.rowcount, 0)

    def lift(self, mark: str) -> None:
        """Remove a tombstone if it exists, so that what it stands for can be stored again."""
        if mark in self:
            self._require_organization_lock()
            query = "DELETE FROM forgotten WHERE organization = ? AND mark = ?"
            self._db.execute(query, (self._caller.organization, mark))

    def among(self, marks: Iterable[str]) -> set[str]:
        """Return the marks among `marks` that have a tombstone."""
        rows = self._db.execute(
            f"SELECT mark FROM forgotten WHERE organization = ? AND mark IN {EACH}",
            (self._caller.organization, each(marks)),
        )
        return {mark for (mark,) in rows}

    def __contains__(self, mark: str) -> bool:
        return bool(self.among([mark]))

    def exist(self) -> bool:
        """Return whether the organization has any tombstone."""
        query = "SELECT 1 FROM forgotten WHERE organization = ? LIMIT 1"
        return self._db.execute(query, (self._caller.organization,)).fetchone() is not None

    def marks(self) -> list[str]:
        query = "SELECT mark FROM forgotten WHERE organization = ? ORDER BY mark"
        return [mark for (mark,) in self._db.execute(query, (self._caller.organization,))]
