"""Parse the JSON in a model's reply, tolerating common mistakes. Not every endpoint enforces a schema."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import inspect

# Some servers leave out the opening tag, and a reply that is cut short lacks the closing one.
_REASONING = re.compile(r"\A.*</(think(?:ing)?|reasoning)>|<(think(?:ing)?|reasoning)>.*", re.DOTALL)
_STRING = r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\\n]|\\.)*')"""
_COMMENT_OR_TRAILING_COMMA = re.compile(rf"{_STRING}|//.*|,(?=(?:\s|//.*)*+[}}\]])")
_BARE_NAME = re.compile(rf"{_STRING}|(?<![^{{,\s])(\w+)(?=\s*:)")
_BOOLEAN_WORDS = {
    **dict.fromkeys(("yes", "success", "successful", "succeeded", "pass", "passed"), True),
    **dict.fromkeys(("no", "failure", "unsuccessful", "fail", "failed"), False),
}


def field_aliases(*names: str) -> msgspec.Meta:
    """Return an annotation that lists other names that models use for a field, most likely first."""
    return msgspec.Meta(extra={"also": names})


def json_objects(reply: str) -> Iterator[object]:
    """Yield the JSON objects in a reply, outermost first, ignoring prose, code fences and reasoning around them."""
    # A reply that starts with JSON has no reasoning block, though its strings may mention such tags.
    text = reply if reply.lstrip().startswith("{") else _REASONING.sub("", reply)
    for start in re.finditer(r"\{", text):
        rest = text[start.start() :]
        for read in (_parse_json, lambda rest: _parse_json(_repair_json(rest)), _parse_python_literal):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                yield read(rest)
                break


def coerce(value: object, wanted: inspect.Type) -> object:
    """Convert a value's field names and types to those of `wanted`, where the intent is clear.

    The result still needs to be validated.
    """
    match wanted, value:
        case inspect.Metadata(), _:
            return coerce(value, wanted.type)
        case inspect.DataclassType(), Mapping():
            return _coerce_fields(value, wanted)
        case inspect.ListType(), list():
            return [coerce(member, wanted.item_type) for member in value]
        case inspect.ListType(), str() if value.strip():
            return [coerce(line, wanted.item_type) for line in value.splitlines() if line.strip()]
        case inspect.StrType(), list() | Mapping():
            parts = value.values() if isinstance(value, Mapping) else value
            return "; ".join(part for part in parts if isinstance(part, str))
        case inspect.BoolType(), str():
            return _BOOLEAN_WORDS.get(value.strip().lower(), value)
    return value


def _coerce_fields(value: Mapping[Any, object], wanted: inspect.DataclassType) -> dict[str, object]:
    """Match an object's keys to a dataclass's fields or their aliases, ignoring case and punctuation."""
    given = {_normalise_key(str(name)): member for name, member in value.items() if member is not None}
    found = {}
    for field in wanted.fields:
        aliases = (field.type.extra or {}).get("also", ()) if isinstance(field.type, inspect.Metadata) else ()
        if name := next((name for name in map(_normalise_key, (field.name, *aliases)) if name in given), None):
            found[field.name] = coerce(given.pop(name), field.type)
    return found


def _normalise_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _parse_json(text: str) -> object:
    return json.JSONDecoder(strict=False).raw_decode(text)[0]


def _repair_json(text: str) -> str:
    """Remove comments and trailing commas, and quote bare keys."""
    text = _COMMENT_OR_TRAILING_COMMA.sub(lambda found: found[1] or "", text)
    return _BARE_NAME.sub(lambda found: found[1] or f'"{found[2]}"', text)


def _parse_python_literal(text: str) -> object:
    return ast.literal_eval(text[: text.rfind("}") + 1])
