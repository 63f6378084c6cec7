"""Unusual tool output and commands are learned like any other."""

import json

import pytest

from tests.learn.error_recovery.cases import contents
from tests.runs import NO_PYTEST, PASSED, call, claude_log, run, sh

ROOT = "/srv/shop"


def chat(task, *calls):
    messages = [{"role": "user", "content": task}]
    for number, (name, arguments, output) in enumerate(calls):
        function = {"name": name, "arguments": json.dumps(arguments)}
        issued = {"id": f"call_{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [issued]})
        messages.append({"role": "tool", "tool_call_id": issued["id"], "content": output})
    return json.dumps({"messages": messages})


def codex(*calls):
    lines = [
        ("session_meta", {"id": "0199aaaa-1111-7222-8333-444455556666", "cwd": ROOT, "cli_version": "0.50.0"}),
        ("response_item", {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Tidy"}]}),
        ("event_msg", {"type": "user_message", "message": "Tidy"}),
    ]
    for number, (command, output, code) in enumerate(calls):
        name = f"call_Zx81KqLm3PvT9sWd4Yh{number}"
        arguments = json.dumps({"command": command, "workdir": ROOT})
        result = json.dumps({"output": output, "metadata": {"exit_code": code, "duration_seconds": 0.1}})
        lines.append(
            ("response_item", {"type": "function_call", "name": "shell", "arguments": arguments, "call_id": name})
        )
        lines.append(("response_item", {"type": "function_call_output", "call_id": name, "output": result}))
    stamp = "2026-01-05T10:00:00Z"
    return "".join(json.dumps({"timestamp": stamp, "type": kind, "payload": body}) + "\n" for kind, body in lines)


def test_an_empty_error_list_costs_no_other_file(hardwon, tmp_path):
    (tmp_path / "a.json").write_text(chat("Sync", ("sync", {}, '{"success": false, "errors": []}')))
    (tmp_path / "b.jsonl").write_text(
        claude_log("Round", ("a", "pytest", NO_PYTEST, 127), ("b", "make test", PASSED, 0))
    )
    assert hardwon("learn", tmp_path, "--json").json["runs_new"] == 2


def test_recall_takes_an_empty_error_list(memory):
    assert not memory.recall(error='{"success": false, "errors": []}').text


@pytest.mark.parametrize(
    "step", [call("t", x="\ud800"), sh("pytest", "9" * 5000 + " passed in 1s")], ids=["surrogate", "digits"]
)
def test_odd_text_is_learned(memory, step):
    assert memory.learn(run(step)).runs_new == 1


def test_powershell_reads_are_artifacts(memory, tmp_path):
    (tmp_path / "rollout.jsonl").write_text(
        codex((["powershell.exe", "-Command", r"Get-Content src\cart.cs"], "class A", 0))
    )
    assert memory.learn(tmp_path / "rollout.jsonl").runs_new == 1
    assert "cart.cs" in contents(memory, "artifact")
