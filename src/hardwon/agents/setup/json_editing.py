"""Edit JSON text in place, preserving its layout and comments. Removing what was added restores the original."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from hardwon.agents.hook.settings_entries import without_comments

Keys = Sequence[str | int]

_DECODER = json.JSONDecoder()
_SEPARATORS = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"\n([ \t]+)\S")


class _Member(NamedTuple):
    """A member of an object or an array, with its offsets in the text."""

    key: str | int
    start: int
    value_start: int
    end: int


def add(text: str, container: Keys, key: str | None, value: Any) -> str:
    """Append a member to the object at `container`, or to the array there if `key` is None."""
    opening, members = _container(text, container)
    indent = found[1] if (found := _INDENT.search(text)) else "  "
    member = ("" if key is None else f"{json.dumps(key, ensure_ascii=False)}: ") + json.dumps(
        value, indent=indent, ensure_ascii=False
    )
    outer = _line_break(text, opening)
    inner = outer + indent
    if not members:
        return text[: opening + 1] + inner + member.replace("\n", inner) + outer + text[opening + 1 :]
    last = members[-1]
    inner = _line_break(text, last.start) if "\n" in text[opening : last.start] else inner
    return text[: last.end] + "," + inner + member.replace("\n", inner) + text[last.end :]


def remove(text: str, keys: Keys) -> str:
    """Remove the member at `keys`, together with its comma."""
    opening, members = _container(text, keys[:-1])
    index = _index_of(members, keys[-1])
    if index:
        return text[: members[index - 1].end] + text[members[index].end :]
    if len(members) > 1:
        return text[: members[0].start] + text[members[1].start :]
    return text[: opening + 1] + text[members[0].end :].removeprefix(_line_break(text, opening))


def _container(text: str, keys: Keys) -> tuple[int, list[_Member]]:
    """Return the offset of the opening bracket of the container at `keys`, and its members."""
    text = without_comments(text)
    start = _skip_separators(text, 0)
    for key in keys:
        members = _members(text, start)
        start = members[_index_of(members, key)].value_start
    return start, _members(text, start)


def _index_of(members: list[_Member], key: str | int) -> int:
    """Return the index of the member with this key. If a key is repeated, the last one counts."""
    return max(index for index, member in enumerate(members) if member.key == key)


def _members(text: str, opening: int) -> list[_Member]:
    members: list[_Member] = []
    end = opening + 1
    while text[start := _skip_separators(text, end)] not in "]}":
        key, key_end = _DECODER.raw_decode(text, start) if text[opening] == "{" else (len(members), start)
        value_start = _skip_separators(text, key_end)
        _, end = _DECODER.raw_decode(text, value_start)
        members.append(_Member(key, start, value_start, end))
    return members


def _skip_separators(text: str, position: int) -> int:
    separators = _SEPARATORS.match(text, position)
    return separators.end() if separators else position


def _line_break(text: str, position: int) -> str:
    """Return a line break followed by the indentation of the line that contains `position`."""
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return ("\r\n" if "\r\n" in text else "\n") + line[: len(line) - len(line.lstrip(" \t"))]
