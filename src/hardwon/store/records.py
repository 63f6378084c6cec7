"""Storage for records. Reads are filtered by the caller's scopes and sensitivity ceiling."""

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
_DECODERS: dict[str, Any] = {
    "kind": cache(Kind),
    "type": cache(Type),
    "scope": cache(Scope),
    "source": lambda parts: Source(*parts),
    "sensitivity": cache(Sensitivity),
    "status": cache(Status),
    **dict.fromkeys(("artifacts", "cues", "curated"), tuple),
    **dict.fromkeys(("created", "updated", "last_accessed", "expires"), to_time),
}
_JSON_COLUMNS = ("source", "advice", "metadata", "artifacts", "cues", "curated")
# The ORDER BY clause for each `core.search.Order`.
_ORDERS = {
    "attested": "witnesses DESC, confidence DESC, id",
    "recent": "updated DESC, id",
    "confident": "confidence DESC, witnesses DESC, id",
}
# This must match the condition of the partial index `records_held` exactly, or the index is not used.
_HELD = """(status = 'pending' OR (status = 'active' AND metadata LIKE '%"held":%'))"""


class RecordTable(TransactionPart):
    def put(self, record: Record) -> None:
        """Insert or replace a record, and update its row in the search index."""
        from hardwon.store.search import SearchIndex  # Imported lazily to keep the step hook fast.

        self._require_write_access(record)
        values = {name: _to_column(getattr(record, name)) for name in _COLUMNS}
        values["space"] = self._space(record.scope, record.scope_id)
        updates = ", ".join(f"{name} = excluded.{name}" for name in values if name != "id")
        # Moving a record to another scope needs the organization's lock.
        same_space = "" if self._db.locked is None else " AND records.space = excluded.space"
        written = self._db.execute(
            f"INSERT INTO records ({', '.join(values)}) VALUES (:{', :'.join(values)})"
            f" ON CONFLICT (id) DO UPDATE SET {updates} WHERE records.organization = excluded.organization{same_space}",
            values,
        )
        if not written.rowcount:
            self._require_organization_lock()
            raise AccessError(f"The id {record.id} belongs to a record that is out of {self._caller.user}'s reach.")
        SearchIndex(self._db, self._caller).put_record(record)

    def require_unclaimed(self, record_id: str) -> None:
        """Raise AccessError if any record has this id.

        Call it before `put` with an id that the caller chose and cannot see, so that no hidden record is replaced.
        """
        if self._db.execute("SELECT 1 FROM records WHERE id = ?", (record_id,)).fetchone():
            raise AccessError(f"The id {record_id} belongs to a record that is out of {self._caller.user}'s reach.")

    def note_use(self, record: Record) -> None:
        """Store a record's last use and new expiry, unless it has changed since it was read. Any reader may do this."""
        self._db.execute(
            "UPDATE records SET last_accessed = ?, expires = ? WHERE id = ? AND updated = ?",
            (to_text(record.last_accessed), to_text(record.expires), record.id, to_text(record.updated)),
        )

    def remove(self, record: Record) -> None:
        self._require_write_access(record)
        self._db.execute("DELETE FROM records WHERE id = ?", (record.id,))

    def get(self, ids: Iterable[str]) -> list[Record]:
        """Return the records with these ids that the caller may see."""
        return self._select(None, f"id IN {EACH}", each(ids))

    def starting_with(self, prefix: str) -> list[Record]:
        """Return the records whose id starts with `prefix`."""
        return self._select(None, "id >= ? AND id < ?", prefix, prefix + "\uffff")

    def on(self, project: str, kind: Kind, topic: str, *, other_than: Container[str | None] = ()) -> list[Record]:
        """Return the records on a topic, except those whose id is in `other_than`.

        The sensitivity ceiling is ignored, so that learning does not overwrite a record that the caller cannot see.
        """
        if kind is Kind.INSIGHT:  # An insight may have moved to another scope. Its id is its topic.
            self._caller.require(Role.WRITER)
            query = f"{_SELECT} WHERE id = ? AND organization = ?"
            rows = self._db.execute(query, (topic, self._caller.organization))
        else:
            self._caller.require(Role.WRITER, project)
            query = f"{_SELECT} WHERE space = ? AND kind = ? AND {ON_TOPIC}"
            rows = self._db.execute(query, (self._space(Scope.PROJECT, project), kind, topic, topic))
        return [_record_from_row(row) for row in rows if row["id"] not in other_than]

    def select(
        self, project: str | None = None, kinds: Collection[Kind] = (), statuses: Collection[Status] = ()
    ) -> list[Record]:
        """Return the records that are visible from a project, or from any project if it is None."""
        access, values = self._access_filter(project, use_index=True)
        rows = self._db.execute(
            f"{_SELECT} WHERE kind IN {EACH} AND status IN {EACH} AND {access}",
            (each(kinds or Kind), each(statuses or Status), *values),
        )
        return [_record_from_row(row) for row in rows]

    def search(self, project: str | None, search: "Search") -> "Page":
        """Return one page of the records that match a search's filters and words, with the total number of matches."""
        from hardwon.core.search import Page

        condition, values = self._access_filter(project, use_index=True)
        for column, chosen in (("kind", search.kinds), ("status", search.statuses), ("scope", search.scopes)):
            if chosen:
                condition, values = f"{condition} AND {column} IN {EACH}", (*values, each(chosen))
        if tests := list(map(_word_filter, search.words)):
            condition += f" AND ({' AND '.join(test for test, _ in tests)} OR id IN {EACH})"
            values += (*(pattern for _, patterns in tests for pattern in patterns), each(search.ids))
        total = self._db.execute(f"SELECT count(*) FROM records WHERE {condition}", values).fetchone()[0]
        order = f"ORDER BY {_ORDERS[search.order]}"
        # Only ids are sorted; the rows of the page are then fetched.
        rows = self._db.execute(
            f"{_SELECT} WHERE id IN (SELECT id FROM records WHERE {condition} {order} LIMIT ? OFFSET ?) {order}",
            (*values, min(search.limit, total), min(search.offset, total)),
        )
        return Page([_record_from_row(row) for row in rows], total)

    def counts(self, project: str | None) -> "list[Count]":
        """Return the number of visible records for each scope, kind and status."""
        from hardwon.core.search import Count

        access, values = self._access_filter(project, use_index=True)
        groups = "scope, scope_id, kind, status"
        rows = self._db.execute(
            f"SELECT {groups}, count(*) FROM records WHERE {access} GROUP BY {groups} ORDER BY {groups}", values
        )
        return [Count(Scope(scope), name, Kind(kind), Status(status), n) for scope, name, kind, status, n in rows]

    def judged(self, project: str | None) -> list[Record]:
        """Return the records that a person has curated, or that have feedback."""
        return self._select(project, "(curated != '[]' OR id IN (SELECT record FROM feedback))")

    def held(self) -> list[Record]:
        """Return the records that await review, or that have a change which awaits review."""
        return self._select(None, f"{_HELD} AND organization = ?", self._caller.organization)

    def recallable(
        self, project: str, ids: Iterable[str], *, threshold: float, now: datetime, kinds: Collection[Kind] = ()
    ) -> list[Record]:
        """Return the records among `ids` that an agent may be given: active, unexpired and confident enough."""
        # The status is a literal. With a parameter, SQLite would recompile the query each time to check partial
        # indexes.
        condition = "status = 'active' AND confidence >= ? AND (expires IS NULL OR expires > ?)"
        values = each(ids), each(kinds or Kind), threshold, to_text(now)
        return self._select(project, f"id IN {EACH} AND +kind IN {EACH} AND {condition}", *values)

    def expired(self, now: datetime) -> list[Record]:
        """Return the expired records in the locked scopes that can be archived. Deprecated records stay deprecated."""
        condition = "expires <= ? AND status != 'archived' AND status != 'deprecated'"
        if self._db.locked is None:
            return self._select(None, condition, to_text(now))
        spaces = each(self._space(*scope) for scope in self._db.locked)
        return self._select(None, f"{condition} AND +space IN {EACH}", to_text(now), spaces)

    def _require_write_access(self, record: Record) -> None:
        """Raise an error unless the caller may change this record and the transaction has locked its scope.

        Any writer may change a learned insight of user scope, since it must follow its evidence no matter who grades or
        forgets a run.
        """
        if record.organization != self._caller.organization:
            raise AccessError(f"The record {record.id} belongs to another organization.")
        if record.kind is Kind.INSIGHT and record.topic and record.scope is Scope.USER:
            self._caller.require(Role.WRITER)
        else:
            self._caller.require_scope(record.scope, record.scope_id)
        if record.kind is Kind.INSIGHT:  # Its evidence spans projects, and it moves between scopes.
            self._require_organization_lock()
        self._require_lock(record.scope, record.scope_id)

    def _select(self, project: str | None, condition: str, *values: object) -> list[Record]:
        access, access_values = self._access_filter(project)
        rows = self._db.execute(f"{_SELECT} WHERE {condition} AND {access}", (*values, *access_values))
        return [_record_from_row(row) for row in rows]

    def _access_filter(self, project: str | None, *, use_index: bool = False) -> tuple[str, tuple[object, ...]]:
        """Return the SQL condition that selects the records that the caller may see, and its values.

        Pass `use_index` if no other condition of the query is more selective, so that the index on `space` is used.
        """
        caller = self._caller
        in_scope = f"space IN {EACH}" if use_index and project is not None else f"+space IN {EACH}"
        values: list[object] = [each(self._spaces(project))]
        if project is None:
            # Without a project, a caller sees all their projects. An administrator also sees every user and team.
            scopes = list(Scope) if caller.role is Role.ADMIN else [Scope.PROJECT]
            in_scope += (
                f" OR (+organization = ? AND scope IN {EACH} AND (scope != 'project' OR ? OR scope_id IN {EACH}))"
            )
            values += [caller.organization, each(scopes), caller.projects is None, each(caller.projects or ())]
        sensitivities = each(level for level in Sensitivity if level.rank <= caller.ceiling.rank)
        condition = f"({in_scope}) AND sensitivity IN {EACH} AND (organization = ? OR status = 'active')"
        return condition, (*values, sensitivities, caller.organization)


def _word_filter(word: str) -> tuple[str, list[str]]:
    """Return the SQL condition that a record's content contains a word or its id starts with it, and its values.

    The engines fold the case of ASCII letters only, so any other word is also tried in lower, upper and title case.
    """
    escaped = re.sub(r"[\\%_]", r"\\\g<0>", word)
    forms = (
        [escaped] if escaped.isascii() else sorted({escaped, escaped.lower(), escaped.upper(), escaped.capitalize()})
    )
    tests = [rf"{column} LIKE ? ESCAPE '\'" for column in ("id", *["lower(content)"] * len(forms))]
    patterns = [f"{escaped}%", *(f"%{form}%" for form in forms)]
    # Lower-casing bytes changes only ASCII, like `lower(content)`. PostgreSQL's `lower(?)` would change more.
    return f"({' OR '.join(tests)})", [pattern.encode(errors="replace").lower().decode() for pattern in patterns]


def _to_column(value: object) -> object:
    if isinstance(value, Source):
        return to_json([value.kind, value.reference])
    if isinstance(value, datetime):
        return to_text(value)
    return to_json(value) if isinstance(value, tuple | dict) else value


def _record_from_row(row: Row) -> Record:
    """Build a record from a row of `_SELECT`. A recall reads hundreds, so a row's JSON is parsed in one call."""
    values = dict(zip(_COLUMNS, row, strict=True))
    values.update(
        zip(_JSON_COLUMNS, json.loads(f"[{','.join([values[name] for name in _JSON_COLUMNS])}]"), strict=True)
    )
    for name, decode in _DECODERS.items():
        values[name] = decode(values[name])
    return Record(**values)
