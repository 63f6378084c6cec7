"""SQLite's connection, as the parts know it."""

import sqlite3
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from hardwon.store.connection import Scopes

if TYPE_CHECKING:
    from hardwon.store.vectors import Vector


class Matrix(NamedTuple):
    """The vectors of one partition, as the connection keeps them between searches."""

    version: int
    """Of its partition."""
    passages: Sequence[int]
    digests: Sequence[str]
    rows: "Vector"


class SqliteConnection(sqlite3.Connection):
    engine = "sqlite"
    locked: Scopes | None = None

    def hold(self, lock: str) -> None:
        """A writer has the whole file."""

    def try_hold(self, lock: str) -> bool:
        return True

    @cached_property
    def matrices(self) -> dict[tuple[str, str, int], Matrix]:
        """By partition, model and width; the one that was searched longest ago comes first."""
        return {}

    @cached_property
    def word_counts(self) -> tuple[str, dict[str, int]]:
        """The versions of one organization's partitions, and how many of their passages hold each word asked about."""
        return "", {}
