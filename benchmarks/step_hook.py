"""How long the hook takes on a step or a short follow-up, as a multiple of `python -c "import sqlite3, json"`."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

import copies
from rows import Row
from stores import Stores
from workload import SOURCES, word

from hardwon import Memory, Run, Settings, Step

NOTHING, ANSWER = 2.0, 3.5
WARM_UP, ROUNDS = 3, 21
CHANGED = 8
FILES_PER_RUN = 4
PASSED = "tests/test_errors.py::test_error_is_raised PASSED\n===== 3 passed in 0.1s ====="


def source(number: int, part: int) -> tuple[str, str]:
    return f"{SOURCES}/{word(number)}/part_{word(part)}.py", f"def price_{word(number)}(cart):\n    return {part}\n"


def missing(number: int) -> str:
    frames = '  File "/usr/lib/python3/runpy.py", line 88, in _run_code\n    exec(code, run_globals)\n' * 8
    return f"Traceback (most recent call last):\n{frames}ModuleNotFoundError: No module named '{word(number)}'"


def make_run(number: int, root: Path) -> Run:
    """It meets an error of its own, gets past it, and changes files of its own."""
    steps = [
        Step(action="python -m pytest", observation=missing(number), exit_code=1),
        Step(action=f"pip install {word(number)}", observation="Successfully installed", exit_code=0),
        Step(action="python -m pytest", observation=PASSED, exit_code=0),
    ]
    for path, text in (source(number, part) for part in range(FILES_PER_RUN)):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
        steps += [Step(tool="Edit", arguments={"file_path": path, "old_string": "pass", "new_string": text})]
    return Run(task=f"Correct the prices of {word(number)}", steps=steps, cwd=str(root), outcome="success")


def learn(home: Path, root: Path, records: int) -> None:
    subprocess.run(["git", "init", "-q", root], check=True)
    subprocess.run(["git", "-C", root, "config", "remote.origin.url", "https://example.org/acme/shop"], check=True)
    (root / "NEWS.md").write_text("Nothing is known of this file.\n")
    with Memory.open(home, project=str(root), settings=Settings(embedding_model="none"), checkout=root) as memory:
        runs = stored = 0
        while stored < records:
            stored += len(memory.learn(make_run(runs + number, root) for number in range(100)).records)
            runs += 100
        for number in (7, CHANGED):
            path, _ = source(number, 1)
            memory.remember(f"`price_{word(number)}` must round down, as the tax office demands.", artifacts=[path])
    (root / source(CHANGED, 1)[0]).write_text("def total(cart):\n    return sum(cart)\n" * 200)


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

    def follow_up(prompt: str) -> dict:
        """The first round of the warm-up begins the conversation."""
        return {"hook_event_name": "UserPromptSubmit", "session_id": prompt, "prompt": prompt}

    return [
        ("tests pass", NOTHING, False, shell("python -m pytest -v 2>&1 | tail -5", PASSED)),
        ("Read of an unknown file", NOTHING, False, read("NEWS.md")),
        ("cat of an unknown file", NOTHING, False, shell("cat NEWS.md", "raise ValueError('no')\n" * 200)),
        ("search finds unknown files", NOTHING, False, shell("rg -n x", "".join(f"a/{n}.md:1:x\n" for n in range(50)))),
        ("failure with a pitfall", ANSWER, True, failure(missing(7))),
        ("failure with none", ANSWER, False, failure("error: the moon is in the wrong phase")),
        ("the same failure again", ANSWER, False, {**failure(missing(7)), "session_id": "stuck"}),
        ("Read of a file with a note", ANSWER, True, read(path)),
        ("the same, changed since", ANSWER, True, read(source(CHANGED, 1)[0])),
        ("sed of a file with a note", ANSWER, True, shell(f"sed -n 1,40p {path}", text)),
        ("follow-up, small talk", ANSWER, False, follow_up("yes, go on")),
        ("follow-up that matches no cue", ANSWER, False, follow_up("now do the same for the other one, please")),
    ]


def timed(command: list[str], given: bytes = b"") -> tuple[float, bytes]:
    start = time.perf_counter()
    output = subprocess.check_output(command, input=given)
    return time.perf_counter() - start, output


def measure(stores: Stores) -> Iterator[Row]:
    """In a store of ten times the usual size."""
    root = stores.folder / f"shop-{stores.records}"
    learned = stores.built("steps", lambda home: learn(home, root, stores.records))
    home = stores.built("tenfold-steps", lambda home: copies.within_project(learned, home, root, 10))
    hook = [str(Path(sys.executable).with_name("hardwon")), "hook", "--home", str(home)]
    for label, target, answers, fields in cases(root):
        own, bare = [], []
        for _ in range(WARM_UP + ROUNDS):
            payload = {"hook_event_name": "PostToolUse", "session_id": str(uuid4()), "cwd": str(root), **fields}
            bare.append(timed([sys.executable, "-c", "import sqlite3, json"]))
            own.append(timed(hook, json.dumps(payload).encode()))
        own, bare = own[WARM_UP:], bare[WARM_UP:]
        if any(bool(output) != answers for _, output in own) or any((home / "hook-faults").glob("*")):
            sys.exit(f"{label}: the hook did not do what is to be timed; see {home / 'hook-faults'}.")
        seconds, bare_seconds = (statistics.median(seconds for seconds, _ in sample) for sample in (own, bare))
        detail = f"{seconds * 1000:.1f} ms; Python {bare_seconds * 1000:.1f} ms"
        yield Row(f"Step hook, {10 * stores.records:,} records: {label}", seconds / bare_seconds, target, detail=detail)
