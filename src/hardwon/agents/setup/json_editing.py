"""Edits to JSON that leave all other text as it is. Removing what was added gives back the same text."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from hardwon.agents.hook.settings_entries import without_comments

Keys = Sequence[str | int]

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"\n([ \t]+)\S")


class _Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


def add(text: str, container: Keys, key: str | None, value: Any) -> str:
    """Adds a last member to an object, or without a key to an array."""
    opening, members = _container(text, container)
    unit = found[1] if (found := _INDENT.search(text)) else "  "
    written = ("" if key is None else f"{json.dumps(key, ensure_ascii=False)}: ") + json.dumps(
        value, indent=unit, ensure_ascii=False
    )
    outer = _line_break(text, opening)
    inner = outer + unit
    if not members:
        return text[: opening + 1] + inner + written.replace("\n", inner) + outer + text[opening + 1 :]
    last = members[-1]
    inner = _line_break(text, last.start) if "\n" in text[opening : last.start] else inner
    return text[: last.end] + "," + inner + written.replace("\n", inner) + text[last.end :]


def remove(text: str, keys: Keys) -> str:
    opening, members = _container(text, keys[:-1])
    place = _place(members, keys[-1])
    if place:
        return text[: members[place - 1].end] + text[members[place].end :]
    if len(members) > 1:
        return text[: members[0].start] + text[members[1].start :]
    return text[: opening + 1] + text[members[0].end :].removeprefix(_line_break(text, opening))


def _container(text: str, keys: Keys) -> tuple[int, list[_Member]]:
    """Where it opens, and its members."""
    text = without_comments(text)
    start = _skip(text, 0)
    for key in keys:
        members = _members(text, start)
        start = members[_place(members, key)].value_start
    return start, _members(text, start)


def _place(members: list[_Member], key: str | int) -> int:
    """Of a key that stands twice, the last counts."""
    return max(place for place, member in enumerate(members) if member.key == key)


def _members(text: str, opening: int) -> list[_Member]:
    members: list[_Member] = []
    end = opening + 1
    while text[start := _skip(text, end)] not in "]}":
        key, key_end = _DECODER.raw_decode(text, start) if text[opening] == "{" else (len(members), start)
        value_start = _skip(text, key_end)
        _, end = _DECODER.raw_decode(text, value_start)
        members.append(_Member(key, start, value_start, end))
    return members


def _skip(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position


def _line_break(text: str, position: int) -> str:
    """What begins another line as deep as the one that holds a position."""
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return ("\r\n" if "\r\n" in text else "\n") + line[: len(line) - len(line.lstrip(" \t"))]
