"""What an agent asks of hardwon, and is told by it, is no part of a run."""

import json

import pytest

from tests.traces.logs import Claude, calls, read, result, user, write

RECALLED = "`pytest` fails with: bash: pytest: command not found. Run bin/test instead."


def codex_log(path, *items):
    header = {"type": "session_meta", "payload": {"id": "one", "cwd": "/srv/shop"}}
    return write(path, header, *({"type": "response_item", "payload": item} for item in (user("Fix the cart"), *items)))


def script(source, printed):
    return (
        {"type": "custom_tool_call", "call_id": "c1", "name": "exec", "input": source},
        {"type": "custom_tool_call_output", "call_id": "c1", "output": f"Script completed\nOutput:\n{printed}"},
    )


@pytest.mark.parametrize("tool", ["mcp__hardwon__recall", "hardwon_remember", "mcp_hardwon_refine", "hardwon.report"])
def test_its_tools_are_left_out_however_a_client_names_them(tmp_path, tool):
    own = calls(tool, {"task": "Fix the cart"}), result(RECALLED)
    other = calls("mcp__notes__recall", {"task": "Fix the cart"}, "call_2"), result("nothing", "call_2")
    [run] = read(write(tmp_path / "log.json", {"messages": [user("Fix the cart"), *own, *other]}))
    assert [step.tool for step in run.steps] == ["mcp__notes__recall"]


def test_codex_names_the_server_apart_from_the_tool(tmp_path):
    items = []
    for server in ("hardwon", "notes"):
        call = {"type": "function_call", "call_id": server, "name": "recall", "namespace": f"mcp__{server}"}
        items += [{**call, "arguments": "{}"}, {"type": "function_call_output", "call_id": server, "output": server}]
    [run] = read(codex_log(tmp_path / "log.jsonl", *items))
    assert [step.observation for step in run.steps] == ["notes"]


def test_a_script_keeps_only_what_it_did_besides(tmp_path):
    asking = "for (const task of tasks) text(await tools.mcp__hardwon__recall({task}));"
    [run] = read(codex_log(tmp_path / "alone.jsonl", *script(asking, RECALLED)))
    assert run.steps == ()
    mixed = asking + 'text(await tools.exec_command({cmd: "make"}));'
    [run] = read(codex_log(tmp_path / "mixed.jsonl", *script(mixed, RECALLED)))
    assert [(step.action, step.observation) for step in run.steps] == [("make", "")]


def test_its_command_line_is_left_out_too(tmp_path):
    session = Claude().asks("Fix the cart").runs("hardwon list --json 2>&1 | head", json.dumps(RECALLED))
    kept = ["hardwon list && make", "grep -r 'hardwon list' docs"]
    for command in kept:
        session.runs(command)
    [run] = read(session.save(tmp_path / "log.jsonl"))
    assert [step.action for step in run.steps] == kept
