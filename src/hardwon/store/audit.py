"""Who changed what, when and why. An entry outlives its record, but not the record's text."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime

from hardwon.core.caller import Role
from hardwon.core.record import Change
from hardwon.store.records import RecordTable
from hardwon.store.transaction_part import EACH, Row, TransactionPart, each, to_json, to_text


class AuditLog(TransactionPart):
    def add(self, change: Change) -> None:
        """An entry that is there already is not added again."""
        self._db.execute(
            "INSERT INTO audit (organization, subject, time, user_name, action, reason, before, after, is_automatic)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            (
                self._caller.organization,
                change.subject,
                to_text(change.time),
                change.user,
                change.action,
                change.reason,
                to_json(change.before),
                to_json(change.after),
                change.is_automatic,
            ),
        )

    def of(self, subject: str) -> list[Change]:
        """The history of a record that the caller has been given."""
        return self._select("subject = ?", subject)

    def entries(self) -> list[Change]:
        """An administrator sees everybody's; others their own. An entry is no more open than its subject."""
        caller = self._caller
        entries = self._select("(? OR user_name = ?)", caller.role is Role.ADMIN, caller.user)
        if caller.oversees_all:
            return entries
        subjects = each({entry.subject for entry in entries})
        records = {record for (record,) in self._db.execute(f"SELECT id FROM records WHERE id IN {EACH}", (subjects,))}
        runs = dict(map(tuple, self._db.execute(f"SELECT id, project FROM runs WHERE id IN {EACH}", (subjects,))))
        reached = {record.id for record in RecordTable(self._db, caller).get(records)}
        reached |= {run for run, project in runs.items() if caller.may_enter(project)}
        # Nothing tells any more where a subject that is gone belonged, so its entries are their author's alone.
        return [
            entry
            for entry in entries
            if entry.subject in reached
            or (entry.user == caller.user and entry.subject not in records and entry.subject not in runs)
        ]

    def last_among(self, actions: Iterable[str]) -> dict[str, str]:
        """Which of some actions each subject met last."""
        query = f"SELECT subject, action FROM audit WHERE action IN {EACH} AND organization = ? ORDER BY time, entry"
        return dict(map(tuple, self._db.execute(query, (each(actions), self._caller.organization))))

    def drop_text(self, subjects: Iterable[str]) -> None:
        rows = self._db.execute(
            f"SELECT entry, before, after FROM audit WHERE subject IN {EACH} AND organization = ?",
            (each(subjects), self._caller.organization),
        )
        bare = [(_without_text(before), _without_text(after), entry) for entry, before, after in rows.fetchall()]
        self._db.executemany("UPDATE audit SET before = ?, after = ? WHERE entry = ?", bare)

    def reword(self, rewrite: Callable[[str], str]) -> None:
        """Applies a function to every reason. A writer could else blot out a reviewer's, by forgetting its words."""
        caller = self._caller
        rows = self._db.execute(
            "SELECT entry, reason FROM audit WHERE organization = ? AND (? OR user_name = ?)",
            (caller.organization, caller.is_at_least(Role.REVIEWER), caller.user),
        )
        changed = [(new, entry) for entry, old in rows.fetchall() if (new := rewrite(old)) != old]
        self._db.executemany("UPDATE audit SET reason = ? WHERE entry = ?", changed)

    def anonymise(self, user: str, replacement: str) -> None:
        self._db.execute(
            "UPDATE audit SET user_name = ? WHERE user_name = ? AND organization = ?",
            (replacement, user, self._caller.organization),
        )

    def _select(self, condition: str, *values: object) -> list[Change]:
        rows = self._db.execute(
            f"SELECT * FROM audit WHERE {condition} AND organization = ? ORDER BY time, entry",
            (*values, self._caller.organization),
        )
        return [_change(row) for row in rows]


def _without_text(state: str) -> str:
    return to_json(
        {name: value for name, value in json.loads(state).items() if name not in ("content", "artifacts", "cues")}
    )


def _change(row: Row) -> Change:
    return Change(
        subject=row["subject"],
        time=datetime.fromisoformat(row["time"]),
        user=row["user_name"],
        action=row["action"],
        reason=row["reason"],
        before=json.loads(row["before"]),
        after=json.loads(row["after"]),
        is_automatic=bool(row["is_automatic"]),
    )
