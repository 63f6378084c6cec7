"""Extracting chunks on the other cores, in processes that run this module.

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

from hardwon.flows.learning.conversation_chunks import Chunk, Extraction, portions

logger = logging.getLogger("hardwon")
# The parent, which reads and stores, cannot keep more of them busy.
_MOST_PROCESSES = 2
# A tenth of a second of work: long beside its handing over, and short enough to wait for.
_PORTION_SIZE = 300
# Extracting makes many objects and hardly any cycles.
_OBJECTS_PER_COLLECTION = 100_000
# Python's own start-up may print something first.
_READY = b"hardwon is ready\n"


class ExtractionJob(NamedTuple):
    chunks: Sequence[Chunk]
    extractions: Future[list[Extraction] | None]


class ExtractionPool:
    def __init__(self, processes: "Sequence[_Process]") -> None:
        self._processes = processes
        self._threads = ThreadPoolExecutor(len(processes), "hardwon")
        self._idle: SimpleQueue[_Process] = SimpleQueue()
        for process in processes:
            self._idle.put(process)

    @classmethod
    def start(cls) -> "ExtractionPool | None":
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

    def order(self, chunks: Sequence[Chunk]) -> list[ExtractionJob]:
        sized = ((chunk, chunk.size) for chunk in chunks)
        return [ExtractionJob(some, self._threads.submit(self._study, some)) for some in portions(sized, _PORTION_SIZE)]

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            process.close()

    def _study(self, chunks: Sequence[Chunk]) -> list[Extraction] | None:
        process = self._idle.get()
        try:
            return process.extraction(chunks)
        finally:
            self._idle.put(process)


def collect(orders: Sequence[ExtractionJob]) -> None:
    """Gives each chunk its extraction. Rather than wait, it works towards the processes from the other end."""
    for chunks, future in reversed(orders):
        extractions = None if future.cancel() else future.result()
        for number, chunk in enumerate(chunks):
            chunk.known = extractions[number] if extractions else chunk.extract()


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

    def extraction(self, chunks: Sequence[Chunk]) -> list[Extraction] | None:
        """None if the process has ended."""
        try:
            self._is_ready = self._is_ready or any(line.endswith(_READY) for line in self._answers)
            self._orders.write(pickle.dumps([chunk.runs for chunk in chunks]))
            self._orders.flush()
            extractions: list[Extraction] = pickle.load(self._answers)
        except (OSError, EOFError, pickle.UnpicklingError, RecursionError) as error:
            logger.info("Another process could not help to learn: %r.", error)
            return None
        return extractions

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
            answers.write(pickle.dumps([Chunk(runs).extract() for runs in pickle.load(orders)]))
            answers.flush()


if __name__ == "__main__":
    _serve()
