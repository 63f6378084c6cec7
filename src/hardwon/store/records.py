"""Records. Every read goes through one filter on the caller's reach."""

import json
import re
from collections.abc import Collection, Container, Iterable
from dataclasses import fields
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from hardwon.core.caller import Role
from hardwon.core.errors import AccessError
from hardwon.core.record import Kind, Record, Scope, Sensitivity, Source, Status, Type
from hardwon.store.transaction_part import EACH, ON_TOPIC, Row, TransactionPart, each, to_json, to_text, to_time

if TYPE_CHECKING:
    from hardwon.core.search import Count, Page, Search

_COLUMNS = [field.name for field in fields(Record)]
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM records"
_READERS: dict[str, Any] = {
    "kind": cache(Kind),
    "type": cache(Type),
    "scope": cache(Scope),
    "source": lambda parts: Source(*parts),
    "sensitivity": cache(Sensitivity),
    "status": cache(Status),
    **dict.fromkeys(("artifacts", "cues", "curated"), tuple),
    **dict.fromkeys(("created", "updated", "last_accessed", "expires"), to_time),
}
_IN_JSON = ("source", "advice", "metadata", "artifacts", "cues", "curated")
# For each `core.search.Order`.
_ORDERS = {
    "attested": "witnesses DESC, confidence DESC, id",
    "recent": "updated DESC, id",
    "confident": "confidence DESC, witnesses DESC, id",
}
# Word for word the condition of the index `records_held`.
_HELD = """(status = 'pending' OR (status = 'active' AND metadata LIKE '%"held":%'))"""


class RecordTable(TransactionPart):
    def put(self, record: Record) -> None:
        from hardwon.store.search import SearchIndex  # A step hook reads records, and has no time to load this.

        self._require_reach(record)
        values = {name: _column(getattr(record, name)) for name in _COLUMNS}
        values["space"] = self._space(record.scope, record.scope_id)
        updates = ", ".join(f"{name} = excluded.{name}" for name in values if name != "id")
        # To move a record out of its scope takes the organization's lock.
        stays = "" if self._db.locked is None else " AND records.space = excluded.space"
        written = self._db.execute(
            f"INSERT INTO records ({', '.join(values)}) VALUES (:{', :'.join(values)})"
            f" ON CONFLICT (id) DO UPDATE SET {updates} WHERE records.organization = excluded.organization{stays}",
            values,
        )
        if not written.rowcount:
            self._require_organization_lock()
            raise AccessError(f"The id {record.id} belongs to a record that is out of {self._caller.user}'s reach.")
        SearchIndex(self._db, self._caller).put_record(record)

    def require_unclaimed(self, record_id: str) -> None:
        """For an id that the caller chose and cannot see: `put` must not replace what is out of their reach."""
        if self._db.execute("SELECT 1 FROM records WHERE id = ?", (record_id,)).fetchone():
            raise AccessError(f"The id {record_id} belongs to a record that is out of {self._caller.user}'s reach.")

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

    def on(self, project: str, kind: Kind, topic: str, *, other_than: Container[str | None] = ()) -> list[Record]:
        """However sensitive they are: what is learned anew must not overwrite what the learner cannot see."""
        if kind is Kind.INSIGHT:  # It may have left its project, and its id is its topic.
            self._caller.require(Role.WRITER)
            query = f"{_SELECT} WHERE id = ? AND organization = ?"
            rows = self._db.execute(query, (topic, self._caller.organization))
        else:
            self._caller.require(Role.WRITER, project)
            query = f"{_SELECT} WHERE space = ? AND kind = ? AND {ON_TOPIC}"
            rows = self._db.execute(query, (self._space(Scope.PROJECT, project), kind, topic, topic))
        return [_record(row) for row in rows if row["id"] not in other_than]

    def select(
        self, project: str | None = None, kinds: Collection[Kind] = (), statuses: Collection[Status] = ()
    ) -> list[Record]:
        """Those seen from a project, or from anywhere if it is None."""
        reach, values = self._reach(project, leads=True)
        rows = self._db.execute(
            f"{_SELECT} WHERE kind IN {EACH} AND status IN {EACH} AND {reach}",
            (each(kinds or Kind), each(statuses or Status), *values),
        )
        return [_record(row) for row in rows]

    def search(self, project: str | None, search: "Search") -> "Page":
        from hardwon.core.search import Page

        condition, values = self._reach(project, leads=True)
        for column, chosen in (("kind", search.kinds), ("status", search.statuses), ("scope", search.scopes)):
            if chosen:
                condition, values = f"{condition} AND {column} IN {EACH}", (*values, each(chosen))
        if tests := list(map(_holding, search.words)):
            condition += f" AND ({' AND '.join(test for test, _ in tests)} OR id IN {EACH})"
            values += (*(pattern for _, patterns in tests for pattern in patterns), each(search.ids))
        total = self._db.execute(f"SELECT count(*) FROM records WHERE {condition}", values).fetchone()[0]
        order = f"ORDER BY {_ORDERS[search.order]}"
        # Only ids are sorted; the rows of the page are then fetched.
        rows = self._db.execute(
            f"{_SELECT} WHERE id IN (SELECT id FROM records WHERE {condition} {order} LIMIT ? OFFSET ?) {order}",
            (*values, min(search.limit, total), min(search.offset, total)),
        )
        return Page([_record(row) for row in rows], total)

    def counts(self, project: str | None) -> "list[Count]":
        from hardwon.core.search import Count

        reach, values = self._reach(project, leads=True)
        groups = "scope, scope_id, kind, status"
        rows = self._db.execute(
            f"SELECT {groups}, count(*) FROM records WHERE {reach} GROUP BY {groups} ORDER BY {groups}", values
        )
        return [Count(Scope(scope), name, Kind(kind), Status(status), n) for scope, name, kind, status, n in rows]

    def judged(self, project: str | None) -> list[Record]:
        """Those that a person has set anything of, or on which there is feedback."""
        return self._select(project, "(curated != '[]' OR id IN (SELECT record FROM feedback))")

    def held(self) -> list[Record]:
        """Those that wait for review, or that have a change which does."""
        return self._select(None, f"{_HELD} AND organization = ?", self._caller.organization)

    def recallable(
        self, project: str, ids: Iterable[str], *, threshold: float, now: datetime, kinds: Collection[Kind] = ()
    ) -> list[Record]:
        """Those of the records that an agent may be given."""
        # With a status as a value, SQLite would compile this anew each time, to see whether a partial index fits.
        condition = "status = 'active' AND confidence >= ? AND (expires IS NULL OR expires > ?)"
        values = each(ids), each(kinds or Kind), threshold, to_text(now)
        return self._select(project, f"id IN {EACH} AND +kind IN {EACH} AND {condition}", *values)

    def expired(self, now: datetime) -> list[Record]:
        """Those past their time that this transaction could archive. A deprecated record stays that."""
        condition = "expires <= ? AND status != 'archived' AND status != 'deprecated'"
        if self._db.locked is None:
            return self._select(None, condition, to_text(now))
        spaces = each(self._space(*scope) for scope in self._db.locked)
        return self._select(None, f"{condition} AND +space IN {EACH}", to_text(now), spaces)

    def _require_reach(self, record: Record) -> None:
        """A learned insight follows its evidence, whoever grades or forgets the run."""
        if record.organization != self._caller.organization:
            raise AccessError(f"The record {record.id} belongs to another organization.")
        if record.kind is Kind.INSIGHT and record.topic and record.scope is Scope.USER:
            self._caller.require(Role.WRITER)
        else:
            self._caller.require_scope(record.scope, record.scope_id)
        if record.kind is Kind.INSIGHT:  # Its evidence is of several projects, and it moves between scopes.
            self._require_organization_lock()
        self._require_lock(record.scope, record.scope_id)

    def _select(self, project: str | None, condition: str, *values: object) -> list[Record]:
        reach, reach_values = self._reach(project)
        rows = self._db.execute(f"{_SELECT} WHERE {condition} AND {reach}", (*values, *reach_values))
        return [_record(row) for row in rows]

    def _reach(self, project: str | None, *, leads: bool = False) -> tuple[str, tuple[object, ...]]:
        """The filter, with its values. It `leads` the search if no other condition narrows it more."""
        caller = self._caller
        reach = f"space IN {EACH}" if leads and project is not None else f"+space IN {EACH}"
        values: list[object] = [each(self._spaces(project))]
        if project is None:
            # Away from any one project, a caller reaches all of theirs; an administrator, every user and team too.
            scopes = list(Scope) if caller.role is Role.ADMIN else [Scope.PROJECT]
            reach += f" OR (+organization = ? AND scope IN {EACH} AND (scope != 'project' OR ? OR scope_id IN {EACH}))"
            values += [caller.organization, each(scopes), caller.projects is None, each(caller.projects or ())]
        cleared = each(level for level in Sensitivity if level.rank <= caller.ceiling.rank)
        condition = f"({reach}) AND sensitivity IN {EACH} AND (organization = ? OR status = 'active')"
        return condition, (*values, cleared, caller.organization)


def _holding(word: str) -> tuple[str, list[str]]:
    """The engines fold only ASCII, so other letters are looked for in each usual case."""
    plain = re.sub(r"[\\%_]", r"\\\g<0>", word)
    forms = [plain] if plain.isascii() else sorted({plain, plain.lower(), plain.upper(), plain.capitalize()})
    tests = [rf"{column} LIKE ? ESCAPE '\'" for column in ("id", *["lower(content)"] * len(forms))]
    patterns = [f"{plain}%", *(f"%{form}%" for form in forms)]
    # As bytes, which fold as a column does: PostgreSQL would fold more of a parameter.
    return f"({' OR '.join(tests)})", [pattern.encode(errors="replace").lower().decode() for pattern in patterns]


def _column(value: object) -> object:
    if isinstance(value, Source):
        return to_json([value.kind, value.reference])
    if isinstance(value, datetime):
        return to_text(value)
    return to_json(value) if isinstance(value, tuple | dict) else value


def _record(row: Row) -> Record:
    """From a row of `_SELECT`. A recall reads hundreds, so all of a row's JSON is parsed in one call."""
    values = dict(zip(_COLUMNS, row, strict=True))
    values.update(zip(_IN_JSON, json.loads(f"[{','.join([values[name] for name in _IN_JSON])}]"), strict=True))
    for name, read in _READERS.items():
        values[name] = read(values[name])
    return Record(**values)
