"""Who said what a note says, or said otherwise."""

from collections.abc import Iterable
from datetime import datetime

from hardwon.core.note_events import Testimony
from hardwon.core.record import Source
from hardwon.store.transaction_part import EACH, Row, TransactionPart, each, to_text


class TestimonyTable(TransactionPart):
    def put(self, record: str, testimony: Testimony) -> None:
        """Saying the same thing again in the same place replaces what was said."""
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
        rows = self._db.execute("SELECT * FROM testimony WHERE record = ? ORDER BY time, id", (record,))
        return [_testimony(row) for row in rows]

    def record_with(self, testimony: str) -> str | None:
        row = self._db.execute("SELECT record FROM testimony WHERE id = ? AND agrees", (testimony,)).fetchone()
        return row and str(row["record"])

    def records_saying(self, text: str) -> list[str]:
        """The ids of the notes that once had these words."""
        return [record for (record,) in self._db.execute("SELECT record FROM testimony WHERE text = ?", (text,))]

    def given(self, *, runs: Iterable[str] = (), user: str = "", reference: str = "") -> list[tuple[str, Testimony]]:
        """What was said in some runs, by a user, or in a document; each with its record's id."""
        rows = self._db.execute(
            "SELECT testimony.* FROM testimony JOIN records ON records.id = record WHERE organization = ?"
            f" AND (run IN {EACH} OR user_name = ? OR (reference = ? AND reference != ''))",
            (self._caller.organization, each(runs), user, reference),
        )
        return [(row["record"], _testimony(row)) for row in rows]

    def withdraw(self, testimonies: Iterable[str]) -> set[str]:
        """Returns the ids of the records that they spoke for or against."""
        ids = each(testimonies)
        self._require_lock_on_records(f"id IN (SELECT record FROM testimony WHERE testimony.id IN {EACH})", ids)
        rows = self._db.execute(f"DELETE FROM testimony WHERE id IN {EACH} RETURNING record", (ids,))
        return {record for (record,) in rows}


def _testimony(row: Row) -> Testimony:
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
