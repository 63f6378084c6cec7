"""Vector search with pgvector: exact among few vectors, and with an HNSW index among many."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray
from pgvector import Vector as Column
from pgvector.psycopg import register_vector
from psycopg import sql

from hardwon.core.caller import Caller
from hardwon.core.hashing import digest
from hardwon.store import vectors
from hardwon.store.connection import GLOBAL_INDEX, SKIP_DELETING, write_lock
from hardwon.store.index import LESSONS, NOTES, TASKS
from hardwon.store.postgres.connection import PostgresConnection
from hardwon.store.transaction_part import EACH, Row, each

Vector = NDArray[np.float32]

# An exact scan of this many vectors takes about as long as an HNSW search, and misses none.
_MAX_SCANNED = 5000
# HNSW's limit on dimensions at half precision. Wider vectors are always searched by an exact scan.
_MAX_INDEXED_WIDTH = 4000
# The bounds of `hnsw.ef_search`, the size of the search's candidate list. The upper one is pgvector's limit.
_EF_SEARCH_RANGE = (200, 1000)
_OWN_OR_GLOBAL = "organization IN (?, '')"
_UNEMBEDDED = """FROM passages WHERE organization = :organization
AND id > coalesce((SELECT passage FROM embedded WHERE organization = :organization AND model = :model), 0)
AND NOT EXISTS (SELECT FROM vectors WHERE passage = id AND model = :model OFFSET 0)"""


class PostgresVectors(vectors.Vectors):
    _db: PostgresConnection

    def __init__(self, connection: PostgresConnection, caller: Caller) -> None:
        super().__init__(connection, caller)
        if connection.raw.adapters.types.get("vector") is None:
            register_vector(connection.raw)

    def _unembedded(self, model: str) -> Iterable[Row]:
        parameters = [
            {"organization": organization, "model": model} for organization in (self._caller.organization, "")
        ]
        query = f"SELECT digest, space {_UNEMBEDDED} ORDER BY id"
        return [row for values in parameters for row in self._db.execute(query, values)]

    def put(self, model: str, vectors: Mapping[str, Vector | None]) -> None:
        widths = {key: None if vector is None else len(vector) for key, vector in vectors.items()}
        for width in {width for width in widths.values() if width and width <= _MAX_INDEXED_WIDTH}:
            self._ensure_index(model, width)
        passages = self._db.execute(
            f"SELECT id, organization, digest FROM passages WHERE digest IN {EACH} AND +{_OWN_OR_GLOBAL} ORDER BY id",
            (each(vectors), self._caller.organization),
        ).fetchall()
        organizations = {row["organization"] for row in passages}
        if "" in organizations:
            self._db.acquire_lock(GLOBAL_INDEX)
        self._db.executemany(
            f"INSERT INTO vectors SELECT id, ?, organization, space, ?, ? FROM passages WHERE id = ? {SKIP_DELETING}"
            " ON CONFLICT (passage, model) DO UPDATE SET width = excluded.width, vector = excluded.vector",
            [(model, widths[key], vectors[key], passage) for passage, _, key in passages],
        )
        # `embedded` holds the id up to which every passage is embedded. Another writer could still commit a passage
        # with a lower id, so advance it only while there is no other writer.
        if self._db.locked is not None and not self._db.try_acquire_lock(write_lock(self._caller.organization)):
            return
        self._db.executemany(
            "INSERT INTO embedded SELECT :organization, :model,"
            f" coalesce((SELECT id - 1 {_UNEMBEDDED} ORDER BY id LIMIT 1),"
            " (SELECT max(id) FROM passages WHERE organization = :organization), 0)"
            " ON CONFLICT (organization, model) DO UPDATE SET passage = excluded.passage",
            [{"organization": organization, "model": model} for organization in organizations],
        )

    def drop(self, model: str) -> None:
        self._require_organization_lock()
        self._db.acquire_lock(GLOBAL_INDEX)
        for table in ("vectors", "embedded"):
            self._db.execute(
                f"DELETE FROM {table} WHERE {_OWN_OR_GLOBAL} AND model = ?", (self._caller.organization, model)
            )

    def exist(self, project: str, model: str) -> bool:
        spaces = [space for partition in (TASKS, NOTES, LESSONS) for space in self._spaces(project, partition)]
        query = f"SELECT 1 FROM vectors WHERE space IN {EACH} AND model = ? AND width > 0 ORDER BY space LIMIT 1"
        return self._db.execute(query, (each(spaces), model)).fetchone() is not None

    def width(self, model: str) -> int | None:
        query = (
            f"SELECT width FROM vectors WHERE {_OWN_OR_GLOBAL} AND model = ? AND width > 0"
            " ORDER BY organization DESC LIMIT 1"
        )
        row = self._db.execute(query, (self._caller.organization, model)).fetchone()
        return row[0] if row else None

    def lacking(self, passages: Iterable[int], model: str) -> list[int]:
        rows = self._db.execute(
            f"SELECT id FROM passages WHERE id IN {EACH}"
            " AND NOT EXISTS (SELECT FROM vectors WHERE passage = id AND model = ? AND width > 0 OFFSET 0)",
            (each(passages), model),
        )
        return [passage for (passage,) in rows]

    def unreadable(self, passages: Iterable[int], model: str) -> list[int]:
        query = f"SELECT passage FROM vectors WHERE passage IN {EACH} AND +model = ? AND vector IS NULL"
        return [passage for (passage,) in self._db.execute(query, (each(passages), model))]

    def of(self, passages: Iterable[int], model: str) -> dict[int, Vector]:
        query = f"SELECT passage, vector FROM vectors WHERE passage IN {EACH} AND +model = ? AND vector IS NOT NULL"
        rows = self._db.execute(query, (each(passages), model), binary=True)
        return {passage: _array(column) for passage, column in rows}

    def similarities(
        self, project: str, model: str, vector: Vector, limit: int, partition: str = ""
    ) -> dict[int, float]:
        values = each(self._spaces(project, partition)), model, len(vector)
        within = f"FROM vectors WHERE space IN {EACH} AND model = ? AND width = ?"
        [(count,)] = self._db.execute(
            f"SELECT count(*) FROM (SELECT {within} ORDER BY space LIMIT ?) AS few", (*values, _MAX_SCANNED + 1)
        )
        if count > _MAX_SCANNED and len(vector) <= _MAX_INDEXED_WIDTH:
            near = self._search_hnsw(values[0], model, vector, limit)
            # HNSW returns too few when other projects' vectors crowd these out. Then fall back to the exact scan.
            if len(near) == limit:
                return near
        query = f"SELECT passage, -(vector <#> ?) AS cosine {within} ORDER BY cosine DESC, passage LIMIT ?"
        return dict(map(tuple, self._db.execute(query, (vector, *values, limit)))) if count else {}

    def _search_hnsw(self, spaces: str, model: str, vector: Vector, limit: int) -> dict[int, float]:
        """Return the nearest passages by the HNSW index. The index has half precision, but the cosines are exact."""
        least, most = _EF_SEARCH_RANGE
        self._db.raw.execute(
            f"SET LOCAL hnsw.iterative_scan = relaxed_order; SET LOCAL hnsw.ef_search = {min(max(least, limit), most)};"
            " SET LOCAL enable_sort = off",
            prepare=False,
        )
        rows = self._db.execute(
            f"SELECT passage, -(vector <#> ?1) FROM vectors WHERE {_index_condition(model, len(vector))}"
            f" AND +space IN {EACH}"
            f" ORDER BY vector::halfvec({len(vector)}) <#> ?1::halfvec({len(vector)}) LIMIT ?",
            (vector, spaces, limit),
        ).fetchall()
        self._db.raw.execute("SET LOCAL enable_sort TO DEFAULT")
        return dict(sorted(map(tuple, rows), key=lambda row: (-row[1], row[0])))

    def _ensure_index(self, model: str, width: int) -> None:
        """Create a model's HNSW index if it is missing. This precedes the model's first vector, so it is quick."""
        name = f"vectors_near_{digest(model, width)}"
        if self._db.execute("SELECT to_regclass(?)", (name,)).fetchall() == [(None,)]:
            self._db.acquire_lock("vector index")
            self._db.raw.execute(
                f"CREATE INDEX IF NOT EXISTS {name} ON vectors USING hnsw ((vector::halfvec({width})) halfvec_ip_ops)"
                f" WHERE {_index_condition(model, width)}; ALTER INDEX {name} ALTER 1 SET STATISTICS 0"
            )


def _index_condition(model: str, width: int) -> str:
    """Return the WHERE clause of a model's partial index. The planner uses the index only if it sees literals."""
    return f"model = {sql.quote(model)} AND width = {width}"


def _array(column: Column) -> Vector:
    return np.asarray(column.to_numpy(), np.float32)
