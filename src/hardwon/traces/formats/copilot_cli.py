"""GitHub Copilot CLI: one event a line, with its `type` and `data`. Subagents' events are among the others."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hardwon.clients.copilot_cli import shell_result
from hardwon.core.run import Run
from hardwon.traces.calls import Call
from hardwon.traces.conversation import Conversation
from hardwon.traces.fields import Fields
from hardwon.traces.origin import Origin
from hardwon.traces.prose import clean
from hardwon.traces.results import Result
from hardwon.traces.setting import Setting
from hardwon.traces.speakers import Speaker

NAME = "copilot-cli"

_OPENINGS = ("session.start", "session.resume", "user.message", "assistant.message")
_HOOKS_TEXT = re.compile(r'\n*Tool "[^"\n]*" \w+\. Additional guidance from \w+ hooks:.*', re.DOTALL)
# Nothing but its system prompt tells `copilot -p` from a conversation.
_UNATTENDED = "running in non-interactive mode"


def recognises(record: Fields) -> bool:
    return record.get("type") in _OPENINGS and record.has("data", "parentId")


def read(records: Iterator[Fields], origin: Origin) -> Iterator[Run]:
    session = _Session(origin)
    for record in records:
        if record.get("type") == "session.start":
            yield from session.close()
            session = _Session(origin)
        yield from session.take(record)
    yield from session.close()


def folder_in(record: Fields) -> str:
    is_stated = record.get("type") in ("session.start", "session.resume", "session.context_changed")
    return record.text("data.context.cwd", "data.cwd") if is_stated else ""


class _Session:
    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._main = Conversation(Setting(format=NAME, agent=NAME), origin)
        self._subagents: dict[str, Conversation] = {}
        self._is_unattended = False

    def take(self, record: Fields) -> Iterator[Run]:
        kind, data = record.text("type"), record.child("data")
        talk = self._talk(record.text("agentId", "data.parentToolCallId"))
        talk.at(record.time("timestamp"))
        talk.setting.cwd = folder_in(record) or talk.setting.cwd
        talk.setting.model = data.text("selectedModel", "newModel", "model") or talk.setting.model
        if kind == "session.start":
            talk.setting.session = talk.setting.conversation = data.text("sessionId")
        elif kind == "system.message" and talk is self._main:
            self._is_unattended = _UNATTENDED in data.text("content")
        elif kind == "user.message":
            _ask(talk, data, record.text("id"))
        elif kind == "assistant.message":
            _reply(talk, data)
        elif kind == "tool.execution_complete" and (call := talk.find(data.text("toolCallId"))):
            talk.settle(call, _result(call, data))
        elif kind == "session.usage_record":
            talk.spend(data.child("usage").total("inputTokens", "outputTokens"))
        return map(self._attributed, talk.ended())

    def close(self) -> Iterator[Run]:
        return (self._attributed(run) for talk in (self._main, *self._subagents.values()) for run in talk.close())

    def _talk(self, subagent: str) -> Conversation:
        if subagent and subagent not in self._subagents:
            setting = replace(self._main.setting, thread=subagent, one_run=True)
            self._subagents[subagent] = Conversation(setting, self._origin)
        return self._subagents.get(subagent, self._main)

    def _attributed(self, run: Run) -> Run:
        """The system prompt is logged only after the first request."""
        return replace(run, said=[]) if self._is_unattended else run


def _ask(talk: Conversation, data: Fields, key: str) -> None:
    text, source = data.text("content"), data.text("source")
    if source.startswith("agent-"):
        talk.ask(text, key, Speaker.AGENT)
    elif source not in ("", "user") or data.get("isAutopilotContinuation"):
        talk.ask(text, key, Speaker.HARNESS)
    elif data.get("delivery") == "steering":
        talk.hear(text)
    else:
        talk.ask(text, key)


def _reply(talk: Conversation, data: Fields) -> None:
    talk.think(data.text("reasoningText"))
    talk.say(data.text("content"))
    for request in data.children("toolRequests"):
        talk.issue(Call.of(request.text("name"), request.get("arguments"), request.text("toolCallId")))


def _result(call: Call, data: Fields) -> Result:
    if data.get("success") is False:
        is_refused = data.get("error.code") in ("rejected", "denied")
        return Result(data.text("error.message", "result.content"), error=True, refused=is_refused)
    text = clean(_HOOKS_TEXT.sub("", data.text("result.content")))
    if not call.action:
        return Result(text)
    output, code = shell_result(text)
    code = data.integer("shellExecution.exitCode") if code is None else code
    return Result(output, code, finished=code is not None)
