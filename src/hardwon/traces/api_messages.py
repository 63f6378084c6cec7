"""Parse the chat messages and Responses items of model APIs, which many log formats embed."""

from hardwon.signals.tool_classification import is_own_tool
from hardwon.traces.json_fields import Fields
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import unwrap

# Tools that the provider runs itself. Their calls are logged complete, and no separate result follows.
_HOSTED = ("web_search", "file_search", "image_generation", "code_interpreter", "mcp")


def tokens_in(usage: Fields) -> int:
    return usage.integer("total_tokens") or usage.total(
        "prompt_tokens", "completion_tokens", "input_tokens", "output_tokens"
    )


def tool_calls(message: Fields) -> list[Call]:
    """Return the calls in an assistant message: OpenAI's `tool_calls` or `function_call`, or Anthropic's blocks."""
    calls = []
    for each in message.children("tool_calls") or filter(None, [message.child("function_call")]):
        function = each.child("function", "custom") or each
        given = function.get("arguments") or function.get("args") or function.get("input")
        calls.append(Call.of(function.text("name"), given, each.label("id")))
    return calls or [
        Call.of(block.text("name"), block.get("input"), block.text("id")) for block in blocks(message, "tool_use")
    ]


def blocks(message: Fields, kind: str) -> list[Fields]:
    """Return a message's content blocks of one type."""
    return [block for block in message.children("content") if block.get("type") == kind]


def item_call(item: Fields) -> Call | None:
    """Convert a Responses API item to a call, or return None if it is not one."""
    kind = item.text("type")
    if not kind.endswith("_call"):
        return None
    given = next(filter(None, map(item.get, ("arguments", "input", "action", "operation"))), None)
    call = Call.of(item.text("name") or kind.removesuffix("_call"), given, item.text("call_id", "id"))
    call.serves_hardwon = is_own_tool(f"{item.text('namespace', 'server_label').rstrip('_')}__{call.tool}")
    return call


def is_output(item: Fields) -> bool:
    """Return whether a Responses API item is the result of a call."""
    return item.text("type").endswith(("_call_output", "_search_output"))


def add_message(builder: RunBuilder, message: Fields) -> None:
    """Add one chat message or Responses item to the builder."""
    role = message.get("role")
    if call := item_call(message):
        add_item(builder, message, call)
    elif is_output(message):
        output = message.get("output")
        if message.get("type") == "shell_call_output":
            output = message.first("output").raw
        _add_result(builder, message.text("call_id", "id"), output, message)
    elif message.get("type") == "reasoning":
        builder.add_reasoning(message.content("summary", "content"))
    elif role == "assistant":
        builder.add_reasoning(message.text("reasoning_content", "reasoning"))
        builder.add_agent_text(message.content("content"))
        for call in tool_calls(message):
            builder.add_call(call)
    elif role in ("tool", "function"):
        _add_result(builder, message.label("tool_call_id"), message.get("content"), message)
    elif role == "user":
        _add_user_message(builder, message)


def add_item(builder: RunBuilder, item: Fields, call: Call) -> None:
    """Add a Responses item's call to the builder, along with its result if the provider ran the tool."""
    builder.add_call(call)
    if item.text("type").removesuffix("_call") in _HOSTED:
        builder.set_result(call, unwrap(item.get("output") or item.get("error"), error=_is_marked_as_error(item)))


def _add_user_message(builder: RunBuilder, message: Fields) -> None:
    results = blocks(message, "tool_result")
    for block in results:
        _add_result(builder, block.text("tool_use_id"), block.get("content"), block)
    if not results:
        builder.add_request(message.content("content"))


def _add_result(builder: RunBuilder, key: str, content: object, message: Fields) -> None:
    if call := builder.find_call(key):
        result = unwrap(content, error=_is_marked_as_error(message))
        # These APIs have no flag for a failed tool, so harnesses prefix the text. A shell command may print the same
        # prefix without having failed.
        result.error |= not call.action and result.output.startswith(("Error:", "ERROR:"))
        builder.set_result(call, result)


def _is_marked_as_error(message: Fields) -> bool:
    return bool(message.get("is_error") or message.get("error")) or message.get("status") in (
        "error",
        "failed",
    )
