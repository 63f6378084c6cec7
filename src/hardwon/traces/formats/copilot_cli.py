"""GitHub Copilot CLI: one event a line, with its `type` and `data`. Subagents' events are among the others."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hardwon.clients.copilot_cli import shell_result
from hardwon.core.run import Run
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.speakers import Speaker
from hardwon.traces.text_cleanup import strip_markup
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult

NAME = "copilot-cli"

_OPENINGS = ("session.start", "session.resume", "user.message", "assistant.message")
_HOOKS_TEXT = re.compile(r'\n*Tool "[^"\n]*" \w+\. Additional guidance from \w+ hooks:.*', re.DOTALL)
# Nothing but its system prompt tells `copilot -p` from a conversation.
_UNATTENDED = "running in non-interactive mode"


def recognises(record: Fields) -> bool:
    return record.get("type") in _OPENINGS and record.has("data", "parentId")


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    session = _CopilotSession(origin)
    for record in records:
        if record.get("type") == "session.start":
            yield from session.close()
            session = _CopilotSession(origin)
        yield from session.take(record)
    yield from session.close()


def folder_in(record: Fields) -> str:
    is_stated = record.get("type") in ("session.start", "session.resume", "session.context_changed")
    return record.text("data.context.cwd", "data.cwd") if is_stated else ""


class _CopilotSession:
    def __init__(self, origin: LogOrigin) -> None:
        self._origin = origin
        self._main = RunBuilder(RunContext(format=NAME, agent=NAME), origin)
        self._subagents: dict[str, RunBuilder] = {}
        self._is_unattended = False

    def take(self, record: Fields) -> Iterator[Run]:
        kind, data = record.text("type"), record.child("data")
        builder = self._builder(record.text("agentId", "data.parentToolCallId"))
        builder.at(record.time("timestamp"))
        builder.setting.cwd = folder_in(record) or builder.setting.cwd
        builder.setting.model = data.text("selectedModel", "newModel", "model") or builder.setting.model
        if kind == "session.start":
            builder.setting.session = builder.setting.conversation = data.text("sessionId")
        elif kind == "system.message" and builder is self._main:
            self._is_unattended = _UNATTENDED in data.text("content")
        elif kind == "user.message":
            _ask(builder, data, record.text("id"))
        elif kind == "assistant.message":
            _reply(builder, data)
        elif kind == "tool.execution_complete" and (call := builder.find(data.text("toolCallId"))):
            builder.set_result(call, _result(call, data))
        elif kind == "session.usage_record":
            builder.add_usage(data.child("usage").total("inputTokens", "outputTokens"))
        return map(self._attributed, builder.ended())

    def close(self) -> Iterator[Run]:
        return (self._attributed(run) for builder in (self._main, *self._subagents.values()) for run in builder.close())

    def _builder(self, subagent: str) -> RunBuilder:
        if subagent and subagent not in self._subagents:
            setting = replace(self._main.setting, thread=subagent, one_run=True)
            self._subagents[subagent] = RunBuilder(setting, self._origin)
        return self._subagents.get(subagent, self._main)

    def _attributed(self, run: Run) -> Run:
        """The system prompt is logged only after the first request."""
        return replace(run, said=[]) if self._is_unattended else run


def _ask(builder: RunBuilder, data: Fields, key: str) -> None:
    text, source = data.text("content"), data.text("source")
    if source.startswith("agent-"):
        builder.add_request(text, key, Speaker.AGENT)
    elif source not in ("", "user") or data.get("isAutopilotContinuation"):
        builder.add_request(text, key, Speaker.HARNESS)
    elif data.get("delivery") == "steering":
        builder.add_user_text(text)
    else:
        builder.add_request(text, key)


def _reply(builder: RunBuilder, data: Fields) -> None:
    builder.add_reasoning(data.text("reasoningText"))
    builder.add_agent_text(data.text("content"))
    for request in data.children("toolRequests"):
        builder.add_call(Call.of(request.text("name"), request.get("arguments"), request.text("toolCallId")))


def _result(call: Call, data: Fields) -> ToolResult:
    if data.get("success") is False:
        is_refused = data.get("error.code") in ("rejected", "denied")
        return ToolResult(data.text("error.message", "result.content"), error=True, refused=is_refused)
    text = strip_markup(_HOOKS_TEXT.sub("", data.text("result.content")))
    if not call.action:
        return ToolResult(text)
    output, code = shell_result(text)
    code = data.integer("shellExecution.exitCode") if code is None else code
    return ToolResult(output, code, finished=code is not None)
