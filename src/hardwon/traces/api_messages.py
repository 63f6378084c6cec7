"""The messages and items of the model APIs, which many formats embed."""

from hardwon.signals.tool_classification import is_own_tool
from hardwon.traces.json_fields import Fields
from hardwon.traces.run_builder import RunBuilder
from hardwon.traces.tool_calls import Call
from hardwon.traces.tool_results import unwrap

# Calls that the provider runs itself. They are over when they are logged, and no result follows.
_HOSTED = ("web_search", "file_search", "image_generation", "code_interpreter", "mcp")


def tokens_in(usage: Fields) -> int:
    return usage.integer("total_tokens") or usage.total(
        "prompt_tokens", "completion_tokens", "input_tokens", "output_tokens"
    )


def tool_calls(message: Fields) -> list[Call]:
    """The calls in an assistant's chat message, in OpenAI's two shapes or as Anthropic's blocks."""
    calls = []
    for each in message.children("tool_calls") or filter(None, [message.child("function_call")]):
        function = each.child("function", "custom") or each
        given = function.get("arguments") or function.get("args") or function.get("input")
        calls.append(Call.of(function.text("name"), given, each.label("id")))
    return calls or [
        Call.of(block.text("name"), block.get("input"), block.text("id")) for block in blocks(message, "tool_use")
    ]


def blocks(message: Fields, kind: str) -> list[Fields]:
    return [block for block in message.children("content") if block.get("type") == kind]


def item_call(item: Fields) -> Call | None:
    """The call that an item of the Responses API is, if it is one."""
    kind = item.text("type")
    if not kind.endswith("_call"):
        return None
    given = next(filter(None, map(item.get, ("arguments", "input", "action", "operation"))), None)
    call = Call.of(item.text("name") or kind.removesuffix("_call"), given, item.text("call_id", "id"))
    call.serves_hardwon = is_own_tool(f"{item.text('namespace', 'server_label').rstrip('_')}__{call.tool}")
    return call


def is_output(item: Fields) -> bool:
    return item.text("type").endswith(("_call_output", "_search_output"))


def add_message(builder: RunBuilder, message: Fields) -> None:
    """Passes on one chat message or one Responses item."""
    role = message.get("role")
    if call := item_call(message):
        add_item(builder, message, call)
    elif is_output(message):
        output = message.get("output")
        if message.get("type") == "shell_call_output":
            output = message.first("output").raw
        _answer(builder, message.text("call_id", "id"), output, message)
    elif message.get("type") == "reasoning":
        builder.add_reasoning(message.content("summary", "content"))
    elif role == "assistant":
        builder.add_reasoning(message.text("reasoning_content", "reasoning"))
        builder.add_agent_text(message.content("content"))
        for call in tool_calls(message):
            builder.add_call(call)
    elif role in ("tool", "function"):
        _answer(builder, message.label("tool_call_id"), message.get("content"), message)
    elif role == "user":
        _retell_user(builder, message)


def add_item(builder: RunBuilder, item: Fields, call: Call) -> None:
    builder.add_call(call)
    if item.text("type").removesuffix("_call") in _HOSTED:
        builder.set_result(call, unwrap(item.get("output") or item.get("error"), error=_is_flagged(item)))


def _retell_user(builder: RunBuilder, message: Fields) -> None:
    results = blocks(message, "tool_result")
    for block in results:
        _answer(builder, block.text("tool_use_id"), block.get("content"), block)
    if not results:
        builder.add_request(message.content("content"))


def _answer(builder: RunBuilder, key: str, content: object, message: Fields) -> None:
    if call := builder.find(key):
        result = unwrap(content, error=_is_flagged(message))
        # These APIs have no flag for a failed tool, so harnesses say it. A command's words are its own.
        result.error |= not call.action and result.output.startswith(("Error:", "ERROR:"))
        builder.set_result(call, result)


def _is_flagged(message: Fields) -> bool:
    return bool(message.get("is_error") or message.get("error")) or message.get("status") in (
        "error",
        "failed",
    )
