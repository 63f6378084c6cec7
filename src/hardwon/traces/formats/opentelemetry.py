"""Read OpenTelemetry GenAI spans with captured messages, as OTLP JSON or as the SDK's console exporter prints them."""

from collections.abc import Iterator
from typing import Any

from hardwon.core.errors import LogError
from hardwon.core.run import Run
from hardwon.traces.api_exchanges import ApiExchange, runs_of
from hardwon.traces.framework_messages import as_text
from hardwon.traces.json_fields import Fields, embedded
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.recently_seen import keep_latest

NAME = "opentelemetry"

_MODEL_CALLS = ("chat", "generate_content", "text_completion")
_ERROR_STATUS = ("ERROR", "STATUS_CODE_ERROR", 2)
# A tool's span ends just before the next call of the model, so few need to be remembered.
_FAILED_CALLS = 10_000
_NO_CONTENT = "its spans hold no text in `gen_ai.input.messages`; have the instrumentation capture the content"


def recognises(record: Fields) -> bool:
    return record.has("resourceSpans") or (record.has("attributes") and bool(record.text("context.span_id")))


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    spans = (span for record in records for span in _spans(record))
    return runs_of(_exchanges(spans), NAME, origin)


def _spans(record: Fields) -> list[Fields]:
    """Return a record's spans in the order in which they ended, each with its attributes as one object."""
    if not record.has("resourceSpans"):
        return [record]
    scopes = (scope for resource in record.children("resourceSpans") for scope in resource.children("scopeSpans"))
    spans = (span for scope in scopes for span in scope.children("spans"))
    ordered = sorted(spans, key=_end)
    return [
        Fields({**span.raw, "attributes": _object(span.children("attributes")), "end_time": _end(span) / 1e9})
        for span in ordered
    ]


def _end(span: Fields) -> int:
    nanoseconds = str(span.get("endTimeUnixNano"))
    return int(nanoseconds) if nanoseconds.isdecimal() and len(nanoseconds) <= len(str(2**64)) else 0


def _object(pairs: list[Fields]) -> dict[str, Any]:
    return {pair.text("key"): _value(pair.child("value")) for pair in pairs}


def _value(typed: Fields) -> Any:
    """Unwrap an OTLP value, which is an object whose key names its type."""
    if typed.has("arrayValue"):
        return [_value(item) for item in typed.children("arrayValue.values")]
    if typed.has("kvlistValue"):
        return _object(typed.children("kvlistValue.values"))
    return next(iter(typed.raw.values()), None)


def _exchanges(spans: Iterator[Fields]) -> Iterator[ApiExchange]:
    """Yield an exchange for each model call. Tool failures come from the tools' spans, since messages omit them."""
    failed: dict[str, None] = {}
    has_content = False
    for span in spans:
        attributes = span.child("attributes").raw
        gen_ai = Fields({name.removeprefix("gen_ai.").replace(".", "_"): value for name, value in attributes.items()})
        trace = span.text("traceId", "context.trace_id")
        if gen_ai.text("tool_call_id") and (span.get("status.code") or span.get("status.status_code")) in _ERROR_STATUS:
            failed[trace + gen_ai.text("tool_call_id")] = None
            keep_latest(failed, _FAILED_CALLS)
        if gen_ai.get("operation_name") in _MODEL_CALLS and (inputs := _messages(gen_ai.get("input_messages"))):
            # Several output messages are alternatives.
            messages = [
                chat
                for message in (*inputs, *_messages(gen_ai.get("output_messages"))[:1])
                for chat in _as_chat(message)
            ]
            has_content |= any(message.get("content") for message in messages)
            for message in messages:
                message["is_error"] = trace + message.get("tool_call_id", "") in failed
            record = {
                "timestamp": span.get("end_time"),
                "agent": gen_ai.text("agent_name"),
                "model": gen_ai.text("response_model", "request_model"),
                "usage": {"total_tokens": gen_ai.total("usage_input_tokens", "usage_output_tokens")},
            }
            if has_content:
                yield ApiExchange(Fields(record), Fields(), Fields(), [*map(Fields, messages)])
    if not has_content:
        raise LogError(_NO_CONTENT)


def _messages(value: object) -> list[Fields]:
    """Return the messages in an attribute. An exporter without structured attributes writes them as a JSON string."""
    return Fields({"messages": embedded(value) if isinstance(value, str) else value}).children("messages")


def _as_chat(message: Fields) -> Iterator[dict[str, Any]]:
    role = message.text("role")
    for part in message.children("parts"):
        match part.text("type"):
            case "text":
                yield {"role": role, "content": part.text("content")}
            case "reasoning" | "thinking":
                yield {"role": role, "reasoning": part.text("content")}
            case "tool_call":
                call = {"id": part.label("id"), "name": part.text("name"), "arguments": part.get("arguments")}
                yield {"role": "assistant", "tool_calls": [call]}
            case "tool_call_response":
                result = part.get("response") if part.has("response") else part.get("result")
                yield {"role": "tool", "tool_call_id": part.label("id"), "content": as_text(result)}
