"""Storage for testimony: the statements that support or contradict each note, and who made them."""

from collections.abc import Iterable
from datetime import datetime

from hardwon.core.note_events import Testimony
from hardwon.core.record import Source
from hardwon.store.transaction_part import EACH, Row, TransactionPart, each, to_text


class TestimonyTable(TransactionPart):
    def put(self, record: str, testimony: Testimony) -> None:
        """Add testimony on a note, replacing any with the same id: the same statement made in the same place."""
        self._require_lock_on_record(record)
        self._db.execute("DELETE FROM testimony WHERE record = ? AND id = ?", (record, testimony.id))
        self._db.execute(
            "INSERT INTO testimony VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                record,
                testimony.id,
                testimony.text,
                testimony.source.kind,
                testimony.source.reference,
                testimony.user,
                testimony.witness,
                testimony.run or None,
                testimony.confidence,
                testimony.agrees,
                to_text(testimony.time),
            ),
        )

    def on(self, record: str) -> list[Testimony]:
        """Return the testimony on a note, oldest first."""
        rows = self._db.execute("SELECT * FROM testimony WHERE record = ? ORDER BY time, id", (record,))
        return [_testimony_from_row(row) for row in rows]

    def record_with(self, testimony: str) -> str | None:
        """Return the id of the note that the testimony with this id supports, if there is one."""
        row = self._db.execute("SELECT record FROM testimony WHERE id = ? AND agrees", (testimony,)).fetchone()
        return row and str(row["record"])

    def records_saying(self, text: str) -> list[str]:
        """Return the ids of the notes that have testimony with exactly this text."""
        return [record for (record,) in self._db.execute("SELECT record FROM testimony WHERE text = ?", (text,))]

    def given(self, *, runs: Iterable[str] = (), user: str = "", reference: str = "") -> list[tuple[str, Testimony]]:
        """Return the testimony from some runs, from a user or from a document, each with its note's id."""
        rows = self._db.execute(
            "SELECT testimony.* FROM testimony JOIN records ON records.id = record WHERE organization = ?"
            f" AND (run IN {EACH} OR user_name = ? OR (reference = ? AND reference != ''))",
            (self._caller.organization, each(runs), user, reference),
        )
        return [(row["record"], _testimony_from_row(row)) for row in rows]

    def withdraw(self, testimonies: Iterable[str]) -> set[str]:
        """Delete testimony by id. Return the ids of the notes that it supported or contradicted."""
        ids = each(testimonies)
        self._require_lock_on_records(f"id IN (SELECT record FROM testimony WHERE testimony.id IN {EACH})", ids)
        rows = self._db.execute(f"DELETE FROM testimony WHERE id IN {EACH} RETURNING record", (ids,))
        return {record for (record,) in rows}


def _testimony_from_row(row: Row) -> Testimony:
    return Testimony(
        id=row["id"],
        text=row["text"],
        source=Source(row["source"], row["reference"]),
        user=row["user_name"],
        witness=row["witness"],
        run=row["run"] or "",
        confidence=row["confidence"],
        agrees=bool(row["agrees"]),
        time=datetime.fromisoformat(row["time"]),
    )
