"""The audit log: who changed what, when and why.

An entry remains after its record is deleted, but the record's text is removed from it.
"""

import json
from collections.abc import Callable, Iterable
from datetime import datetime

from hardwon.core.caller import Role
from hardwon.core.record import Change
from hardwon.store.records import RecordTable
from hardwon.store.transaction_part import EACH, Row, TransactionPart, each, to_json, to_text


class AuditLog(TransactionPart):
    """The organization's changes. Each has a subject, which is usually the id of a record or a run."""

    def add(self, change: Change) -> None:
        """Add an entry, unless it is already in the log."""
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
        """Return a subject's entries, oldest first. This does not check that the caller may see the subject."""
        return self._select("subject = ?", subject)

    def entries(self) -> list[Change]:
        """Return the entries that the caller may see, oldest first.

        An administrator sees every user's entries, and other callers only their own. An entry is hidden if its subject
        is.
        """
        caller = self._caller
        entries = self._select("(? OR user_name = ?)", caller.role is Role.ADMIN, caller.user)
        if caller.oversees_all:
            return entries
        subjects = each({entry.subject for entry in entries})
        records = {record for (record,) in self._db.execute(f"SELECT id FROM records WHERE id IN {EACH}", (subjects,))}
        runs = dict(map(tuple, self._db.execute(f"SELECT id, project FROM runs WHERE id IN {EACH}", (subjects,))))
        visible = {record.id for record in RecordTable(self._db, caller).get(records)}
        visible |= {run for run, project in runs.items() if caller.may_enter(project)}
        # The scope of a deleted subject is unknown, so only the author of such an entry may see it.
        return [
            entry
            for entry in entries
            if entry.subject in visible
            or (entry.user == caller.user and entry.subject not in records and entry.subject not in runs)
        ]

    def last_among(self, actions: Iterable[str]) -> dict[str, str]:
        """Map each subject to the most recent of `actions` that was applied to it."""
        query = f"SELECT subject, action FROM audit WHERE action IN {EACH} AND organization = ? ORDER BY time, entry"
        return dict(map(tuple, self._db.execute(query, (each(actions), self._caller.organization))))

    def drop_text(self, subjects: Iterable[str]) -> None:
        """Remove the content, artifacts and cues of records from the entries about these subjects."""
        rows = self._db.execute(
            f"SELECT entry, before, after FROM audit WHERE subject IN {EACH} AND organization = ?",
            (each(subjects), self._caller.organization),
        )
        stripped = [(_without_text(before), _without_text(after), entry) for entry, before, after in rows.fetchall()]
        self._db.executemany("UPDATE audit SET before = ?, after = ? WHERE entry = ?", stripped)

    def reword(self, rewrite: Callable[[str], str]) -> None:
        """Apply `rewrite` to the reason of each entry.

        Callers below the reviewer role change only their own entries. Otherwise a writer could erase a reviewer's
        reason by asking to forget its words.
        """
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
        return [_change_from_row(row) for row in rows]


def _without_text(state: str) -> str:
    return to_json(
        {name: value for name, value in json.loads(state).items() if name not in ("content", "artifacts", "cues")}
    )


def _change_from_row(row: Row) -> Change:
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
