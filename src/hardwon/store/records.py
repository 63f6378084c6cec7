"""Records. Every read goes through one filter on the caller's reach."""

import json
import sqlite3
from collections.abc import Collection, Iterable
from dataclasses import fields
from datetime import datetime
from typing import Any

from hardwon.core.caller import Role
from hardwon.core.record import Kind, Record, Scope, Sensitivity, Source, Status, Type
from hardwon.store.part import EACH, Part, each, to_json, to_text, to_time

_COLUMNS = [field.name for field in fields(Record)]
_READERS: dict[str, Any] = {
    "kind": Kind,
    "type": Type,
    "scope": Scope,
    "source": lambda text: Source(*json.loads(text)),
    "sensitivity": Sensitivity,
    "status": Status,
    "metadata": json.loads,
    **dict.fromkeys(("artifacts", "curated"), lambda text: tuple(json.loads(text))),
    **dict.fromkeys(("created", "updated", "last_accessed", "expires"), to_time),
}


class Records(Part):
    def put(self, record: Record) -> None:
        self._require_reach(record)
        values = {name: _column(getattr(record, name)) for name in _COLUMNS}
        values["space"] = self._space(record.scope, record.scope_id)
        updates = ", ".join(f"{name} = excluded.{name}" for name in values if name != "id")
        self._db.execute(
            f"INSERT INTO records ({', '.join(values)}) VALUES (:{', :'.join(values)})"
            f" ON CONFLICT (id) DO UPDATE SET {updates} WHERE organization = excluded.organization",
            values,
        )

    def note_use(self, record: Record) -> None:
        """Stores when a record was last used and now expires, which any reader may bring about."""
        self._db.execute(
            "UPDATE records SET last_accessed = ?, expires = ? WHERE id = ? AND updated = ?",
            (to_text(record.last_accessed), to_text(record.expires), record.id, to_text(record.updated)),
        )

    def remove(self, record: Record) -> None:
        self._require_reach(record)
        self._db.execute("DELETE FROM records WHERE id = ?", (record.id,))

    def get(self, ids: Iterable[str]) -> list[Record]:
        return self._select(None, f"id IN {EACH}", each(ids))

    def starting_with(self, prefix: str) -> list[Record]:
        return self._select(None, "id >= ? AND id < ?", prefix, prefix + "\uffff")

    def on(self, project: str, kind: Kind, topic: str) -> list[Record]:
        """However sensitive they are: what is learned anew must not overwrite what the learner cannot see."""
        if kind is Kind.INSIGHT:  # It may have left its project, and its id is its topic.
            self._caller.require(Role.WRITER)
            query = "SELECT * FROM records WHERE id = ? AND organization = ?"
            return [_record(row) for row in self._db.execute(query, (topic, self._caller.organization))]
        self._caller.require(Role.WRITER, project)
        rows = self._db.execute(
            "SELECT * FROM records WHERE space = ? AND kind = ? AND topic = ?",
            (self._space(Scope.PROJECT, project), kind, topic),
        )
        return [_record(row) for row in rows]

    def select(
        self, project: str | None = None, kinds: Collection[Kind] = (), statuses: Collection[Status] = ()
    ) -> list[Record]:
        """Those seen from a project, or from anywhere if it is None."""
        return self._select(
            project, f"kind IN {EACH} AND status IN {EACH}", each(kinds or Kind), each(statuses or Status)
        )

    def recallable(self, project: str, ids: Iterable[str], *, threshold: float, now: datetime) -> list[Record]:
        """Those of the records that an agent may be given."""
        condition = f"id IN {EACH} AND status = ? AND confidence >= ? AND (expires IS NULL OR expires > ?)"
        return self._select(project, condition, each(ids), Status.ACTIVE, threshold, to_text(now))

    def expired(self, now: datetime) -> list[Record]:
        """Those past their time and still to be archived. A deprecated record stays that."""
        return self._select(None, "expires <= ? AND status != 'archived' AND status != 'deprecated'", to_text(now))

    def _require_reach(self, record: Record) -> None:
        """A learned insight follows its evidence, whoever grades or forgets the run."""
        if record.kind is Kind.INSIGHT and record.topic and record.scope is Scope.USER:
            self._caller.require(Role.WRITER)
        else:
            self._caller.require_scope(record.scope, record.scope_id)

    def _select(self, project: str | None, condition: str, *values: object) -> list[Record]:
        caller = self._caller
        reach = f"+space IN {EACH}"
        reach_values: list[object] = [each(self._spaces(project))]
        if project is None:
            # Away from any one project, a caller reaches all of theirs; an administrator, every user and team too.
            scopes = list(Scope) if caller.role is Role.ADMIN else [Scope.PROJECT]
            reach += f" OR (+organization = ? AND scope IN {EACH} AND (scope != 'project' OR ? OR scope_id IN {EACH}))"
            reach_values += [caller.organization, each(scopes), caller.projects is None, each(caller.projects or ())]
        cleared = each(level for level in Sensitivity if level.rank <= caller.ceiling.rank)
        rows = self._db.execute(
            f"SELECT * FROM records WHERE {condition} AND ({reach}) AND sensitivity IN {EACH}"
            " AND (organization = ? OR status = 'active')",
            (*values, *reach_values, cleared, caller.organization),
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
