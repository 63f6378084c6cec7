"""A full disk, a read-only folder, a damaged store and a newer one each get a clear message, and no further damage."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from hardwon import Memory
from hardwon.core.errors import StoreError
from tests.faults.killing import faults_in, records_in
from tests.runs import NO_PYTEST, PASSED, claude_log, recovery

NOTE = "Prices are stored in whole cents."
FAILED_STEP = {
    "hook_event_name": "PostToolUseFailure",
    "session_id": "one",
    "tool_name": "Bash",
    "tool_input": {"command": "pytest"},
    "error": f"Exit code 127\n{NO_PYTEST}",
}
PAGE = 4096


class Disk:
    """A small file system in a mount namespace that lasts as long as its process. Root cannot write past it either."""

    def __init__(self, folder):
        self._folder = folder
        script = 'mount -t tmpfs -o size=4m none "$0" && echo mounted && cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
        self.keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.is_mounted = self.keeper.stdout.readline() == "mounted\n"
        self.root = Path(f"/proc/{self.keeper.pid}/root{folder}")

    def run(self, *command, **options):
        inside = ["nsenter", "--target", self.keeper.pid, "--user", "--mount", "--preserve-credentials", *command]
        environment = os.environ | {"HARDWON_HOME": str(self._folder / "store")}
        return subprocess.run(
            list(map(str, inside)), env=environment, capture_output=True, text=True, check=False, **options
        )

    def hardwon(self, *arguments, **options):
        done = self.run(sys.executable, "-m", "hardwon", *arguments, **options)
        assert "Traceback" not in done.stderr
        return done

    def fill(self, but=0):
        (self.root / "filler").write_bytes(bytes(shutil.disk_usage(self.root).free - but))

    def make_read_only(self):
        assert self.run("mount", "-o", "remount,bind,ro", self._folder).returncode == 0


@pytest.fixture
def learned(home):
    with Memory.open(project="shop") as memory:
        memory.learn(recovery())
        memory.remember(NOTE)
    return records_in(home)


@pytest.fixture
def disk(learned, home, tmp_path):
    """It holds a copy of the store."""
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs `unshare` and `nsenter`")
    (tmp_path / "disk").mkdir()
    disk = Disk(tmp_path / "disk")
    with disk.keeper:
        if not disk.is_mounted:
            pytest.skip("needs the right to make user and mount namespaces")
        shutil.copytree(home, disk.root / "store")
        yield disk


@pytest.fixture
def log(tmp_path):
    """It takes some hundred kilobytes to store."""
    steps = [(f"s{number}", f"cat part{number}.txt", " ".join(os.urandom(2000).hex(" ", 3)), 0) for number in range(90)]
    (tmp_path / "log.jsonl").write_text(claude_log("Read the parts", *steps, ("last", "make test", PASSED, 0)))
    return tmp_path / "log.jsonl"


def hook(disk, tmp_path):
    done = disk.hardwon("hook", input=json.dumps(FAILED_STEP | {"cwd": str(tmp_path)}))
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize("room", [0, 24 * PAGE], ids=["from the start", "midway"])
def test_a_full_disk_is_named_and_the_same_command_works_once_there_is_room(disk, room, log, learned, tmp_path):
    disk.fill(but=room)
    refused = disk.hardwon("learn", log, "--project", "shop")
    assert refused.returncode == 1
    assert "Free some disk space" in refused.stderr
    assert hook(disk, tmp_path) == (0, "", "")

    (disk.root / "filler").unlink()
    left = shutil.copytree(disk.root / "store", tmp_path / "left")
    assert (faults_in(left), records_in(left)) == ([], learned)
    assert json.loads(disk.hardwon("learn", log, "--project", "shop", "--json").stdout)["runs_new"] == 1


def test_a_backup_that_does_not_fit_leaves_nothing(disk, tmp_path):
    disk.fill(but=24 * PAGE)
    refused = disk.hardwon("backup", tmp_path / "disk" / "copy.db")
    assert refused.returncode == 1
    assert "disk is full" in refused.stderr
    assert sorted(path.name for path in disk.root.iterdir()) == ["filler", "store"]


def test_a_read_only_folder_is_named(disk, home, tmp_path):
    disk.make_read_only()
    refused = disk.hardwon("remember", "CI runs on PostgreSQL.", "--project", "shop")
    assert refused.returncode == 1
    assert f"{tmp_path / 'disk' / 'store'} is read-only" in refused.stderr
    assert hook(disk, tmp_path) == (0, "", "")
    assert (disk.root / "store" / "hardwon.db").read_bytes() == (home / "hardwon.db").read_bytes()


def from_a_newer_version(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 999")


def of_another_program(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE recipes (name TEXT)")


def overwritten(path):
    path.write_text("no database " * 100)


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def with_its_records_zeroed(path):
    with closing(sqlite3.connect(path)) as database:
        pages = database.execute(
            "SELECT rootpage FROM sqlite_schema WHERE tbl_name = 'records' AND rootpage"
        ).fetchall()
        [size] = database.execute("PRAGMA page_size").fetchone()
    with path.open("r+b") as file:
        for (page,) in pages:
            file.seek((page - 1) * size)
            file.write(bytes(size))


USES = [
    lambda memory: memory.learn(recovery()),
    lambda memory: memory.remember("CI runs on PostgreSQL."),
    lambda memory: memory.recall(error=NO_PYTEST),
    lambda memory: memory.records.list(),
]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (from_a_newer_version, "newer hardwon"),
        (of_another_program, "another program"),
        (overwritten, "damaged"),
        (cut_short, "damaged"),
        (with_its_records_zeroed, "damaged"),
    ],
)
def test_a_store_that_cannot_be_used_is_named_and_left_as_it_is(spoil, message, learned, home, hardwon, tmp_path):
    path = home / "hardwon.db"
    spoil(path)
    before = path.read_bytes()
    for use in USES:
        with pytest.raises(StoreError, match=message), Memory.open(project="shop") as memory:
            use(memory)
    refusal = hardwon("backup", tmp_path / "copy.db", status=1).stderr
    assert message in refusal
    assert str(path) in refusal
    assert not (tmp_path / "copy.db").exists()
    assert path.read_bytes() == before


def test_a_damaged_run_is_named_and_recall_goes_on(learned, home, hardwon, tmp_path):
    with closing(sqlite3.connect(home / "hardwon.db")) as database, database:
        [(run, body)] = database.execute("SELECT run, body FROM run_bodies")
        flipped = bytearray(body)
        flipped[len(body) // 2] ^= 1
        database.execute("UPDATE run_bodies SET body = ?", (flipped,))
    assert f"run {run} is damaged" in hardwon("export", tmp_path / "all.jsonl", status=1).stderr
    assert list(tmp_path.iterdir()) == []
    with Memory.open(project="shop") as memory:
        assert "bin/test" in memory.recall(error=NO_PYTEST).text


@pytest.mark.parametrize("room", [0, 60 * PAGE], ids=["none", "some"])
def test_on_a_full_disk_forgetting_says_truly_whether_it_erased(disk, room, tmp_path):
    listed = json.loads(disk.hardwon("list", "--kind", "note", "--project", "shop", "--json").stdout)
    disk.fill(but=room)
    done = disk.hardwon("forget", listed["records"][0]["id"], "--reason", "Private")
    (disk.root / "filler").unlink()
    is_there = NOTE in disk.hardwon("list", "--project", "shop", "--json").stdout
    assert done.returncode == 1
    assert ("It is forgotten" in done.stderr) is not is_there
    assert is_there == (room == 0)
