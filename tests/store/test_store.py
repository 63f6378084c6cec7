import shutil
import sqlite3
import stat
from contextlib import closing

import pytest

from hardwon import Caller, Memory
from hardwon.core.errors import AccessError, NotFoundError, StoreError
from hardwon.store import migrations
from tests.runs import NO_PYTEST, recovery


@pytest.mark.parametrize(
    "caller",
    [Caller(organization="rival"), Caller(projects=("other",)), Caller(ceiling="public")],
    ids=["organization", "project", "ceiling"],
)
def test_what_is_out_of_a_caller_s_reach_does_not_exist(memory, caller):
    memory.learn(recovery(task="Run the cart tests"))
    record = memory.records.list()[0]
    with Memory.open(project="shop", caller=caller) as outsider:
        assert not outsider.recall("Run the cart tests", error=NO_PYTEST, kinds=["pitfall", "command", "trajectory"])
        assert not outsider.records.list(all_projects=True)
        with pytest.raises(NotFoundError):
            outsider.records.show(record.id)
        with pytest.raises(NotFoundError):
            outsider.runs.get(record.source.reference.removeprefix("run "))


def test_a_colleague_shares_the_project(memory):
    memory.learn(recovery())
    with Memory.open(project="shop", caller=Caller(user="colleague", role="reader")) as colleague:
        assert colleague.recall(error=NO_PYTEST)


@pytest.mark.parametrize("caller", [Caller(role="reader"), Caller(projects=("other",))])
def test_writing_needs_the_right(caller):
    with Memory.open(project="shop", caller=caller) as memory, pytest.raises(AccessError):
        memory.learn(recovery())


def test_the_store_is_private_to_its_owner(memory, home):
    memory.learn(recovery())
    assert {stat.S_IMODE(file.stat().st_mode) & 0o077 for file in (home, *home.iterdir())} == {0}


def test_a_new_migration_is_applied_once_and_keeps_the_records(memory, monkeypatch, tmp_path):
    memory.learn(recovery())
    monkeypatch.setattr(migrations, "FOLDER", shutil.copytree(migrations.FOLDER, tmp_path / "steps"))
    (migrations.FOLDER / "0002.sql").write_text("CREATE TABLE later (id TEXT);")
    for _ in range(2):
        with Memory.open(project="shop") as newer:
            assert newer.recall(error=NO_PYTEST)


def test_a_store_from_a_newer_version_is_left_alone(memory, home):
    with closing(sqlite3.connect(home / "hardwon.db")) as connection:
        connection.execute("PRAGMA user_version = 999")
    with pytest.raises(StoreError, match="newer hardwon"):
        Memory.open()


def test_a_damaged_store_is_named_and_left_alone(home):
    home.mkdir()
    (home / "hardwon.db").write_text("no database " * 100)
    with pytest.raises(StoreError, match="damaged"):
        Memory.open()
    assert (home / "hardwon.db").read_text() == "no database " * 100
