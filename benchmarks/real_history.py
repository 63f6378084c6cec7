"""How long it takes to learn a real team's history, to search it and to replay it.

    python benchmarks/real_history.py ../shared

The logs are the 278 conversations of entire-cli, unpacked before anything is timed. The baseline gives each of their
lines to `json.loads`. Learning is timed as in learning.py. Search and recall take turns in one warm process, with the
beginnings of real requests as queries. The replay is one more new process, and is compared with the whole of learning,
since both use the default embedding model. The exit status is 1 if a target is missed.
"""

import argparse
import json
import random
import sys
import tarfile
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median

from learning import KEYWORDS, MEMORY_MB, in_new_process, learn
from rows import Row, report

ARCHIVE = Path("histories", "entire-cli", "logs.tar.zst")
SEARCH, REPLAY = 3, 5
QUERIES, WARM_UP = 100, 5
# A question is about this long, and a shorter request is seldom a task.
QUERY_WORDS = 12


def measure(data: Path, folder: Path, *, every: int = 1, rounds: int = 3) -> Iterator[Row]:
    """`every` takes only each nth log."""
    logs = in_new_process(unpack, data / ARCHIVE, folder / "logs")[::every]
    baselines, learnings = [], []
    for number in range(rounds):
        print(f"Learning {len(logs)} conversations, round {number + 1} of {rounds}", file=sys.stderr)
        baselines.append(in_new_process(parse, logs))
        learnings.append(in_new_process(learn, logs, folder / f"store-{number}"))
    baseline = median(baselines)
    keywords = median(each.keywords.seconds for each in learnings)
    whole = median(each.embeddings.seconds for each in learnings)
    name = f"Learning {len(logs)} real conversations"
    detail = f"{keywords:.1f} s; parsing takes {baseline:.2f} s"
    yield Row(f"{name}, until keyword recall works", keywords / baseline, KEYWORDS, detail=detail)
    detail = f"{median(each.embeddings.megabytes for each in learnings):.0f} MB with embeddings"
    yield Row(f"{name}, memory", median(each.keywords.megabytes for each in learnings), MEMORY_MB, "MB", detail)

    search, recall = in_new_process(search_and_recall, folder / "store-0")
    detail = f"{search * 1000:.0f} ms; recall {recall * 1000:.0f} ms"
    yield Row(f"Warm search in {len(logs)} real conversations, against recall", search / recall, SEARCH, detail=detail)

    print(f"Replaying {len(logs)} conversations", file=sys.stderr)
    replayed = in_new_process(replay, logs, learnings[0].runs)
    detail = f"{replayed:.0f} s; learning takes {whole:.0f} s with embeddings"
    yield Row(f"Replaying {len(logs)} real conversations, against learning", replayed / whole, REPLAY, detail=detail)


def unpack(archive: Path, folder: Path) -> list[Path]:
    import zstandard

    with zstandard.open(archive) as packed, tarfile.open(fileobj=packed, mode="r|") as logs:
        logs.extractall(folder, filter="data")
    return sorted(folder.iterdir())


def parse(logs: list[Path]) -> float:
    start = time.perf_counter()
    for log in logs:
        with log.open("rb") as lines:
            for line in lines:
                with suppress(json.JSONDecodeError):  # Real logs have a few damaged lines.
                    json.loads(line)
    return time.perf_counter() - start


def search_and_recall(home: Path) -> tuple[float, float]:
    """The median seconds of each, in the project that has the most runs."""
    from hardwon import Memory, Settings

    with Memory.open(home, settings=Settings()) as memory:
        project, _ = Counter(memory.runs.projects()).most_common(1)[0]
    with Memory.open(home, project=project, settings=Settings(), checkout=home) as memory:
        requests = (run.task.split() for run in memory.runs.latest(limit=1000))
        queries = sorted({" ".join(words[:QUERY_WORDS]) for words in requests if len(words) >= QUERY_WORDS})
        times: tuple[list[float], list[float]] = [], []
        for query in random.Random(0).sample(queries, min(WARM_UP + QUERIES, len(queries))):
            for call, own in zip((memory.search, memory.recall), times, strict=True):
                start = time.perf_counter()
                call(query)
                own.append(time.perf_counter() - start)
    return median(times[0][WARM_UP:]), median(times[1][WARM_UP:])


def replay(logs: list[Path], runs: int) -> float:
    start = time.perf_counter()
    from hardwon import Settings
    from hardwon.lab.replay import replay

    result = replay(logs, Settings())
    if result.runs != runs or result.skipped:
        sys.exit(f"Only {result.runs} of {runs} runs were replayed: {result.skipped}")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds histories/")
    parser.add_argument("--every", type=int, default=1, help="take only each nth log")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not report(measure(given.data, Path(folder), every=given.every, rounds=given.rounds)):
            sys.exit(1)


if __name__ == "__main__":
    main()
