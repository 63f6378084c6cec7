"""One log: a file or standard input."""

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
# How zip, 7z, xz, bzip2 and tar begin.
_ARCHIVE = re.compile(rb"PK\x03\x04|7z\xbc\xaf|\xfd7zXZ|BZh\d1AY|.{257}ustar(?:\0|  \0)", re.DOTALL)
# A file that is garbage from end to end should not bury the terminal.
_MOST_WARNINGS = 20
# Raise it when the readers get more or better runs from the same log, so that known logs are read again.
READERS_VERSION = 2


class Log:
    """Something that may hold runs. Nothing is opened until `runs` is iterated."""

    def __init__(self, path: Path | None, *, named: bool = True, expected: bool = True) -> None:
        """`named`: the user gave this very file. `expected`: it is an error if it proves to be no log."""
        self.path = path
        self.name = "standard input" if path is None else well_formed(str(path))
        self.part = ""
        """Names the selection, if `runs` gives only some of the file's."""
        self._named = named
        self._expected = expected

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    def stamp(self) -> str | None:
        """A value that changes when the content may have; None where that cannot be known."""
        try:
            stats = [file.stat() for file in self._files()]
        except OSError:
            return None
        if not stats or not all(stat.S_ISREG(each.st_mode) for each in stats):
            return None
        return digest(READERS_VERSION, *((each.st_size, each.st_mtime_ns) for each in stats if each.st_size))

    def runs(self, warn: Warn, incremental: IncrementalReader | None = None) -> Iterator[Run]:
        """The runs, each as soon as it ends. Raises LogError when the log, or the rest of it, cannot be read.

        With `incremental`, runs that have not changed since the last reading may be left out.
        """
        origin = LogOrigin(self.path)
        damage = _Damage(warn)
        changed = None
        if incremental and self.path:
            changed = incremental.read_changes(self.path, self._recognise, damage.note)
        if changed is not None:
            damage.tell()
            yield from changed
            return
        try:
            for run in self._read(origin, damage.note, incremental):
                damage.tell()
                yield run
        except OSError as error:
            if self._expected or origin.recognised:
                raise LogError(cause_of(error)) from error
        except LogError:
            if self._expected or origin.recognised:
                raise
        if origin.recognised:
            damage.tell()
        elif self._expected and (self._named or not origin.holds_results):
            raise LogError(("" if origin.is_prose else damage.cause) or "not a log of any known format")

    def _files(self) -> Iterable[Path]:
        if self.path is None:
            return []
        if self.path.suffix in (".db", ".sqlite") and (journal := Path(f"{self.path}-wal")).exists():
            return [self.path, journal]
        return [self.path]

    def _read(self, origin: LogOrigin, warn: Warn, incremental: IncrementalReader | None) -> Iterator[Run]:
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
    def _recognise(found: Iterable[Any], origin: LogOrigin, warn: Warn) -> Iterator[Run]:
        from hardwon.traces.formats import read_documents

        refusals: list[LogError] = []

        def until_refused() -> Iterator[Any]:
            try:
                yield from found
            except LogError as error:
                refusals.append(error)

        # The run that is open when a limit is passed is given, as at the end of a file.
        yield from read_documents(until_refused(), origin, warn)
        if refusals:
            raise refusals[0]


class _Damage:
    """Holds damage back until the file proves to be a log. If it never does, the damage is the reason."""

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._held: list[str] = []
        self._count = 0

    @property
    def cause(self) -> str:
        # Broken compression also breaks the JSON inside it.
        return min(self._held, key=lambda cause: not cause.startswith("damaged"), default="")

    def note(self, message: str) -> None:
        self._count += 1
        if self._count <= _MOST_WARNINGS:
            self._held.append(well_formed(message))
        elif self._count == _MOST_WARNINGS + 1:
            self._held.append("more records are damaged")

    def tell(self) -> None:
        while self._held:
            self._warn(self._held.pop(0))
