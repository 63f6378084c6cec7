"""The log formats, one module each, and the detection of which format a record is in."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, Protocol

from hardwon.core import input_limits
from hardwon.core.errors import LogError
from hardwon.core.run import Run
from hardwon.traces.decompression import Warn
from hardwon.traces.formats import (
    atif,
    bare_messages,
    claude_code,
    codex,
    copilot_cli,
    cursor,
    gemini_cli,
    hook_journal,
    langchain,
    mini_swe_agent,
    openai_chat,
    openai_responses,
    opencode,
    openhands,
    opentelemetry,
    pi,
    pydantic_ai,
    swe_agent,
)
from hardwon.traces.json_fields import Fields
from hardwon.traces.log_origin import LogOrigin
from hardwon.traces.run_draft import number_duplicates


class LogFormat(Protocol):
    """A module that reads one kind of JSON log."""

    def recognises(self, record: Fields) -> bool:
        """Return whether this record identifies the log as being in this format."""

    def read(self, records: Iterator[Fields], origin: LogOrigin) -> Iterator[Run]:
        """Yield the runs in the records. The first record is a recognised one; the others may be anything."""


# The first format that recognises a record wins, so specific formats come before plain messages.
FORMATS: tuple[LogFormat, ...] = (
    claude_code,
    codex,
    gemini_cli,
    mini_swe_agent,
    atif,
    swe_agent,
    openhands,
    opencode,
    copilot_cli,
    pi,
    cursor,
    hook_journal,
    opentelemetry,
    langchain,
    pydantic_ai,
    openai_responses,
    openai_chat,
)

_MAX_ARRAY_DEPTH = 3


def read_documents(documents: Iterable[Any], origin: LogOrigin, warn: Warn) -> Iterator[Run]:
    """Yield the runs in a log's JSON documents. An array is read as a log of its own."""
    return number_duplicates(_read(documents, origin, warn, depth=0))


def _read(documents: Iterable[Any], origin: LogOrigin, warn: Warn, depth: int) -> Iterator[Run]:
    for is_array, group in groupby(_containers(documents, origin, warn), lambda item: isinstance(item, list)):
        if not is_array:
            for chosen, records in groupby(map(Fields, group), _FormatDetector(origin)):
                yield from chosen.read(records, origin) if chosen else ()
        elif depth < _MAX_ARRAY_DEPTH:
            for array in group:
                yield from _read(array, origin, warn, depth + 1)


def _containers(documents: Iterable[Any], origin: LogOrigin, warn: Warn) -> Iterator[Any]:
    """Yield the documents that are objects, or arrays that may contain records."""
    for number, document in enumerate(documents, 1):
        if isinstance(document, dict) or (isinstance(document, list) and _may_hold_records(document)):
            yield document
        elif origin.recognised:
            warn(f"record {number} is not an object")


def _may_hold_records(array: list[Any]) -> bool:
    return any(isinstance(item, dict | list) for item in array)


class _FormatDetector:
    """Picks the format of each record.

    It keeps the current format until a record is clearly in another, as when several logs are piped in together.
    """

    def __init__(self, origin: LogOrigin) -> None:
        self._origin = origin
        self._current: LogFormat | None = None
        self._unrecognised = 0

    def __call__(self, record: Fields) -> LogFormat | None:
        if not (self._current and self._current.recognises(record)):
            self._current = next((each for each in FORMATS if each.recognises(record)), self._current)
        # Other formats embed bare messages, so a bare message never switches the format.
        if self._current is None and bare_messages.recognises(record):
            self._current = bare_messages
        if self._current:
            self._origin.recognised = True
        elif record.has("resolved_ids") or record.has("model_patch") or record.has("verifier_result"):
            self._origin.holds_results = True
        else:
            self._unrecognised += 1
            if self._unrecognised > input_limits.LINES_WITHOUT_RECORD:
                raise LogError(
                    f"not a log of any known format, by its first {input_limits.LINES_WITHOUT_RECORD:,} records"
                )
        return self._current
