"""Split a text into JSON documents: a single one, one per line, or several in a row.

Only one document is held in memory at a time.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import msgspec

from hardwon.core import input_limits
from hardwon.core.errors import LogError
from hardwon.traces.decompression import Warn, open_text
from hardwon.traces.json_fields import parse_leniently

Data = bytes | bytearray

_BLOCK_BYTES = input_limits.MEGABYTE
_NEXT_DOCUMENT = re.compile(r"[^\s,\ufeff\0]")
_NEWLINE_BEFORE_BRACKET = re.compile(r"[\r\n](?=[{\[])")
_NEWLINE_BEFORE_BRACKET_BYTES = re.compile(rb"\n(?=[{\[])")
_BETWEEN_DOCUMENTS = re.compile(rb"[}\]]\s*+(?<=\n)(?=[{\[])")
# The most whitespace that is expected at either end of a document.
_GAP_BYTES = 256
# Finding an error's line number scans all the text before it, so many errors would take quadratic time.
_MAX_ERRORS_PER_PIECE = 100


class Text(Protocol):
    """A binary stream of UTF-8 text."""

    def read(self, size: int, /) -> bytes: ...

    def readline(self, size: int, /) -> bytes: ...


def documents(text: Text, warn: Warn, first_line: int = 1) -> Iterator[Any]:
    """Yield each JSON document in the text, and warn of invalid ones. Raises LogError if a limit is exceeded."""
    empty_count = 0
    for number, piece in _pieces(text, first_line):
        for document in _parse(piece, number, warn):
            empty_count = 0 if document and isinstance(document, dict | list) else _count_empty(empty_count, number)
            yield document
        empty_count = _count_empty(empty_count, number)


def lines(text: Text) -> Iterator[Data]:
    """Yield each line of the text. Raises LogError if a line exceeds the size limit of a record."""
    for number, start in enumerate(iter(lambda: text.readline(_BLOCK_BYTES), b""), 1):
        if len(start) < _BLOCK_BYTES:
            yield start
            continue
        line = bytearray(start)
        while not line.endswith(b"\n") and (more := text.readline(_BLOCK_BYTES)):
            line += more
            _check_size(line, number)
        yield line


def pieces_of(path: Path) -> Iterator[tuple[int, Data]]:
    """Yield the line number and unparsed bytes of each document in a file.

    Raises LogError if the file is unreadable or its compression is damaged.
    """
    try:
        with path.open("rb") as file:
            yield from _pieces(open_text(file, _fail))
    except OSError as error:
        raise LogError(cause_of(error)) from error


def read_document(path: Path) -> Any:
    """Parse a small JSON file, such as a report. Raises LogError, naming the file, if it is damaged or empty."""
    try:
        for number, piece in pieces_of(path):
            for document in _parse(piece, number, _fail):
                return document
    except LogError as error:
        raise LogError(f"{path}: {error}") from error
    raise LogError(f"{path}: the file is empty")


def cause_of(error: OSError) -> str:
    """Return an OS error's message in lower case, for use within a sentence."""
    return (error.strerror or str(error)).lower()


def _fail(cause: str) -> None:
    raise LogError(cause)


def _pieces(text: Text, first_line: int = 1) -> Iterator[tuple[int, Data]]:
    """Split the text between its documents, and yield each piece with the number of its first line."""
    is_first, blank = True, 0
    for number, line in enumerate(lines(text), first_line):
        if line.isspace():
            blank = _count_empty(blank, number)
        elif _starts_multiline_document(line, is_first):
            yield from _multiline_pieces(bytearray(line), text, number)
        else:
            is_first, blank = False, 0
            yield number, _check_value_count(line, number)


def _starts_multiline_document(line: Data, is_first: bool) -> bool:
    if is_first:
        opening = line[:_GAP_BYTES].lstrip().startswith((b"{", b"["))
        return opening and not line[-_GAP_BYTES:].rstrip().endswith((b"}", b"]"))
    return len(line) < 4 and line.rstrip() in (b"{", b"[")


def _multiline_pieces(buffer: bytearray, text: Text, number: int) -> Iterator[tuple[int, Data]]:
    """Split the rest of a text whose documents span several lines.

    A closing bracket followed by an opening one without a comma cannot occur within a document, so it marks a boundary.
    """
    while block := text.read(_BLOCK_BYTES):
        searched, start = max(len(buffer) - _GAP_BYTES, 0), 0
        buffer += block
        if _NEWLINE_BEFORE_BRACKET_BYTES.search(buffer, searched):  # A quick check that usually avoids the slow search.
            for end in [gap.end() for gap in _BETWEEN_DOCUMENTS.finditer(buffer, searched)]:
                yield number, _check_value_count(buffer[start:end], number)
                number, start = number + buffer.count(b"\n", start, end), end
        del buffer[:start]
        _check_size(buffer, number)
    yield number, _check_value_count(buffer, number)


def _count_empty(empty_count: int, number: int) -> int:
    """Increment a count of consecutive lines or values that hold no record. Raises LogError at the limit."""
    if empty_count >= input_limits.LINES_WITHOUT_RECORD:
        raise LogError(
            f"the {input_limits.LINES_WITHOUT_RECORD:,} lines or values up to line {number:,} hold no record"
        )
    return empty_count + 1


def _check_size(piece: Data, number: int) -> None:
    if len(piece) > input_limits.RECORD_BYTES:
        raise _too_large(number, f"is larger than {input_limits.in_megabytes(input_limits.RECORD_BYTES)}")


def _check_value_count(piece: Data, number: int) -> Data:
    """Return the piece unchanged. Raises LogError if it has too many values to parse safely."""
    if len(piece) > input_limits.RECORD_VALUES and sum(map(piece.count, b",[{")) > input_limits.RECORD_VALUES:
        raise _too_large(number, f"has more than {input_limits.RECORD_VALUES:,} values")
    return piece


def _too_large(number: int, how: str) -> LogError:
    return LogError(f"the record at line {number:,} {how}; if it is an array, save it as JSON Lines (jq -c '.[]')")


def _parse(data: Data, line: int, warn: Warn) -> Iterator[Any]:
    try:
        document = msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        yield from _salvage(data.decode("utf-8", "replace"), line, warn)
    else:
        yield document


def _salvage(text: str, line: int, warn: Warn) -> Iterator[Any]:
    """Parse consecutive documents leniently. After an invalid one, resume at the next bracket that starts a line."""
    position = errors = 0
    while start := _NEXT_DOCUMENT.search(text, position):
        try:
            document, position = parse_leniently(text, start.start())
        except (ValueError, RecursionError) as error:
            at = error.pos if isinstance(error, json.JSONDecodeError) else start.start()
            where = line + text.count("\n", 0, min(at, len(text.rstrip())))
            warn(f"invalid JSON at line {where}{': it is nested too deeply' * isinstance(error, RecursionError)}")
            if (errors := errors + 1) > _MAX_ERRORS_PER_PIECE:
                raise LogError(f"the JSON is invalid in many places from line {line:,} on") from error
            next_start = _NEWLINE_BEFORE_BRACKET.search(text, start.end())
            position = next_start.end() if next_start else len(text)
        else:
            yield document
