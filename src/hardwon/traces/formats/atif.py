"""Read Harbor's Agent Trajectory Interchange Format, which holds any agent's steps with its own tools and wrappers."""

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
    builder = RunBuilder(_run_context(record, steps, origin, parent), origin)
    copied = [step for step in steps if step.get("is_copied_context")]
    # Only the task is needed from the copied steps. The rest was read from the original trajectory.
    for step in [step for step in copied if step.get("source") == "user"][:1]:
        builder.add_request(step.content("message"))
    for step in steps:
        if not step.get("is_copied_context"):
            _add_step(builder, step)
    if not any(step.child("metrics") for step in steps):
        totals = record.child("final_metrics")
        builder.add_usage(
            totals.total("total_prompt_tokens", "total_completion_tokens"), totals.number("total_cost_usd")
        )
    # A trajectory that only summarises copied steps is not a run.
    yield from (run for run in builder.close() if run.steps or not copied)
    for subagent in record.children("subagent_trajectories"):
        yield from _trajectory(subagent, origin, builder.context.conversation)


def _run_context(record: Fields, steps: list[Fields], origin: LogOrigin, parent: str) -> RunContext:
    session = record.text("session_id", "trajectory_id")
    part = record.integer("agent.extra.continuation_index")
    began = next(filter(None, (step.text("timestamp") for step in steps)), "")
    thread = (record.text("trajectory_id", "session_id", "agent.name") or "subagent") if parent else ""
    conversation_id = _CONTINUATION.sub("", session)
    if not is_unique(conversation_id):  # Some writers give every trajectory the same id.
        conversation_id = digest(
            conversation_id, next((step.content("message") for step in steps if step.get("source") == "user"), "")
        )
    is_linked = part or _CONTINUATION.search(session) or record.text("continued_trajectory_ref")
    stands_alone = origin.trial and not is_linked and not record.items("subagent_trajectories")
    is_benchmark_agent = record.text("agent.name").startswith(("terminus", "mini-swe"))
    return RunContext(
        format=NAME,
        agent=record.text("agent.name"),
        model=record.text("agent.model_name"),
        cwd=_cwd(record, steps),
        remote=record.text("agent.extra.git.repository_url"),
        instance=record.label("instance_id", "extra.instance_id"),
        session=digest(session, part, began) if began or is_unique(session) else "",
        attempt=digest(record.label("instance_id", "extra.instance_id"), session, part),
        conversation=parent or ("" if stands_alone else conversation_id),
        thread=thread,
        one_run=bool(parent) or is_benchmark_agent,
        unattended=is_benchmark_agent,
        sandboxed=True,
    )


def _cwd(record: Fields, steps: list[Fields]) -> str:
    listed = [folder for folder in record.items("agent.extra.cwds") if isinstance(folder, str)]
    stated = [record.text("project_path", "cwd", "extra.cwd", "agent.extra.cwd"), *listed]
    return next(filter(None, [*stated, *(step.text("extra.cwd") for step in steps)]), "")


def _add_step(builder: RunBuilder, step: Fields) -> None:
    builder.set_time(step.time("timestamp"))
    builder.add_usage(
        step.child("metrics").total("prompt_tokens", "completion_tokens"), step.number("metrics.cost_usd")
    )
    message, results = step.content("message"), step.children("observation.results")
    answered = step.text("extra.tool_call_id")
    if answered and not step.items("tool_calls"):  # OpenClaw gives each result a step of its own.
        result = results[0] if results else Fields({"content": message})
        builder.set_result(builder.find_call(answered), _result(result, step.child("extra")))
    elif step.get("source") == "agent":
        builder.context.model = step.text("model_name") or builder.context.model
        builder.add_reasoning(step.text("reasoning_content"))
        _add_results(builder, _add_calls(builder, step, message), results, step.child("extra"))
    elif any(result.text("source_call_id") for result in results):
        _add_results(builder, [], results, step.child("extra"))
    elif step.get("source") == "user":
        builder.add_request(message)


def _add_calls(builder: RunBuilder, step: Fields, message: str) -> list[Call]:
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


def _add_results(builder: RunBuilder, calls: list[Call], results: list[Fields], extra: Fields) -> None:
    if len(results) == 1 and terminus.is_screen(screen := results[0].content("content"), calls):
        terminus.share_screen(builder, calls, screen)
        return
    # The step's own metadata applies to a result only if there is just one.
    extra = extra if len(results) == 1 else Fields()
    for result in results:
        key = result.label("source_call_id")
        waiting = [call for call in calls if call.result is None]
        # A single unlabelled result for several calls is the output after the last of them.
        unlabelled = waiting[-1:] if len(results) == 1 else waiting[:1]
        builder.set_result(builder.find_call(key) if key else next(iter(unlabelled), None), _result(result, extra))


def _result(entry: Fields, step_extra: Fields) -> ToolResult:
    extra = Fields(step_extra.raw | entry.child("extra").raw)
    result = unwrap(entry.get("content"), error=any(map(extra.get, _ERROR_KEYS)))
    if (code := extra.integer(*_CODE_KEYS)) is not None:
        result.exit_code = code
    return result
