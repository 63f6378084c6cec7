"""Read GitHub Copilot CLI's logs: one event per line, with a `type` and `data`. Subagents' events are interleaved."""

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
# Only the system prompt distinguishes `copilot -p` from an interactive session.
_UNATTENDED = "running in non-interactive mode"


def recognises(record: Fields) -> bool:
    return record.get("type") in _OPENINGS and record.has("data", "parentId")


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    session = _CopilotSession(origin)
    for record in records:
        if record.get("type") == "session.start":
            yield from session.close()
            session = _CopilotSession(origin)
        yield from session.add_record(record)
    yield from session.close()


def folder_in(record: Fields) -> str:
    """Return the working folder that a session event states, or "" for any other record."""
    is_stated = record.get("type") in ("session.start", "session.resume", "session.context_changed")
    return record.text("data.context.cwd", "data.cwd") if is_stated else ""


class _CopilotSession:
    def __init__(self, origin: LogOrigin) -> None:
        self._origin = origin
        self._main = RunBuilder(RunContext(format=NAME, agent=NAME), origin)
        self._subagents: dict[str, RunBuilder] = {}
        self._is_unattended = False

    def add_record(self, record: Fields) -> Iterator[Run]:
        kind, data = record.text("type"), record.child("data")
        builder = self._builder(record.text("agentId", "data.parentToolCallId"))
        builder.set_time(record.time("timestamp"))
        builder.context.cwd = folder_in(record) or builder.context.cwd
        builder.context.model = data.text("selectedModel", "newModel", "model") or builder.context.model
        if kind == "session.start":
            builder.context.session = builder.context.conversation = data.text("sessionId")
        elif kind == "system.message" and builder is self._main:
            self._is_unattended = _UNATTENDED in data.text("content")
        elif kind == "user.message":
            _add_user_message(builder, data, record.text("id"))
        elif kind == "assistant.message":
            _add_reply(builder, data)
        elif kind == "tool.execution_complete" and (call := builder.find_call(data.text("toolCallId"))):
            builder.set_result(call, _result(call, data))
        elif kind == "session.usage_record":
            builder.add_usage(data.child("usage").total("inputTokens", "outputTokens"))
        return map(self._drop_scripted_text, builder.ended())

    def close(self) -> Iterator[Run]:
        return (
            self._drop_scripted_text(run)
            for builder in (self._main, *self._subagents.values())
            for run in builder.close()
        )

    def _builder(self, subagent: str) -> RunBuilder:
        if subagent and subagent not in self._subagents:
            context = replace(self._main.context, thread=subagent, one_run=True)
            self._subagents[subagent] = RunBuilder(context, self._origin)
        return self._subagents.get(subagent, self._main)

    def _drop_scripted_text(self, run: Run) -> Run:
        """Clear `said` if the session is unattended.

        This is done last, as the system prompt follows the first request.
        """
        return replace(run, said=[]) if self._is_unattended else run


def _add_user_message(builder: RunBuilder, data: Fields, key: str) -> None:
    text, source = data.text("content"), data.text("source")
    if source.startswith("agent-"):
        builder.add_request(text, key, Speaker.AGENT)
    elif source not in ("", "user") or data.get("isAutopilotContinuation"):
        builder.add_request(text, key, Speaker.HARNESS)
    elif data.get("delivery") == "steering":
        builder.add_user_text(text)
    else:
        builder.add_request(text, key)


def _add_reply(builder: RunBuilder, data: Fields) -> None:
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
