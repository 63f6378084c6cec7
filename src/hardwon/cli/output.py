"""Terminal input and output. Results go to standard output; progress and warnings go to standard error."""

import io
import logging
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
import typer

from hardwon.core.errors import RefusedError, UsageError
from hardwon.core.input_limits import PAYLOAD_BYTES, in_megabytes
from hardwon.core.progress import Progress
from hardwon.core.text_encoding import decode_prose
from hardwon.signals.text_cleaning import HIGH_CONTROLS, printable

# The interval between progress lines when there is no terminal to draw a bar on.
_PROGRESS_SECONDS = 2
# JSON must escape only the controls below the space, but terminals obey these too.
_UNESCAPED_CONTROLS = re.compile(f"[{HIGH_CONTROLS}]")


class _WarningHandler(logging.Handler):
    """A logging handler that prints each message as a warning."""

    def emit(self, record: logging.LogRecord) -> None:
        warn(f"Warning: {record.getMessage()}")


def set_up() -> None:
    """Print the library's log messages as warnings, and write all output as UTF-8."""
    logging.getLogger("hardwon").addHandler(_WarningHandler())
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Agents and scripts read UTF-8, whatever the locale says.
            stream.reconfigure(encoding="utf-8", errors="replace")


def stop_log_propagation() -> None:
    """Keep warnings from the root logger, to which the MCP SDK adds a handler that would print them again."""
    logging.getLogger("hardwon").propagate = False


def say(text: str = "") -> None:
    """Print a line on standard output, made safe for a terminal."""
    print(printable(text))


def warn(text: str) -> None:
    """Print a line on standard error, made safe for a terminal."""
    print(printable(text), file=sys.stderr)


def read_stdin() -> str:
    """Read standard input as text. Raises UsageError if it is too large."""
    data = sys.stdin.buffer.read(PAYLOAD_BYTES + 1)
    if len(data) > PAYLOAD_BYTES:
        raise UsageError(f"Standard input is larger than {in_megabytes(PAYLOAD_BYTES)}.")
    return decode_prose(data, "replace")


def confirm(question: str) -> bool:
    """Ask a yes-or-no question. Without a terminal, return False."""
    return sys.stdin.isatty() and typer.confirm(printable(question), err=True)


def confirm_if_interactive(question: str, *, yes: bool) -> None:
    """Ask for confirmation on a terminal, and raise RefusedError on a no. A script goes ahead unasked."""
    if not yes and sys.stdin.isatty() and not confirm(question):
        raise RefusedError("Nothing was changed.")


def say_json(value: Any) -> None:
    """Print a value as indented JSON, with all control characters escaped."""
    text = msgspec.json.format(msgspec.json.encode(value).decode(), indent=2)
    print(_UNESCAPED_CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text))


def say_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    """Print rows in aligned columns. The last column is not padded."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        padded = (cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=False))
        say(indent + "  ".join((*padded, last)).rstrip())


def _width(cell: str) -> int:
    """Return the number of terminal columns that a cell takes. A Chinese character takes two."""
    if cell.isascii():
        return len(cell)
    from rich.cells import cell_len

    return cell_len(cell)


@contextmanager
def progress_display() -> Iterator[Progress]:
    """Yield a progress callback that draws a bar on a terminal, and prints occasional lines otherwise."""
    if not sys.stderr.isatty():
        yield _ProgressLines()
        return
    from rich import progress
    from rich.console import Console

    label = progress.TextColumn("{task.description}", markup=False)
    columns = label, progress.BarColumn(), progress.MofNCompleteColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Finding logs", total=None)
        yield lambda stage, done, total: bar.update(task, description=printable(stage), completed=done, total=total)


class _ProgressLines:
    """A progress callback for output that is not a terminal."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() - self._last >= _PROGRESS_SECONDS:
            self._last = time.monotonic()
            warn(f"{stage}: {done} of {total}")
