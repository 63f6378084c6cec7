"""Queries that find and remove an organization's data that is older than the retention period."""

import json
from collections.abc import Collection, Iterable
from datetime import datetime

from hardwon.core.caller import Caller, Role
from hardwon.core.evidence import Place
from hardwon.core.record import Kind, SourceKind
from hardwon.store.connection import StoreConnection
from hardwon.store.transaction_part import EACH, Row, TransactionPart, each, to_json, to_text

# The kinds of source whose text no person wrote.
_AUTOMATIC_SOURCES = (SourceKind.TASK_SUMMARY, SourceKind.TOOL_OBSERVATION)


class Retention(TransactionPart):
    """The queries of a retention sweep, which needs an administrator.

    A run is "spared" when a sweep keeps it past the retention period because a record still needs it.
    """

    def __init__(self, connection: StoreConnection, caller: Caller) -> None:
        caller.require(Role.ADMIN)
        super().__init__(connection, caller)

    def runs(self, stored_before: datetime, spared_before: datetime, limit: int) -> list[str]:
        """Return the ids of the runs stored before a time, oldest first, except those spared since `spared_before`."""
        rows = self._db.execute(
            "SELECT id FROM runs WHERE organization = ? AND stored < ? AND (spared IS NULL OR spared < ?)"
            " ORDER BY stored LIMIT ?",
            (self._caller.organization, to_text(stored_before), to_text(spared_before), limit),
        )
        return [run for (run,) in rows]

    def notes(self, archived_before: datetime, limit: int) -> list[str]:
        """Return the ids of notes archived before a time, if only agents and tools stated them and none is curated."""
        rows = self._db.execute(
            "SELECT id FROM records WHERE kind = 'note' AND status = 'archived' AND updated < ?"
            " AND +organization = ? AND curated = '[]' AND EXISTS (SELECT 1 FROM testimony WHERE record = records.id)"
            f" AND NOT EXISTS (SELECT 1 FROM testimony WHERE record = records.id AND source NOT IN {EACH}) LIMIT ?",
            (to_text(archived_before), self._caller.organization, each(_AUTOMATIC_SOURCES), limit),
        )
        return [note for (note,) in rows]

    def entries(self, before: datetime, limit: int) -> list[int]:
        """Return the ids of the automatic audit entries from before a time."""
        rows = self._db.execute(
            "SELECT entry FROM audit WHERE is_automatic AND time < ? AND +organization = ? LIMIT ?",
            (to_text(before), self._caller.organization, limit),
        )
        return [entry for (entry,) in rows]

    def archivings(self, after: datetime) -> dict[int, str]:
        """Return the audit entries for records that expired after a time, as a map from entry id to record id."""
        rows = self._db.execute(
            "SELECT entry, subject FROM audit WHERE is_automatic AND time > ? AND +organization = ?"
            " AND action = 'archived'",
            (to_text(after), self._caller.organization),
        )
        return dict(map(tuple, rows))

    def notices(self, subject: str, after: datetime) -> list[int]:
        """Return the ids of the audit entries that gave notice of deletion after a time."""
        query = "SELECT entry FROM audit WHERE subject = ? AND action = 'noticed' AND time > ? AND +organization = ?"
        return [entry for (entry,) in self._db.execute(query, (subject, to_text(after), self._caller.organization))]

    def drop_entries(self, entries: Iterable[int]) -> None:
        """Delete audit entries by id."""
        query = f"DELETE FROM audit WHERE entry IN {EACH} AND +organization = ?"
        self._db.execute(query, (each(entries), self._caller.organization))

    def topics(self, runs: Collection[str]) -> set[tuple[str, Kind, str]]:
        """Return the project, kind and topic of the evidence that comes from these runs or refers to their steps."""
        return {
            (row["project"], Kind(row["kind"]), row["topic"])
            for row in self._evidence_of_conversations(runs)
            if row["run"] in runs or any(place.run in runs for place in _places(row))
        }

    def unspared(self, runs: Iterable[str]) -> list[str]:
        """Return the runs among `runs` that have never been spared."""
        query = f"SELECT id FROM runs WHERE id IN {EACH} AND spared IS NULL"
        return [run for (run,) in self._db.execute(query, (each(runs),))]

    def spare(self, runs: Iterable[str], time: datetime) -> None:
        """Mark runs as spared at `time`."""
        query = f"UPDATE runs SET spared = ? WHERE id IN {EACH} AND +organization = ?"
        self._db.execute(query, (to_text(time), each(runs), self._caller.organization))

    def detach(self, runs: Collection[str]) -> None:
        """Remove the references to these runs from testimony, feedback and other runs' evidence, which outlive them."""
        select_runs = f"SELECT id FROM runs WHERE id IN {EACH} AND +organization = ?"
        for table in ("testimony", "feedback"):
            query = f"UPDATE {table} SET run = NULL WHERE run IN ({select_runs})"
            self._db.execute(query, (each(runs), self._caller.organization))
        for row in self._evidence_of_conversations(runs):
            places = _places(row)
            if row["run"] not in runs and (remaining := [place for place in places if place.run not in runs]) != places:
                self._db.execute("UPDATE evidence SET places = ? WHERE entry = ?", (to_json(remaining), row["entry"]))

    def _evidence_of_conversations(self, runs: Iterable[str]) -> list[Row]:
        """Return the evidence of the runs' whole conversations, since a later run may fix an earlier one's error."""
        return self._db.execute(
            "SELECT entry, run, project, kind, topic, places FROM evidence JOIN runs ON id = run"
            f" WHERE conversation IN (SELECT conversation FROM runs WHERE id IN {EACH}) AND +organization = ?",
            (each(runs), self._caller.organization),
        ).fetchall()


def _places(row: Row) -> list[Place]:
    return [Place(*place) for place in json.loads(row["places"])]
