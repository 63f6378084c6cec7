"""The closed loop with the real Claude Code and Codex, each against a scripted model in namespaces of its own."""

import json

import pytest

from tests.agents.clients.developer import Developer, told, tool
from tests.agents.clients.machine import lack

pytestmark = pytest.mark.skipif(bool(lack()), reason=lack())

NOTE = "Prices in the ledger are always stored in whole cents."


@pytest.fixture(scope="module")
def developer(tmp_path_factory):
    """Set up by `hardwon init`. The agents are given neither hardwon's folder nor a PATH that leads to it."""
    machine = Developer.with_store(tmp_path_factory.mktemp("machine"))
    scripts = {f"check-{name}": tool(name, f"--{name}-fixtures") for name in ("cart", "stock", "tax")}
    machine.repository.commit("Begin", {**scripts, "src/cart.py": ""})
    (machine.home / ".claude").mkdir()
    machine.configure_codex()
    machine.hardwon("init", "--yes")
    machine.configure_codex(f'[projects."{machine.root}"]\ntrust_level = "trusted"\n')
    machine.untrusted = machine.checks(status=1)
    machine.trust_codex_hooks()
    return machine


@pytest.mark.parametrize(
    ("name", "first", "later"),
    [
        ("cart", "claude-code", ["claude-code", "codex"]),
        ("stock", "codex", ["codex", "claude-code"]),
        ("tax", "codex in code mode", ["codex in code mode"]),
    ],
)
def test_what_one_run_got_past_is_told_to_the_next(developer, name, first, later):
    failing, fix = f"sh check-{name}", f"--{name}-fixtures"
    requests = developer.works(first, f"Verify the {name} module", failing, f"{failing} {fix}")
    assert not any(fix in told(request) for request in requests)
    for client in later:
        requests = developer.works(client, "Tidy up the wording of the licence", failing)
        assert f"`{name} cannot reach the fixture database`" in told(requests[-1])
        assert f"run `{failing} {fix}`" in told(requests[-1])

    # The later runs were learned too, and they know the fix only from hardwon.
    runs = [run for run in developer.runs() if run["steps"] and run["steps"][0]["action"] == failing]
    assert [fix in json.dumps(run) for run in runs] == [True] + [False] * len(later)
    assert {run["project"] for run in runs} == {"example.org/acme/shop"}
    assert "hardwon-memory" not in json.dumps(runs)


def test_each_client_reaches_the_mcp_server_and_its_calls_are_not_learned(developer):
    developer.hardwon("remember", NOTE)
    question = {"task": "How are prices in the ledger stored?"}
    remembering = ("mcp__hardwon__remember", {"text": "The ledger is closed every Friday."})
    asking = f"text(await tools.mcp__hardwon__recall({json.dumps(question)}))"
    # Clients begin before their servers have started, so the model asks until it has its answer.
    for requests in (
        developer.claude_code("Look around", ("mcp__hardwon__recall", question, NOTE), remembering),
        developer.codex("Look around", ("mcp__hardwon.recall", question, NOTE)),
        developer.codex("Look around", ("exec", asking, NOTE), model="gpt-6.2-sol"),
    ):
        assert NOTE not in json.dumps(requests[0])
        assert NOTE in json.dumps(requests[-1])
    assert [run["steps"] for run in developer.runs() if run["task"] == "Look around"] == [[], [], []]


def test_worktrees_are_served_and_their_runs_outlive_them(developer):
    worktree = developer.root.with_name("worktree")
    developer.repository.git("worktree", "add", worktree)
    developer.hardwon("init", "--yes", cwd=worktree)
    developer.works("codex", "Work in the worktree", "ls", cwd=worktree / "src")
    subagent = ("Agent", {"description": "Look", "prompt": "Work in the worktree", "run_in_background": False})
    script = subagent, ("Bash", {"command": "ls"}), None, ("Bash", {"command": f"git worktree remove -f {worktree}"})
    developer.claude_code("Work in the worktree", *script, cwd=worktree)
    assert not worktree.exists()
    runs = [run for run in developer.runs() if run["task"] == "Work in the worktree"]
    assert sorted((run["agent"], bool(run["thread"])) for run in runs) == [
        ("claude-code", False),
        ("claude-code", True),
        ("codex", False),
    ]
    assert {run["project"] for run in runs} == {"example.org/acme/shop"}


def test_a_fork_gets_the_checkpoint_of_the_conversation_that_it_leaves(developer):
    developer.repository.git("worktree", "add", worktree := developer.root.with_name("forked"))
    developer.claude_code("Rename the coupon table", ("Bash", {"command": "ls"}), cwd=worktree)
    (request,) = developer.claude_code("Go on", cwd=worktree, options=("--continue", "--fork-session"))
    assert "Rename the coupon table" in told(request)


def test_doctor_asks_codex_for_its_trust_and_finds_all_else_well(developer):
    assert developer.untrusted["Codex trust"]["status"] == "problem"
    assert "/hooks" in developer.untrusted["Codex trust"]["fix"]
    checks = developer.checks(status=0)
    assert [check for check in checks.values() if check["status"] != "ok"] == []
    assert {"Codex trust", "Codex MCP", "Claude Code MCP", "hook errors", "queue"} <= checks.keys()
    assert developer.repository.git("status", "--porcelain") == ""
