import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

from hardwon import Memory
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
