"""`Log`, which reads runs from a file or from standard input."""

import re
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

from hardwon.core.errors import LogError
from hardwon.core.hashing import digest
from hardwon.core.run import Run
from hardwon.traces.decompression import HEAD_BYTES, Warn, open_text
from hardwon.traces.incremental_reading import IncrementalReader
from hardwon.traces.json_fields import well_formed
from hardwon.traces.json_stream import cause_of, documents, lines
from hardwon.traces.log_origin import LogOrigin

_SQLITE = b"SQLite format 3\0"
# The magic numbers of zip, 7z, xz, bzip2 and tar.
_ARCHIVE = re.compile(rb"PK\x03\x04|7z\xbc\xaf|\xfd7zXZ|BZh\d1AY|.{257}ustar(?:\0|  \0)", re.DOTALL)
# A file that is corrupt throughout should not flood the terminal.
_MAX_WARNINGS = 20
# Raise it when the readers get more or better runs from the same log, so that known logs are read again.
READERS_VERSION = 2


class Log:
    """A file or stream that may contain runs. Nothing is opened until `runs` is iterated."""

    def __init__(self, path: Path | None, *, named: bool = True, expected: bool = True) -> None:
        """Refer to the log at `path`, or to standard input if that is None.

        `named` means that the user gave this file itself, not its folder. `expected` makes it an error if the file
        turns out not to be a log.
        """
        self.path = path
        self.name = "standard input" if path is None else well_formed(str(path))
        self.part = ""
        """A label for the subset of the file's runs that `runs` yields. Empty if it yields all of them."""
        self._named = named
        self._expected = expected

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def stamp(self) -> str | None:
        """Return a hash of the files' sizes and modification times, or None if changes cannot be detected that way."""
        try:
            stats = [file.stat() for file in self._files()]
        except OSError:
            return None
        if not stats or not all(stat.S_ISREG(each.st_mode) for each in stats):
            return None
        return digest(READERS_VERSION, *((each.st_size, each.st_mtime_ns) for each in stats if each.st_size))

    def runs(self, warn: Warn, incremental: IncrementalReader | None = None) -> Iterator[Run]:
        """Yield each run as soon as it ends. Raises LogError when the log, or the rest of it, cannot be read.

        With `incremental`, runs that have not changed since the last reading may be left out.
        """
        origin = LogOrigin(self.path)
        warnings = _WarningBuffer(warn)
        changed = None
        if incremental and self.path:
            changed = incremental.read_changes(self.path, self._recognise, warnings.add)
        if changed is not None:
            warnings.flush()
            yield from changed
            return
        try:
            for run in self._read(origin, warnings.add, incremental):
                warnings.flush()
                yield run
        except OSError as error:
            if self._expected or origin.recognised:
                raise LogError(cause_of(error)) from error
        except LogError:
            if self._expected or origin.recognised:
                raise
        if origin.recognised:
            warnings.flush()
        elif self._expected and (self._named or not origin.holds_results):
            raise LogError(("" if origin.is_prose else warnings.cause) or "not a log of any known format")

    def _files(self) -> Iterable[Path]:
        """Return the files that the log's content depends on."""
        if self.path is None:
            return []
        if self.path.suffix in (".db", ".sqlite") and (journal := Path(f"{self.path}-wal")).exists():
            return [self.path, journal]
        return [self.path]

    def _read(self, origin: LogOrigin, warn: Warn, incremental: IncrementalReader | None) -> Iterator[Run]:
        """Detect the kind of file from its first bytes, and yield its runs."""
        # Imported late, because a log that has not changed is never read.
        from hardwon.traces.formats import aider, opencode_database

        with self._open() as file:
            text = open_text(file, warn)
            head = text.peek(HEAD_BYTES)[:HEAD_BYTES]
            if head.startswith(_SQLITE) and self.path:
                yield from self._recognise(opencode_database.sessions(self.path, warn), origin, warn)
            elif _ARCHIVE.match(head):
                raise LogError("it is an archive; unpack it first, and name the folder")
            elif aider.recognises(head, origin):
                yield from aider.read(lines(text), origin)
            elif not head.strip() and len(head) < HEAD_BYTES:
                warn("the file is empty")
            elif incremental and head.startswith(b"{"):
                yield from incremental.read_whole(text, self._recognise, origin, warn)
            elif head.lstrip().startswith((b"{", b"[")):
                yield from self._recognise(documents(text, warn), origin, warn)
            elif self._expected and b"\0" not in (head.strip(b"\0") or head):
                # A log may begin with a banner, or in the middle of a line.
                yield from self._recognise(documents(text, warn), origin, warn)
                origin.is_prose = b'":' not in head

    def _open(self) -> AbstractContextManager[IO[bytes]]:
        return nullcontext(sys.stdin.buffer) if self.path is None else self.path.open("rb")

    @staticmethod
    def _recognise(records: Iterable[Any], origin: LogOrigin, warn: Warn) -> Iterator[Run]:
        """Yield the runs in JSON documents, using whichever format recognises them."""
        from hardwon.traces.formats import read_documents

        errors: list[LogError] = []

        def until_error() -> Iterator[Any]:
            try:
                yield from records
            except LogError as error:
                errors.append(error)

        # If an input limit is exceeded, yield the unfinished run as at the end of a file, and only then raise.
        yield from read_documents(until_error(), origin, warn)
        if errors:
            raise errors[0]


class _WarningBuffer:
    """A buffer for warnings about damaged records.

    They are reported once the file is known to be a log. If it never is, one of them explains why it was skipped.
    """

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._pending: list[str] = []
        self._count = 0

    @property
    def cause(self) -> str:
        """The warning that best explains why the file could not be read."""
        # Prefer a warning about the compression, since that also breaks the JSON inside.
        return min(self._pending, key=lambda cause: not cause.startswith("damaged"), default="")

    def add(self, message: str) -> None:
        self._count += 1
        if self._count <= _MAX_WARNINGS:
            self._pending.append(well_formed(message))
        elif self._count == _MAX_WARNINGS + 1:
            self._pending.append("more records are damaged")

    def flush(self) -> None:
        while self._pending:
            self._warn(self._pending.pop(0))
