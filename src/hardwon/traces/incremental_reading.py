"""Read only the end of a log that has grown since it was last read.

A format reader's state is full of unredacted text, so it is not saved. It is rebuilt by parsing a few pinned lines and
the last turns of the earlier reading. The result is trusted only if those lines give the runs that they gave then, and
no new line refers to a skipped one. In every other case the log is read whole.
"""

import io
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import msgspec

from hardwon.core import input_limits
from hardwon.core.errors import LogError
from hardwon.core.hashing import digest
from hardwon.core.run import Run
from hardwon.traces.decompression import Warn
from hardwon.traces.json_stream import documents
from hardwon.traces.line_dependencies import Line, LineDependencies
from hardwon.traces.log_origin import LogOrigin

Parse = Callable[[Iterable[Any], LogOrigin, Warn], Iterator[Run]]

# An excerpt is held in memory until it has been verified.
_MAX_EXCERPT_BYTES = 32 * input_limits.MEGABYTE
# Enough for the last turns and for all the subagents' runs that a reader yields after them.
_LATEST_RUNS = 128
# How many pins to keep besides the first, which opens the conversation. A later pin mostly overrides earlier ones.
_LATEST_PINS = 4


class _Position(msgspec.Struct, frozen=True):
    """How far a log was read. It holds numbers and hashes, and no text."""

    pins: list[int]
    start: Line
    """The first line of the turns that the next reading parses again."""
    end: int
    checksum: int
    """The CRC-32 of all the bytes before `end`."""
    runs: list[str]
    """The digests of the latest runs."""
    last_run: str
    """The digest of the main thread's last run."""
    keys: bytes
    """The hashes of all the keys defined so far."""


class IncrementalReader:
    """One reading of a log. It takes the position that the last reading left, and leaves a new `position` if it can."""

    def __init__(self, position: bytes | None = None) -> None:
        self._earlier = position
        self.position: bytes | None = None
        self.overlap: set[str] | None = None
        """The ids of the runs that both this reading and the last one parsed. None if the log was read whole."""

    def read_changes(self, path: Path, parse: Parse, warn: Warn) -> list[Run] | None:
        """Return the runs that are new or have changed, or None if the log has to be read whole."""
        if self._earlier is None:
            return None
        warnings: list[str] = []
        try:
            earlier = msgspec.msgpack.decode(self._earlier, type=_Position)
            if (excerpt := _Excerpt.load(path, earlier)) is None:
                return None
            before, _ = excerpt.runs(parse, lambda already_reported: None, end=earlier.end)
            after, lines = excerpt.runs(parse, warnings.append)
        except (OSError, LogError, msgspec.DecodeError):  # Reading it whole reports the cause, or renews the position.
            return None
        # Runs that began in the skipped lines come out wrong, which is harmless while no new line changes them.
        partial = before.keys() - earlier.runs
        if (
            _last_run(before) != earlier.last_run
            or not partial <= after.keys()
            or not lines.is_one_record_each
            or len({run.format for run in after.values()}) != 1
            or lines.dependencies.needs_skipped_lines(earlier.keys)
        ):
            return None
        for message in warnings:
            warn(message)
        self.overlap = {run.id for run in before.values()}
        complete = [run_digest for run_digest in after if run_digest not in partial]
        self._save_position(lines, complete, _last_run(after), earlier.keys)
        return [run for run_digest, run in after.items() if run_digest not in before]

    def read_whole(self, text: IO[bytes], parse: Parse, origin: LogOrigin, warn: Warn) -> Iterator[Run]:
        """Yield all the runs, and then set `position`."""
        lines = _TrackedLines(text, origin.dependencies, Line(0, 1))
        latest: deque[str] = deque(maxlen=_LATEST_RUNS)
        last_run, formats = "", set()
        for run in parse(documents(lines, warn), origin, warn):
            formats.add(run.format)
            if origin.dependencies.next_start:
                latest.append(digest(run))
                last_run = last_run if run.thread else latest[-1]
            yield run
        if lines.is_one_record_each and len(formats) == 1:
            self._save_position(lines, list(latest), last_run, b"")

    def _save_position(self, lines: "_TrackedLines", runs: list[str], last_run: str, earlier_keys: bytes) -> None:
        if start := lines.dependencies.next_start:
            pins = sorted({pin for pin in lines.dependencies.pins if pin < start.offset})
            del pins[1:-_LATEST_PINS]
            keys = earlier_keys + lines.dependencies.defined
            position = _Position(pins, start, lines.offset, lines.checksum, runs, last_run, keys)
            self.position = msgspec.msgpack.encode(position)


@dataclass(frozen=True, slots=True)
class _Excerpt:
    """A log's pinned lines, and everything from the start of its last known turns on."""

    path: Path
    position: _Position
    pinned: list[bytes]
    rest: bytes
    skipped_checksum: int

    @classmethod
    def load(cls, path: Path, position: _Position) -> Self | None:
        """Read the excerpt from disk. Return None if the log was rewritten or truncated, or has grown too much."""
        start, skipped = position.start.offset, 0
        with path.open("rb") as file:
            while block := file.read(min(input_limits.MEGABYTE, start - file.tell())):
                skipped = zlib.crc32(block, skipped)
            rest = file.read(_MAX_EXCERPT_BYTES)
            known = rest[: position.end - start]
            if file.read(1) or start + len(known) < position.end or zlib.crc32(known, skipped) != position.checksum:
                return None
            return cls(path, position, [_line_at(file, pin) for pin in position.pins], rest, skipped)

    def runs(self, parse: Parse, warn: Warn, end: int | None = None) -> "tuple[dict[str, Run], _TrackedLines]":
        """Parse the excerpt up to the file offset `end`. Return the runs by their digests, and the lines read."""
        start = self.position.start
        dependencies = LineDependencies(start)
        rest = io.BytesIO(self.rest if end is None else self.rest[: end - start.offset])
        lines = _TrackedLines(rest, dependencies, start, self.skipped_checksum, known_end=self.position.end)

        def records() -> Iterator[Any]:
            dependencies.is_new = False
            for offset, line in zip(self.position.pins, self.pinned, strict=True):
                dependencies.line = Line(offset, 0)
                yield from documents(io.BytesIO(line), lambda already_reported: None)
            yield from documents(lines, warn, first_line=start.number)

        origin = LogOrigin(self.path, dependencies=dependencies)
        return {digest(run): run for run in parse(records(), origin, warn)}, lines


class _TrackedLines:
    """A stream wrapper that tracks the offset and checksum, and tells `dependencies` which line is being read."""

    def __init__(
        self, text: IO[bytes], dependencies: LineDependencies, start: Line, checksum: int = 0, known_end: int = 0
    ) -> None:
        self._text, self._known_end = text, known_end
        self.dependencies, self.checksum = dependencies, checksum
        self.offset, self._number = start
        self.is_one_record_each = True
        self._is_within_line = self._has_ended = False

    def readline(self, size: int, /) -> bytes:
        # The rest of a half-written line belongs to the next reading, even if it has been written by now.
        data = b"" if self._has_ended else self._text.readline(size)
        if not self._is_within_line:
            self.dependencies.line = Line(self.offset, self._number)
            self._number += 1
        self.offset += len(data)
        self.checksum = zlib.crc32(data, self.checksum)
        self.dependencies.is_new = self.offset > self._known_end
        self._is_within_line = not data.endswith(b"\n")
        self._has_ended = self._is_within_line and len(data) < size
        return data

    def read(self, size: int, /) -> bytes:
        """Read a block, which `documents` does only for a document that spans several lines."""
        data = b"" if self._has_ended else self._text.read(size)
        self.is_one_record_each &= not data
        return data


def _line_at(file: IO[bytes], offset: int) -> bytes:
    file.seek(offset)
    return file.readline()


def _last_run(runs: dict[str, Run]) -> str:
    return next((run_digest for run_digest, run in reversed(runs.items()) if not run.thread), "")
