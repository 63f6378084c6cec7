"""What has been stored for longer than the retention, in all of an organization."""

import json
from collections.abc import Collection, Iterable
from datetime import datetime

from hardwon.core.caller import Caller, Role
from hardwon.core.evidence import Place
from hardwon.core.record import Kind, SourceKind
from hardwon.store.connection import StoreConnection
from hardwon.store.transaction_part import EACH, Row, TransactionPart, each, to_json, to_text

# No person wrote what these sources say.
_MACHINES = (SourceKind.TASK_SUMMARY, SourceKind.TOOL_OBSERVATION)


class Retention(TransactionPart):
    def __init__(self, connection: StoreConnection, caller: Caller) -> None:
        caller.require(Role.ADMIN)
        super().__init__(connection, caller)

    def runs(self, stored_before: datetime, spared_before: datetime, limit: int) -> list[str]:
        """The oldest first, without those that were spared lately."""
        rows = self._db.execute(
            "SELECT id FROM runs WHERE organization = ? AND stored < ? AND (spared IS NULL OR spared < ?)"
            " ORDER BY stored LIMIT ?",
            (self._caller.organization, to_text(stored_before), to_text(spared_before), limit),
        )
        return [run for (run,) in rows]

    def notes(self, archived_before: datetime, limit: int) -> list[str]:
        """Those that only agents and tools have stated, and that no person has touched."""
        rows = self._db.execute(
            "SELECT id FROM records WHERE kind = 'note' AND status = 'archived' AND updated < ?"
            " AND +organization = ? AND curated = '[]' AND EXISTS (SELECT 1 FROM testimony WHERE record = records.id)"
            f" AND NOT EXISTS (SELECT 1 FROM testimony WHERE record = records.id AND source NOT IN {EACH}) LIMIT ?",
            (to_text(archived_before), self._caller.organization, each(_MACHINES), limit),
        )
        return [note for (note,) in rows]

    def entries(self, before: datetime, limit: int) -> list[int]:
        """The audit's automatic ones."""
        rows = self._db.execute(
            "SELECT entry FROM audit WHERE is_automatic AND time < ? AND +organization = ? LIMIT ?",
            (to_text(before), self._caller.organization, limit),
        )
        return [entry for (entry,) in rows]

    def archivings(self, after: datetime) -> dict[int, str]:
        """The audit's entries on records that expired after some time, each with the record's id."""
        rows = self._db.execute(
            "SELECT entry, subject FROM audit WHERE is_automatic AND time > ? AND +organization = ?"
            " AND action = 'archived'",
            (to_text(after), self._caller.organization),
        )
        return dict(map(tuple, rows))

    def notices(self, subject: str, after: datetime) -> list[int]:
        """The audit's entries that gave notice after some time."""
        query = "SELECT entry FROM audit WHERE subject = ? AND action = 'noticed' AND time > ? AND +organization = ?"
        return [entry for (entry,) in self._db.execute(query, (subject, to_text(after), self._caller.organization))]

    def drop_entries(self, entries: Iterable[int]) -> None:
        query = f"DELETE FROM audit WHERE entry IN {EACH} AND +organization = ?"
        self._db.execute(query, (each(entries), self._caller.organization))

    def topics(self, runs: Collection[str]) -> set[tuple[str, Kind, str]]:
        """The projects and topics whose evidence comes from the runs, or points at steps of theirs."""
        return {
            (row["project"], Kind(row["kind"]), row["topic"])
            for row in self._evidence_around(runs)
            if row["run"] in runs or any(place.run in runs for place in _places(row))
        }

    def unspared(self, runs: Iterable[str]) -> list[str]:
        query = f"SELECT id FROM runs WHERE id IN {EACH} AND spared IS NULL"
        return [run for (run,) in self._db.execute(query, (each(runs),))]

    def spare(self, runs: Iterable[str], time: datetime) -> None:
        query = f"UPDATE runs SET spared = ? WHERE id IN {EACH} AND +organization = ?"
        self._db.execute(query, (to_text(time), each(runs), self._caller.organization))

    def detach(self, runs: Collection[str]) -> None:
        """What was said or reported in them, and what later runs showed, is to outlive them."""
        ours = f"SELECT id FROM runs WHERE id IN {EACH} AND +organization = ?"
        for table in ("testimony", "feedback"):
            query = f"UPDATE {table} SET run = NULL WHERE run IN ({ours})"
            self._db.execute(query, (each(runs), self._caller.organization))
        for row in self._evidence_around(runs):
            places = _places(row)
            if row["run"] not in runs and (left := [place for place in places if place.run not in runs]) != places:
                self._db.execute("UPDATE evidence SET places = ? WHERE entry = ?", (to_json(left), row["entry"]))

    def _evidence_around(self, runs: Iterable[str]) -> list[Row]:
        """That of their whole conversations: a later request may hold the fix for an earlier one's error."""
        return self._db.execute(
            "SELECT entry, run, project, kind, topic, places FROM evidence JOIN runs ON id = run"
            f" WHERE conversation IN (SELECT conversation FROM runs WHERE id IN {EACH}) AND +organization = ?",
            (each(runs), self._caller.organization),
        ).fetchall()


def _places(row: Row) -> list[Place]:
    return [Place(*place) for place in json.loads(row["places"])]
