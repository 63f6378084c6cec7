"""Which logs have been read, so that an unchanged one is not parsed again."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from hardwon.core.hashing import digest
from hardwon.store.transaction_part import TransactionPart


class LogReading(NamedTuple):
    stamp: str
    """Stands for all that the result depended on."""
    instances: Sequence[str]
    """The names under which a grade may yet arrive."""
    runs: int


class ProcessedLogs(TransactionPart):
    def last_reading(self, path: str) -> LogReading | None:
        row = self._db.execute("SELECT * FROM logs WHERE id = ?", (self._key(path),)).fetchone()
        return row and LogReading(row["stamp"], json.loads(row["instances"]), row["runs"])

    def note(self, path: str, reading: LogReading) -> None:
        values = self._key(path), reading.stamp, json.dumps(list(reading.instances)), reading.runs
        self._db.execute(
            "INSERT INTO logs VALUES (?, ?, ?, ?) ON CONFLICT (id)"
            " DO UPDATE SET stamp = excluded.stamp, instances = excluded.instances, runs = excluded.runs",
            values,
        )

    def _key(self, path: str) -> str:
        return digest(self._caller.organization, self._caller.user, path)
