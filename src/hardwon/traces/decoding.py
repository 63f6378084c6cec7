"""From bytes to JSON documents, whatever the compression, encoding and layout."""

import codecs
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import msgspec

from hardwon.core.errors import LogError
from hardwon.traces.fields import parse_leniently

Warn = Callable[[str], None]

_CHUNK_BYTES = 1 << 16
_GZIP = b"\x1f\x8b"
# A frame, or the skippable frame with which parallel compressors begin.
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
_NEXT_DOCUMENT = re.compile(r"[^\s,\ufeff\0]")
_MARGIN = re.compile(r"[\r\n](?=[{\[])")


def open_text(source: IO[bytes], warn: Warn) -> io.BufferedReader:
    """The source as UTF-8. Damaged compression ends it early, with a warning."""
    return io.BufferedReader(_Joined(_as_utf8(_decompressed(source, warn))), _CHUNK_BYTES)


def documents(text: IO[bytes], warn: Warn) -> Iterator[Any]:
    """Each JSON document of the text. Those that take one line each are streamed."""
    first = True
    for number, line in enumerate(text, 1):
        if line.isspace():
            continue
        if not _opens_longer_document(line, first):
            yield from _parse(line, number, warn)
        else:
            yield from _parse(line + text.read(), number, warn)
        first = False


def read_document(path: Path) -> Any:
    """The document of a small file, such as a report. Any damage is an error that names the file."""

    def fail(cause: str) -> None:
        raise LogError(f"{path}: {cause}")

    try:
        with path.open("rb") as file:
            data = b"".join(_as_utf8(_decompressed(file, fail)))
    except OSError as error:
        raise LogError(f"{path}: {cause_of(error)}") from error
    for document in _parse(data, 1, fail):
        return document
    raise LogError(f"{path}: the file is empty")


def cause_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


def _opens_longer_document(line: bytes, first: bool) -> bool:
    if first:
        return line.rstrip().endswith((b"{", b"[", b",", b":"))
    return len(line) < 4 and line.rstrip() in (b"{", b"[")


def _parse(data: bytes, line: int, warn: Warn) -> Iterator[Any]:
    try:
        document = msgspec.json.decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        yield from _salvage(data.decode("utf-8", "replace"), line, warn)
    else:
        yield document


def _salvage(text: str, line: int, warn: Warn) -> Iterator[Any]:
    """Documents that follow one another. After a damaged one, reading goes on at the next in the margin."""
    position = 0
    while start := _NEXT_DOCUMENT.search(text, position):
        try:
            document, position = parse_leniently(text, start.start())
        except (ValueError, RecursionError) as error:
            at = error.pos if isinstance(error, json.JSONDecodeError) else start.start()
            lines_before = text.count("\n", 0, min(at, len(text.rstrip())))
            warn(f"invalid JSON at line {line + lines_before}")
            margin = _MARGIN.search(text, start.end())
            position = margin.end() if margin else len(text)
        else:
            yield document


def _decompressed(source: IO[bytes], warn: Warn) -> Iterator[bytes]:
    head = source.read(_CHUNK_BYTES)
    chunks = chain([head], iter(lambda: source.read(_CHUNK_BYTES), b""))
    if head.startswith(_GZIP):
        return _inflate(chunks, "gzip", lambda: zlib.decompressobj(zlib.MAX_WBITS | 16), zlib.error, warn)
    if head.startswith(_ZSTD):
        import zstandard

        return _inflate(chunks, "zstd", zstandard.ZstdDecompressor().decompressobj, zstandard.ZstdError, warn)
    return chunks


def _inflate(
    chunks: Iterator[bytes], name: str, new_decoder: Callable[[], Any], failure: type[Exception], warn: Warn
) -> Iterator[bytes]:
    """Unlike the libraries' file objects, this gives all that precedes a cut, and tells of the cut."""
    decoder = new_decoder()
    try:
        for chunk in chunks:
            while chunk:
                if decoder.eof:  # Appending to a compressed log adds a member; archivers pad with zeros.
                    if not chunk.strip(b"\0"):
                        break
                    decoder = new_decoder()
                yield decoder.decompress(chunk)
                chunk = decoder.unused_data if decoder.eof else b""
    except failure:
        warn(f"damaged {name}: the data is corrupt")
    else:
        if not decoder.eof:
            warn(f"damaged {name}: the file is cut short")


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head = next(filter(None, chunks), b"")
    encoding = json.detect_encoding(head)
    if encoding.startswith("utf-8"):
        return chain([head.removeprefix(codecs.BOM_UTF8)], chunks)
    return (text.encode() for text in codecs.iterdecode(chain([head], chunks), encoding, "replace"))


class _Joined(io.RawIOBase):
    """Chunks as one stream, so that `io` splits the lines."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def readall(self) -> bytes:
        rest, self._rest = self._rest, memoryview(b"")
        return b"".join([rest, *self._chunks])
