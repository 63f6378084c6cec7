"""Reports that records helped or were wrong. Each goes with its record, and with the run that showed it."""

from collections.abc import Callable, Iterable
from datetime import datetime

from hardwon.core.caller import Role
from hardwon.core.feedback import Feedback
from hardwon.core.record import Scope, SourceKind
from hardwon.store.transaction_part import EACH, Row, TransactionPart, each, to_text

_OURS = "EXISTS (SELECT 1 FROM records WHERE records.id = feedback.record AND organization = ?)"
# For each record, of those that no run bounds. Only the last few decide anything.
_MOST_KEPT = 100


class FeedbackTable(TransactionPart):
    def put(self, feedback: Feedback) -> None:
        """Replaces what the same witness said earlier."""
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
            {"record": feedback.record, "most": _MOST_KEPT},
        )

    def on(self, record: str) -> list[Feedback]:
        """Of a record that the caller has been given, the oldest first."""
        return self._select("record = ?", record)

    def in_project(self, project: str) -> list[Feedback]:
        if not self._caller.may_enter(project):
            return []
        return self._select("record IN (SELECT id FROM records WHERE space = ?)", self._space(Scope.PROJECT, project))

    def given_by(self, user: str) -> list[Feedback]:
        return self._select("user_name = ?", user)

    def withdraw(self, *, runs: Iterable[str] = (), user: str = "") -> set[str]:
        """Removes what some runs showed, or a user said. Returns the ids of the records that it was about."""
        chosen = f"FROM feedback WHERE (run IN {EACH} OR user_name = ?) AND {_OURS}"
        values = each(runs), user, self._caller.organization
        self._require_lock_on_records(f"id IN (SELECT record {chosen})", *values)
        rows = self._db.execute(f"DELETE {chosen} RETURNING record", values)
        return {record for (record,) in rows}

    def reword(self, rewrite: Callable[[str], str]) -> None:
        """Applies a function to every reason. A writer reaches only their own, as in the audit."""
        caller = self._caller
        reach = (caller.is_at_least(Role.REVIEWER), caller.user)
        changed = [
            (new, old.record, old.witness)
            for old in self._select("reason != '' AND (? OR user_name = ?)", *reach)
            if (new := rewrite(old.reason)) != old.reason
        ]
        self._db.executemany("UPDATE feedback SET reason = ? WHERE record = ? AND witness = ?", changed)

    def _select(self, condition: str, *values: object) -> list[Feedback]:
        rows = self._db.execute(
            f"SELECT * FROM feedback WHERE {condition} AND {_OURS} ORDER BY time, witness",
            (*values, self._caller.organization),
        )
        return [_feedback(row) for row in rows]


def _feedback(row: Row) -> Feedback:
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
