"""A team's store of many projects in PostgreSQL. One is learned; the others are copies of its rows, made in SQL.

Each copy has ids of its own, and its vectors are moved by some noise.
"""

import sys
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
import psycopg
from copies import NOISE
from workload import Workload

from hardwon import Memory, Settings
from hardwon.core.hashing import digest
from hardwon.store.copy_to_postgres import copy
from hardwon.store.postgres import PostgresStore
from hardwon.store.sqlite import SqliteStore

ORGANIZATION = "acme"
SHARE_OF_NOTES = 0.2
RUNS_AT_ONCE = 10
# For each table, what a copy has in place of a column. `copy` is a row of the table `copies`.
_SPACE = "replace({}, copy.old_space, copy.new_space)"
_ID, _PASSAGE = "left(md5(copy.number || {}), 16)", "{} + copy.number * 10000000"
_CHANGES = {
    "runs": {"arrival": _PASSAGE, "id": _ID, "project": "copy.project", "conversation": _ID},
    "run_bodies": {"run": _ID},
    "evidence": {"entry": _PASSAGE, "run": _ID, "space": _SPACE},
    "records": {"id": _ID, "space": _SPACE, "scope_id": "copy.project"},
    "testimony": {"record": _ID, "id": _ID},
    "anchors": {"space": _SPACE, "record": _ID},
    "passages": {"id": _PASSAGE, "space": _SPACE, "digest": _ID},
    "cues": {"passage": _PASSAGE, "record": _ID},
    "passage_terms": {"passage": _PASSAGE, "lexemes": _SPACE.format("{}::text") + "::tsvector"},
    "term_counts": {"audience": _SPACE},
    "vectors": {"passage": _PASSAGE, "space": _SPACE, "vector": "l2_normalize({} + copy.noise)"},
}


def project(number: int) -> str:
    return f"{ORGANIZATION}/project-{number}"


def build(url: str, folder: Path, workload: Workload, settings: Settings, *, records: int, projects: int) -> None:
    """The first project has its share of the records, or a few more."""
    print("Learning one project.", file=sys.stderr)
    _learn(folder, workload, settings, -(-records // projects))
    with closing(SqliteStore(folder)) as source, closing(PostgresStore(url, folder)) as target:
        copy(source, target, lambda *_: None)
    with psycopg.connect(url, autocommit=True) as database:
        print(f"Copying it to {projects - 1} more.", file=sys.stderr)
        _multiply(database, projects)
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")


def _learn(folder: Path, workload: Workload, settings: Settings, records: int) -> None:
    runs, notes = workload.runs(folder / "checkout"), workload.notes()
    with Memory.open(
        folder, project=project(0), settings=Settings(embedding_model="none", organization=ORGANIZATION)
    ) as memory:
        while (stored := len(memory.records.list())) < (1 - SHARE_OF_NOTES) * records:
            memory.learn(islice(runs, RUNS_AT_ONCE))
        while stored < records:
            stored += memory.remember(next(notes)).decision == "written"
    with Memory.open(folder, project=project(0), settings=settings) as memory:
        memory.learn()  # With nothing to learn, it embeds what is there.


def _multiply(database: psycopg.Connection, projects: int) -> None:
    [(width,)] = database.execute("SELECT coalesce(max(width), 1) FROM vectors")
    noise = np.random.default_rng(0).normal(0, NOISE, (projects, width))
    database.execute(
        "CREATE TEMP TABLE copies (number bigint, project text, old_space text, new_space text, noise vector)"
    )
    database.cursor().executemany(
        "INSERT INTO copies VALUES (%s, %s, %s, %s, %s)",
        [
            (number, project(number), _space(0), _space(number), str(noise[number].tolist()))
            for number in range(1, projects)
        ],
    )
    # Rows go in far sooner without triggers and indexes, which are then built at once.
    database.execute("SET session_replication_role = replica; SET maintenance_work_mem = '1GB'")
    indexes = database.execute(
        "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = ANY(%s) AND indexdef NOT LIKE 'CREATE UNIQUE%%'",
        [list(_CHANGES)],
    ).fetchall()
    for name, _ in indexes:
        database.execute(f"DROP INDEX {name}")
    for table, changes in _CHANGES.items():
        names = [column.name for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description]
        values = ", ".join(changes.get(name, "{}").format(f"{table}.{name}") for name in names)
        own = "WHERE audience LIKE copy.old_space || '%'" if table == "term_counts" else ""
        database.execute(f"INSERT INTO {table} SELECT {values} FROM {table}, copies AS copy {own}")
    database.execute(
        f"UPDATE term_counts SET passages = passages * {projects} WHERE audience LIKE 'all of %';"
        "UPDATE embedded SET passage = (SELECT max(id) FROM passages)"
    )
    for table, key in (("runs", "arrival"), ("evidence", "entry"), ("passages", "id")):
        database.execute(f"SELECT setval(pg_get_serial_sequence('{table}', '{key}'), max({key})) FROM {table}")
    for _, definition in indexes:
        database.execute(definition)


def _space(number: int) -> str:
    return "s" + digest(ORGANIZATION, "project", project(number))
