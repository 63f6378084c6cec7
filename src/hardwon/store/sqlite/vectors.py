"""Vector search by a scan with numpy."""

import sqlite3
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from hardwon.store import vectors
from hardwon.store.index import LESSONS, NOTES, TASKS
from hardwon.store.part import EACH, each
from hardwon.store.sqlite.connection import SqliteConnection

if TYPE_CHECKING:
    from hardwon.store.vectors import Vector

_BYTES = 4


class _Matrix(NamedTuple):
    passages: list[int]
    rows: "Vector"


class Vectors(vectors.Vectors):
    _db: SqliteConnection

    def missing(self, model: str) -> list[str]:
        rows = self._db.execute(
            "SELECT DISTINCT digest FROM passages"
            " WHERE NOT EXISTS (SELECT * FROM vectors WHERE digest = passages.digest AND model = ?)",
            (model,),
        )
        return [key for (key,) in rows]

    def drop(self, model: str) -> None:
        self._db.execute("DELETE FROM vectors WHERE model = ?", (model,))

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
        query = "SELECT length(vector) FROM vectors WHERE model = ? AND vector IS NOT NULL LIMIT 1"
        row = self._db.execute(query, (model,)).fetchone()
        return row[0] // _BYTES if row else None

    def lacking(self, passages: Iterable[int], model: str) -> list[int]:
        rows = self._db.execute(
            f"SELECT id FROM passages WHERE id IN {EACH} AND NOT EXISTS"
            " (SELECT * FROM vectors WHERE digest = passages.digest AND model = ? AND vector IS NOT NULL)",
            (each(passages), model),
        )
        return [passage for (passage,) in rows]

    def of(self, passages: Iterable[int], model: str) -> dict[int, "Vector"]:
        import numpy as np

        rows = self._db.execute(
            f"SELECT id, vector FROM passages JOIN vectors USING (digest) WHERE id IN {EACH} AND model = ?",
            (each(passages), model),
        )
        return {passage: np.frombuffer(vector, np.float32) for passage, vector in rows if vector}

    def similarities(self, project: str, model: str, vector: "Vector", limit: int, shelf: str = "") -> dict[int, float]:
        matrix = self._matrix(self._spaces(project, shelf), model, len(vector))
        cosines = matrix.rows @ vector
        return {matrix.passages[row]: float(cosines[row]) for row in cosines.argsort()[::-1][:limit]}

    def _matrix(self, spaces: list[str], model: str, width: int) -> _Matrix:
        import numpy as np

        matrices: dict[object, _Matrix] = self._db.cache()
        key = each(spaces), model
        if key not in matrices:
            found = self._rows(spaces, model).fetchall()
            rows = np.frombuffer(b"".join(row["vector"] for row in found), np.float32).reshape(-1, width)
            matrices[key] = _Matrix([row["id"] for row in found], rows)
        return matrices[key]

    def _rows(self, spaces: list[str], model: str) -> sqlite3.Cursor:
        return self._db.execute(
            "SELECT id, vector FROM passages JOIN vectors USING (digest)"
            f" WHERE space IN {EACH} AND model = ? AND vector IS NOT NULL",
            (each(spaces), model),
        )
