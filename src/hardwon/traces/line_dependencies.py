"""Track which lines of a log depend on earlier ones, so that `incremental_reading` knows what it may skip."""

from collections import deque
from typing import NamedTuple

from hardwon.core.hashing import digest

# How many turns an incremental reading parses again. The first is parsed without the lines before it, and the last
# shows whether that made a difference.
_TURNS_READ_AGAIN = 3


class Line(NamedTuple):
    """A line's byte offset and number."""

    offset: int
    number: int


class LineDependencies:
    """The dependencies between a log's lines, as reported by a format's reader.

    A format opts in to incremental reading by calling `pin`. It must then report every key that a line may share with
    an earlier one, such as a call's id. Keys are stored as hashes, and must be ids, never text.
    """

    def __init__(self, start: Line | None = None) -> None:
        """Track a reading that skips the lines before `start`, apart from the pinned ones."""
        self._start = start
        self.line = Line(0, 1)
        """The line that is being read."""
        self.is_new = True
        """Whether no earlier reading got to the end of the current line."""
        self.pins: list[int] = []
        """The offsets of the pinned lines."""
        self._turns = deque([start] if start else [], maxlen=_TURNS_READ_AGAIN)
        self.defined = bytearray()
        """The concatenated hashes of the keys that new lines define."""
        self._missing: set[bytes] = set()
        self._rewinds_past_start = False

    @property
    def next_start(self) -> Line | None:
        """Where the next reading can start. None if the format has not opted in, or there is nothing to skip."""
        return self._turns[0] if self.pins and len(self._turns) == _TURNS_READ_AGAIN else None

    def needs_skipped_lines(self, defined_earlier: bytes) -> bool:
        """Return whether a new line rewinds into the skipped lines, or uses a key that an earlier reading defined."""
        # Compared as 64-bit numbers, which takes one quick pass however many keys there are.
        missing = set(memoryview(b"".join(self._missing)).cast("Q"))
        return self._rewinds_past_start or not missing.isdisjoint(memoryview(defined_earlier).cast("Q"))

    def pin(self) -> None:
        """Mark this line to be parsed at every reading, because it affects all that follows, as a header does."""
        self.pins.append(self.line.offset)

    def begin_turn(self) -> None:
        """Mark this line as the start of a run of the main thread."""
        if not self._start or self.line > self._start:
            self._turns.append(self.line)

    def rewind_to(self, line: Line | None) -> None:
        """Report that this line retracts an earlier one. None stands for a line before any that was read."""
        if self.is_new and self._start and (line is None or line <= self._start):
            self._rewinds_past_start = True

    def define(self, *key: object) -> None:
        """Report a key that later lines may refer to."""
        if self.is_new:
            self.defined += bytes.fromhex(digest(*key))

    def miss(self, *key: object) -> None:
        """Report a key that the reader looked for and did not find. A skipped line may have defined it."""
        if self.is_new and self._start:
            self._missing.add(bytes.fromhex(digest(*key)))

    def introduce(self, *key: object) -> None:
        """Report a key that the reader takes to be new, which is wrong if a skipped line had it too."""
        self.miss(*key)
        self.define(*key)
