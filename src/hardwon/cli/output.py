"""Results go to standard output; progress and warnings go to standard error."""

import io
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
import typer

from hardwon import Memory
from hardwon.flows.ingest import Progress
from hardwon.signals.text import printable

# Where there is no terminal to redraw, progress is a line this often.
_PROGRESS_SECONDS = 2


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(f"Warning: {record.getMessage()}")


def set_up() -> None:
    logging.getLogger("hardwon").addHandler(_Warnings())
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Agents and scripts read UTF-8, whatever the locale says.
            stream.reconfigure(encoding="utf-8", errors="replace")


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def confirm(question: str) -> bool:
    """Without a terminal there is nobody to ask, and the answer is no."""
    return sys.stdin.isatty() and typer.confirm(question, err=True)


def say_json(value: Any) -> None:
    print(msgspec.json.format(msgspec.json.encode(value).decode(), indent=2))


def say_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    """The last column is left as long as it is."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        say(indent + "  ".join((*map(str.ljust, cells, widths), last)).rstrip())


def hint_at_projects(memory: Memory) -> None:
    """An empty answer is often a wrong project."""
    known = memory.runs.projects()
    if memory.project not in known and not memory.records.list(limit=1):
        name = memory.project.rsplit("/", 1)[-1].lower()
        alike = [project for project in known if name in project.lower()]
        advice = "`hardwon projects` lists those that have some." if known else "Start with `hardwon learn PATH`."
        warn(f"The project {memory.project} has no runs. {f'Did you mean {alike[0]}?' if alike else advice}")


@contextmanager
def progress_display() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _ProgressLines()
        return
    from rich import progress
    from rich.console import Console

    columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.MofNCompleteColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Finding logs", total=None)
        yield lambda stage, done, total: bar.update(task, description=stage, completed=done, total=total)


class _ProgressLines:
    def __init__(self) -> None:
        self._last = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() - self._last >= _PROGRESS_SECONDS:
            self._last = time.monotonic()
            warn(f"{stage}: {done} of {total}")
