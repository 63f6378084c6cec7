"""Kills a busy process at seeded moments, and prints as JSON what each kill left and what a rerun made of it.

It is a program of its own so that it can fork: a fork starts in a millisecond, and has done its imports.
"""

import json
import os
import random
import signal
import sqlite3
import sys
import time
import traceback
from contextlib import closing
from pathlib import Path

from hardwon import Memory
from tests.runs import NO_PYTEST, PASSED, claude_log, recovery

NOTES = ["CI runs on PostgreSQL, not H2.", "Prices are stored in whole cents."]
RUNS = [recovery(task=f"Mend the {part}", id=part) for part in ("cart", "stock")]
DOOMED = recovery("tox", task="Mend the refunds", id="refunds")
LOG = claude_log(
    "Mend the tax", ("a", "pytest tests/tax.py", NO_PYTEST, 127), ("b", "bin/test tests/tax.py", PASSED, 0)
)


def work(home, acknowledge=lambda what: None):
    """From the making of the store to the wiping of a forgotten run."""
    with Memory.open(home, project="shop") as memory:
        for run, note in zip(RUNS, NOTES, strict=True):
            memory.learn(run)
            acknowledge(run.task)
            memory.remember(note)
            acknowledge(note)
        memory.learn(home.parent / "session.jsonl")
        acknowledge("Mend the tax")
        memory.conversation("one").request("Mend the cart")
        memory.learn(DOOMED)
        if DOOMED.task in tasks_in(home):
            memory.forget(run=DOOMED.id, reason="A test")


def tasks_in(home):
    with closing(sqlite3.connect(home / "hardwon.db")) as database:
        return [task for (task,) in database.execute("SELECT task FROM runs")]


def records_in(home):
    with Memory.open(home, project="shop") as memory:
        records = memory.records.list()
    return sorted(
        [record.kind, record.content, record.status, record.confidence, record.witnesses] for record in records
    )


def faults_in(home):
    with closing(sqlite3.connect(home / "hardwon.db")) as database:
        found = [fault for (fault,) in database.execute("PRAGMA integrity_check") if fault != "ok"]
        return found + database.execute("PRAGMA foreign_key_check").fetchall()


def work_apart(home, seconds=None):
    """Whether it was still at work when it was killed, and what it had acknowledged."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            work(home, lambda what: os.write(writer, f"{what}\n".encode()))
        except BaseException:  # noqa: BLE001 (a fork must never return to its parent's code)
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(writer)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    with os.fdopen(reader) as pipe:
        return status != 0, pipe.read().splitlines()


def main(folder, kills):
    (folder / "session.jsonl").write_text(LOG)
    work(folder / "undisturbed")
    undisturbed = records_in(folder / "undisturbed")
    start = time.monotonic()
    work_apart(folder / "timed")
    duration, seeded, outcomes, tries = time.monotonic() - start, random.Random(0), [], 0
    for number in range(kills):
        share, was_killed = (number + seeded.random()) / kills, False
        while not was_killed:
            home, tries = folder / f"killed-{tries}", tries + 1
            was_killed, acknowledged = work_apart(home, share * duration)
            duration *= 1 if was_killed else 0.95
        kept = [record[1] for record in records_in(home)] + tasks_in(home)
        outcome = {"acknowledged": acknowledged, "kept": kept, "faults": faults_in(home)}
        work(home)
        outcomes.append(outcome | {"rerun": records_in(home)})
    json.dump({"undisturbed": undisturbed, "kills": outcomes}, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
