"""Extract snippets from the parts of an artifact that a step showed, and find them in its current content."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice, repeat
from typing import NamedTuple

from hardwon.core.artifact import Snippet, version_of
from hardwon.core.lazy_regex import regex

# A line with its number, as printed by `nl`, `cat -n`, `grep -n` and the agents' own file readers.
_NUMBERED = regex(r"\s*L?(\d+)(?:[\t→|:-]|$)(.*)")
_TRUNCATION = regex(
    r"^\[…\]$|<elided_chars>|<response clipped>|\b(lines|tokens|characters) (truncated|elided|omitted)", re.M
)
# Every match of `_TRUNCATION` contains one of these, which are much faster to search for.
_TRUNCATION_WORDS = ("[…]", "elided", "clipped>", " truncated", " omitted")
_GAP, _IN_WORD = regex(r"\s+"), regex(r"\w")
_HUNK = regex(r"@@ -\d+(?:,\d+)? \+(\d+)")
_DEFINITION = regex(
    r"^[ \t\d:+|→-]*+(?:@@.*@@ )?"
    r"(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|final|abstract|async) )*"
    r"(?:def|class|func(?: \([^)\n]*\))?|fn|function|struct|interface|enum|trait|module|type)\s+([A-Za-z_]\w+)",
    re.MULTILINE,
)
# About the size of a small function, so that a nearby change affects the snippet and a distant one does not.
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
    """Parse the lines of an output that begin with a line number."""
    return [NumberedLine(int(match[1]), match[2]) for match in map(_NUMBERED.match, output.splitlines()) if match]


def counted(output: str, first: int | None) -> list[NumberedLine]:
    """Number the lines of a file excerpt that starts at line `first`. Return none if the output was truncated."""
    lines = [] if is_cut(output) else output.splitlines()
    return list(map(NumberedLine, count(first) if first else repeat(first), lines))


def added(patch: str) -> list[NumberedLine]:
    """Return the lines that a patch adds, with a blank line in place of each unchanged one."""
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
    """Return whether an output has a marker which shows that it was truncated."""
    return any(word in output for word in _TRUNCATION_WORDS) and bool(_TRUNCATION.search(output))


def blocks(lines: Sequence[NumberedLine]) -> Iterator[Snippet]:
    """Group lines into snippets, which end at a blank line or a gap in the numbering."""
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
    """Split prose into one snippet per sentence, each with its offset."""
    for match in re.finditer(r"\S.*?(?:[.!?](?=\s)|[。！？]|$)", text, re.MULTILINE):
        if len(match[0]) >= _MIN_LENGTH:
            yield Snippet(match[0][:_MAX_LENGTH], offset=match.start())


def symbols(code: str) -> list[str]:
    """Return the names of the functions and types that some code defines."""
    return list(dict.fromkeys(_DEFINITION.findall(code)))


def find(snippet: Snippet, content: str, *, is_whole: bool = False) -> Snippet | None:
    """Find a snippet in `content`, ignoring indentation, and return it with its new position, or None.

    Of several matches, the one nearest to the old position wins. With `is_whole`, a match must begin and end at line
    boundaries, or at sentence boundaries in prose.
    """
    words = snippet.text.split()
    if not words:
        return None
    # `limit = 10` must not match `limit = 100`. But a snippet of the maximum length may have been cut in mid-word.
    ends_a_word = words[-1][-1].isalnum() and len(snippet.text) < _MAX_LENGTH
    spans = islice(_spans(words, content, ends_a_word=ends_a_word), _MAX_OCCURRENCES)
    offsets = [start for start, end in spans if _is_at_boundaries(snippet, content, start, end, is_whole=is_whole)]
    if not offsets:
        return None
    if (old_offset := snippet.offset) is not None:
        return replace(snippet, offset=min(offsets, key=lambda offset: abs(offset - old_offset)))
    lines = (content.count("\n", 0, offset) + 1 for offset in offsets)
    return replace(snippet, line=min(lines, key=lambda line: abs(line - (snippet.line or 0))))


def quoted(statement: str, content: str) -> list[Snippet]:
    """Return the lines of `content` that a statement quotes, each with the indented block that it opens."""
    lines, statement_text = content.split("\n"), " ".join(statement.split())
    spans = {
        (at, at + 1) for at, line in enumerate(lines) if _is_a_phrase(line) and " ".join(line.split()) in statement_text
    }
    for quotation in ("".join(groups).strip().removesuffix("()") for groups in _QUOTATION.findall(statement)):
        # A quoted name refers to its definition, not to its first mention.
        defined = (at + 1 for at, line in enumerate(lines) if quotation in line and quotation in symbols(line))
        found = find(Snippet(quotation, line=next(defined, None)), content)
        if found and found.line:
            spans.add((found.line - 1, found.line + quotation.count("\n")))
    spans_with_blocks = (range(start, _block_end(lines, start, end)) for start, end in sorted(spans))
    return list(
        dict.fromkeys(
            part for span in spans_with_blocks for part in blocks([NumberedLine(at + 1, lines[at]) for at in span])
        )
    )


def extent_of(text: str) -> str:
    """Return a short fingerprint with which `has_extent` finds this text inside a longer one, however indented."""
    lines = _stripped_lines(text)
    return " ".join((str(len(lines)), _checksum(lines[0]), version_of("\n".join(lines)))) if lines else ""


def has_extent(content: str, extent: str) -> bool:
    """Return whether `content` contains the text whose fingerprint is `extent`."""
    (length, first, _), lines = extent.split(), _stripped_lines(content)
    starts = islice((at for at, line in enumerate(lines) if _checksum(line) == first), _MAX_OCCURRENCES)
    return any(extent_of("\n".join(lines[at : at + int(length)])) == extent for at in starts)


def _spans(words: Sequence[str], content: str, *, ends_a_word: bool) -> Iterator[tuple[int, int]]:
    """Yield the spans where the words occur in order, separated by any white space.

    This is faster than compiling a regular expression for each snippet.
    """
    start = content.find(words[0])
    while start >= 0:
        end = _end_of(words[1:], content, start + len(words[0]))
        if end is None or (ends_a_word and _IN_WORD.match(content, end)):
            start = content.find(words[0], start + 1)
        else:
            yield start, end
            start = content.find(words[0], end)


def _end_of(words: Sequence[str], content: str, at: int) -> int | None:
    """Return the index after the words if they follow `at`, each after white space, or else None."""
    for word in words:
        if not (gap := _GAP.match(content, at)) or not content.startswith(word, gap.end()):
            return None
        at = gap.end() + len(word)
    return at


def _is_at_boundaries(snippet: Snippet, content: str, start: int, end: int, *, is_whole: bool) -> bool:
    """Return whether a match starts at a word boundary or, with `is_whole`, covers whole lines or sentences."""
    found = content[start:end]
    before = content[content.rfind("\n", 0, start) + 1 : start]
    if not is_whole:
        return not re.fullmatch(r"\w\w", before[-1:] + found[0], re.ASCII)
    after, is_prose = content[end:].partition("\n")[0], snippet.offset is not None
    begins = not before.strip() or (is_prose and _SENTENCE_END.search(before[-_MAX_LENGTH:]))
    ends = not after.strip() or (is_prose and _SENTENCE_END.search(found + after[0]))
    return bool(begins and (ends or len(snippet.text) >= _MAX_LENGTH or (is_prose and found[-1] in "。！？")))


def _is_a_phrase(line: str) -> bool:
    """Return whether a line is long enough to be quoted. A lone word, such as `return`, can match by chance."""
    return len(line.split()) > 1 and len(line.strip()) >= _MIN_LENGTH


def _block_end(lines: Sequence[str], start: int, end: int) -> int:
    def depth(line: str) -> int:
        return len(line) - len(line.lstrip())

    after = (at for at in range(end, len(lines)) if lines[at].strip() and depth(lines[at]) <= depth(lines[start]))
    return next(after, len(lines))


def _stripped_lines(text: str) -> list[str]:
    return [stripped for line in text.splitlines() if (stripped := line.strip())]


def _checksum(line: str) -> str:
    return f"{zlib.crc32(line.encode('utf-8', 'surrogatepass')):x}"
