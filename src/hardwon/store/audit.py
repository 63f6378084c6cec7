"""Who changed what, when and why. An entry outlives its record, but not the record's text."""

import json
from collections.abc import Callable, Iterable
from datetime import datetime

from hardwon.core.caller import Role
from hardwon.core.record import Change
from hardwon.store.part import EACH, Part, Row, each, to_json, to_text


class Audit(Part):
    def add(self, change: Change) -> None:
        """An entry that is there already is not added again."""
        self._db.execute(
            "INSERT INTO audit (organization, subject, time, user_name, action, reason, before, after)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            (
                self._caller.organization,
                change.subject,
                to_text(change.time),
                change.user,
                change.action,
                change.reason,
                to_json(change.before),
                to_json(change.after),
            ),
        )

    def of(self, subject: str) -> list[Change]:
        """The history of a record that the caller has been given."""
        return self._select("subject = ?", subject)

    def entries(self) -> list[Change]:
        """An administrator sees everybody's; others their own."""
        return self._select("(? OR user_name = ?)", self._caller.role is Role.ADMIN, self._caller.user)

    def drop_text(self, subjects: Iterable[str]) -> None:
        rows = self._db.execute(
            f"SELECT entry, before, after FROM audit WHERE subject IN {EACH} AND organization = ?",
            (each(subjects), self._caller.organization),
        )
        bare = [(_without_text(before), _without_text(after), entry) for entry, before, after in rows.fetchall()]
        self._db.executemany("UPDATE audit SET before = ?, after = ? WHERE entry = ?", bare)

    def reword(self, rewrite: Callable[[str], str]) -> None:
        """Applies a function to every reason."""
        rows = self._db.execute("SELECT entry, reason FROM audit WHERE organization = ?", (self._caller.organization,))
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
    return to_json({name: value for name, value in json.loads(state).items() if name not in ("content", "artifacts")})


def _change(row: Row) -> Change:
    return Change(
        subject=row["subject"],
        time=datetime.fromisoformat(row["time"]),
        user=row["user_name"],
        action=row["action"],
        reason=row["reason"],
        before=json.loads(row["before"]),
        after=json.loads(row["after"]),
    )
