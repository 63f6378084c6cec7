"""The OpenAI Responses API: a request's `input`, then the response's `output`. NeMo Gym adds a reward."""

from collections.abc import Iterator

from hardwon.core.run import Run
from hardwon.traces.exchanges import Exchange, runs_of
from hardwon.traces.fields import Fields
from hardwon.traces.messages import is_output
from hardwon.traces.origin import Origin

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
    """Whether this is something that a list of chat messages never holds."""
    kind = item.text("type")
    return kind == "reasoning" or is_output(item) or (kind.endswith("_call") and not item.has("role"))


def read(records: Iterator[Fields], origin: Origin) -> Iterator[Run]:
    return runs_of(map(_exchange, filter(recognises, records)), NAME, origin)


def _request(record: Fields) -> Fields:
    return record.child("responses_create_params", "request.body", "request", "body") or record


def _response(record: Fields) -> Fields:
    return record.child("response.body", "response") or record


def _exchange(record: Fields) -> Exchange:
    request, response = _request(record), _response(record)
    prompt = request.text("input")
    asked = [Fields({"role": "user", "content": prompt})] if prompt else request.children(*_INPUTS)
    return Exchange(record, request, response, asked + response.children("output"))
