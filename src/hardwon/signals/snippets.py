"""The parts of an artifact that a step showed, and where they are in it today."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from hardwon.core.artifact import Snippet

# As `nl`, `cat -n`, `grep -n` and the agents' own readers number a line.
_NUMBERED = re.compile(r"\s*L?(\d+)(?:[\t→|:-]|$)(.*)")
_CUT = re.compile(
    r"^\[…\]$|<elided_chars>|<response clipped>|\b(lines|tokens|characters) (truncated|elided|omitted)", re.M
)
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")
_DEFINITION = re.compile(
    r"^[ \t\d:+|→-]*(?:@@.*@@ )?"
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|final|abstract|async) )*"
    r"(?:def|class|func(?: \([^)\n]*\))?|fn|function|struct|interface|enum|trait|module|type)\s+([A-Za-z_]\w+)",
    re.MULTILINE,
)
# About a small function: a change near it is news, and a change further off is not.
_MAX_LINES = 12
_MAX_LENGTH = 600
# Anything shorter, such as a closing bracket, is found in any file.
_MIN_LENGTH = 6
_MAX_OCCURRENCES = 100


class Line(NamedTuple):
    number: int | None
    text: str


def numbered(output: str) -> list[Line]:
    """The lines of an output that begin with their numbers."""
    return [Line(int(match[1]), match[2]) for match in map(_NUMBERED.match, output.splitlines()) if match]


def counted(output: str, first: int | None) -> list[Line]:
    """The lines of an output that is a stretch of a file. None of them if a harness has cut it."""
    lines = [] if is_cut(output) else output.splitlines()
    return [Line(first and first + at, text) for at, text in enumerate(lines)]


def added(patch: str) -> list[Line]:
    """The lines that a patch adds, with a blank one wherever it leaves the file as it is."""
    lines, number = [], None
    for text in patch.splitlines():
        if hunk := _HUNK.match(text):
            number = int(hunk[1]) - 1
        elif number is not None and not text.startswith(("-", "\\")):
            number += 1
        if not text.startswith("-"):
            lines.append(Line(number, text[1:] if text.startswith("+") and not text.startswith("+++ ") else ""))
    return lines


def is_cut(output: str) -> bool:
    return bool(_CUT.search(output))


def blocks(lines: Sequence[Line]) -> Iterator[Snippet]:
    """Lines as snippets, which end at a blank line or a gap."""
    groups: list[list[Line]] = [[]]
    for line in lines:
        last = groups[-1][-1].number if groups[-1] else None
        if not line.text.strip() or len(groups[-1]) == _MAX_LINES or (last and line.number != last + 1):
            groups.append([])
        if line.text.strip():
            groups[-1].append(line)
    for group in groups:
        text = "\n".join(line.text.rstrip() for line in group)[:_MAX_LENGTH]
        if len(text.strip()) >= _MIN_LENGTH:
            yield Snippet(text, line=group[0].number)


def sentences(text: str) -> Iterator[Snippet]:
    """Prose as snippets, each with its offset."""
    for match in re.finditer(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", text, re.MULTILINE):
        if len(match[0]) >= _MIN_LENGTH:
            yield Snippet(match[0][:_MAX_LENGTH], offset=match.start())


def symbols(code: str) -> list[str]:
    """The functions and types that some code defines."""
    return list(dict.fromkeys(_DEFINITION.findall(code)))


def find(snippet: Snippet, content: str) -> Snippet | None:
    """The snippet at its place in some content, however it is indented; of several, the nearest to where it was."""
    words = snippet.text.split()
    if not words:
        return None
    # `limit = 10` is not to be found in `limit = 100`. A snippet of full length may have been cut in a word.
    end = r"(?!\w)" if words[-1][-1].isalnum() and len(snippet.text) < _MAX_LENGTH else ""
    matches = islice(re.finditer(r"\s+".join(map(re.escape, words)) + end, content), _MAX_OCCURRENCES)
    offsets = [match.start() for match in matches]
    if not offsets:
        return None
    if (was := snippet.offset) is not None:
        return Snippet(snippet.text, offset=min(offsets, key=lambda offset: abs(offset - was)))
    lines = (content.count("\n", 0, offset) + 1 for offset in offsets)
    return Snippet(snippet.text, line=min(lines, key=lambda line: abs(line - (snippet.line or 0))))
