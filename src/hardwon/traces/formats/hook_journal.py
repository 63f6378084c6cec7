"""Read the journal that hardwon's hook keeps for an agent whose own logs have no tool results."""

from collections.abc import Iterator

from hardwon.core.run import Run
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult

_AGENT = "hardwon_journal"


def recognises(record: Fields) -> bool:
    return record.has(_AGENT)


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    builder = RunBuilder(context := RunContext(format=""), origin)
    for record in filter(recognises, records):
        context.format = context.agent = record.text(_AGENT)
        context.session = context.conversation = record.text("conversation")
        context.cwd, context.model = record.text("cwd") or context.cwd, record.text("model") or context.model
        builder.set_time(record.time("time"))
        if step := record.child("step"):
            call = builder.add_call(Call.of(step.text("tool"), step.get("arguments"), step.text("id")))
            call.cwd, call.result = step.text("cwd") if call.action else "", _result(step)
        builder.add_request(record.text("request"), str(record.get("time")))
        builder.add_agent_text(record.text("reply"))
    yield from builder.close()


def _result(step: Fields) -> ToolResult:
    flags = {name: step.get(name) is True for name in ("error", "refused", "finished")}
    return ToolResult(step.text("observation"), step.integer("exit_code"), **flags)  # type: ignore[arg-type]
