"""The hook with each agent's payloads, and with conversations as people really have them."""

import json

import pytest

from hardwon import Memory
from hardwon.agents import worker
from hardwon.agents.hook import error_log
from hardwon.agents.hook.entry_point import Hook
from hardwon.flows.learning.log_queue import Queue
from tests.agents.hook_client import Client
from tests.repository import Repository
from tests.runs import PASSED, run, sh
from tests.traces.logs import Claude, write

PROJECT = "example.org/acme/shop"
ORDER = "Never run the migrations against the shared database."
ERROR, FIX = "ModuleNotFoundError: No module named 'yaml'", "pip install pyyaml"
APP = {"command": "python app.py"}
FAILURES = {
    "gemini-cli": {
        "hook_event_name": "AfterTool",
        "tool_name": "run_shell_command",
        "tool_response": {"llmContent": f"<untrusted_context>\nOutput: {ERROR}\nExit Code: 1\n</untrusted_context>"},
    },
    "copilot-cli": {
        "sessionId": "one",
        "toolName": "bash",
        "toolArgs": json.dumps(APP),
        "toolResult": {"textResultForLlm": f"{ERROR}\n<shellId: 0 completed with exit code 1>"},
    },
    "opencode": {
        "hook_event_name": "PostToolUse",
        "tool_name": "bash",
        "tool_response": {"output": ERROR, "exit_code": 1},
    },
    "pi": {
        "hook_event_name": "PostToolUse",
        "tool_name": "bash",
        "tool_response": {"output": f"{ERROR}\n\nCommand exited with code 1", "isError": True},
    },
    "cursor": {"hook_event_name": "postToolUseFailure", "tool_name": "Shell", "error_message": ERROR},
}


@pytest.fixture
def root(tmp_path, home, monkeypatch):
    monkeypatch.setattr(Queue, "start_worker", lambda queue: None)
    monkeypatch.setattr(worker, "_QUIET_SECONDS", 0)
    repository = Repository(tmp_path / "shop")
    repository.commit("Start", {"app.py": ""})
    yield repository.root
    assert error_log.recent(home) == []


@pytest.fixture
def shop(root):
    with Memory.open(project=str(root)) as memory:
        memory.remember(ORDER)
        yield memory


def send(agent, **fields):
    return json.loads(Hook(("--agent", agent)).answer(json.dumps(fields).encode()) or "{}")


def learned(home):
    assert [entry.reason for entry in worker.work(home) if entry.reason] == []
    with Memory.open() as memory:
        return memory.runs.projects()


@pytest.mark.parametrize("agent", FAILURES)
def test_each_agent_gets_the_fix_in_the_form_that_it_takes(shop, root, agent):
    shop.learn(run(sh("python app.py", ERROR, 1), sh(FIX, "ok"), sh("python app.py", "Ready")))
    answer = send(agent, session_id="one", cwd=str(root), tool_input=APP, **FAILURES[agent])
    key = {"copilot-cli": "additionalContext", "cursor": "additional_context"}.get(agent, "hookSpecificOutput")
    assert answer.keys() == {key}
    assert FIX in str(answer[key])
    assert [(moment.agent, moment.trigger) for moment in shop.moments()] == [(agent, "failure")]


@pytest.mark.parametrize("agent", FAILURES)
@pytest.mark.parametrize("value", [None, 7, "{", [[]], {"error": []}])
def test_a_field_of_another_type_meets_no_bug(shop, root, agent, value):
    fields = {"cwd": str(root), "tool_input": APP, "workspace_roots": [], "tool_output": "", **FAILURES[agent]}
    for name in fields.keys() - {"hook_event_name", "sessionId"}:
        assert send(agent, session_id="one", **fields | {name: value}) == {}


def test_copilot_keeps_its_prompt_and_gets_the_briefing_after_it(shop, root):
    answer = send(
        "copilot-cli", sessionId="one", cwd=str(root), prompt="Migrate", transformedPrompt="Today.\n\nMigrate"
    )
    assert answer["modifiedTransformedPrompt"].startswith("Today.\n\nMigrate\n\n<hardwon-memory>")


@pytest.mark.parametrize(
    "fields",
    [
        {"hook_event_name": "UserPromptSubmit", "timestamp": "2026-01-05T10:00:00Z"},
        {"hook_event_name": "Stop", "timestamp": "2026-01-05T10:00:00Z", "transcript_path": "/x/events.jsonl"},
        {"sessionId": "one", "timestamp": 1, "agentName": "explore"},
        {"hook_event_name": "UserPromptSubmit", "cursor_version": "3.0"},
    ],
)
def test_claude_codes_hook_ignores_the_other_agents_that_run_it(shop, root, home, fields):
    assert send("claude-code", session_id="one", cwd=str(root), prompt="Migrate", **fields) == {}
    assert shop.conversations() == worker.work(home) == []


def test_cursor_is_briefed_where_it_can_be_and_learned_from_what_the_hooks_saw(shop, root, home):
    def cursor(event, conversation="one", **fields):
        common = {"conversation_id": conversation, "workspace_roots": [str(root)], "transcript_path": None}
        return send("cursor", hook_event_name=event, **common, **fields).get("additional_context", "")

    def shell(command, output, code, **more):
        result = json.dumps({"exitCode": code, "stdout": output})
        return cursor("postToolUse", tool_name="Shell", tool_input={"command": command}, tool_output=result, **more)

    shop.remember("Answer in British English.", cues=["start"])
    assert "British" in cursor("sessionStart")
    assert cursor("beforeSubmitPrompt", prompt="Run the migrations and start the application") == ""
    steps = ("python app.py", ERROR, 1), (FIX, "ok", 0), ("python app.py", "Ready", 0)
    assert [ORDER in shell(*step) for step in steps] == [True, False, False]
    cursor("afterAgentResponse", text="It starts.")
    cursor("stop", status="completed")
    cursor("beforeSubmitPrompt", prompt="Now test it")
    assert learned(home) == {PROJECT: 1}
    shell("pytest", PASSED, 0)
    cursor("sessionEnd")
    assert learned(home) == {PROJECT: 2}
    assert FIX in shell("python app.py", ERROR, 1, conversation="two")
    assert [path for path in (home / "journals").iterdir() if path.stat().st_size] == []


def test_a_subagent_is_briefed_as_it_starts_and_only_then(shop, root):
    subagent = Client(root, more={"agent_id": "helper"})
    assert ORDER in Client(root).ask("Have a subagent add the refund migrations")
    assert ORDER in subagent.send("SubagentStart")
    assert subagent.send("SubagentStart") == ""


def test_a_fork_gets_its_checkpoint_and_a_failed_turn_is_learned(shop, root, home, tmp_path):
    log = Claude().asks("Round the totals", cwd=str(root)).runs("make", cwd=str(root)).save(tmp_path / "one.jsonl")
    write(tmp_path / "one/subagents/workflows/first/journal.jsonl", {"type": "started", "agentId": "a"})
    client = Client(root, more={"transcript_path": str(log)})
    assert "Round the totals" in client.send("SessionStart", source="fork")
    assert client.send("StopFailure", error="rate_limit") == ""
    assert learned(home) == {PROJECT: 1}
    assert shop.learn(tmp_path / "one").skipped == []


@pytest.mark.parametrize(("settings", "blog_runs"), [("", {"example.org/acme/blog": 1}), ("disable = true", {})])
def test_each_run_goes_to_the_repository_that_it_worked_in(shop, root, home, tmp_path, settings, blog_runs):
    Repository(tmp_path / "blog").git("remote", "set-url", "origin", "https://example.org/acme/blog.git")
    (home / "config.toml").write_text(f'[projects."example.org/acme/blog"]\n{settings}')
    above, inside = {"cwd": str(tmp_path)}, {"cwd": str(root)}
    log = Claude().asks("What is in this folder?", **above).runs("ls", **above)
    log.asks("Test the blog", **above).runs("cd blog && make", **above)
    log.asks("Test the shop", **above).runs("cat ../blog/README", **inside).runs("make", **inside)
    client = Client(tmp_path, more={"transcript_path": str(log.save(tmp_path / "log.jsonl"))})
    client.send("SessionStart", source="startup")
    client.send("Stop", **inside)
    assert learned(home) == {str(tmp_path): 1, PROJECT: 1, **blog_runs}
