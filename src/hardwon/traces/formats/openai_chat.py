"""Read OpenAI chat messages under `messages` or `traj`: data sets, request logs and tau-bench's results."""

from collections.abc import Iterator

from hardwon.core.run import Run
from hardwon.traces.api_exchanges import ApiExchange, runs_of
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin

NAME = "openai-chat"


def recognises(record: Fields) -> bool:
    return any(message.has("role") for message in _request(record).children("messages", "traj"))


def read(records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
    return runs_of(map(_exchange, filter(recognises, records)), NAME, origin)


def _request(record: Fields) -> Fields:
    return record if record.items("messages", "traj") else record.child("request.body", "request", "body")


def _exchange(record: Fields) -> ApiExchange:
    request, response = _request(record), record.child("response.body", "response")
    messages = request.children("messages", "traj")
    if reply := response.first("choices").child("message"):
        messages.append(Fields({"role": "assistant", **reply.raw}))
    return ApiExchange(record, request, response, messages)
