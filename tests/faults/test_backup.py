import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from threading import Event

import pytest

from hardwon import Memory
from hardwon.core.errors import StoreError
from tests.faults.killing import faults_in, records_in
from tests.runs import NO_PYTEST, recovery


def test_a_backup_taken_during_learning_is_whole_and_private(memory, hardwon, tmp_path):
    memory.learn(recovery(), recovery())
    is_over = Event()

    def learn():
        for number in count():
            memory.learn(recovery(task=f"Later chore {number}"))
            if is_over.wait(0.02):
                return

    with ThreadPoolExecutor() as threads:
        learning = threads.submit(learn)
        try:
            made = hardwon("backup", tmp_path / "copy.db", "--json").json
        finally:
            is_over.set()
        learning.result()

    assert made == {"path": str(tmp_path / "copy.db"), "bytes": (tmp_path / "copy.db").stat().st_size}
    assert stat.S_IMODE((tmp_path / "copy.db").stat().st_mode) == 0o600
    assert [path.name for path in tmp_path.iterdir()] == ["copy.db"]
    (restored := tmp_path / "restored").mkdir()
    shutil.copy(tmp_path / "copy.db", restored / "hardwon.db")
    assert faults_in(restored) == []
    with Memory.open(restored, project="shop") as copy:
        runs = copy.runs.projects()["shop"]
        assert runs > 2
        assert f"worked in {runs} of {runs} runs" in copy.recall(error=NO_PYTEST).text


def test_a_backup_into_a_folder_is_a_store_and_is_never_overwritten(memory, hardwon, home, tmp_path):
    memory.learn(recovery())
    hardwon("backup", tmp_path)
    first = records_in(home)
    memory.remember("CI runs on PostgreSQL.")
    assert "exists" in hardwon("backup", tmp_path, status=1).stderr
    assert records_in(tmp_path) == first


def test_a_backup_of_no_store_is_refused(hardwon, home, tmp_path):
    assert "no store" in hardwon("backup", tmp_path, status=1).stderr
    assert not home.exists()


@pytest.mark.parametrize("name", ["-", "hardwon.db-wal", "hardwon.db-journal"])
def test_a_backup_needs_a_file_of_its_own(name, hardwon, home):
    Memory.open(project="shop").close()
    assert "a file of its own" in hardwon("backup", name, status=1, cwd=home).stderr
    assert not (home / name).exists()


def test_a_backup_says_that_it_lacks_the_runs_in_a_bucket(memory, hardwon, tmp_path, monkeypatch):
    monkeypatch.setenv("HARDWON_RUNS_URL", "s3://runs")
    assert "Copy the bucket too" in hardwon("backup", tmp_path).stdout


def test_doing_as_the_message_says_restores_a_damaged_store(hardwon, home, tmp_path):
    store = home / "hardwon.db"
    with Memory.open(project="shop") as memory:
        memory.learn(recovery())
        hardwon("backup", tmp_path / "copy.db")
        saved = records_in(home)
        memory.remember("CI runs on PostgreSQL.")
        log = (home / "hardwon.db-wal").read_bytes()
    store.write_text("no database " * 100)
    with pytest.raises(StoreError, match=r"move all of hardwon\.db\* away"):
        Memory.open(project="shop")
    (home / "hardwon.db-wal").write_bytes(log)  # As an agent leaves it that was killed.

    for path in home.glob("hardwon.db*"):
        path.rename(tmp_path / path.name)
    shutil.copy(tmp_path / "copy.db", store)
    assert (faults_in(home), records_in(home)) == ([], saved)


def test_backup_and_doctor_find_a_run_that_fails_its_checksum(memory, hardwon, home, tmp_path):
    memory.learn(recovery())
    with closing(sqlite3.connect(home / "hardwon.db")) as database, database:
        [(run, body)] = database.execute("SELECT run, body FROM run_bodies")
        database.execute("UPDATE run_bodies SET body = ?", (body[:40] + bytes([body[40] ^ 1]) + body[41:],))
    assert run in hardwon("backup", tmp_path / "copy.db", status=1).stderr
    assert not (tmp_path / "copy.db").exists()
    assert run in hardwon("doctor", status=1, cwd=tmp_path).stdout
