"""The queue and its worker: nothing is lost, nothing is tried for ever, and no worker is left behind."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hardwon import Memory
from hardwon.agents import worker
from hardwon.core.errors import StoreError
from hardwon.flows.learning import log_queue
from hardwon.flows.learning.log_queue import FAILED, TAKEN, WAITING, Queue, QueuedLog, enqueue
from tests.repository import Repository
from tests.traces.logs import Claude, user, write

HOLD_THE_LOCK = """
import pathlib, sys
from hardwon.flows.learning.log_queue import Queue
queue = Queue(pathlib.Path(sys.argv[1]))
with queue.working(0):
    print(len(queue.take()), flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def started(monkeypatch):
    """The workers that would have been started."""
    commands = []
    monkeypatch.setattr(log_queue, "_detach", lambda command, home: commands.append(command))
    monkeypatch.setattr(worker, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(worker, "_LOCK_SECONDS", 0)
    return commands


@pytest.fixture
def queued(home, tmp_path):
    def add(name="one", log=None):
        log = log or Claude(name).asks(f"Fix the {name} bug").runs("make").save(tmp_path / f"{name}.jsonl")
        enqueue(home, log, project="shop", folder=tmp_path / "deleted")
        return log

    return add


def learned(home):
    with Memory.open(home) as memory:
        return memory.runs.projects()


def test_queueing_imports_next_to_nothing():
    program = "import sys, hardwon.flows.learning.log_queue; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert not {"dataclasses", "subprocess", "msgspec", "hardwon.store", "hardwon.core.settings"} & set(modules)


@pytest.mark.filterwarnings("ignore:subprocess .* is still running")
def test_many_hooks_start_one_real_worker_which_learns_all_and_exits(home, queued, monkeypatch):
    workers, start = [], subprocess.Popen

    def watched(command, **options):
        process = start(command, **options)
        workers.extend([process] if "worker" in command else [])
        return process

    monkeypatch.setattr(subprocess, "Popen", watched)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(queued, map(str, range(16))))
    assert [process.wait(120) for process in workers] == [0]
    assert learned(home) == {"shop": 16}
    assert Queue(home).entries(WAITING, TAKEN, FAILED) == []


def test_a_killed_worker_frees_the_lock_and_loses_nothing(home, queued, started):
    queued("one")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD_THE_LOCK, home], **pipes) as holder:
        assert holder.stdout.readline().strip() == b"1"
        queued("two")
        assert len(started) == 1
        assert worker.work(home) is None
        holder.kill()
    queued("three")
    assert len(started) == 2
    worker.work(home)
    assert learned(home) == {"shop": 3}


def test_an_entry_that_comes_as_the_worker_is_leaving_is_learned(home, queued, started, monkeypatch):
    late, take = ["late"], Queue.take

    def take_and_be_overtaken(queue):
        entries = take(queue)
        if not entries and late:
            queued(late.pop())
        return entries

    monkeypatch.setattr(Queue, "take", take_and_be_overtaken)
    worker.work(home)
    assert started == []
    assert learned(home) == {"shop": 1}


def test_lines_written_after_the_hook_are_learned(home, tmp_path, queued, started, monkeypatch):
    monkeypatch.setattr(worker, "_QUIET_SECONDS", 1)
    session = Claude().asks("Fix the cart").runs("make")
    log = queued(log=session.save(tmp_path / "log.jsonl"))
    writer = threading.Timer(0.2, session.asks("Now fix the stock").runs("make").save, [log])
    writer.start()
    worker.work(home)
    writer.join()
    assert learned(home) == {"shop": 2}


def test_subagents_logs_go_into_the_same_project(home, tmp_path, queued, started):
    queued("main")
    Claude("main").asks("Find it", uuid="a", isSidechain=True, agentId="a").save(
        tmp_path / "main/subagents/agent-a.jsonl"
    )
    Claude("main").asks("Read it", uuid="b", isSidechain=True, agentId="b").save(tmp_path / "agent-b.jsonl")
    Claude("other").asks("Not ours", isSidechain=True, agentId="c").save(tmp_path / "agent-c.jsonl")

    def rollout(day, name, parent=None):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}} if parent else "cli"
        header = {"type": "session_meta", "payload": {"id": name, "cwd": "/srv/gone", "source": source}}
        path = tmp_path / f"sessions/2026/01/{day}/rollout-2026-01-{day}T10-00-00-{name}.jsonl"
        return write(path, header, {"type": "response_item", "payload": user(f"The task of {name}")})

    queued(log=rollout("05", "root"))
    rollout("05", "child", "root"), rollout("06", "grandchild", "child"), rollout("06", "stranger", "another")
    worker.work(home)
    assert learned(home) == {"shop": 6}


def test_a_broken_store_keeps_the_queue_however_often_it_is_tried(home, queued, started):
    queued()
    (home / "hardwon.db").write_text("This is no database, but it is long enough to be taken for one.")
    for _ in range(5):
        with pytest.raises(StoreError):
            worker.work(home)
    [entry] = Queue(home).entries(TAKEN)
    assert "damaged" in entry.reason
    (home / "hardwon.db").unlink()
    worker.work(home)
    assert learned(home) == {"shop": 1}


def test_a_queue_that_cannot_be_written_is_told(tmp_path):
    (tmp_path / "queue").touch()
    with pytest.raises(StoreError, match="Cannot use the queue"):
        worker.work(tmp_path)


def test_a_bad_log_is_set_aside_with_its_reason_until_it_is_mended(home, tmp_path, queued, started):
    (tmp_path / "bad.jsonl").write_text("no log")
    queued(log=tmp_path / "bad.jsonl"), queued(log=tmp_path / "missing.jsonl"), queued("good")
    worker.work(home)
    reasons = [entry.reason for entry in Queue(home).entries(FAILED)]
    assert reasons == ["not a log of any known format", "no such file or directory"]
    assert worker.work(home) == []
    queued("bad")
    worker.work(home)
    assert (learned(home), len(Queue(home).entries(FAILED))) == ({"shop": 2}, 1)


@pytest.mark.parametrize(("fault", "reason"), [(SystemExit, "died 3 times"), (KeyError, "KeyError")])
def test_a_log_that_brings_the_worker_down_is_given_up(home, queued, started, monkeypatch, fault, reason):
    poison, find = queued("poison"), worker.with_subagents
    queued("good")

    def fail(log):
        if log == poison:
            raise fault
        return find(log)

    monkeypatch.setattr(worker, "with_subagents", fail)
    for _ in range(3 if fault is SystemExit else 0):
        with pytest.raises(SystemExit):
            worker.work(home)
    worker.work(home)
    [failed] = Queue(home).entries(FAILED)
    assert reason in failed.reason
    assert learned(home) == {"shop": 1}


def test_failures_are_bounded_and_forgotten_with_their_project(home, memory, queued, started):
    queue = Queue(home)
    for number in range(60):
        queue.finish(QueuedLog(f"/logs/{number}", "shop", "", time.time()), "unreadable")
    assert len(queue.entries(FAILED)) == 50
    memory.learn(queued())
    memory.forget(project="shop", reason="It is over.")
    assert queue.entries(WAITING, TAKEN, FAILED) == []


@pytest.mark.parametrize("was_learned", [True, False])
def test_a_history_that_was_learned_is_kept_up_with_new_commits(home, tmp_path, started, was_learned):
    repository = Repository(tmp_path / "shop")
    repository.commit("Add the cart", {"cart.py": "BATCH = 10\n"})
    if was_learned:
        with Memory.open(home, project="shop") as memory:
            memory.learn(git=repository.root)
    repository.commit("Send 48 lines at once\n\nThe tax service drops larger batches.", {"cart.py": "BATCH = 48\n"})
    log = Claude("one").asks("Fix the cart").runs("make").save(tmp_path / "one.jsonl")
    enqueue(home, log, project="shop", folder=repository.root)
    assert [entry.reason for entry in worker.work(home)] == [""]
    with Memory.open(home, project="shop") as memory:
        assert [hit.source for hit in memory.search("tax service")] == (["commit"] if was_learned else [])
