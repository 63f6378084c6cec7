"""Vector search on SQLite, by an exact scan with numpy. Each partition's vectors are cached in memory."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from hardwon.store import vectors
from hardwon.store.index import LESSONS, NOTES, TASKS
from hardwon.store.sqlite.connection import Matrix, SqliteConnection
from hardwon.store.transaction_part import EACH, Row, each

if TYPE_CHECKING:
    from hardwon.store.vectors import Vector

_FLOAT_BYTES = 4
# A server may search many projects. This is enough for 350,000 vectors of the default model.
_MAX_CACHE_BYTES = 512 * 2**20
_UNEMBEDDED = """
FROM passages WHERE organization IN (:organization, '')
AND id > coalesce((SELECT passage FROM embedded WHERE organization = :organization AND model = :model), 0)
AND NOT EXISTS (SELECT * FROM vectors WHERE digest = passages.digest AND model = :model) ORDER BY id
"""


class SqliteVectors(vectors.Vectors):
    _db: SqliteConnection

    def _unembedded(self, model: str) -> Iterable[Row]:
        values = {"organization": self._caller.organization, "model": model}
        return self._db.execute(f"SELECT digest, space {_UNEMBEDDED}", values)

    def drop(self, model: str) -> None:
        self._db.execute("DELETE FROM vectors WHERE model = ?", (model,))
        self._db.execute("DELETE FROM embedded WHERE model = ?", (model,))
        self._db.execute("UPDATE shelves SET version = random()")

    def put(self, model: str, vectors: Mapping[str, "Vector | None"]) -> None:
        rows = [(key, model, None if vector is None else vector.tobytes()) for key, vector in vectors.items()]
        # A text may have been forgotten while it was being embedded.
        self._db.executemany(
            "REPLACE INTO vectors SELECT ?1, ?2, ?3 WHERE EXISTS (SELECT * FROM passages WHERE digest = ?1)", rows
        )
        self._db.execute(
            f"UPDATE shelves SET version = random() WHERE space IN (SELECT space FROM passages WHERE digest IN {EACH})",
            (each(vectors),),
        )
        self._db.execute(
            "REPLACE INTO embedded SELECT :organization, :model,"
            f" coalesce((SELECT id - 1 {_UNEMBEDDED} LIMIT 1), (SELECT max(id) FROM passages), 0)",
            {"organization": self._caller.organization, "model": model},
        )

    def exist(self, project: str, model: str) -> bool:
        spaces = [space for partition in (TASKS, NOTES, LESSONS) for space in self._spaces(project, partition)]
        rows = self._db.execute(
            "SELECT 1 FROM passages JOIN vectors USING (digest)"
            f" WHERE space IN {EACH} AND model = ? AND vector IS NOT NULL LIMIT 1",
            (each(spaces), model),
        )
        return bool(rows.fetchall())

    def width(self, model: str) -> int | None:
        query = "SELECT length(vector) FROM vectors WHERE model = ? AND vector IS NOT NULL LIMIT 1"
        row = self._db.execute(query, (model,)).fetchone()
        return row[0] // _FLOAT_BYTES if row else None

    def lacking(self, passages: Iterable[int], model: str) -> list[int]:
        rows = self._db.execute(
            f"SELECT id FROM passages WHERE id IN {EACH} AND NOT EXISTS"
            " (SELECT * FROM vectors WHERE digest = passages.digest AND model = ? AND vector IS NOT NULL)",
            (each(passages), model),
        )
        return [passage for (passage,) in rows]

    def unreadable(self, passages: Iterable[int], model: str) -> list[int]:
        query = (
            f"SELECT id FROM passages JOIN vectors USING (digest) WHERE id IN {EACH} AND model = ? AND vector IS NULL"
        )
        return [passage for (passage,) in self._db.execute(query, (each(passages), model))]

    def of(self, passages: Iterable[int], model: str) -> dict[int, "Vector"]:
        import numpy as np

        rows = self._db.execute(
            f"SELECT id, vector FROM passages JOIN vectors USING (digest) WHERE id IN {EACH} AND model = ?",
            (each(passages), model),
        )
        return {passage: np.frombuffer(vector, np.float32) for passage, vector in rows if vector}

    def similarities(
        self, project: str, model: str, vector: "Vector", limit: int, partition: str = ""
    ) -> dict[int, float]:
        import numpy as np

        partitions = self._db.execute(
            f"SELECT space, version FROM shelves WHERE space IN {EACH}", (each(self._spaces(project, partition)),)
        )
        found: list[tuple[float, int]] = []
        for space, version in partitions.fetchall():
            matrix = self._matrix(space, version, model, len(vector))
            # `@` would use BLAS, whose threads keep spinning afterwards and slow down the embedding of the next query.
            distances = -np.einsum("ij,j->i", matrix.rows, vector)
            nearest = distances.argpartition(limit)[:limit] if limit < len(distances) else range(len(distances))
            found += [(float(distances[row]), matrix.passages[row]) for row in nearest]
        return {passage: -distance for distance, passage in sorted(found)[:limit]}

    def _matrix(self, space: str, version: int, model: str, width: int) -> Matrix:
        """Return a partition's vectors from the cache, loading them if they are missing or outdated."""
        cache, key = self._db.matrices, (space, model, width)
        matrix = cache.pop(key, None)
        if matrix is None or matrix.version != version:
            matrix = self._load_matrix(matrix, space, version, model, width)
            while cache and sum(cached.rows.nbytes for cached in (matrix, *cache.values())) > _MAX_CACHE_BYTES:
                del cache[next(iter(cache))]
        cache[key] = matrix
        return matrix

    def _load_matrix(self, old: Matrix | None, space: str, version: int, model: str, width: int) -> Matrix:
        """Build a partition's matrix. Rows of `old` are reused, since a text's vector never changes."""
        import numpy as np

        passages = dict(map(tuple, self._db.execute("SELECT digest, id FROM passages WHERE space = ?", (space,))))
        reused = {key: row for row, key in enumerate(old.digests) if key in passages} if old else {}
        new = self._db.execute(
            f"SELECT digest, vector FROM vectors WHERE digest IN {EACH} AND model = ? AND vector IS NOT NULL",
            (each(key for key in passages if key not in reused), model),
        ).fetchall()
        rows = np.frombuffer(b"".join(vector for _, vector in new), np.float32).reshape(-1, width)
        digests = [*reused, *(key for key, _ in new)]
        rows = np.vstack((old.rows[list(reused.values())], rows)) if old else rows
        return Matrix(version, [passages[key] for key in digests], digests, rows)
