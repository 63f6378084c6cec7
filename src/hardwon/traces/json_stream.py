"""From a text to JSON documents, whatever their layout. Only one is held at a time."""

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
_MARGIN = re.compile(r"[\r\n](?=[{\[])")
_OPENS_IN_MARGIN = re.compile(rb"\n(?=[{\[])")
_BETWEEN_DOCUMENTS = re.compile(rb"[}\]]\s*+(?<=\n)(?=[{\[])")
# How much blank space is allowed for at the ends of a document.
_GAP_BYTES = 256
# Placing an error takes a pass over the text before it.
_MOST_ERRORS_IN_A_PIECE = 100


class Text(Protocol):
    def read(self, size: int, /) -> bytes: ...

    def readline(self, size: int, /) -> bytes: ...


def documents(text: Text, warn: Warn, first_line: int = 1) -> Iterator[Any]:
    """Each JSON document of the text. Raises LogError where it passes a limit."""
    barren = 0
    for number, piece in _pieces(text, first_line):
        for document in _parse(piece, number, warn):
            barren = 0 if document and isinstance(document, dict | list) else _one_more(barren, number)
            yield document
        barren = _one_more(barren, number)


def lines(text: Text) -> Iterator[Data]:
    """Raises LogError at one that has no end in sight."""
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
    """Each document of a file that must be whole, unparsed and with its line. Raises LogError with the cause."""
    try:
        with path.open("rb") as file:
            yield from _pieces(open_text(file, _fail))
    except OSError as error:
        raise LogError(cause_of(error)) from error


def read_document(path: Path) -> Any:
    """The document of a small file, such as a report. Any damage is an error that names the file."""
    try:
        for number, piece in pieces_of(path):
            for document in _parse(piece, number, _fail):
                return document
    except LogError as error:
        raise LogError(f"{path}: {error}") from error
    raise LogError(f"{path}: the file is empty")


def cause_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def _fail(cause: str) -> None:
    raise LogError(cause)


def _pieces(text: Text, first_line: int = 1) -> Iterator[tuple[int, Data]]:
    """The text cut between its documents, each piece with the number of its first line."""
    is_first, blank = True, 0
    for number, line in enumerate(lines(text), first_line):
        if line.isspace():
            blank = _one_more(blank, number)
        elif _opens_longer_document(line, is_first):
            yield from _longer_pieces(bytearray(line), text, number)
        else:
            is_first, blank = False, 0
            yield number, _checked(line, number)


def _opens_longer_document(line: Data, is_first: bool) -> bool:
    if is_first:
        opening = line[:_GAP_BYTES].lstrip().startswith((b"{", b"["))
        return opening and not line[-_GAP_BYTES:].rstrip().endswith((b"}", b"]"))
    return len(line) < 4 and line.rstrip() in (b"{", b"[")


def _longer_pieces(held: bytearray, text: Text, number: int) -> Iterator[tuple[int, Data]]:
    """Within a document, no bracket opens after one has closed without a comma between them."""
    while block := text.read(_BLOCK_BYTES):
        searched, start = max(len(held) - _GAP_BYTES, 0), 0
        held += block
        if _OPENS_IN_MARGIN.search(held, searched):  # Seldom, and this search is the faster by far.
            for end in [gap.end() for gap in _BETWEEN_DOCUMENTS.finditer(held, searched)]:
                yield number, _checked(held[start:end], number)
                number, start = number + held.count(b"\n", start, end), end
        del held[:start]
        _check_size(held, number)
    yield number, _checked(held, number)


def _one_more(barren: int, number: int) -> int:
    if barren >= input_limits.LINES_WITHOUT_RECORD:
        raise LogError(
            f"the {input_limits.LINES_WITHOUT_RECORD:,} lines or values up to line {number:,} hold no record"
        )
    return barren + 1


def _check_size(piece: Data, number: int) -> None:
    if len(piece) > input_limits.RECORD_BYTES:
        raise _too_large(number, f"is larger than {input_limits.in_megabytes(input_limits.RECORD_BYTES)}")


def _checked(piece: Data, number: int) -> Data:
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
    """Documents that follow one another. After a damaged one, reading goes on at the next in the margin."""
    position = errors = 0
    while start := _NEXT_DOCUMENT.search(text, position):
        try:
            document, position = parse_leniently(text, start.start())
        except (ValueError, RecursionError) as error:
            at = error.pos if isinstance(error, json.JSONDecodeError) else start.start()
            where = line + text.count("\n", 0, min(at, len(text.rstrip())))
            warn(f"invalid JSON at line {where}{': it is nested too deeply' * isinstance(error, RecursionError)}")
            if (errors := errors + 1) > _MOST_ERRORS_IN_A_PIECE:
                raise LogError(f"the JSON is invalid in many places from line {line:,} on") from error
            margin = _MARGIN.search(text, start.end())
            position = margin.end() if margin else len(text)
        else:
            yield document
