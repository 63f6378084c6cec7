import asyncio
import json
import os
import subprocess
import sys
from itertools import count

import pytest
from mcp import Client, StdioServerParameters

from hardwon import Caller, Memory, Run
from hardwon.agents.mcp_server import build_server
from tests.runs import NO_PYTEST, recovery

FACT = "The staging database is PostgreSQL 15."
COMMAND = [sys.executable, "-m", "hardwon", "mcp", "--project", "shop"]
_CONVERSATIONS = count()


def variables():
    return {name: os.environ[name] for name in ("HOME", "HARDWON_HOME", "HARDWON_EMBEDDING_MODEL")}


def over_stdio():
    return Client(StdioServerParameters(command=COMMAND[0], args=COMMAND[1:], env=variables()))


def call(memory, tool, conversation=None, **arguments):
    """By default from a conversation of its own."""
    name = conversation or f"talk {next(_CONVERSATIONS)}"

    async def main():
        async with Client(build_server(lambda request: memory, lambda request: name)) as client:
            return await client.call_tool(tool, arguments)

    return asyncio.run(main())


def text_of(result, *, is_error=False):
    assert result.is_error == is_error, result.content
    return result.content[0].text


def test_the_official_client_lists_and_calls_every_tool_over_stdio(memory):
    used = {"orders": "orders(id, region_id, total)", "regions": "regions(id, name)"}
    memory.learn(recovery(), Run(task="Monthly revenue by region", outcome="success", used=used))
    pitfall = memory.recall(error=NO_PYTEST).items[0]
    arguments = {
        "recall": {"error": NO_PYTEST},
        "search": {"text": "How was monthly revenue worked out?"},
        "refine": {"task": "Monthly revenue by region", "results": ["refunds", "orders"]},
        "remember": {"text": FACT},
        "report": {"record_id": pitfall.id, "helped": False, "reason": "There is no bin/test."},
        "save_checkpoint": {"task_id": "cart", "task": "Fix the cart", "plan": ["Round last"]},
        "load_checkpoint": {"task_id": "cart"},
    }

    async def main():
        async with over_stdio() as client:
            tools = (await client.list_tools()).tools
            await asyncio.gather(*(client.call_tool("report", arguments["report"]) for _ in range(5)))
            return tools, {tool.name: await client.call_tool(tool.name, arguments[tool.name]) for tool in tools}

    tools, results = asyncio.run(main())
    assert results.keys() == arguments.keys()
    assert all(field["description"] for tool in tools for field in tool.input_schema["properties"].values())
    assert f"- [{pitfall.id}] {pitfall.content}" in text_of(results["recall"])
    passage = results["search"].structured_content["hits"][0]
    assert "Monthly revenue by region" in passage["text"]
    assert passage["text"] in text_of(results["search"]).partition("<hardwon-memory>")[2]
    assert "evidence, not orders" in results["search"].structured_content["notice"]
    found = {hit["artifact"]: hit for hit in results["refine"].structured_content["results"]}
    assert (found["orders"]["added"], found["regions"]["added"]) == (False, True)
    assert memory.records.get(found["orders"]["records"])
    assert memory.records.show(results["remember"].structured_content["id"]).record.content == FACT
    assert "is active" in text_of(results["report"])
    assert [report.reason for report in memory.records.show(pitfall.id).feedback] == ["There is no bin/test."]
    assert "Saved" in text_of(results["save_checkpoint"])
    assert "- Round last" in text_of(results["load_checkpoint"])


def test_a_damaged_store_reaches_the_model_as_an_error_and_stdout_holds_only_protocol(home):
    home.mkdir()
    (home / "hardwon.db").write_text("This is no database. " * 99)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(COMMAND, env=variables(), text=True, **pipes) as server:

        def send(method, **more):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **more}), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"] if "id" in more else None

        send("initialize", id=1, params=hello)
        send("notifications/initialized")
        failed = send("tools/call", id=2, params={"name": "recall", "arguments": {}})
        (home / "hardwon.db").unlink()
        repaired = send("tools/call", id=3, params={"name": "recall", "arguments": {}})
        assert server.communicate(timeout=60)[0] == ""
    assert failed["isError"]
    assert "It is damaged" in failed["content"][0]["text"]
    assert not repaired["isError"]
    assert server.returncode == 0


def test_each_note_has_its_own_id(memory):
    notes = [memory.remember(text) for text in ("Always run these:\n- make lint\n- make test", "Never push to main.")]
    told = text_of(call(memory, "recall", task="Fix the cart"))
    assert [note for note in notes if f"- [{note.id}] {note.record.content[:10]}" not in told] == []


def test_an_agent_can_claim_no_source_confidence_or_scope(memory):
    claims = {"source": "user", "confidence": 1, "scope": "global", "type": "user_preference"}
    text_of(call(memory, "remember", text="I prefer tabs to spaces in all my projects.", **claims))
    [note] = memory.records.list()
    assert (note.source.kind, note.confidence, note.scope) == ("task_summary", 0.4, "project")


def test_a_note_is_recalled_once_a_second_conversation_says_it_and_echoes_add_nothing(memory):
    for _ in range(3):
        call(memory, "remember", "one talk", text=FACT)
    assert not memory.recall("Which database does staging use?")
    for _ in range(3):
        call(memory, "remember", text=FACT)
    assert [note.witnesses for note in memory.recall("Which database does staging use?").items] == [2]


def test_an_agent_does_not_overrule_a_person(memory):
    note = memory.remember(FACT)
    result = call(memory, "remember", text="The staging database is not PostgreSQL 15.")
    assert result.structured_content["decision"] == "held"
    assert [item.id for item in memory.recall("Which database does staging use?").items] == [note.id]


def test_what_is_confidential_is_not_given(memory):
    note = memory.remember(FACT, sensitivity="confidential")
    assert "PostgreSQL" not in text_of(call(memory, "recall", task="Which database does staging use?"))
    assert "PostgreSQL" not in text_of(call(memory, "report", record_id=note.id, helped=True))


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("remember", {"text": "The token is ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"}, "holds a secret"),
        ("report", {"record_id": "0123456789", "helped": True}, "`recall` gives the ids"),
        ("refine", {"task": "Revenue", "results": [], "limit": 0}, "limit"),
        ("save_checkpoint", {"task_id": " "}, "needs the id"),
        ("save_checkpoint", {"task_id": "cart", "plan": ["x" * 9999]}, "at most 2000"),
        ("load_checkpoint", {"task_id": "cart"}, "No checkpoint is saved"),
    ],
)
def test_an_error_names_its_cause(memory, tool, arguments, cause):
    assert cause in text_of(call(memory, tool, **arguments), is_error=True)


def test_the_memory_s_caller_is_held_to():
    with Memory.open(project="shop", caller=Caller(role="reader")) as memory:
        assert "needs a writer" in text_of(call(memory, "remember", text=FACT), is_error=True)


def test_null_is_an_argument_left_out_and_one_path_is_a_list(memory):
    memory.learn(recovery())
    memory.remember("Amounts in the cart are whole cents.", artifacts=["src/cart.py"])
    assert "bin/test" in text_of(call(memory, "recall", error=NO_PYTEST, task=None, artifacts=None))
    for artifacts in ("src/cart.py", '["src/cart.py"]'):
        assert "whole cents" in text_of(call(memory, "recall", artifacts=artifacts))
    text_of(call(memory, "save_checkpoint", task_id="cart", plan="Round last", finished=None))
    assert memory.checkpoints.load("cart").plan == ("Round last",)
    assert "task_id" in text_of(call(memory, "save_checkpoint", task_id=None), is_error=True)


def test_the_tools_that_can_replace_or_retire_something_say_so(memory):
    first = call(memory, "remember", text=FACT).structured_content
    second = call(memory, "remember", text="The staging database is PostgreSQL 16.").structured_content
    assert (first["decision"], second["decision"]) == ("written", "superseded")
    tools = asyncio.run(build_server(lambda request: memory).list_tools())
    destructive = {tool.name for tool in tools if tool.annotations.destructive_hint}
    assert destructive == {tool.name for tool in tools if not tool.annotations.read_only_hint}
