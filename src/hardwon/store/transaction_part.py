"""What the parts of a transaction share: the connection, the caller, and how values become columns."""

import json
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from hardwon.core.caller import Caller
from hardwon.core.hashing import digest
from hardwon.core.record import Scope
from hardwon.store.connection import EACH, NotLockedError, Row, StoreConnection, each

__all__ = ["EACH", "ON_TOPIC", "Row", "TransactionPart", "as_key", "each", "to_json", "to_text", "to_time"]

# Takes the topic twice. Only its beginning is indexed, and without the `+` SQLite would not use that.
ON_TOPIC = "substr(topic, 1, 200) = substr(?, 1, 200) AND +topic = ?"
# An entry of PostgreSQL's indexes has room for 2,700 bytes, and a character may take four.
_KEY_LENGTH = 500


class TransactionPart:
    def __init__(self, connection: StoreConnection, caller: Caller) -> None:
        self._db = connection
        self._caller = caller

    def _space(self, scope: Scope, scope_id: str) -> str:
        """One indexed token for an audience, so that a search never leaves it."""
        return _space_of("" if scope is Scope.GLOBAL else self._caller.organization, scope, scope_id)

    def _spaces(self, project: str | None, partition: str = "") -> list[str]:
        return [self._space(scope, scope_id) + partition for scope, scope_id in self._caller.scopes(project)]

    def _locked_projects(self) -> tuple[bool, str]:
        """Returns the values of `(? OR project IN {EACH})`, which limits a query to what this write has locked."""
        locked = self._db.locked
        return locked is None, each(name for scope, name in locked or () if scope is Scope.PROJECT)

    def _require_lock(self, scope: Scope, scope_id: str) -> None:
        """Raises NotLockedError unless this transaction may change a scope. Call it before the change."""
        if scope is Scope.GLOBAL:
            self._require_organization_lock()
        elif self._db.locked is not None and (scope, scope_id) not in self._db.locked:
            raise NotLockedError([(scope, scope_id)])

    def _require_lock_on_records(self, condition: str, *values: object) -> int | None:
        """The same for the scopes of the records that meet a condition. Returns their number, if it had to look."""
        if self._db.locked is None:
            return None
        rows = self._db.execute(f"SELECT scope, scope_id FROM records WHERE {condition}", values).fetchall()
        for scope, scope_id in rows:
            self._require_lock(Scope(scope), scope_id)
        return len(rows)

    def _require_lock_on_record(self, record: str) -> None:
        if self._require_lock_on_records("id = ?", record) == 0:  # The writer of another scope has just removed it.
            raise NotLockedError

    def _require_organization_lock(self) -> None:
        if self._db.locked is not None:
            raise NotLockedError


@lru_cache(1024)
def _space_of(organization: str, scope: Scope, scope_id: str) -> str:
    return "s" + digest(organization, scope, scope_id)


def as_key(text: str) -> str:
    """Short enough for an index. A key is its own key."""
    return text if len(text) <= _KEY_LENGTH else text[: _KEY_LENGTH // 2] + digest(text)


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def to_text(time: datetime | None) -> str | None:
    """In UTC and of one width, so that times compare as text."""
    return time.astimezone(UTC).isoformat(timespec="microseconds") if time else None


def to_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
