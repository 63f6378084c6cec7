"""Studying chapters on the other cores, in processes that run this module.

`multiprocessing` would fork a program that may have threads, or import its `__main__` again. These processes know
only their two pipes, so they end when their parent does, however it ends. Whatever they leave undone, for any
reason, the parent does itself.
"""

import gc
import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from hardwon.flows.learning.chapters import Chapter, Study, portions

logger = logging.getLogger("hardwon")
# The parent, which reads and stores, cannot keep more of them busy.
_MOST_PROCESSES = 2
# A tenth of a second of work: long beside its handing over, and short enough to wait for.
_PORTION_SIZE = 300
# Studying makes many objects and hardly any cycles.
_OBJECTS_PER_COLLECTION = 100_000
# Python's own start-up may print something first.
_READY = b"hardwon is ready\n"


class Order(NamedTuple):
    chapters: Sequence[Chapter]
    studies: Future[list[Study] | None]


class Processes:
    def __init__(self, processes: "Sequence[_Process]") -> None:
        self._processes = processes
        self._threads = ThreadPoolExecutor(len(processes), "hardwon")
        self._idle: SimpleQueue[_Process] = SimpleQueue()
        for process in processes:
            self._idle.put(process)

    @classmethod
    def start(cls) -> "Processes | None":
        """None where there is no core to spare, or no Python to start."""
        # In a frozen program or a web server, `sys.executable` may be that program.
        is_python = Path(sys.executable or "").name.lower().startswith("python") and not hasattr(sys, "frozen")
        processes = []
        try:
            for _ in range(min(_cores() - 1, _MOST_PROCESSES) if is_python else 0):
                processes.append(_Process())
        except OSError as error:
            logger.info("Cannot start a process to learn with: %s.", error)
        return cls(processes) if processes else None

    def order(self, chapters: Sequence[Chapter]) -> list[Order]:
        sized = ((chapter, chapter.size) for chapter in chapters)
        return [Order(some, self._threads.submit(self._study, some)) for some in portions(sized, _PORTION_SIZE)]

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            process.close()

    def _study(self, chapters: Sequence[Chapter]) -> list[Study] | None:
        process = self._idle.get()
        try:
            return process.study(chapters)
        finally:
            self._idle.put(process)


def collect(orders: Sequence[Order]) -> None:
    """Gives each chapter its study. Rather than wait, it works towards the processes from the other end."""
    for chapters, future in reversed(orders):
        studies = None if future.cancel() else future.result()
        for number, chapter in enumerate(chapters):
            chapter.known = studies[number] if studies else chapter.study()


class _Process:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # What goes wrong there goes wrong again in the parent, which can explain it.
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._orders, self._answers = self._process.stdin, self._process.stdout
        self._is_ready = False

    def study(self, chapters: Sequence[Chapter]) -> list[Study] | None:
        """None if the process has ended."""
        try:
            self._is_ready = self._is_ready or any(line.endswith(_READY) for line in self._answers)
            self._orders.write(pickle.dumps([chapter.runs for chapter in chapters]))
            self._orders.flush()
            studies: list[Study] = pickle.load(self._answers)
        except (OSError, EOFError, pickle.UnpicklingError, RecursionError) as error:
            logger.info("Another process could not help to learn: %r.", error)
            return None
        return studies

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError):  # An order may be left in the buffer.
            self._orders.close()
        self._answers.close()
        self._process.wait()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve() -> None:
    orders, answers, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    answers.write(_READY)
    answers.flush()
    with suppress(EOFError):  # The parent has ended.
        while True:
            answers.write(pickle.dumps([Chapter(runs).study() for runs in pickle.load(orders)]))
            answers.flush()


if __name__ == "__main__":
    _serve()
