"""Typed access to JSON; a missing or mistyped field reads as empty."""

import json
import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

_SURROGATE = re.compile("[\ud800-\udfff]")
# Larger than any count of seconds before the year 5000, smaller than any count of milliseconds since 1974.
_EPOCH_IS_MILLISECONDS = 1e11
_TEXT_PARTS = frozenset({"", "text", "input_text", "output_text", "summary_text", "reasoning_text"})
_NUMERAL = re.compile(r"-?[0-9]{1,15}(?:\.[0-9]+)?")
_LENIENT = json.JSONDecoder(parse_constant=lambda _: None, strict=False)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no encoder or database accepts, with U+FFFD."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def parse_leniently(text: str, start: int = 0) -> tuple[Any, int]:
    """Parse the JSON value at `start`, and return it with the index of its end.

    Accepts NaN, Infinity and raw control characters, which Python and JavaScript write although JSON forbids them.
    """
    value, end = _LENIENT.raw_decode(text, start)
    return _LENIENT.decode(well_formed(json.dumps(value, ensure_ascii=False))), end


def embedded(text: str) -> Any:
    """Parse a string that holds a JSON object or array. Return None for any other string."""
    text = text.strip()
    if not text.startswith(("{", "[")):
        return None
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(text)
    with suppress(ValueError, RecursionError):
        value, end = parse_leniently(text)
        return value if end == len(text) else None
    return None


def plain_text(content: object) -> str:
    """Return the text of a message's content, which is a string, a part or a list of parts. Images are skipped."""
    if isinstance(content, str):
        return content
    parts = content if isinstance(content, list) else [content]
    texts = (part if isinstance(part, str) else _part_text(Fields(part)) for part in parts)
    return "\n".join(filter(None, texts))


def _part_text(part: "Fields") -> str:
    return part.text("text") if part.text("type").lower() in _TEXT_PARTS else ""


class Fields:
    """A JSON object whose fields are read by dotted path and by type.

    A field that is missing or of another type reads as empty, so a malformed record cannot raise. Where several paths
    are given, the first that holds a value wins.
    """

    __slots__ = ("raw",)

    def __init__(self, value: object = None) -> None:
        self.raw: dict[str, Any] = value if isinstance(value, dict) else {}

    def __bool__(self) -> bool:
        return bool(self.raw)

    def has(self, *keys: str) -> bool:
        """Return whether all these keys are present, even if their values are null."""
        return all(map(self.raw.__contains__, keys))

    def get(self, path: str) -> Any:
        if "." not in path:
            return self.raw.get(path)
        value: Any = self.raw
        for key in path.split("."):
            if not isinstance(value, dict):
                return None
            value = value.get(key)
        return value

    def text(self, *paths: str) -> str:
        for path in paths:
            # This runs several times per record, so avoid the call to `get` for a path without dots.
            if (value := self.get(path) if "." in path else self.raw.get(path)) and isinstance(value, str):
                return value
        return ""

    def label(self, *paths: str) -> str:
        """Return an id as a string, whether it was written as a string or as a number."""
        number = None if (text := self.text(*paths)) else self.integer(*paths)
        return text if number is None else str(number)

    def content(self, *paths: str) -> str:
        """Return the text of a field that holds message content; see `plain_text`."""
        for path in paths:
            if (value := self.get(path)) and (text := plain_text(value)):
                return text
        return ""

    def number(self, *paths: str) -> float | None:
        for path in paths:
            value = self.get(path)
            if isinstance(value, str) and _NUMERAL.fullmatch(value):
                return float(value)
            # The bound keeps out infinities, and integers that no database column holds.
            if type(value) in (int, float) and abs(value) < 2**53:
                return float(value)
        return None

    def integer(self, *paths: str) -> int | None:
        number = self.number(*paths)
        return None if number is None else math.trunc(number)

    def total(self, *paths: str) -> int:
        """Return the sum of the integers at all these paths."""
        return sum(self.integer(path) or 0 for path in paths) if self.raw else 0

    def time(self, *paths: str) -> datetime | None:
        """Return a time that is written as ISO text, epoch seconds or epoch milliseconds."""
        for path in paths:
            if (value := self.get(path)) and (moment := parse_time(value)):
                return moment
        return None

    def child(self, *paths: str) -> "Fields":
        """Return a nested object, parsing it first if it was saved as a JSON string."""
        for path in paths:
            value = self.get(path)
            value = embedded(value) if isinstance(value, str) else value
            if value and isinstance(value, dict):
                return Fields(value)
        return Fields()

    def items(self, *paths: str) -> list[Any]:
        for path in paths:
            if (value := self.get(path)) and isinstance(value, list):
                return value
        return []

    def children(self, *paths: str) -> list["Fields"]:
        """Return the objects in a list, skipping its other items."""
        return [Fields(item) for item in self.items(*paths) if isinstance(item, dict)]

    def first(self, *paths: str) -> "Fields":
        """Return the first object in a list."""
        return next(iter(self.children(*paths)), Fields())


def parse_time(value: object) -> datetime | None:
    """Parse ISO text or an epoch number into a UTC time, or return None. A time without a zone is taken as local."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str):
            return datetime.fromisoformat(value).astimezone(UTC)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return datetime.fromtimestamp(value / 1000 if value > _EPOCH_IS_MILLISECONDS else value, UTC)
    return None
