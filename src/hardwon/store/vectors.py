"""The passages' vectors, each tagged with its model. They can always be made again from the text."""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from hardwon.core.caller import Caller
from hardwon.core.record import Scope, Sensitivity
from hardwon.store.index import LESSONS, NOTES, TASKS
from hardwon.store.part import EACH, Part, each

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vector = NDArray[np.float32]

_BYTES = 4


class _Matrix(NamedTuple):
    passages: list[int]
    rows: "Vector"


@dataclass
class VectorCache:
    """The matrices last scanned, good until anything in the store changes."""

    version: tuple[int, int] = (-1, -1)
    matrices: dict[tuple[str, str], _Matrix] = field(default_factory=dict)


class Vectors(Part):
    def __init__(self, connection: sqlite3.Connection, caller: Caller, cache: VectorCache) -> None:
        super().__init__(connection, caller)
        self._cache = cache

    def missing(self, model: str) -> list[str]:
        """The digests of the texts that a model has yet to embed."""
        rows = self._db.execute(
            "SELECT DISTINCT digest FROM passages"
            " WHERE NOT EXISTS (SELECT * FROM vectors WHERE digest = passages.digest AND model = ?)",
            (model,),
        )
        return [key for (key,) in rows]

    def sendable(self, digests: Sequence[str], ceiling: Callable[[str | None], Sensitivity]) -> list[str]:
        """Those that may leave this machine: no record that they lead to is above its project's ceiling."""
        rows = self._db.execute(
            "SELECT digest, scope, scope_id, sensitivity FROM passages JOIN cues ON passage = passages.id"
            f" JOIN records ON records.id = record WHERE digest IN {EACH} AND organization = ?",
            (each(digests), self._caller.organization),
        )
        is_cleared: dict[str, bool] = {}
        for key, scope, scope_id, level in rows:
            most = ceiling(scope_id if scope == Scope.PROJECT else None)
            is_cleared[key] = is_cleared.get(key, True) and Sensitivity(level).rank <= most.rank
        return [key for key in digests if is_cleared.get(key)]

    def drop(self, model: str) -> None:
        self._db.execute("DELETE FROM vectors WHERE model = ?", (model,))

    def texts(self, digests: list[str]) -> dict[str, str]:
        rows = self._db.execute(f"SELECT digest, text FROM passages WHERE digest IN {EACH}", (each(digests),))
        return dict(map(tuple, rows))

    def put(self, model: str, vectors: Mapping[str, "Vector | None"]) -> None:
        rows = [(key, model, None if vector is None else vector.tobytes()) for key, vector in vectors.items()]
        # A text may have been forgotten while it was being embedded.
        self._db.executemany(
            "REPLACE INTO vectors SELECT ?1, ?2, ?3 WHERE EXISTS (SELECT * FROM passages WHERE digest = ?1)", rows
        )

    def exist(self, project: str, model: str) -> bool:
        spaces = [space for shelf in (TASKS, NOTES, LESSONS) for space in self._spaces(project, shelf)]
        return self._rows(spaces, model).fetchone() is not None

    def width(self, model: str) -> int | None:
        """That of a model's vectors, if it has any."""
        query = "SELECT length(vector) FROM vectors WHERE model = ? AND vector IS NOT NULL LIMIT 1"
        row = self._db.execute(query, (model,)).fetchone()
        return row[0] // _BYTES if row else None

    def lacking(self, passages: Iterable[int], model: str) -> list[int]:
        """Those of the passages that have no vector, or none yet."""
        rows = self._db.execute(
            f"SELECT id FROM passages WHERE id IN {EACH} AND NOT EXISTS"
            " (SELECT * FROM vectors WHERE digest = passages.digest AND model = ? AND vector IS NOT NULL)",
            (each(passages), model),
        )
        return [passage for (passage,) in rows]

    def of(self, passages: Iterable[int], model: str) -> dict[int, "Vector"]:
        """For those of the passages that have one."""
        import numpy as np

        rows = self._db.execute(
            f"SELECT id, vector FROM passages JOIN vectors USING (digest) WHERE id IN {EACH} AND model = ?",
            (each(passages), model),
        )
        return {passage: np.frombuffer(vector, np.float32) for passage, vector in rows if vector}

    def similarities(self, project: str, model: str, vector: "Vector", limit: int, shelf: str = "") -> dict[int, float]:
        """The nearest passages, each with its cosine."""
        matrix = self._matrix(self._spaces(project, shelf), model, len(vector))
        cosines = matrix.rows @ vector
        return {matrix.passages[row]: float(cosines[row]) for row in cosines.argsort()[::-1][:limit]}

    def _matrix(self, spaces: list[str], model: str, width: int) -> _Matrix:
        import numpy as np

        version = self._db.execute("PRAGMA data_version").fetchone()[0], self._db.total_changes
        if self._cache.version != version:
            self._cache.version, self._cache.matrices = version, {}
        key = each(spaces), model
        if key not in self._cache.matrices:
            found = self._rows(spaces, model).fetchall()
            rows = np.frombuffer(b"".join(row["vector"] for row in found), np.float32).reshape(-1, width)
            self._cache.matrices[key] = _Matrix([row["id"] for row in found], rows)
        return self._cache.matrices[key]

    def _rows(self, spaces: list[str], model: str) -> sqlite3.Cursor:
        return self._db.execute(
            "SELECT id, vector FROM passages JOIN vectors USING (digest)"
            f" WHERE space IN {EACH} AND model = ? AND vector IS NOT NULL",
            (each(spaces), model),
        )
