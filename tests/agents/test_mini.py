import json
import sys
from pathlib import Path

import pytest

from hardwon import Memory
from tests.agents.shop import ERROR, FAILING, FIX, SUBMIT, briefings, calls, make_shop, run_agent
from tests.chat_server import chat_server

MINI = [Path(sys.executable).with_name("mini"), "-m", "openai/scripted", "--yolo", "--exit-immediately"]
TEMPLATES = {"system_template": "You fix code.", "instance_template": "Please do this: {{task}}", "cost_limit": 0}


@pytest.fixture
def shop(tmp_path):
    return make_shop(tmp_path / "shop")


@pytest.fixture
def agent_for(shop, monkeypatch):
    """Makes an agent whose model issues the given commands. Imported late, since importing writes into the home."""
    monkeypatch.setenv("MSWEA_SILENT_STARTUP", "1")
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models.test_models import DeterministicModel, make_output

    from hardwon.agents.mini_unattended import UnattendedAgent

    def make(*commands, kind=UnattendedAgent, **config):
        model = DeterministicModel(outputs=[make_output("Next.", [{"command": command}]) for command in commands])
        return kind(model, LocalEnvironment(cwd=str(shop)), **TEMPLATES, **config)

    return make


def told(agent):
    return briefings({"messages": agent.messages})


def test_the_mini_command_closes_the_loop_and_its_trajectories_count_once(shop, tmp_path):
    (tmp_path / "memory.yaml").write_text(
        "agent:\n  agent_class: hardwon.agents.mini.Agent\n  memory: {domain: retail}"
    )
    config = ["-c", "mini.yaml", "-c", tmp_path / "memory.yaml"]
    by_flag = ["--agent-class", "hardwon.agents.mini.Agent"]
    first, second = tmp_path / "first.traj.json", tmp_path / "second.traj.json"
    with chat_server(*calls("bash", FAILING, FIX, SUBMIT, FAILING, SUBMIT)) as server:
        run_agent(*MINI, *config, "-t", "Fix the cart", "-o", first, cwd=shop, server=server)
        assert not briefings(server.requests[-1])
        run_agent(*MINI, *by_flag, "-t", "Add coupons", "-o", second, cwd=shop, server=server)
    assert "SHOP_DB=memory" in briefings(server.requests[-1])

    with Memory.open(project=str(shop)) as memory:
        learned = memory.records.list()
        report = memory.learn(first, second)
        assert (report.runs_read, report.runs_new, report.runs_updated) == (2, 0, 0)
        assert memory.records.list() == learned
        assert memory.runs.get(json.loads(first.read_text())["info"]["hardwon"]["conversation"]).run.domain == "retail"

    assert "SHOP_DB=memory" in second.read_text()
    with Memory.open(tmp_path / "other") as other:
        run = other.runs.get(other.learn(second).runs[0]).run
    assert (run.task, run.project) == ("Add coupons", memory.project)
    assert "SHOP_DB=memory" not in repr(run)


def test_a_briefing_is_in_the_system_message_and_is_never_run_as_a_template(agent_for, shop):
    rule = "Always write {{ PATH }} in templates."
    with Memory.open(project=str(shop)) as memory:
        memory.remember(rule)
    agent = agent_for(SUBMIT)
    agent.run("Fix the cart")
    assert agent.messages[0]["content"].startswith("You fix code.\n\n<hardwon-memory>")
    assert rule in agent.messages[0]["content"]


@pytest.mark.parametrize("interface", ["chat", "responses"])
def test_what_is_known_of_a_step_is_in_its_own_observation(agent_for, shop, interface):
    from minisweagent.models import test_models as scripted

    with Memory.open(project=str(shop)) as memory:
        memory.remember("The runner reads its settings from the environment.", artifacts=["run-tests"])
    batches = [["true", "cat run-tests"], [SUBMIT]]
    actions = [[{"command": command, "tool_call_id": command} for command in batch] for batch in batches]
    agent = agent_for()
    if interface == "chat":
        outputs = [scripted.make_toolcall_output("Next.", [], batch) for batch in actions]
        agent.model = scripted.DeterministicToolcallModel(outputs=outputs)
    else:
        outputs = [scripted.make_response_api_output("Next.", batch) for batch in actions]
        agent.model = scripted.DeterministicResponseAPIToolcallModel(outputs=outputs)
    agent.run("Add coupons")
    [message] = [message for message in agent.messages if "reads its settings" in str(message)]
    assert message.get("tool_call_id", message.get("call_id")) == "cat run-tests"
    assert "hardwon" not in message["extra"]["raw_output"]


@pytest.mark.parametrize(("mode", "is_told", "runs"), [("learn", True, 2), ("read", True, 1), (False, False, 1)])
def test_modes_and_a_chosen_store(agent_for, tmp_path, home, mode, is_told, runs):
    place = {"home": tmp_path / "chosen", "project": "shop"}
    agent_for(FAILING, FIX, SUBMIT, memory=place).run("Fix the cart")
    agent = agent_for(FAILING, SUBMIT, memory={**place, "mode": mode})
    agent.run("Add coupons")
    assert ("SHOP_DB=memory" in told(agent)) == is_told
    with Memory.open(**place) as memory:
        assert memory.runs.projects() == {"shop": runs}
    assert not home.exists()


def test_a_run_that_crashes_is_learned(agent_for, shop):
    with pytest.raises(IndexError):
        agent_for(FAILING, FIX).run("Fix the cart")
    with Memory.open(project=str(shop)) as memory:
        assert "SHOP_DB=memory" in memory.recall(error=ERROR).text


def test_a_damaged_store_is_told_and_the_agent_goes_on(agent_for, home, caplog):
    home.mkdir()
    (home / "hardwon.db").write_text("This is no database. " * 99)
    agent = agent_for(FAILING, SUBMIT)
    assert agent.run("Fix the cart")["exit_status"] == "Submitted"
    assert "goes on without memory" in caplog.text
    assert "damaged" in str(agent.memory_errors)


def test_the_interactive_agent_still_asks_and_a_new_task_is_briefed(agent_for, shop, monkeypatch, tmp_path):
    from hardwon.agents.mini import Agent

    with Memory.open(project=str(shop)) as memory:
        memory.remember("Coupon codes are stored in upper case.")
        answers = iter(["Not that", "", "Where are coupon codes stored?", "", ""])
        agent = agent_for("touch refused", SUBMIT, SUBMIT, kind=Agent, output_path=tmp_path / "run.json")
        monkeypatch.setattr(agent, "_prompt_and_handle_slash_commands", lambda prompt: next(answers))
        agent.run("Fix the cart")
        assert not (shop / "refused").exists()
        [message] = [message["content"] for message in agent.messages if "upper case" in message["content"]]
        assert message.startswith("The user added a new task")
        report = memory.learn(tmp_path / "run.json")
        assert (report.runs_read, report.runs_new) == (2, 0)


def test_a_misspelt_setting_is_refused(agent_for):
    with pytest.raises(ValueError, match="projekt"):
        agent_for(memory={"projekt": "shop"})
