"""Extract and classify the cause of a model API's error.

Providers differ in the status code that they send, and in which field of the body holds the cause.
"""

import re
from collections.abc import Iterator

# Fields that hold the cause or a nested error object. A gateway puts the upstream provider's error in `raw`.
_CAUSE_FIELDS = ("error", "errors", "message", "msg", "detail", "metadata", "raw", "param", "loc", "code")
_HTML_TAG = re.compile(r"</?[!a-zA-Z][^<>]*>")

TOO_LONG = re.compile(
    r"(prompt|input|request|message|payload|entity|body)s?\b[^.]{0,30}too (long|large)"
    r"|context.(length|size|window|limit)|maximum (number of|prompt|input|model) (tokens|length)"
    r"|too many (input )?tokens(?!, please wait| per)|exceeded.{0,10}token limit|inputs.{0,40}must (be|have) (<|less)",
    re.IGNORECASE,
)
"""Matches errors which say that the prompt is too long for the model."""
FILTERED = re.compile(
    r"content.(filter|policy|management|exists risk)|moderation|flagged|invalid.prompt|usage polic|safety"
    r"|(inappropriate|prohibited).content",
    re.IGNORECASE,
)
"""Matches errors which say that a content filter blocked the prompt."""
USAGE_LIMIT = re.compile(
    r"\b(usage|rate|weekly|daily|session|spend|\d+-hour).limit|hit your .{0,20}limit|limit reached|quota|\bcredits?\b"
    r"|insufficient.(balance|funds)|billing",
    re.IGNORECASE,
)
"""Matches errors which say that the account is over a rate limit or out of credit."""
BAD_KEY = re.compile(r"api.?key|authenticat|unauthori[sz]ed", re.IGNORECASE)


def error_cause(body: object) -> str:
    """Return all the messages in an error response's body, joined on one line and without HTML tags."""
    text = "; ".join(dict.fromkeys(_messages(body))) or str(body or "")
    return " ".join(_HTML_TAG.sub(" ", text).split())


def _messages(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = [value.get(name) for name in _CAUSE_FIELDS]
    if isinstance(value, list):
        for member in value:
            yield from _messages(member)
    elif isinstance(value, str) and value.strip():
        yield value.strip().rstrip(".")
