"""Copy a SQLite store into an empty PostgreSQL database, table by table, in one transaction."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2b
from itertools import islice
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import psycopg

from hardwon.core.caller import Caller
from hardwon.core.errors import RefusedError, StoreError
from hardwon.store import migrations
from hardwon.store.connection import StoreConnection
from hardwon.store.index import IndexedPassage
from hardwon.store.postgres import PostgresStore, dialect
from hardwon.store.postgres.connection import PostgresConnection
from hardwon.store.sqlite import SqliteStore
from hardwon.store.transaction import Transaction

# The change feed is not copied. The target's triggers write a new one, and replicas sync again from the start.
_FEED_TABLE = "changes"
_BATCH_ROWS = 500
_T = TypeVar("_T")


class _Column(NamedTuple):
    name: str
    type: str
    is_key: bool


def copy(source: SqliteStore, target: PostgresStore, progress: Callable[[str, int, int], None]) -> dict[str, int]:
    """Copy the store and return each table's row count. The copy is read back and verified before the commit."""
    with source.read(Caller()) as reading, target.write(Caller()) as writing:
        old, new = reading.connection, cast(PostgresConnection, writing.connection)
        tables = _shared_tables(old)
        new.execute(f"LOCK TABLE {', '.join(tables)} IN EXCLUSIVE MODE")
        if nonempty := [table for table in tables if new.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone()]:
            raise RefusedError(
                f"{target.name} is not empty: it holds {nonempty[0]}. Name a new database, "
                "or join the two stores with `hardwon export` and `hardwon import`."
            )
        counts = {}
        for done, (table, columns) in enumerate(tables.items()):
            progress("Copying tables", done, len(tables))
            counts[table] = _copy_table(old, new, table, columns)
        counts["vectors"] = _copy_index(old, new, lambda done: progress("Indexing", done, counts["passages"]))
        new.execute("ANALYZE")
    return counts


def _shared_tables(old: StoreConnection) -> dict[str, list[_Column]]:
    """Return the columns of the tables that both engines have.

    The list comes from the schema, so that a table added by a migration cannot be missed. It is in order of creation,
    which puts each table after those that it refers to. The other tables hold the terms and vectors of passages, which
    each engine stores in its own layout.
    """
    [(version,)] = old.execute("PRAGMA user_version")
    sqlite_only = re.findall(
        r"CREATE TABLE (\w+)", "".join(migrations.engine_sql(step + 1, old.engine) for step in range(version))
    )
    names = old.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid").fetchall()
    return {
        name: [
            _Column(column["name"], column["type"], bool(column["pk"]))
            for column in old.execute("SELECT * FROM pragma_table_info(?)", (name,))
        ]
        for (name,) in names
        if name not in (*sqlite_only, _FEED_TABLE) and not name.startswith("sqlite_")
    }


def _copy_table(old: StoreConnection, new: PostgresConnection, table: str, columns: Sequence[_Column]) -> int:
    names = ", ".join(column.name for column in columns)
    count = checksum = 0
    for rows in _batches(old.execute(f"SELECT {names} FROM {table}")):
        rows = [
            [bool(value) if column.type == "BOOLEAN" else value for column, value in zip(columns, row, strict=True)]
            for row in rows
        ]
        new.executemany(f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(columns))})", rows)
        count, checksum = count + len(rows), checksum + _checksum(rows)
    with psycopg.RawCursor(new.raw, row_factory=dialect.rows) as cursor:
        if _checksum(cursor.stream(f"SELECT {names} FROM {table}")) != checksum:
            raise _mismatch_error(table)
    keys = [column for column in columns if column.is_key]
    if [key.type for key in keys] == ["INTEGER"]:
        # Advance the sequence, so that new ids follow the copied ones.
        new.execute(
            f"SELECT setval(pg_get_serial_sequence('{table}', '{keys[0].name}'), max({keys[0].name})) FROM {table}"
        )
    return count


def _copy_index(old: StoreConnection, new: StoreConnection, progress: Callable[[int], None]) -> int:
    """Index every passage in the target and copy its vectors. Return the number of vectors, counted per passage."""
    models = [model for (model,) in old.execute("SELECT DISTINCT model FROM vectors")]
    done = count = 0
    for (organization,) in old.execute("SELECT DISTINCT organization FROM passages").fetchall():
        store = Transaction(new, Caller(organization=organization))
        query = "SELECT * FROM passages WHERE organization = ? ORDER BY id"
        for rows in _batches(old.execute(query, (organization,))):
            progress(done)
            passages = [IndexedPassage(*row) for row in rows]
            for passage in passages:
                store.index.add(passage)
            count += sum(_copy_vectors(old, store, model, passages) for model in models)
            done += len(passages)
    return count


def _copy_vectors(old: StoreConnection, store: Transaction, model: str, passages: Sequence[IndexedPassage]) -> int:
    query = "SELECT vector FROM vectors WHERE digest = ? AND model = ?"
    blobs = {passage: row[0] for passage in passages for row in old.execute(query, (passage.digest, model))}
    store.vectors.put(
        model, {passage.digest: np.frombuffer(blob, np.float32) if blob else None for passage, blob in blobs.items()}
    )
    expected = {passage.id: blob for passage, blob in blobs.items() if blob}
    if {passage: vector.tobytes() for passage, vector in store.vectors.of(expected, model).items()} != expected:
        raise _mismatch_error("vectors")
    return len(expected)


def _batches(rows: Iterable[_T]) -> Iterator[list[_T]]:
    rest = iter(rows)
    while batch := list(islice(rest, _BATCH_ROWS)):
        yield batch


def _checksum(rows: Iterable[Iterable[Any]]) -> int:
    """Return a checksum of the rows that does not depend on their order."""
    return sum(int.from_bytes(blake2b(repr(list(row)).encode(), digest_size=16).digest()) for row in rows)


def _mismatch_error(table: str) -> StoreError:
    return StoreError(f"The copy of the table {table} differs from the original, so nothing was moved.")
