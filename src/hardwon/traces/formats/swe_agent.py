"""Read SWE-agent's logs: one object per run. Every action is a command line, including those of its file tools."""

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from hardwon.core.hashing import digest
from hardwon.core.project_id import from_instance
from hardwon.core.run import Run
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import ToolResult

NAME = "swe-agent"

_VIEWERS = ("open", "goto", "scroll_up", "scroll_down")
_SEARCHES = ("find_file", "search_dir", "search_file")
_OWN_TOOLS = (*_VIEWERS, *_SEARCHES, "create", "edit", "insert", "str_replace_editor", "submit")
_SHOWN_FILE = re.compile(r"\[File: (.{1,500}?) \(\d+ lines total\)\]")
_LINE_EDIT = re.compile(r"\w[^\n'\"]*\n(.*?)\n?end_of_\w+", re.DOTALL)
_TOOL_FAILURE = re.compile(
    r"Your proposed edit has introduced|Your edit was not applied|No replacement was performed|Error: "
    r"|(?:File|Directory) \S+ not found|No file open|The path \S+ does not exist|Invalid `|Usage: "
)
_TIMEOUT = re.compile(r"EXECUTION TIMED OUT|The command '.*' was cancelled because it took more than", re.DOTALL)
_BLOCKED = re.compile(r"Operation '.*' is not supported by this environment", re.DOTALL)
_NO_OUTPUT = "Your command ran successfully and did not produce any output."


def recognises(record: Fields) -> bool:
    return record.has("trajectory") and (
        record.has("history", "info") or record.first("trajectory").has("action", "observation")
    )


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    for record in filter(recognises, records):
        steps, config = record.children("trajectory"), record.child("replay_config")
        builder = RunBuilder(_run_context(steps, config, origin), origin)
        requests = (
            each for each in record.children("history") if each.get("role") == "user" and not each.get("is_demo")
        )
        builder.add_request(next(requests, Fields()).content("content") or config.text("problem_statement.text"))
        for previous, step in pairwise([Fields(), *steps]):
            # Older files, whose state is a string, give the state before the action; newer ones, after it.
            state = step.child("state") if step.text("state") else previous.child("state")
            builder.add_agent_text(step.text("thought"))
            if action := step.text("action").strip():
                observation = step.text("observation")
                call = builder.add_call(_call(action, observation, state))
                call.result = _result(call, observation)
        stats = record.child("info.model_stats")
        builder.add_usage(stats.total("tokens_sent", "tokens_received"), stats.number("instance_cost"))
        yield from builder.close()


def _run_context(steps: list[Fields], config: Fields, origin: LogOrigin) -> RunContext:
    first = steps[0] if steps else Fields()
    # The format has no ids or timestamps, but the first step's duration in nanoseconds is unique to an attempt.
    duration = first.number("execution_time")
    return RunContext(
        format=NAME,
        agent=NAME,
        model=config.text("agent.model.name"),
        cwd=first.child("state").text("working_dir"),
        remote=config.text("env.repo.github_url"),
        environment=config.text("env.deployment.image"),
        instance=_instance(config, origin),
        session=digest(duration, first.text("action"), first.text("thought")) if duration else "",
        attempt=config.text("problem_statement.id"),
        one_run=True,
        sandboxed=True,
        unattended=True,
    )


def _instance(config: Fields, origin: LogOrigin) -> str:
    stated = config.text("problem_statement.id")
    return stated if from_instance(stated) else origin.stem or stated


def _call(action: str, observation: str, state: Fields) -> Call:
    name = action.split(maxsplit=1)[0]
    if name not in _OWN_TOOLS:
        return Call("bash", action, cwd=state.text("working_dir"))
    shown = _SHOWN_FILE.search(observation)
    open_file = shown[1] if shown else state.text("open_file").removeprefix("n/a")
    if name in ("edit", "insert") and (lines := _LINE_EDIT.fullmatch(action)):
        return Call("edit", arguments={"path": open_file, "new_str": lines[1]})
    try:
        words = shlex.split(action)[1:]
    except ValueError:
        words = action.split()[1:]
    tool, arguments = _file_tool(name, words, open_file)
    return Call(tool, arguments=arguments)


def _file_tool(name: str, words: list[str], open_file: str) -> tuple[str, dict[str, Any]]:
    """Translate a command of SWE-agent's file tools into a generic tool name and arguments."""
    first, second, *_ = [*words, "", ""]
    if name in _VIEWERS:
        return "read", {"path": first if name == "open" else open_file}
    if name in _SEARCHES:
        return "search", {"pattern": first, "path": second or (open_file if name == "search_file" else ".")}
    if name == "create":
        return "write", {"path": first, "content": ""}
    if name == "insert":
        return "edit", {"path": open_file, "new_str": first}
    if name == "edit":
        return "edit", {"path": open_file, "old_str": first, "new_str": second}
    if name == "str_replace_editor":
        options = {flag[2:]: value for flag, value in pairwise(words) if re.fullmatch(r"--[a-z_]+", flag)}
        return name, {"command": first, "path": second, **options}
    return name, {}


def _result(call: Call, observation: str) -> ToolResult:
    text = observation.strip()
    if _BLOCKED.match(text):
        return ToolResult(text, refused=True)
    failed = _TIMEOUT.match(text) if call.action else _TOOL_FAILURE.match(text)
    return ToolResult("" if text == _NO_OUTPUT else observation, error=bool(failed))
