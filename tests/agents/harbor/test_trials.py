"""Real Harbor trials, in Harbor's own environment."""

import json
import os
from pathlib import Path

import pytest

from hardwon import Memory
from tests.agents.shop import FAILING, FIX, SUBMIT, briefings, calls, make_shop, run_agent
from tests.chat_server import chat_server

HARBOR = Path(__file__).parents[3] / ".harbor" / "venv" / "bin" / "harbor"
AGENT, ENVIRONMENT = "hardwon.agents.harbor:Agent", "hardwon.agents.harbor_local:Environment"
WITH_REWARDS = ("-a", AGENT, "-m", "openai/scripted", "--plugin", "hardwon.agents.harbor:Rewards")
MODES = ["learn", "off", "read"]
VERIFIER = "#!/bin/sh\nif [ -f /app/passed.txt ]; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"

pytestmark = pytest.mark.skipif(not HARBOR.exists(), reason="needs Harbor; `make harbor` installs it")


@pytest.fixture
def harbor(bubblewrap, tmp_path):
    """Runs a job, and returns its trials' results in the order in which they ran."""
    (tmp_path / "tmp").mkdir()

    def run(server, *options):
        command = HARBOR, "run", "-e", ENVIRONMENT, "-n", 1, "-o", tmp_path / "jobs", *options
        run_agent(*command, cwd=tmp_path, server=server, PATH=os.environ["PATH"], TMPDIR=str(tmp_path / "tmp"))
        assert not list((tmp_path / "tmp").glob("hardwon-sandbox-*"))
        results = [json.loads(path.read_text()) for path in tmp_path.glob("jobs/*/*/result.json")]
        return sorted(results, key=lambda result: result["started_at"])

    return run


def make_task(folder, instruction, seconds=120):
    make_shop(folder / "environment")
    (folder / "tests").mkdir()
    (folder / "tests" / "test.sh").write_text(VERIFIER)
    (folder / "instruction.md").write_text(instruction)
    (folder / "task.toml").write_text(f'[agent]\ntimeout_sec = {seconds}\n[environment]\nnetwork_mode = "no-network"\n')
    return folder


def rewards(results):
    return [(result["verifier_result"] or {}).get("rewards", result["exception_info"]) for result in results]


def test_one_trial_teaches_the_next_and_rewards_reach_the_runs(harbor, tmp_path, home):
    make_task(tmp_path / "tasks" / "cart", "Fix the cart")
    make_task(tmp_path / "tasks" / "coupons", "Add coupons")
    store = tmp_path / "chosen"
    options = ("--ak", f"home={store}", "--ak", "project=shop", "--ak", "domain=retail")
    with chat_server(*calls("bash", FAILING, FIX, SUBMIT, FAILING, SUBMIT)) as server:
        results = harbor(server, *WITH_REWARDS, *options, "-p", tmp_path / "tasks")
    assert rewards(results) == [{"reward": 1}, {"reward": 0}]
    assert not briefings(server.requests[2])
    assert "SHOP_DB=memory" in briefings(server.requests[-1])
    assert results[0]["agent_result"]["n_input_tokens"] == 300

    first, second = (result["agent_result"]["metadata"]["hardwon"] for result in results)
    with Memory.open(store, project="shop") as memory:
        runs = [memory.runs.get(trial["conversation"]).run for trial in (first, second)]
        assert [(run.outcome, run.outcome_source, run.domain, run.cwd) for run in runs] == [
            ("success", "harness", "retail", "/app"),
            ("failure", "harness", "retail", "/app"),
        ]
        assert any("SHOP_DB=memory" in record.content for record in memory.records.get(second["told"]))
        report = memory.learn(tmp_path / "jobs", domain="retail")
        assert (report.runs_read, report.runs_new, report.runs_updated, report.skipped) == (2, 0, 0, [])
    assert not home.exists()


def test_memory_off_read_only_and_learning_without_the_plugin(harbor, tmp_path):
    task = make_task(tmp_path / "cart", "Fix the cart")
    agents = [{"import_path": AGENT, "model_name": "openai/scripted", "kwargs": {"memory": mode}} for mode in MODES]
    (tmp_path / "job.json").write_text(json.dumps({"agents": agents, "tasks": [{"path": str(task)}]}))
    with chat_server(*calls("bash", FAILING, FIX, SUBMIT, *[FAILING, SUBMIT] * 2)) as server:
        results = harbor(server, "-c", tmp_path / "job.json")
    assert [result["config"]["agent"]["kwargs"]["memory"] for result in results] == MODES
    assert not briefings(server.requests[4])
    assert "SHOP_DB=memory" in briefings(server.requests[6])
    with Memory.open() as memory:
        assert memory.runs.projects() == {"cart": 1}
        learned = results[0]["agent_result"]["metadata"]["hardwon"]["conversation"]
        assert not memory.runs.get(learned).run.outcome_source.is_grade
        memory.learn(tmp_path / "jobs")
        assert memory.runs.get(learned).run.outcome_source == "harness"
        assert memory.runs.projects() == {"cart": 3}


def test_a_task_with_an_image_is_refused_unless_that_is_waived(harbor, tmp_path):
    task = make_task(tmp_path / "cart", "Fix the cart")
    (task / "environment" / "Dockerfile").write_text("FROM debian\n")
    (task / "solution").mkdir()
    (task / "solution" / "solve.sh").write_text(f"#!/bin/sh\n{FIX}\n")
    with chat_server() as server:
        with pytest.raises(AssertionError, match="has a Docker image"):
            harbor(server, "-a", "oracle", "-p", task)
        assert rewards(harbor(server, "-a", "oracle", "-p", task, "--ek", "ignore_image=true")) == [{"reward": 1}]


def test_an_agent_out_of_time_is_stopped_and_learned(harbor, tmp_path):
    task = make_task(tmp_path / "cart", "Fix the cart", seconds=8)
    with chat_server(*calls("bash", FAILING, FIX, "sleep 600")) as server:
        options = ("--ak", "mini_config=environment.timeout=900")
        [result] = harbor(server, *WITH_REWARDS, *options, "-p", task)
    assert result["exception_info"]["exception_type"] == "AgentTimeoutError"
    assert len(server.requests) == 3
    with Memory.open(project="cart") as memory:
        assert "SHOP_DB=memory" in memory.recall(command=FAILING).text
