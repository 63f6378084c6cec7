"""How long the step hook takes, as a multiple of `python -c "import sqlite3, json"`.

Run it with the Python of a normal install, since an editable one starts differently:

    python benchmarks/step_hook.py --records 10000 --folder /tmp/step-hook

The folder keeps the store for the next time. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from uuid import uuid4

from hardwon import Memory, Run, Step

NOTHING, ANSWER = 2.0, 3.5
WARM_UP = 3
CHANGED = 8
FILES_PER_RUN = 4
PASSED = "tests/test_errors.py::test_error_is_raised PASSED\n===== 3 passed in 0.1s ====="


def name(number: int) -> str:
    """Letters, since an error's signature leaves out numbers."""
    return "".join(chr(ord("g") + int(digit)) for digit in f"{number:06}")


def source(number: int, part: int) -> tuple[str, str]:
    return f"src/{name(number)}/part_{name(part)}.py", f"def price_{name(number)}(cart):\n    return {part}\n"


def missing(number: int) -> str:
    frames = '  File "/usr/lib/python3/runpy.py", line 88, in _run_code\n    exec(code, run_globals)\n' * 8
    return f"Traceback (most recent call last):\n{frames}ModuleNotFoundError: No module named '{name(number)}'"


def make_run(number: int, root: Path) -> Run:
    """It meets an error of its own, gets past it, and changes files of its own."""
    steps = [
        Step(action="python -m pytest", observation=missing(number), exit_code=1),
        Step(action=f"pip install {name(number)}", observation="Successfully installed", exit_code=0),
        Step(action="python -m pytest", observation=PASSED, exit_code=0),
    ]
    for path, text in (source(number, part) for part in range(FILES_PER_RUN)):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
        steps += [Step(tool="Edit", arguments={"file_path": path, "old_string": "pass", "new_string": text})]
    return Run(task=f"Correct the prices of {name(number)}", steps=steps, cwd=str(root), outcome="success")


def fill(home: Path, root: Path, records: int) -> int:
    if not root.exists():
        subprocess.run(["git", "init", "-q", root], check=True)
        subprocess.run(["git", "-C", root, "remote", "add", "origin", "https://example.org/acme/shop"], check=True)
        (root / "NEWS.md").write_text("Nothing is known of this file.\n")
    with Memory.open(home, project=str(root)) as memory:
        runs, stored = sum(memory.runs.projects().values()), len(memory.records.list())
        while stored < records:
            stored += len(memory.learn(make_run(runs + number, root) for number in range(200)).records)
            runs += 200
        (root / source(CHANGED, 1)[0]).write_text("def total(cart):\n    return sum(cart)\n" * 200)
        return len(memory.records.list())


def cases(root: Path) -> list[tuple[str, float, bool, dict]]:
    """Each with its target and whether the hook must answer. Unless it names one, it is in a new conversation."""
    path, text = source(7, 1)

    def shell(command: str, output: str) -> dict:
        return {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": {"stdout": output}}

    def read(file: str) -> dict:
        return {"tool_name": "Read", "tool_input": {"file_path": str(root / file)}, "tool_response": {"type": "text"}}

    def failure(output: str) -> dict:
        call = {"tool_name": "Bash", "tool_input": {"command": "python -m pytest -x"}}
        return {**call, "hook_event_name": "PostToolUseFailure", "error": f"Exit code 1\n{output}"}

    return [
        ("tests pass", NOTHING, False, shell("python -m pytest -v 2>&1 | tail -5", PASSED)),
        ("Read of an unknown file", NOTHING, False, read("NEWS.md")),
        ("cat of an unknown file", NOTHING, False, shell("cat NEWS.md", "raise ValueError('no')\n" * 200)),
        ("search finds unknown files", NOTHING, False, shell("rg -n x", "".join(f"a/{n}.md:1:x\n" for n in range(50)))),
        ("failure with a pitfall", ANSWER, True, failure(missing(7))),
        ("failure with none", ANSWER, False, failure("error: the moon is in the wrong phase")),
        ("the same failure again", ANSWER, False, {**failure(missing(7)), "session_id": "stuck"}),
        ("Read of a known file", ANSWER, True, read(path)),
        ("Read of a changed file", ANSWER, True, read(source(CHANGED, 1)[0])),
        ("sed of a known file", ANSWER, True, shell(f"sed -n 1,40p {path}", text)),
    ]


def timed(command: list[str], given: bytes = b"") -> tuple[float, float, bytes]:
    """Seconds on the clock and on the CPU, and the output."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    output = subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout
    clock, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return clock, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def measure(folder: Path, records: int, rounds: int) -> bool:
    home, root = folder / "home", folder / "shop"
    os.environ.update(HARDWON_HOME=str(home), HARDWON_EMBEDDING_MODEL="none")
    print(f"{fill(home, root, records):,} records; medians of {rounds} rounds")
    print(f"{'':28}{'ms':>6}{'Python':>8}{'clock':>7}{'CPU':>7}{'target':>8}")
    hook, is_met = [str(Path(sys.executable).with_name("hardwon")), "hook"], True
    for label, target, answers, fields in cases(root):
        own, bare = [], []
        for _ in range(WARM_UP + rounds):
            payload = {"hook_event_name": "PostToolUse", "session_id": str(uuid4()), "cwd": str(root), **fields}
            bare.append(timed([sys.executable, "-c", "import sqlite3, json"]))
            own.append(timed(hook, json.dumps(payload).encode()))
        own, bare = own[WARM_UP:], bare[WARM_UP:]
        if any(bool(output) != answers for *_, output in own) or any((home / "hook-faults").glob("*")):
            sys.exit(f"{label}: the hook did not do what is to be timed; see {home / 'hook-faults'}.")
        (clock, cpu), (bare_clock, bare_cpu) = (
            [statistics.median(times[which] for times in sample) for which in (0, 1)] for sample in (own, bare)
        )
        is_met &= clock <= target * bare_clock
        ratios = f"{clock / bare_clock:6.2f}x{cpu / bare_cpu:6.2f}x{target:7.1f}x"
        print(f"{label:28}{clock * 1000:6.1f}{bare_clock * 1000:8.1f}{ratios}")
    return is_met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=41)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not measure((options.folder or Path(scratch)).resolve(), options.records, options.rounds))
