"""Reading why a model refused a request. Providers agree neither on the status nor on where the cause goes."""

import re
from collections.abc import Iterator

# The fields that hold a cause, or an object that does. `raw` is the upstream provider's own error, behind a gateway.
_CAUSE_FIELDS = ("error", "errors", "message", "msg", "detail", "metadata", "raw", "param", "loc", "code")
_TAG = re.compile(r"</?[!a-zA-Z][^<>]*>")

TOO_LONG = re.compile(
    r"(prompt|input|request|message|payload|entity|body)s?\b[^.]{0,30}too (long|large)"
    r"|context.(length|size|window|limit)|maximum (number of|prompt|input|model) (tokens|length)"
    r"|too many (input )?tokens(?!, please wait| per)|exceeded.{0,10}token limit|inputs.{0,40}must (be|have) (<|less)",
    re.IGNORECASE,
)
"""The prompt does not fit."""
FILTERED = re.compile(
    r"content.(filter|policy|management|exists risk)|moderation|flagged|invalid.prompt|usage polic|safety"
    r"|(inappropriate|prohibited).content",
    re.IGNORECASE,
)
"""What the prompt says is not allowed."""
USAGE_LIMIT = re.compile(
    r"\b(usage|rate|weekly|daily|session|spend|\d+-hour).limit|hit your .{0,20}limit|limit reached|quota|\bcredits?\b"
    r"|insufficient.(balance|funds)|billing",
    re.IGNORECASE,
)
"""The account may take no more for now."""
BAD_KEY = re.compile(r"api.?key|authenticat|unauthori[sz]ed", re.IGNORECASE)


def error_cause(body: object) -> str:
    """Everything that an error's body says of its cause, on one line."""
    text = "; ".join(dict.fromkeys(_texts(body))) or str(body or "")
    return " ".join(_TAG.sub(" ", text).split())


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = [value.get(name) for name in _CAUSE_FIELDS]
    if isinstance(value, list):
        for member in value:
            yield from _texts(member)
    elif isinstance(value, str) and value.strip():
        yield value.strip().rstrip(".")
