"""The rows of recall: against mem0, from a cold process, and in stores ten and a hundred times as large."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple
from uuid import uuid4

from rows import Row
from stores import Stores

from hardwon import Memory, Settings
from hardwon.store import FILE_NAME

PEER = Path(__file__).with_name("peer.py")
WARM_UP = 5
COLD_ROUNDS = 11
# The two sides take turns by so many queries, so that a slow minute of the machine slows both.
TURN = 20


class Timing(NamedTuple):
    seconds: float
    is_answered: bool


class Peer:
    """mem0, with the content of each of a store's records as a memory."""

    def __init__(self, python: Path, stores: Stores, home: Path) -> None:
        def fill(own: Path) -> None:
            with stores.open(home) as memory:
                texts = [record.content for record in memory.records.list()]
            if (stored := self._call(own, "add", texts)) != [len(texts)]:
                sys.exit(f"mem0 stored {stored} of {len(texts)} texts.")

        self._python = python
        self._home = stores.built(f"mem0-{home.name.partition('-')[0]}", fill)

    def cold(self, query: str) -> Timing:
        start = time.perf_counter()
        [(_, found)] = self._call(self._home, "search", [query])
        return Timing(time.perf_counter() - start, bool(found))

    def __enter__(self) -> Callable[[str], Timing]:
        """A warm search, which the peer times itself."""
        self._process = process = self._start(self._home, "search")

        def search(query: str) -> Timing:
            print(json.dumps(query), file=process.stdin, flush=True)
            seconds, found = json.loads(process.stdout.readline())
            return Timing(seconds, bool(found))

        return search

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def _call(self, home: Path, action: str, texts: Sequence[str]) -> list:
        process = self._start(home, action)
        output, _ = process.communicate("".join(json.dumps(text) + "\n" for text in texts))
        if process.returncode:
            sys.exit(f"mem0 failed to {action}.")
        return [json.loads(line) for line in output.splitlines()]

    def _start(self, home: Path, action: str) -> subprocess.Popen:
        own = {"HOME": str(home), "MEM0_DIR": str(home), "MEM0_TELEMETRY": "False"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen([self._python, PEER, action], env=os.environ | own, **pipes)


def warm(stores: Stores, home: Path, python: Path, label: str) -> Iterator[Row]:
    workload = stores.workload
    with Peer(python, stores, home) as search, _unused(stores, home) as memory:
        for queries, kind, target in ((workload.titles, "one line", 10), (workload.issues, "issue texts", 4)):
            own, theirs = _side_by_side(queries, _recall(memory), search)
            yield _faster(f"Warm recall, {stores.records:,} {label}, {kind}", own, theirs, target)


def cold(stores: Stores, python: Path) -> Iterator[Row]:
    """Whole processes: the hook on a user's request, and a program that opens mem0 and searches once."""
    home = stores.mixed()
    peer = Peer(python, stores, home)
    with _unused(stores, home) as memory:
        usual = set(memory.recall(budget=10**6).text.splitlines())

    def hook(query: str) -> Timing:
        fields = {"hook_event_name": "UserPromptSubmit", "session_id": str(uuid4()), "cwd": str(stores.checkout)}
        command = [Path(sys.executable).with_name("hardwon"), "hook", "--home", home]
        start = time.perf_counter()
        output = subprocess.check_output(command, input=json.dumps({**fields, "prompt": query}), text=True)
        seconds = time.perf_counter() - start
        if any((home / "hook-faults").glob("*")):
            sys.exit(f"The hook met a fault; see {home / 'hook-faults'}.")
        told = json.loads(output)["hookSpecificOutput"]["additionalContext"].splitlines() if output else []
        return Timing(seconds, any(line.startswith("- ") and line not in usual for line in told))

    own, theirs = _side_by_side(stores.workload.issues[: COLD_ROUNDS + 1], hook, peer.cold, warm_up=1, turn=1)
    yield _faster("Recall from a cold process, issue texts", own, theirs, 5)


def larger(stores: Stores, home: Path, label: str, target: float) -> Iterator[Row]:
    workload = stores.workload
    with _unused(stores, stores.mixed()) as small, _unused(stores, home) as large:
        for queries, kind in ((workload.titles, "one line"), (workload.issues, "issue texts")):
            own, usual = _side_by_side(queries, _recall(large), _recall(small))
            detail = f"{_told(own)}; at {stores.records:,}, {_told(usual)}"
            yield Row(f"Warm recall, {label}, {kind}", _median(own) / _median(usual), target, detail=detail)


def remembering(stores: Stores) -> Iterator[Row]:
    """From the building of the store of notes."""
    times = [float(seconds) for seconds in (stores.notes() / "seconds").read_text().split()]
    tenth = len(times) // 10
    early, late = median(times[tenth : 2 * tenth]), median(times[-tenth:])
    detail = f"{late * 1000:.1f} ms; {early * 1000:.1f} ms"
    yield Row("`remember`, the last tenth of notes to the second", late / early, 2, detail=detail)


def _unused(stores: Stores, home: Path) -> Memory:
    """Recall writes when a record was not used in the last hour, so an earlier run must not spare it that."""
    with closing(sqlite3.connect(home / FILE_NAME)) as db, db:
        db.execute("UPDATE records SET last_accessed = NULL WHERE last_accessed IS NOT NULL")
    return stores.open(home, Settings())


def _recall(memory: Memory) -> Callable[[str], Timing]:
    """Every task is told the project's commands and standing notes, so only more than that counts as an answer."""
    usual = {item.id for item in memory.recall(budget=10**6).items}

    def recall(query: str) -> Timing:
        start = time.perf_counter()
        briefing = memory.recall(query)
        return Timing(time.perf_counter() - start, any(item.id not in usual for item in briefing.items))

    return recall


def _side_by_side(
    queries: Sequence[str], *sides: Callable[[str], Timing], warm_up: int = WARM_UP, turn: int = TURN
) -> list[list[Timing]]:
    """Each side is asked each query once. The first few warm it up, and do not count."""
    timings: list[list[Timing]] = [[] for _ in sides]
    for start in range(0, len(queries), turn):
        for side, own in zip(sides, timings, strict=True):
            own += map(side, queries[start : start + turn])
    return [own[warm_up:] for own in timings]


def _faster(measure: str, own: Sequence[Timing], theirs: Sequence[Timing], target: float) -> Row:
    detail = f"{_told(own)}; mem0 {_told(theirs)}"
    return Row(measure, _median(theirs) / _median(own), target, detail=detail, is_floor=True)


def _median(timings: Sequence[Timing]) -> float:
    return median(timing.seconds for timing in timings)


def _told(timings: Sequence[Timing]) -> str:
    answered = sum(timing.is_answered for timing in timings)
    return f"{_median(timings) * 1000:.1f} ms, answered {answered} of {len(timings)}"
