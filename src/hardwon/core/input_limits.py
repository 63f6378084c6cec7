"""How much input hardwon takes. Each limit lies far above real use, and docs/logs.md states them all."""

from typing import Any

MEGABYTE = 1 << 20

RECORD_BYTES = 256 * MEGABYTE
"""One JSON document or one line, which is parsed whole. A line with a pasted PDF has some tens of megabytes."""
RECORD_VALUES = 20_000_000
"""The commas and opening brackets in one record. Parsed, an empty list takes twenty times its room in the file."""
PAYLOAD_BYTES = 64 * MEGABYTE
"""What a hook or a command takes on standard input, other than a log. After an edit, a hook gets the whole file."""
DOCUMENT_BYTES = 1_000_000
"""A rules file, a skill or an issue. Agents themselves load some tens of kilobytes."""
NESTING = 64
"""Levels in a call's arguments. What walks them later recurses, and real ones have under ten."""
EXPANSION = 1000
"""Unpacked bytes for each compressed one. Logs reach 5 to 50, and request logs under zstd some hundreds."""
FREE_EXPANSION_BYTES = 128 * MEGABYTE
"""So much may be unpacked at any ratio."""
BARREN_LINES = 50_000
"""Lines in a row that hold no record, and records before the first of a known format."""
RUN_STEPS = 5000
RUN_CHARACTERS = 20_000_000
"""A run is held whole while it is read and learned. One with more steps or text goes on as another run."""

_TOO_DEEP = "[nested too deeply]"


def in_megabytes(size: int) -> str:
    return f"{size // MEGABYTE:,} MB"


def limit_depth(value: Any, levels: int = NESTING) -> Any:
    """A JSON value without what lies deeper than `levels`."""
    if isinstance(value, dict):
        return {name: limit_depth(member, levels - 1) for name, member in value.items()} if levels else _TOO_DEEP
    if isinstance(value, list | tuple):
        return [limit_depth(member, levels - 1) for member in value] if levels else _TOO_DEEP
    return value
