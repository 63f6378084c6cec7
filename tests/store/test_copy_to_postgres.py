import sqlite3
from contextlib import closing

import pytest

from hardwon import Checkpoint, Memory, Settings
from hardwon.core.errors import RefusedError, StoreError
from hardwon.store import FILE_NAME, open_store
from hardwon.store.copy_to_postgres import copy
from hardwon.store.postgres import PostgresStore
from hardwon.store.sqlite import SqliteStore
from tests.postgres import query
from tests.runs import NO_PYTEST, recovery
from tests.scripted_model import fix, teaching
from tests.team import serving
from tests.uploading import finished, send

# Each engine has these in a form of its own. That they were moved shows in what is recalled.
PER_ENGINE = {"passage_terms", "term_counts", "postings", "shelves", "vectors", "embedded", "changes"}
TASK = "The sum is off when a discount applies"


def moved(home, url):
    with closing(SqliteStore(home)) as source, closing(PostgresStore(url, home)) as target:
        return copy(source, target, lambda *_: None)


def opened(model, url=""):
    return Memory.open(project="shop", settings=Settings(embedding_model=model, database_url=url))


def fill_empty_tables(database):
    """With a row of any values, so that a table which a later migration adds is tested too."""
    tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    tables = [name for name in tables if name not in PER_ENGINE]
    for table in tables:
        if not database.execute(f"SELECT 1 FROM {table}").fetchone():
            samples = {"TEXT": "é\N{GRINNING FACE}", "INTEGER": 2**40, "REAL": 0.1, "BOOLEAN": 1, "BLOB": b"\0\xff"}
            row = {name: samples[kind] for _, name, kind, *_ in database.execute(f"PRAGMA table_info({table})")}
            for _, _, parent, column, key, *_ in database.execute(f"PRAGMA foreign_key_list({table})").fetchall():
                [row[column]] = database.execute(f"SELECT {key or 'id'} FROM {parent}").fetchone()
            database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", [*row.values()])
    database.commit()
    return tables


@pytest.fixture
def laptop(model):
    with teaching({"embedding_model": model}) as (_, memory):
        memory.learn(recovery(), recovery(), fix())
        memory.conversation("talk").request(TASK)
        memory.checkpoints.save(Checkpoint(task_id="t", constraints=("Keep the API",)))
        memory.remember("All times are in UTC.", scope="global")
        memory.learn(recovery(id="gone", task="Forget this"), ask_model=False)
        memory.forget(run="gone", reason="Private")


def test_every_row_of_every_table_arrives(laptop, home, database_url):
    with closing(sqlite3.connect(home / FILE_NAME)) as database:
        tables = fill_empty_tables(database)
        counts = moved(home, database_url)
        for table in tables:
            rows = database.execute(f"SELECT * FROM {table}").fetchall()
            assert (set(query(database_url, f"SELECT * FROM {table}")), counts[table]) == (set(rows), len(rows)), table


def test_the_moved_store_recalls_the_same_and_goes_on_learning(laptop, home, database_url, model):
    def told(memory):
        briefings = memory.recall(TASK), memory.recall(error=NO_PYTEST)
        return [[item.id for item in briefing.items] for briefing in briefings]

    assert moved(home, database_url)["vectors"] > 0
    with opened(model) as old, opened(model, database_url) as new:
        assert told(new) == told(old)
        assert all(told(new))
        with closing(open_store(home, Settings(database_url=database_url))) as store, store.read(new.caller) as read:
            assert read.vectors.missing(model) == []
            earlier = read.runs.ids()
        report = new.learn(recovery(id="gone"), recovery())
        assert report.runs_new == 1
        assert [run for (run,) in query(database_url, "SELECT id FROM runs ORDER BY arrival")] == earlier + report.runs


def test_a_server_moves_with_its_tokens_and_the_uploads_that_wait(home, database_url):
    with serving(home, works=False) as team:
        client = team.client()
        upload = send(client, [recovery()])
    moved(home, database_url)
    with serving(home, database_url) as team:
        client.base_url = team.url
        assert finished(client, upload)["runs_new"] == 1


def test_a_database_that_holds_anything_is_refused(memory, home, database_url):
    memory.remember("All times are in UTC.")
    with opened("none", database_url) as other:
        other.require_review()
    with pytest.raises(RefusedError, match="is not empty"):
        moved(home, database_url)
    assert query(database_url, "SELECT 1 FROM records") == []


def test_a_copy_that_differs_is_not_kept(memory, home, database_url):
    memory.remember("All times are in UTC.")
    query(database_url, "ALTER TABLE testimony ALTER text TYPE char(40)")
    with pytest.raises(StoreError, match="testimony differs"):
        moved(home, database_url)
    assert query(database_url, "SELECT 1 FROM records") == []


def test_the_command_leaves_a_laptops_user_with_a_store_that_teammates_can_use(hardwon, memory, home, database_url):
    memory.learn(recovery())
    said = hardwon("move", database_url).stdout
    assert "token create --user NAME --org local" in said
    with serving(home, database_url) as team:
        client = team.client("bob", "reader", organization="local", projects=("shop",))
        assert "bin/test" in client.post("/v1/recall", json={"error": NO_PYTEST}).json()["text"]
