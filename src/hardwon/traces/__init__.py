"""Agents' logs, read as runs.

`find_logs` walks the paths and parses nothing. A `Log` turns its bytes into text (`unpacking`) and that
into records (`decoding`), which go to the format that recognises them (`formats`). Each format retells its
records to a `Conversation`, which pairs calls with results and cuts the whole into runs (`draft`).
`Grades` finds what a harness wrote beside a log.
"""

from hardwon.traces.finding import Skipped, find_logs
from hardwon.traces.grades import Grades
from hardwon.traces.log import Log

__all__ = ["Grades", "Log", "Skipped", "find_logs"]
