"""Learns one very long JSON Lines log, and reports the time and the peak memory.

The logs are made of the real samples in ../shared, repeated under new ids. Each is learned by `hardwon learn` in a
process of its own, with keyword recall only. The memory is the sum of the resident sizes of that process and its
workers, sampled five times a second with `ps`, and never less than the largest single peak that the system reports.

    python benchmarks/long_log.py                  # 1,000 MB of each shape
    python benchmarks/long_log.py --megabytes 50 --shape codex
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

from hardwon.core.hashing import digest

SAMPLES = Path(__file__).resolve().parents[2] / "shared" / "traces" / "samples"
TARGET_MEGABYTES = 500
_MEGABYTE = 1_000_000
_ID = re.compile(r'(?<=")(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?:toolu|call|msg)_\w{16,})(?=")')
_SAMPLING_SECONDS = 0.2


def renamed(text: str, copy: int) -> str:
    return _ID.sub(lambda old: old[0][:-12] + digest(old[0], copy)[:12], text)


def records_of(pattern: str) -> list[dict]:
    return [json.loads(line) for path in sorted(SAMPLES.glob(pattern)) for line in path.read_bytes().splitlines()]


def as_lines(records: list[dict]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def claude_code(*, is_one_request: bool) -> Iterator[str]:
    records = [
        record | {"sessionId": "long", "parentUuid": record["parentUuid"] or "earlier", "cwd": "/srv/shop"}
        for record in records_of("claude-code/*.jsonl")
        if "parentUuid" in record and not record.get("isSidechain")
    ]
    if is_one_request:
        is_request = [record["type"] == "user" and "toolUseResult" not in record for record in records]
        yield as_lines([records[is_request.index(True)] | {"message": {"content": "Work through the backlog."}}])
        records = [record for record, asks in zip(records, is_request, strict=True) if not asks]
    yield from map(partial(renamed, as_lines(records)), count())


def codex() -> Iterator[str]:
    records = records_of("codex/v0.1[13]*.jsonl")
    yield as_lines(records[:1])
    yield from map(partial(renamed, as_lines([each for each in records if each["type"] != "session_meta"])), count())


def run_a_line() -> Iterator[str]:
    runs = [json.loads(path.read_bytes()) for path in sorted(SAMPLES.glob("mini-swe-agent/**/*.traj.json"))]
    for number in count():
        yield renamed(as_lines([runs[number % len(runs)] | {"instance_id": f"acme__shop-{number}"}]), number)


SHAPES: dict[str, Callable[[], Iterator[str]]] = {
    "claude-code": partial(claude_code, is_one_request=False),
    "one-request": partial(claude_code, is_one_request=True),
    "codex": codex,
    "run-a-line": run_a_line,
}


def write(path: Path, shape: str, megabytes: int) -> None:
    with path.open("wb") as file:
        for text in SHAPES[shape]():
            file.write(text.encode())
            if file.tell() >= megabytes * _MEGABYTE:
                return


def resident_bytes(group: int) -> int:
    table = subprocess.run(["ps", "-A", "-o", "pgid=,rss="], capture_output=True, text=True, check=True).stdout
    return 1024 * sum(int(size) for own, size in map(str.split, table.splitlines()) if int(own) == group)


def learn(log: Path) -> tuple[int, float, float]:
    """The runs read, the seconds, and the peak memory in megabytes."""
    home, report = log.parent / "home", log.parent / "report.json"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HARDWON_")}
    environment |= {"HARDWON_HOME": str(home), "HARDWON_EMBEDDING_MODEL": "none"}
    command = [sys.executable, "-m", "hardwon", "learn", str(log), "--json"]
    started, peak = time.monotonic(), 0
    with report.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, env=environment, process_group=0)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, resident_bytes(process.pid))
        time.sleep(_SAMPLING_SECONDS)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode:
        sys.exit(f"`hardwon learn` failed with status {process.returncode}: {report.read_text()}")
    largest = ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return json.loads(report.read_bytes())["runs_read"], time.monotonic() - started, max(peak, largest) / _MEGABYTE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--shape", choices=SHAPES, action="append")
    options = parser.parse_args()
    print(f"| Log of {options.megabytes:,} MB | Runs | Seconds | Peak MB | Under {TARGET_MEGABYTES} MB |")
    print("|---|---|---|---|---|")
    for shape in options.shape or SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            write(log := Path(folder, "long.jsonl"), shape, options.megabytes)
            runs, seconds, peak = learn(log)
        verdict = "yes" if peak < TARGET_MEGABYTES else "no"
        print(f"| {shape} | {runs:,} | {seconds:.0f} | {peak:.0f} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
