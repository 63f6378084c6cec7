"""The stores that the recall benchmarks search. Each is built once in a folder, and kept there."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import copies
from workload import Workload

from hardwon import Memory, Settings

SHARE_OF_NOTES = 0.2
RUNS_AT_ONCE = 100
WITHOUT_MODEL = Settings(embedding_model="none")


class Stores:
    def __init__(self, folder: Path, workload: Workload, records: int) -> None:
        self.folder, self.workload, self.records = folder, workload, records
        self.checkout = folder / "checkout"

    def open(self, home: Path, settings: Settings | None = None) -> Memory:
        return Memory.open(home, project=str(self.checkout), settings=settings or Settings())

    def mixed(self) -> Path:
        """Learned from runs and told as notes, as a user's store is."""
        return self.built("mixed", self._learn)

    def notes(self) -> Path:
        """Notes alone, each by a call of `remember`."""
        return self.built("notes", self._remember)

    def tenfold(self) -> Path:
        return self.built("tenfold", lambda home: copies.within_project(self.mixed(), home, self.checkout, 10))

    def hundred_projects(self) -> Path:
        return self.built("projects", lambda home: copies.across_projects(self.mixed(), home, 100))

    def built(self, name: str, build: Callable[[Path], None]) -> Path:
        """A build that was cut short is begun again."""
        home = self.folder / f"{name}-{self.records}"
        if not (home / "built").exists():
            print(f"Building {home}", file=sys.stderr)
            shutil.rmtree(home, ignore_errors=True)
            home.mkdir(parents=True)
            build(home)
            (home / "built").touch()
        return home

    def _learn(self, home: Path) -> None:
        self._git("init", "--quiet")
        self._git("config", "remote.origin.url", "https://example.org/acme/shop")
        with self.open(home, WITHOUT_MODEL) as memory:
            runs, notes = self.workload.runs(self.checkout), self.workload.notes()
            while (stored := len(memory.records.list())) < (1 - SHARE_OF_NOTES) * self.records:
                memory.learn(islice(runs, RUNS_AT_ONCE))
            while stored < self.records:
                stored += memory.remember(next(notes)).decision == "written"
        self._git("add", ".")
        self._git("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org", "commit", "-qm", "Begin")
        with self.open(home) as memory:
            memory.learn()  # With nothing to learn, it embeds what is there.

    def _remember(self, home: Path) -> None:
        self.checkout.mkdir(exist_ok=True)
        notes, stored, times = self.workload.notes(), 0, []
        with self.open(home) as memory:
            while stored < self.records:
                start = time.perf_counter()
                stored += memory.remember(next(notes)).decision == "written"
                times.append(time.perf_counter() - start)
        (home / "seconds").write_text(" ".join(map(str, times)))

    def _git(self, *arguments: str) -> None:
        self.checkout.mkdir(exist_ok=True)
        subprocess.run(["git", "-C", self.checkout, *arguments], check=True)
