"""SQLite's connection, as the parts know it."""

import sqlite3
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hardwon.store.sqlite.vectors import Matrix


class SqliteConnection(sqlite3.Connection):
    engine = "sqlite"

    def hold(self, lock: str) -> None:
        """A writer has the whole file."""

    def try_hold(self, lock: str) -> bool:
        return True

    @cached_property
    def matrices(self) -> "dict[tuple[str, str, int], Matrix]":
        """By shelf, model and width; the one that was searched longest ago comes first."""
        return {}
