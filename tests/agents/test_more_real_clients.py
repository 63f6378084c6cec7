"""The closed loop with the real Gemini CLI, Copilot CLI, OpenCode and pi, each against a scripted model."""

import json

import pytest

from hardwon import Memory
from tests.agents.clients.developer import Developer, tool
from tests.agents.clients.machine import lack

ORDER = "Never run the migrations against the shared database."
CUED = "Generated files begin with a banner."
SHELLS = {"gemini-cli": "run_shell_command", "copilot-cli": "bash", "opencode": "bash", "pi": "bash"}
RECALL = {
    "gemini-cli": "mcp_hardwon_recall",
    "copilot-cli": "hardwon-recall",
    "opencode": "hardwon_recall",
    "pi": "mcp__hardwon__recall",
}


def works(developer, client, task, *commands):
    about = {} if client == "pi" else {"description": "Check"}
    calls = ((SHELLS[client], {"command": command, **about}) for command in commands)
    return [json.dumps(request) for request in getattr(developer, client.replace("-", "_"))(task, *calls)]


@pytest.mark.parametrize(
    "client", [pytest.param(name, marks=pytest.mark.skipif(bool(lack(name)), reason=lack(name))) for name in SHELLS]
)
def test_what_one_conversation_got_past_is_told_to_the_next(tmp_path, client):
    """The first has the project's set-up beside the user's, and Claude Code's. The second has the user's alone."""
    developer = Developer.with_store(tmp_path)
    developer.repository.commit("Begin", {"check": tool("cart", "--fixtures")})
    developer.hardwon("init", "--yes", "--agent", client, "--agent", "claude-code")
    developer.hardwon("init", "--yes", "--agent", client, "--global")
    with Memory.open(developer.store, project=str(developer.root)) as memory:
        memory.remember(ORDER)
        memory.remember(CUED, cues=["command: cat"])

    first = works(developer, client, "Add the refund migrations", "cat check", "sh check", "sh check --fixtures")
    assert first[0].count(ORDER) == first[-1].count(ORDER) == 1
    assert [request.count(CUED) for request in first] == [0, 1, 1, 1]
    moments = json.loads(developer.hardwon("why", "--json"))["moments"]
    assert [(moment["agent"], len(moment["told"])) for moment in moments] == [(client, 1), (client, 1), (client, 0)]
    developer.hardwon("uninstall")
    assert developer.repository.git("status", "--porcelain", "--ignored") == ""

    second = works(developer, client, "Tidy up the wording of the licence", "sh check")
    assert "sh check --fixtures" in second[-1]
    assert all(RECALL[client] in requests[-1] for requests in (first, second))
    runs = [run for run in developer.runs() if run["agent"] == client]
    assert sorted([step["exit_code"] for step in run["steps"]] for run in runs) == [[0, 1, 0], [1]]
    assert "hardwon-memory" not in json.dumps(runs) and ORDER not in json.dumps(runs)
    assert not list(developer.store.glob("hook-faults/*")) + list(developer.store.glob("queue/*.failed"))
