"""Parse agents' logs into runs.

`find_logs` walks the given paths without parsing anything. A `Log` decodes its bytes into text (`decompression`),
splits that into JSON records (`json_stream`), and passes them to the format that recognises them (`formats`). The
format's reader reports each message and call to a `RunBuilder`, which pairs calls with their results and splits the
conversation into runs (`run_draft`). `Grades` finds the results that a benchmark harness wrote beside a log.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hardwon.traces.benchmark_grades import Grades
    from hardwon.traces.log_discovery import Skipped, find_logs
    from hardwon.traces.log_file import Log

__all__ = ["Grades", "Log", "Skipped", "find_logs"]

# These are imported on first use, so that the hook can parse a request without loading the log readers.
_MODULES = {"Grades": "benchmark_grades", "Log": "log_file", "Skipped": "log_discovery", "find_logs": "log_discovery"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
