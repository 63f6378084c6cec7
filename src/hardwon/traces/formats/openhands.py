"""Read OpenHands events, bare or under `history`. Their type is in `action` in version 0, and `kind` in version 1."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby
from typing import Any

from hardwon.core.hashing import digest
from hardwon.core.run import Run
from hardwon.traces.api_messages import tokens_in
from hardwon.traces.harbor_folders import outcome_of
from hardwon.traces.json_fields import Fields, well_formed
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.recently_seen import keep_latest
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult, from_openhands, openhands_result, unwrap

NAME = "openhands"

_NOT_CALLS = (
    "",
    "null",
    "system",
    "message",
    "recall",
    "change_agent_state",
    "condensation",
    "condensation_request",
)
_BOOKKEEPING = ("thought", "kind", "impl_source", "confirmation_state", "security_risk", "hidden", "blocking")
_EDITOR_ARGUMENTS = ("command", "path", "file_text", "old_str", "new_str", "insert_line")
_EDITOR_CODE = re.compile(r"(?>.*?file_editor\(\*\*)(\{.*\})\)", re.DOTALL)
_REJECTIONS = ("UserRejectObservation", "user_rejected")
_DEFAULT_REASON = re.compile(r"User (?:rejected|cancelled|declined)|Blocked by hook")
_ERRORS = ("AgentErrorEvent", "error")
# How many calls back an observation may answer.
_RECENT_CALLS = 500


def recognises(record: Fields) -> bool:
    return _is_event(record) or any(map(_is_event, _history(record)))


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    for are_wrapped, group in groupby(records, lambda record: record.has("history")):
        if are_wrapped:
            for record in group:
                yield from _runs(record, _history(record), origin)
        else:
            yield from _runs(Fields(), group, origin)


def _is_event(record: Fields) -> bool:
    if not record.has("source"):
        return False
    is_v0 = record.has("action", "args") or record.has("observation", "extras")
    return is_v0 or record.text("kind").endswith(("Event", "Observation"))


def _history(record: Fields) -> Iterator[Fields]:
    # The oldest evaluations list pairs of an action and its observation.
    pairs = (entry if isinstance(entry, list) else [entry] for entry in record.items("history"))
    return map(Fields, chain.from_iterable(pairs))


def _runs(record: Fields, events: Iterable[Fields], origin: LogOrigin) -> Iterator[Run]:
    state = record.child("base_state")
    context = RunContext(
        format=NAME,
        agent=NAME,
        model=record.text("metadata.llm_config.model", "metadata.llm.model") or state.text("agent.llm.model"),
        cwd=state.text("workspace.working_dir"),
        instance=record.label("instance_id"),
        attempt=digest(record.label("instance_id"), state.text("id")),
        domain=record.text("metadata.dataset") if "swe" in record.text("metadata.dataset").lower() else "",
        conversation=state.text("id"),
        outcome=outcome_of(record.get("report.resolved")) or outcome_of(record.get("test_result.report.resolved")),
        sandboxed=True,
    )
    reader = _EventReader(RunBuilder(context, origin))
    for event in filter(_is_event, events):
        reader.add_record(event)
        yield from reader.builder.ended()
    if not reader.has_request:
        reader.builder.add_request(record.text("instruction"))
    usages = [record.child("metrics"), *map(Fields, state.child("stats.usage_to_metrics").raw.values())]
    for usage in usages:
        reader.builder.add_usage(tokens_in(usage.child("accumulated_token_usage")), usage.number("accumulated_cost"))
    yield from reader.builder.close()


class _EventReader:
    """Passes the events of one conversation to a builder."""

    def __init__(self, builder: RunBuilder) -> None:
        self.builder = builder
        self.has_request = False
        self._calls: dict[str, Call] = {}
        self._cwd = ""

    def add_record(self, event: Fields) -> None:
        builder, context = self.builder, self.builder.context
        builder.set_time(event.time("timestamp"))
        if not context.session and event.text("timestamp"):
            context.session = digest(event.label("id"), event.text("timestamp"))
            context.conversation = context.conversation or ("" if context.instance else context.session)
        kind = event.text("kind", "action")
        if kind in ("MessageEvent", "message"):
            self._add_message(event)
        elif kind == "ActionEvent":
            builder.add_reasoning(event.text("reasoning_content"))
            builder.add_agent_text(event.content("thought"))
            given = _arguments(event.child("action")) or event.get("tool_call.arguments")
            self._add_call(event, Call.of(event.text("tool_name"), given, event.text("tool_call_id")))
        elif not event.text("action"):
            self._add_observation(event)
        elif kind not in _NOT_CALLS and event.get("source") == "agent":
            context.model = context.model or event.text("tool_call_metadata.model_response.model")
            builder.add_agent_text(event.text("args.final_thought", "args.thought"))
            self._add_call(event, _v0_call(kind, event))

    def _add_message(self, event: Fields) -> None:
        text = event.content("llm_message.content", "args.content")
        if event.get("source") == "user":
            self.has_request = True
            self.builder.add_request(text, event.label("id"))
        elif event.get("source") == "agent":
            self.builder.add_agent_text(text)

    def _add_call(self, event: Fields, call: Call) -> None:
        # An action that waited for confirmation is written again once it has it.
        if call.key and event.get("args.confirmation_state") in ("confirmed", "rejected"):
            earlier = self.builder.find_call(call.key)
            if earlier and earlier.result is None and earlier.action == call.action:
                self._calls[event.label("id")] = earlier
                return
        call.cwd = self._cwd if call.action else ""
        call.result = ToolResult() if call.tool == "finish" else None
        self._calls[event.label("id")] = self.builder.add_call(call)
        keep_latest(self._calls, _RECENT_CALLS)

    def _add_observation(self, event: Fields) -> None:
        kind = event.text("kind", "observation")
        key = event.text("tool_call_id", "tool_call_metadata.tool_call_id")
        call = self._calls.get(event.label("action_id", "cause")) or (self.builder.find_call(key) if key else None)
        if call is None or kind in ("null", "agent_state_changed"):
            return
        body = event.child("observation") or event
        text = body.content("content", "output") or event.text("error", "rejection_reason")
        metadata = body.child("metadata", "extras.metadata")
        code = body.integer("exit_code", "metadata.exit_code", "extras.metadata.exit_code", "extras.exit_code")
        result = unwrap(text, from_openhands) if code is None else openhands_result(text, code, metadata.text("suffix"))
        flagged = body.get("is_error") or body.get("timeout") or body.get("error")
        result.error |= bool(flagged) or kind in _ERRORS or (not call.action and text.startswith("ERROR:"))
        result.refused = kind in _REJECTIONS
        if event.get("rejection_source") != "hook" and not _DEFAULT_REASON.match(event.text("rejection_reason")):
            result.objection = event.text("rejection_reason")
        self.builder.set_result(call, result)
        # The terminal stays open, so the next command starts where this one ended.
        self._cwd = metadata.text("working_dir") or self._cwd
        self.builder.context.cwd = self.builder.context.cwd or self._cwd


def _arguments(given: Fields) -> dict[str, Any]:
    return {name: value for name, value in given.raw.items() if name not in _BOOKKEEPING and value is not None}


def _v0_call(action: str, event: Fields) -> Call:
    key, args = event.text("tool_call_metadata.tool_call_id"), event.child("args")
    if action == "read":
        return Call("read", arguments={"path": args.text("path")}, key=key)
    if action in ("edit", "write"):
        editor = _editor_arguments(args)
        if "command" in editor:
            return Call("str_replace_editor", arguments=editor, key=key)
        return Call(action, arguments={"path": args.text("path"), "content": args.text("content")}, key=key)
    if action == "think":
        return Call(action, arguments={"thought": args.text("thought")}, key=key)
    if action == "call_tool_mcp":
        return Call.of(args.text("name"), args.get("arguments"), key)
    return Call.of(event.text("tool_call_metadata.function_name") or action, _arguments(args), key)


def _editor_arguments(args: Fields) -> dict[str, Any]:
    """Return an edit's arguments. Some versions saved an edit only as the Python call that carried it out."""
    if code := _EDITOR_CODE.match(args.text("translated_ipython_code")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            args = Fields(ast.literal_eval(code[1]))
    given = {name: args.get(name) for name in _EDITOR_ARGUMENTS}
    return {
        name: well_formed(value) if isinstance(value, str) else value
        for name, value in given.items()
        if isinstance(value, str | int)
    }
