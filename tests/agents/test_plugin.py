"""The repository as a marketplace of Claude Code, with the real client."""

import json
import re
from pathlib import Path

import pytest

from hardwon import clients
from hardwon.cli.app import COMMANDS
from tests.agents.clients.developer import HARDWON, Developer, told
from tests.agents.clients.machine import PROGRAMS, lack

REPOSITORY = Path(__file__).parents[2]
ORDER = "Never run the migrations against the shared database."


def test_it_has_the_hooks_that_init_installs_and_its_skill_names_only_real_commands():
    hooks = json.loads((REPOSITORY / "plugin/hooks/hooks.json").read_text())["hooks"]
    assert set(hooks) == set(clients.client_named("claude-code").events)
    named = set(re.findall(r"`hardwon (\w+)", (REPOSITORY / "plugin/skills/memory/SKILL.md").read_text()))
    assert {"list", "why", "edit", "forget"} <= named <= set(COMMANDS)


@pytest.mark.skipif(bool(lack("claude-code")), reason=lack("claude-code"))
def test_it_says_once_how_to_install_hardwon_and_then_briefs_and_learns(tmp_path):
    developer = Developer.with_store(tmp_path)
    developer.repository.commit("Begin", {"src/cart.py": ""})
    developer.environment["HARDWON_HOME"] = str(developer.store)
    for arguments in (("marketplace", "add", REPOSITORY), ("install", "hardwon@hardwon")):
        result = developer.isolated(PROGRAMS["claude-code"], "plugin", *arguments)
        assert result.status == 0, result.output + result.errors

    developer.claude_code("Look around")
    developer.claude_code("Look around again")
    logs = developer.home.glob(".claude/projects/*/*.jsonl")
    assert sorted("uv tool install" in log.read_text() for log in logs) == [False, True]

    (developer.home / ".local/bin").mkdir(parents=True)
    (developer.home / ".local/bin/hardwon").symlink_to(HARDWON)
    # For a while it does not start a server again that has failed, unless a person reconnects it.
    (developer.home / ".claude/mcp-needs-auth-cache.json").unlink()
    developer.hardwon("remember", ORDER, "--cue", "start")
    asking = ("mcp__plugin_hardwon_hardwon__search", {"text": "Look around again"}, "Agent: Done.")
    subagent = ("Agent", {"description": "Migrate", "prompt": "Be the helper", "run_in_background": False})
    requests = developer.claude_code("/hardwon:memory what is remembered?", asking, subagent)
    assert "hardwon list" in json.dumps(requests[0])
    helpers = [request for request in requests if "Be the helper" in json.dumps(request["messages"][0])]
    assert ORDER in told(requests[0]) and ORDER in told(helpers[0])
    assert {"Look around", "Look around again", "Be the helper"} <= {run["task"] for run in developer.runs()}
    assert "plugin" in developer.checks(status=0)["Claude Code hooks"]["detail"]
