"""Track which logs have been read, and how far, so that nothing is parsed twice."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from hardwon.core.hashing import digest
from hardwon.store.transaction_part import TransactionPart


class LogReading(NamedTuple):
    """The result of the last time that a log was read."""

    stamp: str
    """A fingerprint of everything that the result depended on."""
    instances: Sequence[str]
    """The benchmark instances in the log, for which a grade may still arrive."""
    runs: int
    position: bytes | None = None
    """Where `traces.incremental_reading` resumes if the log has only grown."""
    position_stamp: str = ""
    """Like `stamp`, but without the log's content. `position` is valid only while this stays the same."""


class ProcessedLogs(TransactionPart):
    def last_reading(self, path: str) -> LogReading | None:
        row = self._db.execute(
            "SELECT logs.stamp, instances, runs, body, coalesce(log_positions.stamp, '')"
            " FROM logs LEFT JOIN log_positions ON log = id WHERE id = ?",
            (self._key(path),),
        ).fetchone()
        return row and LogReading(row[0], json.loads(row[1]), row[2], row[3], row[4])

    def note(self, path: str, reading: LogReading) -> None:
        """Store a log's latest reading, replacing the previous one."""
        key = self._key(path)
        values = key, reading.stamp, json.dumps(list(reading.instances)), reading.runs
        self._db.execute(
            "INSERT INTO logs VALUES (?, ?, ?, ?) ON CONFLICT (id)"
            " DO UPDATE SET stamp = excluded.stamp, instances = excluded.instances, runs = excluded.runs",
            values,
        )
        self._db.execute("DELETE FROM log_positions WHERE log = ?", (key,))
        if reading.position:
            self._db.execute(
                "INSERT INTO log_positions VALUES (?, ?, ?)", (key, reading.position_stamp, reading.position)
            )

    def _key(self, path: str) -> str:
        return digest(self._caller.organization, self._caller.user, path)
