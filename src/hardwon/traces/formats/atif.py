"""Harbor's Agent Trajectory Interchange Format: any agent's steps, with its own tools and wrappers."""

import re
from collections.abc import Iterator

from hardwon.core.hashing import digest
from hardwon.core.run import Run
from hardwon.traces.formats import terminus
from hardwon.traces.formats.codex_scripts import Script, is_script
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.tool_calls import Call, is_unique
from hardwon.traces.tool_results import ToolResult, unwrap

NAME = "atif"

_CONTINUATION = re.compile(r"-cont-\d+$")
_CODE_KEYS = ("exec_exit_code", "exit_code", "returncode", "metadata.exit_code")
_ERROR_KEYS = ("is_error", "tool_result_is_error", "isError")


def recognises(record: Fields) -> bool:
    return record.text("schema_version").startswith("ATIF-")


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    for record in filter(recognises, records):
        yield from _trajectory(record, origin, "")


def _trajectory(record: Fields, origin: LogOrigin, parent: str) -> Iterator[Run]:
    steps = record.children("steps")
    builder = RunBuilder(_setting(record, steps, origin, parent), origin)
    copied = [step for step in steps if step.get("is_copied_context")]
    # Of the copied steps only the task is needed; the rest was read where it first stood.
    for step in [step for step in copied if step.get("source") == "user"][:1]:
        builder.add_request(step.content("message"))
    for step in steps:
        if not step.get("is_copied_context"):
            _step(builder, step)
    if not any(step.child("metrics") for step in steps):
        totals = record.child("final_metrics")
        builder.add_usage(
            totals.total("total_prompt_tokens", "total_completion_tokens"), totals.number("total_cost_usd")
        )
    # A trajectory that only sums up copied steps is no run.
    yield from (run for run in builder.close() if run.steps or not copied)
    for subagent in record.children("subagent_trajectories"):
        yield from _trajectory(subagent, origin, builder.setting.conversation)


def _setting(record: Fields, steps: list[Fields], origin: LogOrigin, parent: str) -> RunContext:
    session = record.text("session_id", "trajectory_id")
    part = record.integer("agent.extra.continuation_index")
    began = next(filter(None, (step.text("timestamp") for step in steps)), "")
    thread = (record.text("trajectory_id", "session_id", "agent.name") or "subagent") if parent else ""
    family = _CONTINUATION.sub("", session)
    if not is_unique(family):  # Some writers give every trajectory the same id.
        family = digest(family, next((step.content("message") for step in steps if step.get("source") == "user"), ""))
    is_linked = part or _CONTINUATION.search(session) or record.text("continued_trajectory_ref")
    stands_alone = origin.trial and not is_linked and not record.items("subagent_trajectories")
    is_harness = record.text("agent.name").startswith(("terminus", "mini-swe"))
    return RunContext(
        format=NAME,
        agent=record.text("agent.name"),
        model=record.text("agent.model_name"),
        cwd=_cwd(record, steps),
        remote=record.text("agent.extra.git.repository_url"),
        instance=record.label("instance_id", "extra.instance_id"),
        session=digest(session, part, began) if began or is_unique(session) else "",
        attempt=digest(record.label("instance_id", "extra.instance_id"), session, part),
        conversation=parent or ("" if stands_alone else family),
        thread=thread,
        one_run=bool(parent) or is_harness,
        unattended=is_harness,
        sandboxed=True,
    )


def _cwd(record: Fields, steps: list[Fields]) -> str:
    listed = [folder for folder in record.items("agent.extra.cwds") if isinstance(folder, str)]
    stated = [record.text("project_path", "cwd", "extra.cwd", "agent.extra.cwd"), *listed]
    return next(filter(None, [*stated, *(step.text("extra.cwd") for step in steps)]), "")


def _step(builder: RunBuilder, step: Fields) -> None:
    builder.at(step.time("timestamp"))
    builder.add_usage(
        step.child("metrics").total("prompt_tokens", "completion_tokens"), step.number("metrics.cost_usd")
    )
    message, results = step.content("message"), step.children("observation.results")
    answered = step.text("extra.tool_call_id")
    if answered and not step.items("tool_calls"):  # OpenClaw gives each result a step of its own.
        result = results[0] if results else Fields({"content": message})
        builder.set_result(builder.find(answered), _result(result, step.child("extra")))
    elif step.get("source") == "agent":
        builder.setting.model = step.text("model_name") or builder.setting.model
        builder.add_reasoning(step.text("reasoning_content"))
        _observe(builder, _act(builder, step, message), results, step.child("extra"))
    elif any(result.text("source_call_id") for result in results):
        _observe(builder, [], results, step.child("extra"))
    elif step.get("source") == "user":
        builder.add_request(message)


def _act(builder: RunBuilder, step: Fields, message: str) -> list[Call]:
    calls = [
        Call.of(entry.text("function_name"), entry.get("arguments"), entry.label("tool_call_id"))
        for entry in step.children("tool_calls")
    ]
    if not calls:
        message, calls = terminus.reply_in(message)
    builder.add_agent_text(message)
    for call in filter(is_script, calls):
        Script(call)
    return [builder.add_call(call) for call in calls if not (is_unique(call.key) and builder.is_repeat(call))]


def _observe(builder: RunBuilder, calls: list[Call], results: list[Fields], extra: Fields) -> None:
    if len(results) == 1 and terminus.is_screen(screen := results[0].content("content"), calls):
        terminus.share_screen(builder, calls, screen)
        return
    # What the step says of its result cannot be of several.
    extra = extra if len(results) == 1 else Fields()
    for result in results:
        key = result.label("source_call_id")
        waiting = [call for call in calls if call.result is None]
        # One unlabelled result for several calls is what stood there after the last.
        unlabelled = waiting[-1:] if len(results) == 1 else waiting[:1]
        builder.set_result(builder.find(key) if key else next(iter(unlabelled), None), _result(result, extra))


def _result(entry: Fields, step_extra: Fields) -> ToolResult:
    extra = Fields(step_extra.raw | entry.child("extra").raw)
    result = unwrap(entry.get("content"), error=any(map(extra.get, _ERROR_KEYS)))
    if (code := extra.integer(*_CODE_KEYS)) is not None:
        result.exit_code = code
    return result
