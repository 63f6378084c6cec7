"""SQLite's connection, as the parts know it."""

import sqlite3
from typing import Any


class SqliteConnection(sqlite3.Connection):
    engine = "sqlite"
    _cached: tuple[object, dict[Any, Any]] = (None, {})

    def hold(self, lock: str) -> None:
        """A writer has the whole file."""

    def try_hold(self, lock: str) -> bool:
        return True

    def cache(self) -> dict[Any, Any]:
        """For what is costly to read. It is emptied when anything in the store changes."""
        version = self.execute("PRAGMA data_version").fetchone()[0], self.total_changes
        if self._cached[0] != version:
            self._cached = version, {}
        return self._cached[1]
