"""Extract chunks on other cores, in subprocesses that run this module.

`multiprocessing` is not used, because it would fork a program that may have threads, or import its `__main__` again.
The subprocesses communicate only through their stdin and stdout, so they exit when the parent does, however it ends.
The parent does any work that they fail to do.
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

from hardwon.flows.learning.conversation_chunks import Chunk, Extraction, group_by_size

logger = logging.getLogger("hardwon")
# The parent, which reads and stores the runs, cannot keep more subprocesses busy.
_MAX_PROCESSES = 2
# About a tenth of a second of work: much more than the cost of sending it, but short enough to wait for.
_JOB_SIZE = 300
# Extraction creates many objects and hardly any cycles, so collect garbage rarely.
_OBJECTS_PER_COLLECTION = 100_000
# Marks the start of a subprocess's results, since Python's start-up may print something first.
_READY = b"hardwon is ready\n"


class ExtractionJob(NamedTuple):
    """Some chunks that were submitted to the pool, and their future extractions, which are None on failure."""

    chunks: Sequence[Chunk]
    extractions: Future[list[Extraction] | None]


class ExtractionPool:
    """A pool of subprocesses that extract chunks, each driven by a thread."""

    def __init__(self, processes: "Sequence[_Process]") -> None:
        self._processes = processes
        self._threads = ThreadPoolExecutor(len(processes), "hardwon")
        self._idle: SimpleQueue[_Process] = SimpleQueue()
        for process in processes:
            self._idle.put(process)

    @classmethod
    def start(cls) -> "ExtractionPool | None":
        """Start a pool. Return None if there is no spare core, or no Python interpreter to start."""
        # In a frozen program or a web server, `sys.executable` may be that program.
        is_python = Path(sys.executable or "").name.lower().startswith("python") and not hasattr(sys, "frozen")
        processes = []
        try:
            for _ in range(min(_cores() - 1, _MAX_PROCESSES) if is_python else 0):
                processes.append(_Process())
        except OSError as error:
            logger.info("Cannot start a process to learn with: %s.", error)
        return cls(processes) if processes else None

    def submit(self, chunks: Sequence[Chunk]) -> list[ExtractionJob]:
        """Split chunks into jobs and queue them. Pass the jobs to `collect` for the results."""
        sized = ((chunk, chunk.size) for chunk in chunks)
        return [
            ExtractionJob(group, self._threads.submit(self._extract, group))
            for group in group_by_size(sized, _JOB_SIZE)
        ]

    def close(self) -> None:
        """Kill the subprocesses and cancel the remaining jobs."""
        for process in self._processes:
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes:
            process.close()

    def _extract(self, chunks: Sequence[Chunk]) -> list[Extraction] | None:
        process = self._idle.get()
        try:
            return process.extract(chunks)
        finally:
            self._idle.put(process)


def collect(jobs: Sequence[ExtractionJob]) -> None:
    """Set each chunk's extraction from its job.

    Instead of waiting, this process works through the jobs from the end, and takes over those that have not started.
    """
    for chunks, future in reversed(jobs):
        extractions = None if future.cancel() else future.result()
        for number, chunk in enumerate(chunks):
            chunk.extraction = extractions[number] if extractions else chunk.extract()


class _Process:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # An error in the subprocess recurs when the parent does the work, and is reported then.
            stderr=subprocess.DEVNULL,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._responses = self._process.stdin, self._process.stdout
        self._is_ready = False

    def extract(self, chunks: Sequence[Chunk]) -> list[Extraction] | None:
        """Send chunks to the subprocess and return their extractions, or None if it has failed."""
        try:
            self._is_ready = self._is_ready or any(line.endswith(_READY) for line in self._responses)
            self._requests.write(pickle.dumps([chunk.runs for chunk in chunks]))
            self._requests.flush()
            extractions: list[Extraction] = pickle.load(self._responses)
        except (OSError, EOFError, pickle.UnpicklingError, RecursionError) as error:
            logger.info("Another process could not help to learn: %r.", error)
            return None
        return extractions

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError):  # A request may be left in the buffer.
            self._requests.close()
        self._responses.close()
        self._process.wait()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve() -> None:
    """Run in a subprocess: read runs from stdin and write their extractions to stdout, until stdin closes."""
    requests, responses, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    responses.write(_READY)
    responses.flush()
    with suppress(EOFError):  # The parent has ended.
        while True:
            responses.write(pickle.dumps([Chunk(runs).extract() for runs in pickle.load(requests)]))
            responses.flush()


if __name__ == "__main__":
    _serve()
