"""Many writers, and writers that are killed, lose nothing that was acknowledged."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from hardwon import Memory
from tests.faults.killing import faults_in
from tests.runs import NO_PYTEST

ROOT = Path(__file__).parents[2]
PROCESSES, ROUNDS = 8, 5
BUSY = f"""
import sys
from hardwon import Memory
from tests.runs import NO_PYTEST, recovery

name = sys.argv[1]
print("ready", flush=True)
sys.stdin.read()
with Memory.open(project="shop") as memory:
    for turn in range({ROUNDS}):
        memory.learn(recovery(task=f"Chore {{turn}} of {{name}}"), recovery(task=f"Common chore {{turn}}"))
        assert memory.remember(f"The service {{name}}_{{turn}} logs to syslog.", artifacts=[f"{{name}}_{{turn}}"]).id
        assert "bin/test" in memory.recall(error=NO_PYTEST).text
        assert f"{{name}}_{{turn}} logs" in memory.recall(artifacts=[f"{{name}}_{{turn}}"]).text
"""


def test_eight_processes_make_one_store_and_learn_remember_and_recall_at_once(home):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    commands = [[sys.executable, "-c", BUSY, f"shard{number}"] for number in range(PROCESSES)]
    processes = [subprocess.Popen(command, cwd=ROOT, text=True, **pipes) for command in commands]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * PROCESSES
    for process in processes:
        process.stdin.close()
    assert [(process.stderr.read(), process.wait()) for process in processes] == [("", 0)] * PROCESSES

    runs = (PROCESSES + 1) * ROUNDS
    with Memory.open(project="shop") as memory:
        assert memory.runs.projects() == {"shop": runs}
        assert len(memory.records.list(kinds=["note"], statuses=["active"])) == PROCESSES * ROUNDS
        assert f"worked in {runs} of {runs} runs" in memory.recall(error=NO_PYTEST).text
    assert faults_in(home) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_after_each_of_100_kills_nothing_acknowledged_is_lost_and_a_rerun_gives_the_same_records(tmp_path):
    command = [sys.executable, "-m", "tests.faults.killing", tmp_path, "100"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    undisturbed, kills = json.loads(done.stdout).values()

    assert {"note", "pitfall", "command"} <= {kind for kind, *_ in undisturbed}
    assert len(kills) == 100
    assert len({len(kill["acknowledged"]) for kill in kills}) > 1
    for kill in kills:
        assert kill["faults"] == []
        assert set(kill["acknowledged"]) <= set(kill["kept"])
        assert kill["rerun"] == undisturbed
