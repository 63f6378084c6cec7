"""Agents' logs, read as runs.

`find_logs` walks the paths and parses nothing. A `Log` turns its bytes into text (`decompression`) and that
into records (`json_stream`), which go to the format that recognises them (`formats`). Each format retells its
records to a `RunBuilder`, which pairs calls with results and cuts the whole into runs (`run_draft`).
`Grades` finds what a harness wrote beside a log.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hardwon.traces.benchmark_grades import Grades
    from hardwon.traces.log_discovery import Skipped, find_logs
    from hardwon.traces.log_file import Log

__all__ = ["Grades", "Log", "Skipped", "find_logs"]

# Each is imported on first use, so that the hook can read a request without the readers of logs.
_MODULES = {"Grades": "benchmark_grades", "Log": "log_file", "Skipped": "log_discovery", "find_logs": "log_discovery"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
