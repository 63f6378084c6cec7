"""The base class of a transaction's parts, and the conversions between values and columns."""

import json
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from hardwon.core.caller import Caller
from hardwon.core.hashing import digest
from hardwon.core.record import Scope
from hardwon.store.connection import EACH, NotLockedError, Row, StoreConnection, each

__all__ = ["EACH", "ON_TOPIC", "Row", "TransactionPart", "as_key", "each", "to_json", "to_text", "to_time"]

# A condition that takes the topic as two parameters. Only a topic's first 200 characters are indexed, and without the
# `+` SQLite would not use that index.
ON_TOPIC = "substr(topic, 1, 200) = substr(?, 1, 200) AND +topic = ?"
# A PostgreSQL index entry holds at most 2,700 bytes, and a character may take four.
_KEY_LENGTH = 500


class TransactionPart:
    """The queries on one group of tables, bound to a connection and a caller."""

    def __init__(self, connection: StoreConnection, caller: Caller) -> None:
        self._db = connection
        self._caller = caller

    def _space(self, scope: Scope, scope_id: str) -> str:
        """Return a scope's space: one indexed value that stands for the organization, the scope and its id."""
        return _space_of("" if scope is Scope.GLOBAL else self._caller.organization, scope, scope_id)

    def _spaces(self, project: str | None, partition: str = "") -> list[str]:
        """Return the spaces that the caller sees from a project, each with the suffix of a partition."""
        return [self._space(scope, scope_id) + partition for scope, scope_id in self._caller.scopes(project)]

    def _locked_projects(self) -> tuple[bool, str]:
        """Return the values of `(? OR project IN {EACH})`, which limits a query to what this write has locked."""
        locked = self._db.locked
        return locked is None, each(name for scope, name in locked or () if scope is Scope.PROJECT)

    def _require_lock(self, scope: Scope, scope_id: str) -> None:
        """Raise NotLockedError unless this transaction may change a scope. Call it before the change."""
        if scope is Scope.GLOBAL:
            self._require_organization_lock()
        elif self._db.locked is not None and (scope, scope_id) not in self._db.locked:
            raise NotLockedError([(scope, scope_id)])

    def _require_lock_on_records(self, condition: str, *values: object) -> int | None:
        """Call `_require_lock` for the scope of each record that meets a condition.

        Return the number of such records, or None if the transaction is not limited to scopes and nothing was read.
        """
        if self._db.locked is None:
            return None
        rows = self._db.execute(f"SELECT scope, scope_id FROM records WHERE {condition}", values).fetchall()
        for scope, scope_id in rows:
            self._require_lock(Scope(scope), scope_id)
        return len(rows)

    def _require_lock_on_record(self, record: str) -> None:
        if self._require_lock_on_records("id = ?", record) == 0:  # The writer of another scope has just deleted it.
            raise NotLockedError

    def _require_organization_lock(self) -> None:
        if self._db.locked is not None:
            raise NotLockedError


@lru_cache(1024)
def _space_of(organization: str, scope: Scope, scope_id: str) -> str:
    return "s" + digest(organization, scope, scope_id)


def as_key(text: str) -> str:
    """Shorten a text to fit an index, by replacing its end with a hash. Applying this twice changes nothing more."""
    return text if len(text) <= _KEY_LENGTH else text[: _KEY_LENGTH // 2] + digest(text)


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def to_text(time: datetime | None) -> str | None:
    """Format a time in UTC with a fixed width, so that times compare correctly as text."""
    return time.astimezone(UTC).isoformat(timespec="microseconds") if time else None


def to_time(text: str | None) -> datetime | None:
    """Parse a time that `to_text` formatted."""
    return datetime.fromisoformat(text) if text else None
