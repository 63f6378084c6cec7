import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from hardwon import Settings
from hardwon.core.errors import StoreError
from hardwon.store import migrations
from tests.runs import NO_PYTEST, recovery
from tests.stores import OWN, file


@pytest.fixture
def add_step(monkeypatch, tmp_path):
    """Stands for a later version of hardwon. Returns the step's file."""
    folder = shutil.copytree(migrations.FOLDER, tmp_path / "steps")
    monkeypatch.setattr(migrations, "FOLDER", folder)
    step = folder / f"{migrations.due(0, '')[-1] + 1:04}.sql"
    return lambda sql: step.write_text(sql) and step


def test_a_new_step_is_applied_once_and_keeps_the_records(open_memory, add_step):
    open_memory().learn(recovery())
    add_step("UPDATE records SET content = content || '!';\nALTER TABLE records ADD COLUMN later BLOB;")
    for _ in range(2):
        [pitfall] = open_memory().recall(error=NO_PYTEST, kinds=["pitfall"]).items
        assert pitfall.content.count("!") == 1


def test_a_step_that_fails_changes_nothing(store, connect, add_step):
    records = file(store, ["invoice"])
    step = add_step("DELETE FROM cues;\nDELETE FROM records;\nDELETE FROM absent;")
    with pytest.raises(StoreError, match="absent"):
        connect()
    step.unlink()
    with connect().read(OWN) as transaction:
        assert transaction.records.select() == records


def test_a_store_from_a_newer_version_is_refused(connect, add_step):
    step = add_step("CREATE TABLE later (id TEXT);")
    connect()
    step.unlink()
    with pytest.raises(StoreError, match="newer hardwon"):
        connect()


class TestWithoutASchema:
    @pytest.fixture
    def settings(self, engine, request):
        return Settings(database_url=request.getfixturevalue("postgres").new_database() if engine == "postgres" else "")

    def test_several_can_start_at_once(self, connect):
        together = threading.Barrier(5)

        def start(number):
            together.wait()
            file(connect(), [f"server{number}"])

        with ThreadPoolExecutor(5) as threads:
            list(threads.map(start, range(5)))
        with connect().read(OWN) as transaction:
            assert len(transaction.records.select()) == 5
