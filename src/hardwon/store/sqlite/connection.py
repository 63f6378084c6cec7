"""The `StoreConnection` for SQLite, with the caches that last from one search to the next."""

import sqlite3
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from hardwon.store.connection import Scopes

if TYPE_CHECKING:
    from hardwon.store.vectors import Vector


class Matrix(NamedTuple):
    """The cached vectors of one partition, with one row for each passage."""

    version: int
    """The partition's version when the vectors were read."""
    passages: Sequence[int]
    digests: Sequence[str]
    rows: "Vector"


class SqliteConnection(sqlite3.Connection):
    engine = "sqlite"
    locked: Scopes | None = None

    def acquire_lock(self, lock: str) -> None:
        """Do nothing, since a SQLite writer already has the whole file locked."""

    def try_acquire_lock(self, lock: str) -> bool:
        return True

    @cached_property
    def matrices(self) -> dict[tuple[str, str, int], Matrix]:
        """The cached vectors by partition, model and width, least recently used first."""
        return {}

    @cached_property
    def word_counts(self) -> tuple[str, dict[str, int]]:
        """The cache of `frequencies`: the partitions' versions, and the number of passages that contain each word."""
        return "", {}
