"""Merge Codex's records of a call. Each is logged up to three times: as issued, as it ran, and as the model saw it."""

from collections import deque

from hardwon.traces.api_messages import add_item
from hardwon.traces.formats.codex_scripts import Script, is_script
from hardwon.traces.json_fields import Fields
from hardwon.traces.recently_seen import Seen
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult, from_codex, from_json, unwrap

# How many scripts back a slow command may still report its end.
_RECENT_SCRIPTS = 50
_PATCH_VERBS = {"add": "Add", "delete": "Delete"}


class Calls:
    """The calls of one Codex session."""

    def __init__(self, builder: RunBuilder) -> None:
        self._builder = builder
        self._scripts: deque[Script] = deque(maxlen=_RECENT_SCRIPTS)
        self._seen = Seen()
        self._only_completed = Seen()

    def add_call(self, item: Fields, call: Call) -> None:
        """Add a call as the model issued it, unless it is already known."""
        if call.key in self._only_completed or self._builder.is_repeat(call):
            return
        self._seen.add(call.key)
        if is_script(call):
            self._scripts.append(Script(call))
            self._builder.dependencies.define("script")
        add_item(self._builder, item, call)

    def add_output(self, item: Fields) -> None:
        """Set a call's result from the output that the model was shown."""
        call = self._builder.find_call(item.text("call_id"))
        if call is None:
            return
        output = item.get("output")
        shown = unwrap(item.get("output.content") or output, from_codex, from_json)
        shown.error |= item.get("output.success") is False
        if script := next((script for script in self._scripts if script.call is call), None):
            self._builder.set_result(call, script.result_from(shown))
        elif not call.is_finished or shown.exit_code is not None or shown.is_refusal():
            shown.refused = bool(call.result and call.result.refused)
            self._builder.set_result(call, shown)

    def add_end_event(self, event: Fields) -> None:
        """Set a command's result from its end event, which may come long after the model last polled it."""
        call = self._builder.find_call(key) if (key := event.text("call_id", "id")) else None
        if call and not call.is_finished and not call.polls:
            call.result = _result(event)

    def add_completed(self, item: Fields) -> None:
        """Record a command or a patch as it actually ran, whether it was called directly or from a script."""
        ran = _completed_call(item)
        if ran is None or item.get("source") == "user_shell":
            return
        if ran.key in self._seen:
            self.add_end_event(item)
            return
        dependencies = self._builder.dependencies
        dependencies.introduce("call", ran.key)
        self._seen.add(ran.key)
        if waiting := next((script for script in reversed(self._scripts) if script.awaits(ran)), None):
            waiting.add(ran)
        elif self._scripts:
            dependencies.miss("awaited", len(ran.action))
            self._scripts[-1].add(ran)
        else:
            dependencies.miss("script")
            self._only_completed.add(ran.key)
            self._builder.add_call(ran)

    def close(self) -> None:
        """Report the commands whose end may still be logged, for incremental reading.

        Each is keyed by its length, because a hash of its text could reveal a password.
        """
        for script in self._scripts:
            for call in filter(script.awaits, script.source_calls):
                self._builder.dependencies.define("awaited", len(call.action))


def _completed_call(item: Fields) -> Call | None:
    if item.get("type") == "CommandExecution":
        call = Call.of("exec_command", {"cmd": item.get("command"), "cwd": item.get("cwd")}, item.text("id"))
    elif item.get("type") == "FileChange":
        call = Call.of("apply_patch", _patch(item.child("changes")), item.text("id"))
    else:
        return None
    call.result = _result(item)
    return call


def _result(event: Fields) -> ToolResult:
    output = event.text("aggregated_output") or event.text("stdout") + event.text("stderr")
    code, status = event.integer("exit_code"), event.get("status")
    if status == "declined":
        return ToolResult(output, refused=True)
    if code == -1 or status == "in_progress":  # Codex kills what still runs when it exits.
        return ToolResult(output, finished=False)
    return ToolResult(output, code, error=code is None and status == "failed")


def _patch(changes: Fields) -> str:
    lines = ["*** Begin Patch"]
    for path, change in ((path, Fields(change)) for path, change in changes.raw.items()):
        lines.append(f"*** {_PATCH_VERBS.get(change.text('type'), 'Update')} File: {path}")
        if change.get("type") == "add":
            lines += [f"+{line}" for line in change.text("content").splitlines()]
        lines += change.text("unified_diff").splitlines()
    return "\n".join([*lines, "*** End Patch"])
