"""The parts of an artifact that a step showed, and where they are in it today."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice, repeat
from typing import NamedTuple

from hardwon.core.artifact import Snippet, version_of
from hardwon.core.lazy_regex import regex

# As `nl`, `cat -n`, `grep -n` and the agents' own readers number a line.
_NUMBERED = regex(r"\s*L?(\d+)(?:[\t→|:-]|$)(.*)")
_CUT = regex(r"^\[…\]$|<elided_chars>|<response clipped>|\b(lines|tokens|characters) (truncated|elided|omitted)", re.M)
# Every match holds one of these, which are found many times faster.
_CUT_WORDS = ("[…]", "elided", "clipped>", " truncated", " omitted")
_GAP, _IN_WORD = regex(r"\s+"), regex(r"\w")
_HUNK = regex(r"@@ -\d+(?:,\d+)? \+(\d+)")
_DEFINITION = regex(
    r"^[ \t\d:+|→-]*+(?:@@.*@@ )?"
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
_SENTENCE_END = regex(r"(?:[.!?]\s|[。！？])\s*$")
_QUOTATION = regex(r"```\w*\n(.+?)```|`([^`\n]+)`|\"([^\"\n]+)\"|“([^”\n]+)”", re.DOTALL)


class NumberedLine(NamedTuple):
    number: int | None
    text: str


def numbered(output: str) -> list[NumberedLine]:
    """The lines of an output that begin with their numbers."""
    return [NumberedLine(int(match[1]), match[2]) for match in map(_NUMBERED.match, output.splitlines()) if match]


def counted(output: str, first: int | None) -> list[NumberedLine]:
    """The lines of an output that is a stretch of a file. None of them if a harness has cut it."""
    lines = [] if is_cut(output) else output.splitlines()
    return list(map(NumberedLine, count(first) if first else repeat(first), lines))


def added(patch: str) -> list[NumberedLine]:
    """The lines that a patch adds, with a blank one wherever it leaves the file as it is."""
    lines, number = [], None
    for text in patch.splitlines():
        if hunk := _HUNK.match(text):
            number = int(hunk[1]) - 1
        elif number is not None and not text.startswith(("-", "\\")):
            number += 1
        if not text.startswith("-"):
            lines.append(NumberedLine(number, text[1:] if text.startswith("+") and not text.startswith("+++ ") else ""))
    return lines


def is_cut(output: str) -> bool:
    return any(word in output for word in _CUT_WORDS) and bool(_CUT.search(output))


def blocks(lines: Sequence[NumberedLine]) -> Iterator[Snippet]:
    """Lines as snippets, which end at a blank line or a gap."""
    groups: list[tuple[int | None, list[str]]] = []
    group: list[str] = []
    last = None
    for number, text in lines:
        text = text.rstrip()
        if not text or len(group) == _MAX_LINES or (last and number != last + 1):
            group = []
        if text:
            if not group:
                groups.append((number, group))
            group.append(text)
        last = number
    for first, group in groups:
        text = "\n".join(group)[:_MAX_LENGTH]
        if len(text.strip()) >= _MIN_LENGTH:
            yield Snippet(text, line=first)


def sentences(text: str) -> Iterator[Snippet]:
    """Prose as snippets, each with its offset."""
    for match in re.finditer(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", text, re.MULTILINE):
        if len(match[0]) >= _MIN_LENGTH:
            yield Snippet(match[0][:_MAX_LENGTH], offset=match.start())


def symbols(code: str) -> list[str]:
    """The functions and types that some code defines."""
    return list(dict.fromkeys(_DEFINITION.findall(code)))


def find(snippet: Snippet, content: str, *, is_whole: bool = False) -> Snippet | None:
    """The snippet at its place in some content, however it is indented; of several, the nearest to where it was.

    A whole one must still begin and end where a line does, or in prose a sentence.
    """
    words = snippet.text.split()
    if not words:
        return None
    # `limit = 10` is not to be found in `limit = 100`. A snippet of full length may have been cut in a word.
    ends_a_word = words[-1][-1].isalnum() and len(snippet.text) < _MAX_LENGTH
    spans = islice(_spans(words, content, ends_a_word=ends_a_word), _MAX_OCCURRENCES)
    offsets = [start for start, end in spans if _stands_apart(snippet, content, start, end, is_whole=is_whole)]
    if not offsets:
        return None
    if (was := snippet.offset) is not None:
        return replace(snippet, offset=min(offsets, key=lambda offset: abs(offset - was)))
    lines = (content.count("\n", 0, offset) + 1 for offset in offsets)
    return replace(snippet, line=min(lines, key=lambda line: abs(line - (snippet.line or 0))))


def quoted(statement: str, content: str) -> list[Snippet]:
    """The lines of some code that a statement quotes, each with the block that it opens."""
    lines, said = content.split("\n"), " ".join(statement.split())
    spans = {(at, at + 1) for at, line in enumerate(lines) if _is_a_phrase(line) and " ".join(line.split()) in said}
    for quotation in ("".join(groups).strip().removesuffix("()") for groups in _QUOTATION.findall(statement)):
        # A name stands for its definition, and not for its first mention.
        defined = (at + 1 for at, line in enumerate(lines) if quotation in line and quotation in symbols(line))
        found = find(Snippet(quotation, line=next(defined, None)), content)
        if found and found.line:
            spans.add((found.line - 1, found.line + quotation.count("\n")))
    stretches = (range(start, _block_end(lines, start, end)) for start, end in sorted(spans))
    return list(
        dict.fromkeys(part for own in stretches for part in blocks([NumberedLine(at + 1, lines[at]) for at in own]))
    )


def extent_of(text: str) -> str:
    """A short mark by which a whole text is found again inside a longer one, however it is indented."""
    lines = _bare_lines(text)
    return " ".join((str(len(lines)), _checksum(lines[0]), version_of("\n".join(lines)))) if lines else ""


def has_extent(content: str, extent: str) -> bool:
    (length, first, _), lines = extent.split(), _bare_lines(content)
    starts = islice((at for at, line in enumerate(lines) if _checksum(line) == first), _MAX_OCCURRENCES)
    return any(extent_of("\n".join(lines[at : at + int(length)])) == extent for at in starts)


def _spans(words: Sequence[str], content: str, *, ends_a_word: bool) -> Iterator[tuple[int, int]]:
    """Where the words stand with any white space between them. To compile a pattern for that would take longer."""
    start = content.find(words[0])
    while start >= 0:
        end = _end_of(words[1:], content, start + len(words[0]))
        if end is None or (ends_a_word and _IN_WORD.match(content, end)):
            start = content.find(words[0], start + 1)
        else:
            yield start, end
            start = content.find(words[0], end)


def _end_of(words: Sequence[str], content: str, at: int) -> int | None:
    """None unless the words come next, each after white space."""
    for word in words:
        if not (gap := _GAP.match(content, at)) or not content.startswith(word, gap.end()):
            return None
        at = gap.end() + len(word)
    return at


def _stands_apart(snippet: Snippet, content: str, start: int, end: int, *, is_whole: bool) -> bool:
    found = content[start:end]
    before = content[content.rfind("\n", 0, start) + 1 : start]
    if not is_whole:
        return not re.fullmatch(r"\w\w", before[-1:] + found[0], re.ASCII)
    after, is_prose = content[end:].partition("\n")[0], snippet.offset is not None
    begins = not before.strip() or (is_prose and _SENTENCE_END.search(before[-_MAX_LENGTH:]))
    ends = not after.strip() or (is_prose and _SENTENCE_END.search(found + after[0]))
    return bool(begins and (ends or len(snippet.text) >= _MAX_LENGTH or (is_prose and found[-1] in "。！？")))


def _is_a_phrase(line: str) -> bool:
    """A lone word, such as `return`, is in a statement by chance."""
    return len(line.split()) > 1 and len(line.strip()) >= _MIN_LENGTH


def _block_end(lines: Sequence[str], start: int, end: int) -> int:
    def depth(line: str) -> int:
        return len(line) - len(line.lstrip())

    after = (at for at in range(end, len(lines)) if lines[at].strip() and depth(lines[at]) <= depth(lines[start]))
    return next(after, len(lines))


def _bare_lines(text: str) -> list[str]:
    return [bare for line in text.splitlines() if (bare := line.strip())]


def _checksum(line: str) -> str:
    return f"{zlib.crc32(line.encode('utf-8', 'surrogatepass')):x}"
