"""Agents' logs, read as runs.

`find_logs` walks the paths and parses nothing. A `Log` turns its bytes into text (`decompression`) and that
into records (`json_stream`), which go to the format that recognises them (`formats`). Each format retells its
records to a `RunBuilder`, which pairs calls with results and cuts the whole into runs (`run_draft`).
`Grades` finds what a harness wrote beside a log.
"""

from hardwon.traces.benchmark_grades import Grades
from hardwon.traces.log_discovery import Skipped, find_logs
from hardwon.traces.log_file import Log

__all__ = ["Grades", "Log", "Skipped", "find_logs"]
