"""Adapters and MCP on machines that are logged in."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.agents.shop import FAILING, FIX, SUBMIT, briefings, make_shop
from tests.agents.test_mini import TEMPLATES
from tests.runs import NO_PYTEST, recovery
from tests.team import PROJECT, serving


@pytest.fixture
def run_mini(monkeypatch):
    """Imported late, since importing writes into the home."""
    monkeypatch.setenv("MSWEA_SILENT_STARTUP", "1")
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models.test_models import DeterministicModel, make_output

    from hardwon.agents.mini_unattended import UnattendedAgent

    def run(folder, *commands):
        model = DeterministicModel(outputs=[make_output("Next.", [{"command": command}]) for command in commands])
        agent = UnattendedAgent(model, LocalEnvironment(cwd=str(folder)), **TEMPLATES, memory={"project": PROJECT})
        agent.run("Fix the cart")
        return agent

    return run


def test_mini_swe_agent_is_told_what_a_colleagues_learned_and_runs_for_a_reader(company, run_mini, tmp_path):
    shop = make_shop(tmp_path / "shop")
    company.laptop("ann")
    assert run_mini(shop, FAILING, FIX, SUBMIT).memory_errors == []
    company.laptop("bob", "reader")
    agent = run_mini(shutil.copytree(shop, tmp_path / "bobs" / "copy"), FAILING, SUBMIT)
    assert "SHOP_DB=memory" in briefings({"messages": agent.messages})
    assert ["needs a writer" in str(error) for error in agent.memory_errors] == [True]
    assert company.memory().runs.projects() == {PROJECT: 1}


def test_the_mcp_command_answers_from_the_replica_and_warns_once(company_at, tmp_path):
    with serving(tmp_path / "server") as team, company_at(team).laptop().open() as memory:
        memory.learn(recovery())
    program, log = str(Path(sys.executable).with_name("hardwon")), tmp_path / "stderr"
    command = StdioServerParameters(command=program, args=["mcp", "--project", PROJECT], env=dict(os.environ))

    async def recall(errors):
        async with Client(stdio_client(command, errlog=errors)) as client:
            return await client.call_tool("recall", {"error": NO_PYTEST})

    with log.open("w") as errors:
        assert "bin/test" in asyncio.run(recall(errors)).content[0].text
    assert log.read_text().count(team.url) == 1
