"""Each transcript is made by the real library, from a scripted model and a real database."""

import json
import sqlite3
from contextlib import closing

import pytest

from hardwon import Run, UsageError
from tests.chat_server import chat_server
from tests.sql_runs import QUESTION, REVENUE, TABLES

WRONG = REVENUE.replace("o.total", "o.amount")
BETTER = REVENUE.replace("GROUP", "WHERE o.status <> 'cancelled' GROUP")
CORRECTION = "No, revenue excludes cancelled orders."
# What the model does in turn: a query to run, or an answer.
SCRIPT = [WRONG, REVENUE, "North has 30.", BETTER, "North has 10."]
TURNS = [(f"call_{number}", text, text.startswith("SELECT")) for number, text in enumerate(SCRIPT)]


def execute(query):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript("".join(f"CREATE TABLE {table};" for table in TABLES.values()))
        database.execute("INSERT INTO regions VALUES (1, 'North')")
        database.execute("INSERT INTO orders VALUES (1, 1, 'a', 10, 'paid'), (2, 1, 'b', 20, 'cancelled')")
        return database.execute(query).fetchall()


def run_sql(query: str) -> str:
    """Runs a query."""
    try:
        return str(execute(query))
    except sqlite3.Error as error:
        return str(error)


def openai_chat():
    from openai import OpenAI

    def reply(key, text, is_call):
        call = {
            "id": key,
            "type": "function",
            "function": {"name": "run_sql", "arguments": json.dumps({"query": text})},
        }
        message = {"content": None, "tool_calls": [call]} if is_call else {"content": text}
        return 200, {"choices": [{"message": {"role": "assistant", **message}}]}

    messages = [{"role": "system", "content": "You write SQL."}]
    with chat_server(*(reply(*turn) for turn in TURNS)) as server, OpenAI(base_url=server.url, api_key="-") as client:
        for words in (QUESTION, CORRECTION):
            messages.append({"role": "user", "content": words})
            while (
                message := client.chat.completions.create(model="m", messages=messages).choices[0].message
            ).tool_calls:
                [call] = message.tool_calls
                result = run_sql(**json.loads(call.function.arguments))
                messages += [message, {"role": "tool", "tool_call_id": call.id, "content": result}]
            messages.append(message)
    return messages


def openai_responses():
    from openai import OpenAI

    def reply(key, text, is_call):
        call = {"type": "function_call", "call_id": key, "name": "run_sql", "arguments": json.dumps({"query": text})}
        said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        return 200, {"output": [{"type": "reasoning", "id": f"rs_{key}", "summary": []}, call if is_call else said]}

    items = []
    with chat_server(*(reply(*turn) for turn in TURNS)) as server, OpenAI(base_url=server.url, api_key="-") as client:
        for words in (QUESTION, CORRECTION):
            items.append({"role": "user", "content": words})
            while (output := client.responses.create(model="m", input=items).output)[-1].type == "function_call":
                result = run_sql(**json.loads(output[-1].arguments))
                items += [*output, {"type": "function_call_output", "call_id": output[-1].call_id, "output": result}]
            items += output
    return items


def anthropic_messages():
    from anthropic import Anthropic

    def reply(key, text, is_call):
        call = {"type": "tool_use", "id": key, "name": "run_sql", "input": {"query": text}}
        return 200, {
            "type": "message",
            "role": "assistant",
            "content": [call if is_call else {"type": "text", "text": text}],
        }

    messages = []
    with (
        chat_server(*(reply(*turn) for turn in TURNS)) as server,
        Anthropic(base_url=server.url, api_key="-") as client,
    ):
        for content in (QUESTION, CORRECTION):
            while content:
                messages.append({"role": "user", "content": content})
                blocks = client.messages.create(model="m", max_tokens=100, messages=messages).content
                messages.append({"role": "assistant", "content": blocks})
                calls = (block for block in blocks if block.type == "tool_use")
                content = [
                    {"type": "tool_result", "tool_use_id": own.id, "content": run_sql(**own.input)} for own in calls
                ]
    return messages


def langgraph_messages():
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    replies = (
        AIMessage("", tool_calls=[{"id": key, "name": "run_sql", "args": {"query": text}}]) if is_call else text
        for key, text, is_call in TURNS
    )
    model, graph = GenericFakeChatModel(messages=replies), StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([run_sql]))
    graph.add_edge(START, "model").add_edge("tools", "model").add_conditional_edges("model", tools_condition)
    messages = [("system", "You write SQL.")]
    for words in (QUESTION, CORRECTION):
        messages = graph.compile().invoke({"messages": [*messages, ("user", words)]})["messages"]
    return messages


def pydantic_ai_messages(**instrumentation):
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel
    from pydantic_ai.models.instrumented import InstrumentationSettings

    parts = (
        ToolCallPart("run_sql", {"query": text}, key) if is_call else TextPart(text) for key, text, is_call in TURNS
    )
    agent = Agent(FunctionModel(lambda *_: ModelResponse([next(parts)])), system_prompt="You write SQL.")
    if instrumentation:
        agent.instrument = InstrumentationSettings(**instrumentation)

    @agent.tool_plain
    def run_sql(query: str) -> list:
        try:
            return execute(query)
        except sqlite3.Error as error:
            raise ModelRetry(str(error)) from error

    return agent.run_sync(CORRECTION, message_history=agent.run_sync(QUESTION).all_messages()).all_messages()


def spans(**instrumentation):
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.get_tracer("web").start_span("GET /ask").end()
    pydantic_ai_messages(tracer_provider=provider, **instrumentation)
    return exporter.get_finished_spans()


def dumped(messages):
    return json.dumps(messages, default=lambda model: model.model_dump(mode="json"))


def langchain_file(style):
    from langchain_core.load import dumps
    from langchain_core.messages import messages_to_dict

    messages = langgraph_messages()
    return {
        "state": dumped({"messages": messages}),
        "dicts": json.dumps(messages_to_dict(messages)),
        "dumps": dumps(messages),
    }[style]


def pydantic_ai_file():
    from pydantic_ai.messages import ModelMessagesTypeAdapter

    return ModelMessagesTypeAdapter.dump_json(pydantic_ai_messages()).decode()


def otlp_file():
    from google.protobuf.json_format import MessageToJson
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    return MessageToJson(encode_spans(spans()))


def check(run, memory):
    assert (run.task, run.answer) == (QUESTION, SCRIPT[-1])
    assert [step.arguments["query"] for step in run.steps] == [WRONG, REVENUE, BETTER]
    assert [step.heard for step in run.steps] == ["", "", CORRECTION]
    assert "North" in run.steps[-1].observation
    assert "`o.total` instead of `o.amount`" in memory.recall(error=run.steps[0].observation).text
    told = memory.recall("Show the revenue of each region").text
    assert BETTER in told and CORRECTION in told and "amount`)" not in told


@pytest.mark.parametrize(
    "converse", [openai_chat, openai_responses, anthropic_messages, langgraph_messages, pydantic_ai_messages]
)
def test_a_library_s_own_messages_make_a_run(memory, converse):
    messages = converse()
    run = Run.from_messages(messages, outcome="success")
    assert run.outcome_source.is_grade
    assert (memory.learn(run).runs_new, memory.learn(Run.from_messages(messages)).runs_new) == (1, 0)
    check(run, memory)


@pytest.mark.parametrize(
    "name,text",
    [
        ("openai-chat", lambda: dumped(openai_chat())),
        ("openai-responses", lambda: dumped(openai_responses())),
        ("openai-chat", lambda: dumped(anthropic_messages())),
        ("langchain", lambda: langchain_file("state")),
        ("langchain", lambda: langchain_file("dicts")),
        ("langchain", lambda: langchain_file("dumps")),
        ("pydantic-ai", pydantic_ai_file),
        ("opentelemetry", lambda: "\n".join(span.to_json() for span in spans())),
        ("opentelemetry", otlp_file),
    ],
)
def test_a_file_that_a_library_wrote_is_learned(memory, tmp_path, name, text):
    (path := tmp_path / "log.json").write_text(text())
    report = memory.learn(path, outcome="success")
    assert not report.skipped
    [run] = (memory.runs.get(run_id).run for run_id in report.runs)
    assert run.format == name
    check(run, memory)


def test_spans_without_their_messages_are_skipped_with_the_reason(memory, tmp_path):
    (path := tmp_path / "spans.json").write_text("\n".join(span.to_json() for span in spans(include_content=False)))
    [skipped] = memory.learn(path).skipped
    assert "capture the content" in skipped.reason


def test_a_graph_s_state_and_pairs_are_taken_and_the_task_may_be_given():
    assert Run.from_messages({"messages": [("human", QUESTION), ("ai", "30")]}).task == QUESTION
    assert Run.from_messages([{"role": "assistant", "content": "30"}], task=QUESTION).answer == "30"


@pytest.mark.parametrize(
    "messages,fields,cause",
    [
        ("Hello", {}, "not a str"),
        ([], {}, "no request"),
        ([{"role": "user", "content": QUESTION}, 7], {}, "Message 2 is a int"),
        ([("user", QUESTION), ("ai", "30")], {"result": "success"}, "no field result"),
    ],
)
def test_what_is_no_transcript_is_refused_with_the_cause(messages, fields, cause):
    with pytest.raises(UsageError, match=cause):
        Run.from_messages(messages, **fields)
