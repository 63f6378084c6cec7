"""The tables of the queue follow procrastinate's own migrations."""

import shutil
from contextlib import closing

import pytest
from procrastinate.schema import SchemaManager

from hardwon.server.jobs.queue_schema import migrate
from hardwon.store.postgres import PostgresStore
from hardwon.store.postgres.health import outdated_pgvector
from tests.postgres import query


@pytest.mark.parametrize("has_list", [True, False], ids=["made now", "made by the first release"])
def test_a_newer_procrastinate_s_migrations_are_applied_once(database_url, home, tmp_path, monkeypatch, has_list):
    newer = shutil.copytree(SchemaManager.get_migrations_path(), tmp_path / "migrations")
    (newer / "03.98.00_01_pre.sql").write_text("ALTER TYPE procrastinate_job_status ADD VALUE 'paused';")
    (newer / "03.98.00_50_post.sql").write_text("CREATE TABLE kept AS SELECT 'paused'::procrastinate_job_status, '5%';")
    with closing(PostgresStore(database_url, home)) as store:
        migrate(store)
        if not has_list:
            query(database_url, "DROP TABLE procrastinate_migrations")
        monkeypatch.setattr(SchemaManager, "get_migrations_path", lambda: str(newer))
        migrate(store)
        migrate(store)
    assert query(database_url, "SELECT * FROM kept") == [("paused", "5%")]


@pytest.mark.parametrize(("version", "found"), [("0.8.1", "0.8.1"), ("0.8.4", ""), ("0.10.0", "")])
def test_pgvector_with_known_faults_is_named(database_url, version, found):
    query(database_url, "UPDATE pg_extension SET extversion = %s WHERE extname = 'vector'", [version])
    assert outdated_pgvector(database_url) == found
