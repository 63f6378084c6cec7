"""Records and their history. Every read goes through one filter on the caller's reach."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import fields
from datetime import datetime
from typing import Any

from hardwon.core.caller import Role
from hardwon.core.record import Change, Kind, Record, Scope, Sensitivity, Source, Status, Type
from hardwon.store.part import EACH, Part, each, to_json, to_text, to_time

_COLUMNS = [field.name for field in fields(Record)]
_READERS: dict[str, Any] = {
    "kind": Kind,
    "type": Type,
    "scope": Scope,
    "source": lambda text: Source(*json.loads(text)),
    "sensitivity": Sensitivity,
    "status": Status,
    "artifacts": lambda text: tuple(json.loads(text)),
    "metadata": json.loads,
    **dict.fromkeys(("created", "updated", "last_accessed", "expires"), to_time),
}


class Records(Part):
    def put(self, record: Record, change: Change) -> None:
        self._caller.require(Role.WRITER, record.scope_id if record.scope is Scope.PROJECT else None)
        values = {name: _column(getattr(record, name)) for name in _COLUMNS}
        values["space"] = self._space(record.scope, record.scope_id)
        updates = ", ".join(f"{name} = excluded.{name}" for name in values if name != "id")
        self._db.execute(
            f"INSERT INTO records ({', '.join(values)}) VALUES (:{', :'.join(values)})"
            f" ON CONFLICT (id) DO UPDATE SET {updates}",
            values,
        )
        entry = (change.time, change.user, change.action, change.reason, change.before, change.after)
        self._db.execute("INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?)", (record.id, *map(_column, entry)))

    def remove(self, record: Record) -> None:
        self._caller.require(Role.WRITER, record.scope_id if record.scope is Scope.PROJECT else None)
        self._db.execute("DELETE FROM records WHERE id = ?", (record.id,))
        self._db.execute("DELETE FROM history WHERE record = ?", (record.id,))

    def starting_with(self, prefix: str) -> list[Record]:
        return self._select(None, "id >= ? AND id < ?", prefix, prefix + "\uffff")

    def on(self, project: str, kind: Kind, topic: str) -> list[Record]:
        space = self._space(Scope.PROJECT, project)
        return self._select(None, "space = ? AND kind = ? AND topic = ?", space, kind, topic)

    def select(self, project: str | None, kinds: Collection[Kind], statuses: Collection[Status]) -> list[Record]:
        """Those seen from a project, or from any if it is None."""
        return self._select(project, f"kind IN {EACH} AND status IN {EACH}", each(kinds), each(statuses))

    def recallable(self, project: str, ids: Iterable[str], *, threshold: float, now: datetime) -> list[Record]:
        """Those of the records that an agent may be given."""
        condition = f"id IN {EACH} AND status = ? AND confidence >= ? AND (expires IS NULL OR expires > ?)"
        return self._select(project, condition, each(ids), Status.ACTIVE, threshold, to_text(now))

    def history(self, record: Record) -> list[Change]:
        rows = self._db.execute("SELECT * FROM history WHERE record = ? ORDER BY rowid", (record.id,))
        return [
            Change(
                time=datetime.fromisoformat(row["time"]),
                user=row["user"],
                action=row["action"],
                reason=row["reason"],
                before=json.loads(row["before"]),
                after=json.loads(row["after"]),
            )
            for row in rows
        ]

    def _select(self, project: str | None, condition: str, *values: object) -> list[Record]:
        caller = self._caller
        reach, reach_values = f"+space IN {EACH}", [each(self._spaces(project))]
        if project is None:
            reach += " OR (scope = 'project' AND organization = ?"
            reach += ")" if caller.projects is None else f" AND scope_id IN {EACH})"
            reach_values += [
                caller.organization,
                *([] if caller.projects is None else [each(caller.projects)]),
            ]
        cleared = each(level for level in Sensitivity if level.rank <= caller.ceiling.rank)
        rows = self._db.execute(
            f"SELECT * FROM records WHERE {condition} AND ({reach}) AND sensitivity IN {EACH}",
            (*values, *reach_values, cleared),
        )
        return [_record(row) for row in rows]


def _column(value: object) -> object:
    if isinstance(value, Source):
        return to_json([value.kind, value.reference])
    if isinstance(value, datetime):
        return to_text(value)
    return to_json(value) if isinstance(value, tuple | dict) else value


def _record(row: sqlite3.Row) -> Record:
    return Record(**{name: _READERS[name](row[name]) if name in _READERS else row[name] for name in _COLUMNS})
