"""Reading what a model meant from what it wrote. Not every endpoint holds it to a schema."""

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
_TRUTHS = {
    **dict.fromkeys(("yes", "success", "successful", "succeeded", "pass", "passed"), True),
    **dict.fromkeys(("no", "failure", "unsuccessful", "fail", "failed"), False),
}


def field_aliases(*names: str) -> msgspec.Meta:
    """What else models call a field, likeliest first."""
    return msgspec.Meta(extra={"also": names})


def json_objects(reply: str) -> Iterator[object]:
    """The objects in a reply, outermost first, whatever prose and fences are around them."""
    # An answer may itself speak of such tags.
    text = reply if reply.lstrip().startswith("{") else _REASONING.sub("", reply)
    for start in re.finditer(r"\{", text):
        rest = text[start.start() :]
        for read in (_json, lambda rest: _json(_mended(rest)), _python):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                yield read(rest)
                break


def coerce(value: object, wanted: inspect.Type) -> object:
    """With the names and types that are wanted, where it is plain what was meant. It is yet to be validated."""
    match wanted, value:
        case inspect.Metadata(), _:
            return coerce(value, wanted.type)
        case inspect.DataclassType(), Mapping():
            return _fields(value, wanted)
        case inspect.ListType(), list():
            return [coerce(member, wanted.item_type) for member in value]
        case inspect.ListType(), str() if value.strip():
            return [coerce(line, wanted.item_type) for line in value.splitlines() if line.strip()]
        case inspect.StrType(), list() | Mapping():
            parts = value.values() if isinstance(value, Mapping) else value
            return "; ".join(part for part in parts if isinstance(part, str))
        case inspect.BoolType(), str():
            return _TRUTHS.get(value.strip().lower(), value)
    return value


def _fields(value: Mapping[Any, object], wanted: inspect.DataclassType) -> dict[str, object]:
    given = {_plain(str(name)): member for name, member in value.items() if member is not None}
    found = {}
    for field in wanted.fields:
        others = (field.type.extra or {}).get("also", ()) if isinstance(field.type, inspect.Metadata) else ()
        if name := next((name for name in map(_plain, (field.name, *others)) if name in given), None):
            found[field.name] = coerce(given.pop(name), field.type)
    return found


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _json(text: str) -> object:
    return json.JSONDecoder(strict=False).raw_decode(text)[0]


def _mended(text: str) -> str:
    text = _COMMENT_OR_TRAILING_COMMA.sub(lambda found: found[1] or "", text)
    return _BARE_NAME.sub(lambda found: found[1] or f'"{found[2]}"', text)


def _python(text: str) -> object:
    return ast.literal_eval(text[: text.rfind("}") + 1])
