"""Storage for reports that a record helped or was wrong.

A report is deleted with its record, and with the run that it came from.
"""

from collections.abc import Callable, Iterable
from datetime import datetime

from hardwon.core.caller import Role
from hardwon.core.feedback import Feedback
from hardwon.core.record import SourceKind
from hardwon.store.transaction_part import EACH, Row, TransactionPart, each, to_text

_IN_ORGANIZATION = "EXISTS (SELECT 1 FROM records WHERE records.id = feedback.record AND organization = ?)"
# The most reports without a run to keep for each record; nothing else limits them. Only the last few affect a record.
_MAX_REPORTS_WITHOUT_RUN = 100


class FeedbackTable(TransactionPart):
    def put(self, feedback: Feedback) -> None:
        """Store a report, replacing an earlier one from the same witness on the same record."""
        self._require_lock_on_record(feedback.record)
        self._db.execute(
            "INSERT INTO feedback VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (record, witness) DO UPDATE SET"
            " helped = excluded.helped, source = excluded.source, reason = excluded.reason,"
            " user_name = excluded.user_name, run = excluded.run, time = excluded.time"
            " WHERE excluded.time >= feedback.time",
            (
                feedback.record,
                feedback.witness,
                feedback.helped,
                feedback.source,
                feedback.reason,
                feedback.user,
                feedback.run or None,
                to_text(feedback.time),
            ),
        )
        self._db.execute(
            "DELETE FROM feedback WHERE record = :record AND run IS NULL AND witness NOT IN"
            " (SELECT witness FROM feedback WHERE record = :record AND run IS NULL ORDER BY time DESC LIMIT :most)",
            {"record": feedback.record, "most": _MAX_REPORTS_WITHOUT_RUN},
        )

    def on(self, record: str) -> list[Feedback]:
        """Return the reports on a record, oldest first. This does not check that the caller may see the record."""
        return self._select("record = ?", record)

    def given_by(self, user: str) -> list[Feedback]:
        return self._select("user_name = ?", user)

    def withdraw(self, *, runs: Iterable[str] = (), user: str = "") -> set[str]:
        """Delete the reports from some runs or from a user. Return the ids of the records that they were about."""
        chosen = f"FROM feedback WHERE (run IN {EACH} OR user_name = ?) AND {_IN_ORGANIZATION}"
        values = each(runs), user, self._caller.organization
        self._require_lock_on_records(f"id IN (SELECT record {chosen})", *values)
        rows = self._db.execute(f"DELETE {chosen} RETURNING record", values)
        return {record for (record,) in rows}

    def reword(self, rewrite: Callable[[str], str]) -> None:
        """Apply `rewrite` to each report's reason. As in `AuditLog.reword`, a writer changes only their own."""
        caller = self._caller
        access_values = (caller.is_at_least(Role.REVIEWER), caller.user)
        changed = [
            (new, old.record, old.witness)
            for old in self._select("reason != '' AND (? OR user_name = ?)", *access_values)
            if (new := rewrite(old.reason)) != old.reason
        ]
        self._db.executemany("UPDATE feedback SET reason = ? WHERE record = ? AND witness = ?", changed)

    def _select(self, condition: str, *values: object) -> list[Feedback]:
        rows = self._db.execute(
            f"SELECT * FROM feedback WHERE {condition} AND {_IN_ORGANIZATION} ORDER BY time, witness",
            (*values, self._caller.organization),
        )
        return [_feedback_from_row(row) for row in rows]


def _feedback_from_row(row: Row) -> Feedback:
    return Feedback(
        record=row["record"],
        witness=row["witness"],
        helped=bool(row["helped"]),
        source=SourceKind(row["source"]),
        reason=row["reason"],
        user=row["user_name"],
        run=row["run"] or "",
        time=datetime.fromisoformat(row["time"]),
    )
