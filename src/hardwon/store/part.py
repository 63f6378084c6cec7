"""What the parts of a transaction share: the connection, the caller, and how values become columns."""

import json
import sqlite3
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from hardwon.core.caller import Caller
from hardwon.core.identity import digest
from hardwon.core.record import Scope

# Any number of values as one parameter: `WHERE id IN {EACH}` with `(each(ids),)`.
EACH = "(SELECT value FROM json_each(?))"


class Part:
    def __init__(self, connection: sqlite3.Connection, caller: Caller) -> None:
        self._db = connection
        self._caller = caller

    def _space(self, scope: Scope, scope_id: str) -> str:
        """One indexed token for an audience, so that a search never leaves it."""
        return "s" + digest("" if scope is Scope.GLOBAL else self._caller.organization, scope, scope_id)

    def _spaces(self, project: str | None, shelf: str = "") -> list[str]:
        return [self._space(scope, scope_id) + shelf for scope, scope_id in self._caller.scopes(project)]


def each(values: Iterable[object]) -> str:
    return json.dumps(list(values))


def to_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def to_text(time: datetime | None) -> str | None:
    """In UTC and of one width, so that times compare as text."""
    return time.astimezone(UTC).isoformat(timespec="microseconds") if time else None


def to_time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
