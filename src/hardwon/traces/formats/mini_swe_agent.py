"""Read mini-swe-agent's logs: one object per run.

Version 1 puts its command in a code fence; version 2 calls a tool.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from hardwon.core.hashing import digest
from hardwon.core.project_id import from_instance
from hardwon.core.run import Run
from hardwon.traces.api_messages import tokens_in, tool_calls
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.run_context import RunContext
from hardwon.traces.tool_calls import Call, is_unique
from hardwon.traces.tool_results import ToolResult, from_json, from_mini, mini_result, unwrap

NAME = "mini-swe-agent"

_BLOCK = re.compile(r"```(?:bash|mswea_bash_command)(?>\s*\n)(.*+(?:\n(?!```).*+)*+)(\n```)?")
_TASK_SLOT = re.compile(r"\{\{-?\s*task\s*-?\}\}")
_JINJA = re.compile(r"\{[{%#].*?(?:[}%#]\}|\Z)", re.DOTALL)
_NEW_TASK = "The user added a new task:"
# The field in which hardwon's own agent records the id under which it was briefed.
_OWN_ID = "info.hardwon.conversation"


def recognises(record: Fields) -> bool:
    if record.text("trajectory_format").startswith(NAME) or record.text("info.mini_version"):
        return True
    return record.has("messages") and record.child("info").has("exit_status", "model_stats")


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    for record in filter(recognises, records):
        messages = record.children("messages")
        builder = RunBuilder(_run_context(record, messages, origin), origin)
        template = record.text("info.config.agent.instance_template")
        replied = False
        for message, following in zip(messages, [*messages[1:], Fields()], strict=False):
            builder.set_time(message.time("extra.timestamp", "timestamp", "extra.response.created"))
            if _is_reply(message):
                replied = True
                _add_reply(builder, message, following)
            elif replied:
                _add_observation(builder, message)
            elif message.get("role") == "user":
                builder.add_request(_without_template(message.content("content"), template))
        builder.add_usage(None, record.number("info.model_stats.instance_cost"))
        own_id = record.label(_OWN_ID)
        for number, run in enumerate(builder.close()):
            yield replace(run, id=own_id) if own_id and number == 0 else run


def _run_context(record: Fields, messages: list[Fields], origin: LogOrigin) -> RunContext:
    config = record.child("info.config")
    instance = record.label("instance_id") or (origin.stem if from_instance(origin.stem) else "")
    # The file is written again after every step, so only its beginning identifies the run.
    reply = next(filter(_is_reply, messages), Fields())
    response, moment = reply.text("extra.response.id", "id"), reply.number("extra.timestamp")
    session = digest(record.label("instance_id"), response, moment) if is_unique(response) or moment else ""
    has_more_tasks = any(message.text("content").startswith(_NEW_TASK) for message in messages)
    return RunContext(
        format=NAME,
        agent=NAME,
        model=config.text("model.model_name") or reply.text("extra.response.model"),
        cwd=record.text("info.hardwon.cwd") or config.text("environment.cwd"),
        domain=record.text("info.hardwon.domain"),
        environment=config.text("environment.image"),
        instance=instance,
        unattended=bool(config.text("environment.image")),
        session=session,
        attempt=record.label("instance_id"),
        conversation=(record.label(_OWN_ID) or session) if has_more_tasks else "",
    )


def _is_reply(message: Fields) -> bool:
    return message.text("role") == "assistant" or message.text("object") == "response"


def _without_template(message: str, template: str) -> str:
    """Return the part of the first message that filled the template's `{{task}}`."""
    if len(halves := _TASK_SLOT.split(template, maxsplit=1)) != 2:
        return message
    before, after = _JINJA.split(halves[0])[-1].strip(), _JINJA.split(halves[1])[0].strip()
    start, end = message.find(before), message.rfind(after)
    return message[start + len(before) : end] if 0 <= start < end else message


def _add_reply(builder: RunBuilder, message: Fields, following: Fields) -> None:
    text = message.content("content")
    if message.get("extra.actions") is not None:
        actions = message.children("extra.actions")
        calls = [Call("bash", each.text("command").strip(), key=each.text("tool_call_id")) for each in actions]
    elif not (calls := tool_calls(message)):
        # The agent runs nothing if a reply has no code block or several. What counts as a block is configurable, so a
        # result in the next message also proves that one ran.
        found = list(_BLOCK.finditer(text))
        has_run = from_mini(following.content("content")) is not None
        closed = sorted((each for each in found if each[2]), key=lambda each: each[0].startswith("```bash"))
        if closed and (len(found) == 1 or has_run):
            block = closed[0]
            text, calls = text[: block.start()] + text[block.end() :], [Call("bash", block[1].strip())]
    builder.add_reasoning(message.text("reasoning_content"))
    builder.add_agent_text(text.removeprefix("THOUGHT:"))
    builder.add_usage(tokens_in(message.child("extra.response.usage", "usage")))
    for call in calls:
        builder.add_call(call)


def _add_observation(builder: RunBuilder, message: Fields) -> None:
    text = message.content("content", "output")
    call = builder.find_call(message.text("tool_call_id", "call_id"))
    extra = message.child("extra")
    if text.startswith(_NEW_TASK):
        builder.set_result(call, ToolResult())
        builder.add_request(text.removeprefix(_NEW_TASK))
    elif extra.has("raw_output"):
        exception = extra.text("exception_info")
        result = mini_result(extra.text("raw_output"), extra.integer("returncode"), exception)
        result.finished = "not executed" not in exception
        builder.set_result(call, result)
    elif message.get("role") != "exit" or extra.get("exit_status") == "Submitted":
        builder.set_result(call, unwrap(text, from_mini, from_json))
