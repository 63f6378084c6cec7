"""Decompress and decode a log into a UTF-8 stream, using bounded memory."""

import codecs
import io
import json
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, Any, NamedTuple

from hardwon.core import input_limits
from hardwon.core.errors import LogError

Warn = Callable[[str], None]

HEAD_BYTES = 4096
"""How many bytes can be peeked at the start of a stream from `open_text`."""
_CHUNK_BYTES = 1 << 16
_GZIP = b"\x1f\x8b"
# The magic numbers of a zstd frame, and of the skippable frame that parallel compressors write first.
_ZSTD = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")


class _Codec(NamedTuple):
    name: str
    new_decoder: Callable[[], Any]
    failure: type[Exception]
    read_size: int
    """How many bytes to decompress at once, chosen so that even a decompression bomb yields at most 32 MB."""


def open_text(source: IO[bytes], warn: Warn) -> io.BufferedReader:
    """Return the source as a stream of UTF-8, whatever its compression and encoding.

    Damaged compression ends the stream early, with a warning. Reading a decompression bomb raises LogError.
    """
    return io.BufferedReader(_ChunkStream(_with_line_feeds(_as_utf8(_decompress(source, warn)))), _CHUNK_BYTES)


def _decompress(source: IO[bytes], warn: Warn) -> Iterator[bytes]:
    head = source.read(len(_ZSTD[0]))
    codec = _codec_of(head)
    chunks = chain([head], iter(lambda: source.read(codec.read_size if codec else _CHUNK_BYTES), b""))
    return _inflate(chunks, codec, warn) if codec else chunks


def _codec_of(head: bytes) -> _Codec | None:
    if head.startswith(_GZIP):
        return _Codec("gzip", lambda: zlib.decompressobj(zlib.MAX_WBITS | 16), zlib.error, read_size=1 << 15)
    if head.startswith(_ZSTD):
        import zstandard

        return _Codec("zstd", zstandard.ZstdDecompressor().decompressobj, zstandard.ZstdError, read_size=1 << 10)
    return None


def _inflate(chunks: Iterator[bytes], codec: _Codec, warn: Warn) -> Iterator[bytes]:
    """Decompress chunks. Unlike the libraries' file objects, yield all the data before a truncation, then warn."""
    decoder, packed, unpacked = codec.new_decoder(), 0, 0
    try:
        for chunk in chunks:
            packed += len(chunk)
            while chunk:
                if decoder.eof:  # Appending to a compressed log adds a member; archivers pad with zeros.
                    if not chunk.strip(b"\0"):
                        break
                    decoder = codec.new_decoder()
                data = decoder.decompress(chunk)
                unpacked += len(data)
                if unpacked > max(input_limits.FREE_EXPANSION_BYTES, packed * input_limits.EXPANSION):
                    raise LogError(
                        f"it unpacks to more than {input_limits.EXPANSION:,} times its size; "
                        "if it is a log, unpack it first"
                    )
                yield data
                chunk = decoder.unused_data if decoder.eof else b""
    except codec.failure:
        warn(f"damaged {codec.name}: the data is corrupt")
    else:
        if not decoder.eof:
            warn(f"damaged {codec.name}: the file is cut short")


def _as_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head = b""
    for chunk in chunks:
        if len(head := head + chunk) >= HEAD_BYTES + len(codecs.BOM_UTF8):
            break
    encoding = json.detect_encoding(head)
    if encoding.startswith("utf-8"):
        return chain([head.removeprefix(codecs.BOM_UTF8)], chunks)
    return (text.encode() for text in codecs.iterdecode(chain([head], chunks), encoding, "replace"))


def _with_line_feeds(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Convert line endings to line feeds if the text uses bare carriage returns, as some Mac programs do."""
    head = next(chunks, b"")
    chunks = chain([head], chunks)
    return (chunk.replace(b"\r", b"\n") for chunk in chunks) if b"\n" not in head and b"\r" in head[:-1] else chunks


class _ChunkStream(io.RawIOBase):
    """A raw stream over an iterator of chunks, so that `io` can split the lines."""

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
