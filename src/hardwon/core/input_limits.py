"""Limits on the size of input. Each is far above real use, and docs/logs.md lists them all."""

from typing import Any

MEGABYTE = 1 << 20

RECORD_BYTES = 256 * MEGABYTE
"""The largest JSON document or line, which is parsed whole. A line with a pasted PDF has tens of megabytes."""
RECORD_VALUES = 20_000_000
"""The most commas and opening brackets in one record. Parsed, an empty list takes twenty times its size."""
PAYLOAD_BYTES = 64 * MEGABYTE
"""The most that a hook or a command reads from standard input, other than a log.

After an edit, a hook receives the whole file.
"""
DOCUMENT_BYTES = 1_000_000
"""The largest rules file, skill or issue. Agents themselves load some tens of kilobytes."""
NESTING = 64
"""The deepest nesting of a call's arguments, which are walked recursively. Real ones have under ten levels."""
EXPANSION = 1000
"""The highest compression ratio. Logs reach 5 to 50, and request logs under zstd some hundreds."""
FREE_EXPANSION_BYTES = 128 * MEGABYTE
"""This much may be decompressed whatever the ratio."""
LINES_WITHOUT_RECORD = 50_000
"""The most consecutive lines without a record, and the most records before the first of a known format."""
RUN_STEPS = 5000
RUN_CHARACTERS = 20_000_000
"""A run is held in memory while it is read and learned, so one with more steps or text is split."""

_TOO_DEEP = "[nested too deeply]"


def in_megabytes(size: int) -> str:
    return f"{size // MEGABYTE:,} MB"


def limit_depth(value: Any, levels: int = NESTING) -> Any:
    """Return a copy of a JSON value in which everything deeper than `levels` is replaced by a marker."""
    if isinstance(value, dict):
        return {name: limit_depth(member, levels - 1) for name, member in value.items()} if levels else _TOO_DEEP
    if isinstance(value, list | tuple):
        return [limit_depth(member, levels - 1) for member in value] if levels else _TOO_DEEP
    return value
