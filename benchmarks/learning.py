"""How long learning takes, as a multiple of just decompressing and parsing the logs, and how it scales.

    python benchmarks/learning.py ../shared
    python benchmarks/learning.py ../shared --every 5 --profile

The logs are the 500 graded runs of SWE-bench Verified. The baseline reads every file with `gzip` and `json`. Each
learning is a new process with an empty store and the default embedding model; its time includes hardwon's imports,
and keyword recall works from the moment that embedding begins. Memory is the peak of that process plus those of the
processes that it starts. Times are medians of rounds in which baseline and learning take turns. For the tenfold
corpus each run is given ten instance ids and task texts in its own project, so that none is skipped and each topic
has ten times the evidence. The exit status is 1 if a target is missed.
"""

import argparse
import cProfile
import gzip
import json
import os
import pstats
import re
import resource
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import NamedTuple

from rows import Row, report

CORPUS = Path("traces", "bulk", "swebench-verified-mini-v1")
KEYWORDS, EMBEDDINGS, MEMORY_MB, STORE_MB = 12, 40, 500, 30
# For each multiple of the runs.
TIME_GROWTH = 1.2
MEMORY_GROWTH = 1.5
TASK_OPENING = "Consider the following PR description:\n"
WATCH_SECONDS = 0.5


class Stage(NamedTuple):
    seconds: float
    megabytes: float


class Learned(NamedTuple):
    keywords: Stage
    embeddings: Stage
    store_megabytes: float
    runs: int


def measure(data: Path, folder: Path, *, every: int = 1, times: int = 10, rounds: int = 3) -> Iterator[Row]:
    """`every` takes only each nth run, and `times` is the size of the larger corpus."""
    tasks = sorted((data / CORPUS / "trajs").iterdir())[::every]
    files = [file for task in tasks for file in (*task.iterdir(), *report_folder(task).iterdir())]
    baselines, learnings = [], []
    for number in range(rounds):
        print(f"Learning {len(tasks)} runs, round {number + 1} of {rounds}", file=sys.stderr)
        baselines.append(in_new_process(parse, files))
        learnings.append(in_new_process(learn, tasks, folder / f"store-{number}", len(tasks)))
    baseline = median(baselines)
    keywords = Stage(*map(median, zip(*(each.keywords for each in learnings), strict=True)))
    embeddings = Stage(*map(median, zip(*(each.embeddings for each in learnings), strict=True)))
    stages = {"until keyword recall works": (keywords, KEYWORDS), "with embeddings": (embeddings, EMBEDDINGS)}
    for name, (stage, target) in stages.items():
        detail = f"{stage.seconds:.1f} s; parsing takes {baseline:.2f} s"
        yield Row(f"Learning {len(tasks)} runs, {name}", stage.seconds / baseline, target, detail=detail)
    detail = f"{keywords.megabytes:.0f} MB before the model is loaded"
    yield Row(f"Learning {len(tasks)} runs, memory", embeddings.megabytes, MEMORY_MB, "MB", detail)
    yield Row(f"The store after {len(tasks)} runs", learnings[0].store_megabytes, STORE_MB, "MB")

    print(f"Learning {times * len(tasks)} runs", file=sys.stderr)
    copies = [folder / f"logs-{number}" for number in range(times)]
    for number, copy in enumerate(copies):
        for task in tasks:
            write_variant(task, number + 1, copy)
    large = in_new_process(learn, [copy / "trajs" for copy in copies], folder / "store-large", times * len(tasks))
    for name, small, big in (("keywords", keywords, large.keywords), ("embeddings", embeddings, large.embeddings)):
        name = f"{times} times the runs, with {name}"
        yield Row(f"{name}: time", big.seconds / small.seconds, TIME_GROWTH * times, detail=f"{big.seconds:.0f} s")
        yield Row(f"{name}: memory", big.megabytes / small.megabytes, MEMORY_GROWTH, detail=f"{big.megabytes:.0f} MB")


def report_folder(task: Path) -> Path:
    return task.parents[1] / "logs" / task.name


def write_variant(task: Path, number: int, root: Path) -> None:
    """The same work, done for another ticket of the same project."""
    project, _, ticket = task.name.rpartition("-")
    instance = f"{project}-{number}{int(ticket):06}"
    opening = json.dumps(TASK_OPENING)[1:-1]
    for kind, source in (("trajs", task), ("logs", report_folder(task))):
        (root / kind / instance).mkdir(parents=True)
        for file in source.iterdir():
            text = gzip.decompress(file.read_bytes()).decode().replace(task.name, instance)
            # The log also holds the template, which is taken off the task.
            text = re.sub(re.escape(opening) + r"(?!\{\{)", rf"\g<0>Ticket {number}-{ticket}: ", text)
            (root / kind / instance / file.name.replace(task.name, instance)).write_bytes(
                gzip.compress(text.encode(), 6)
            )


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def parse(files: list[Path]) -> float:
    start = time.perf_counter()
    for file in files:
        json.loads(gzip.decompress(file.read_bytes()))
    return time.perf_counter() - start


def learn(logs: list[Path], home: Path, runs: int | None = None) -> Learned:
    """`runs` is how many the logs hold, if that is known."""
    watch, start = Watch(), time.perf_counter()
    from hardwon import Memory, Settings

    stages: dict[str, Stage] = {}

    def note(stage: str, *_: int) -> None:
        if stage not in stages:
            stages[stage] = Stage(time.perf_counter() - start, watch.megabytes())

    with Memory.open(home, settings=Settings()) as memory:
        learned = memory.learn(logs, progress=note)
        note("Done")
        memory.learn(progress=lambda stage, *_: stage == "Embedding" and sys.exit("The model could not embed."))
    if runs not in (None, learned.runs_new) or learned.skipped:
        sys.exit(f"Only {learned.runs_new} of {runs or 'the'} runs were learned: {learned.skipped}")
    size = sum(file.stat().st_size for file in home.rglob("*") if file.is_file())
    return Learned(stages["Embedding"], stages["Done"], size / 1e6, learned.runs_new)


class Watch:
    """The kernel keeps this process's peak. What it reports of children includes their parent, so they are watched."""

    def __init__(self) -> None:
        self._children = 0
        threading.Thread(target=self._watch, daemon=True).start()

    def megabytes(self) -> float:
        own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return (own + self._children) / 1e6

    def _watch(self) -> None:
        while True:
            with subprocess.Popen(["ps", "-A", "-o", "pid=,ppid=,rss="], stdout=subprocess.PIPE) as listing:
                table = [[int(word) for word in line.split()] for line in listing.stdout]
            sizes = (size for pid, parent, size in table if parent == os.getpid() and pid != listing.pid)
            self._children = max(self._children, 1024 * sum(sizes))
            time.sleep(WATCH_SECONDS)


def profile(data: Path, folder: Path, every: int) -> None:
    """By keywords. All the work is in it only on one core, to which Linux can be told to keep."""
    from hardwon import Memory, Settings

    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with Memory.open(folder, settings=Settings(embedding_model="none")) as memory, cProfile.Profile() as profiler:
        memory.learn(sorted((data / CORPUS / "trajs").iterdir())[::every])
    pstats.Stats(profiler).sort_stats("cumulative").print_stats("hardwon", 50)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds traces/")
    parser.add_argument("--every", type=int, default=1, help="take only each nth run")
    parser.add_argument("--times", type=int, default=10, help="how many times as many runs the larger corpus has")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--profile", action="store_true", help="print where the time goes instead")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.profile:
            profile(given.data, Path(folder), given.every)
        elif not report(measure(given.data, Path(folder), every=given.every, times=given.times, rounds=given.rounds)):
            sys.exit(1)


if __name__ == "__main__":
    main()
