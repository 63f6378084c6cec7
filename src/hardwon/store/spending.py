"""The ledger of what calls to models have cost."""

from datetime import date

from hardwon.core.caller import Role
from hardwon.core.model_spending import Spending, Usage
from hardwon.store.connection import side_write_lock
from hardwon.store.transaction_part import TransactionPart


class SpendingLedger(TransactionPart):
    """Usage totals, with one row for each day, user, project, model and purpose."""

    def add(self, entry: Spending) -> None:
        """Add an entry's usage to the totals of its row."""
        self._put(entry, "spending.{0} + excluded.{0}")

    def restore(self, entry: Spending) -> None:
        """Import a row from an export. The larger of each total is kept, so importing twice does not count twice."""
        self._db.acquire_lock(side_write_lock(self._caller.organization))
        self._put(entry, "CASE WHEN spending.{0} > excluded.{0} THEN spending.{0} ELSE excluded.{0} END")

    def entries(self, since: date | None = None) -> list[Spending]:
        """Return the caller's entries, or every user's for an administrator."""
        rows = self._db.execute(
            "SELECT * FROM spending WHERE organization = ? AND day >= ? AND (? OR user_name = ?)"
            " ORDER BY day, user_name, project, model, purpose",
            (self._caller.organization, str(since or ""), self._caller.role is Role.ADMIN, self._caller.user),
        )
        return [
            Spending(
                date.fromisoformat(row["day"]),
                row["user_name"],
                row["project"],
                row["model"],
                row["purpose"],
                Usage(*(row[name] for name in Usage._fields)),
            )
            for row in rows
            if self._caller.may_enter(row["project"])
        ]

    def remove(self, *, project: str = "", user: str = "") -> None:
        self._caller.require(Role.WRITER if user == self._caller.user and not project else Role.ADMIN)
        self._db.acquire_lock(side_write_lock(self._caller.organization))
        self._db.execute(
            "DELETE FROM spending WHERE organization = ? AND (project = ? OR user_name = ?)",
            (self._caller.organization, project or None, user or None),
        )

    def _put(self, entry: Spending, combined: str) -> None:
        """Insert an entry. If its row exists, set each total to the SQL `combined`, in which `{0}` is the column."""
        self._caller.require(Role.READER if entry.user == self._caller.user else Role.ADMIN)
        updates = ", ".join(f"{name} = {combined.format(name)}" for name in Usage._fields)
        self._db.execute(
            "INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            f" ON CONFLICT (organization, day, user_name, project, model, purpose) DO UPDATE SET {updates}",
            (self._caller.organization, str(entry.day), *entry[1:-1], *entry.usage),
        )
