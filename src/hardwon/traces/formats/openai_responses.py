"""Read OpenAI Responses API logs: a request's `input`, then the response's `output`. NeMo Gym adds a reward."""

from collections.abc import Iterator

from hardwon.core.run import Run
from hardwon.traces.api_exchanges import ApiExchange, runs_of
from hardwon.traces.api_messages import is_output
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin

NAME = "openai-responses"

_INPUTS = ("input", "items", "messages")


def recognises(record: Fields) -> bool:
    request = _request(record)
    return (
        any(item.has("type") for item in _response(record).children("output"))
        or any(item.has("role") for item in request.children("input"))
        or any(map(is_item, request.children(*_INPUTS)))
    )


def is_item(item: Fields) -> bool:
    """Return whether this is a Responses item of a kind that never appears among chat messages."""
    kind = item.text("type")
    return kind == "reasoning" or is_output(item) or (kind.endswith("_call") and not item.has("role"))


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    return runs_of(map(_exchange, filter(recognises, records)), NAME, origin)


def _request(record: Fields) -> Fields:
    return record.child("responses_create_params", "request.body", "request", "body") or record


def _response(record: Fields) -> Fields:
    return record.child("response.body", "response") or record


def _exchange(record: Fields) -> ApiExchange:
    request, response = _request(record), _response(record)
    prompt = request.text("input")
    inputs = [Fields({"role": "user", "content": prompt})] if prompt else request.children(*_INPUTS)
    return ApiExchange(record, request, response, inputs + response.children("output"))
