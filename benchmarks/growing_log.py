"""What one more turn of a long conversation costs to learn, as a multiple of what its tenth did.

    python benchmarks/growing_log.py
    python benchmarks/growing_log.py --turns 500

The cost is the processor time of the worker that a Stop hook starts, with the default settings. The conversation was
briefed by the hook, and each turn reads a file, edits it and runs the tests, which fail once in every fourth turn.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from typing import NamedTuple
from uuid import NAMESPACE_URL, uuid5

from rows import Row, report
from workload import word

from hardwon.flows.learning.log_queue import FAILED, WAITING, Queue, QueuedLog

TARGET = 2.0
SHORT, LONG, ROUNDS = 10, 5000, 5
# The cost rises and falls with the place in a chunk, so the late turns are spread over one.
STRIDE = 100
# The worker waits no longer than this for a log's last lines.
QUIET = 5
SESSION, PROJECT = "7d9f4c2e-51b8-4a63-9e07-c3a8f1d26b54", "acme/shop"
REMOTE = f"https://github.com/{PROJECT}"
FILES = 200
VERBS = ("Correct", "Simplify", "Document", "Speed up", "Rename", "Check", "Extend")
PASSED = "tests/test_prices.py ........\n===== 8 passed in 0.4s ====="
START = datetime.now(UTC) - timedelta(days=7)


class Turn(NamedTuple):
    number: int
    request: str
    commands: list[tuple[str, str, int]]
    """Each with its output and its exit status."""
    answer: str

    @property
    def time(self) -> str:
        return (START + timedelta(minutes=self.number)).isoformat()

    def id(self, *part: object) -> str:
        return str(uuid5(NAMESPACE_URL, f"{self.number} {part}"))


def turn(number: int) -> Turn:
    name = word(number)
    path = f"src/{word(number % FILES)}.py"
    source = "".join(f"def price_{name}_{line}(cart):\n    return {line} * len(cart)\n" for line in range(20))
    commands = [(f"cat {path}", source, 0), (f"sed -i 's/len(cart)/count_{name}(cart)/' {path}", "", 0)]
    if number % 4 == 0:
        missing = f"ModuleNotFoundError: No module named '{name}'"
        commands += [("python -m pytest", missing, 1), (f"pip install {name}", "Successfully installed", 0)]
    request = f"{VERBS[number % len(VERBS)]} the price of {name} in {path}"
    return Turn(number, request, [*commands, ("python -m pytest", PASSED, 0)], f"The price of {name} is right now.")


def claude_code(turn: Turn, root: Path) -> Iterator[dict]:
    messages: list[tuple[str, object]] = [("user", turn.request)]
    for number, (command, output, status) in enumerate(turn.commands):
        key = f"toolu_{turn.id('call', number)}"
        shown = f"Exit code {status}\n{output}" if status else output
        messages += [
            ("assistant", [{"type": "tool_use", "id": key, "name": "Bash", "input": {"command": command}}]),
            ("user", [{"type": "tool_result", "tool_use_id": key, "content": shown, "is_error": bool(status)}]),
        ]
    messages.append(("assistant", turn.answer))
    parent = turn._replace(number=turn.number - 1).id("end") if turn.number > 1 else None
    for number, (role, content) in enumerate(messages, 1):
        uuid = turn.id("end" if number == len(messages) else number)
        chain = {"uuid": uuid, "parentUuid": parent, "sessionId": SESSION, "cwd": str(root), "timestamp": turn.time}
        yield {"type": role, **chain, "message": {"role": role, "content": content}}
        parent = uuid


def codex(turn: Turn, root: Path) -> Iterator[dict]:
    def line(kind: str, /, **payload: object) -> dict:
        return {"timestamp": turn.time, "type": kind, "payload": payload}

    if turn.number == 1:
        yield line("session_meta", id=SESSION, cwd=str(root), git={"repository_url": REMOTE})
    yield line("event_msg", type="task_started", turn_id=turn.id())
    yield line("event_msg", type="user_message", message=turn.request)
    for number, (command, output, status) in enumerate(turn.commands):
        key, arguments = f"call_{turn.id(number)}", json.dumps({"command": command})
        shown = f"Exit code: {status}\nWall time: 0 seconds\nOutput:\n{output}"
        yield line("response_item", type="function_call", call_id=key, name="shell", arguments=arguments)
        yield line("response_item", type="function_call_output", call_id=key, output=shown)
    yield line("event_msg", type="agent_message", message=turn.answer)


FORMATS = {"claude-code": claude_code, "codex": codex}


class Conversation:
    """With a checkout and a store of its own."""

    def __init__(self, folder: Path, agent: str, records: Callable[[Turn, Path], Iterator[dict]]) -> None:
        self._home, self._root, self._log = folder / "home", folder / "shop", folder / f"{SESSION}.jsonl"
        self._records, self._turns = records, 0
        subprocess.run(["git", "init", "-q", self._root], check=True)
        subprocess.run(["git", "-C", self._root, "config", "remote.origin.url", REMOTE], check=True)
        self.go_on(1)
        prompt = {"hook_event_name": "UserPromptSubmit", "session_id": SESSION, "cwd": str(self._root)}
        self._hardwon("hook", "--agent", agent, given=json.dumps(prompt | {"prompt": turn(2).request}))
        if any(self._home.glob("hook-faults/*")):
            sys.exit(f"The hook failed; see {self._home / 'hook-faults'}.")

    def go_on(self, turns: int) -> float:
        """Adds turns to the log, and returns the processor time that it took to learn them."""
        with self._log.open("a") as log:
            for number in range(self._turns + 1, self._turns + turns + 1):
                log.writelines(json.dumps(record) + "\n" for record in self._records(turn(number), self._root))
        self._turns += turns
        queue = Queue(self._home)
        queue.put(QueuedLog(str(self._log), PROJECT, str(self._root), time.time() - QUIET), WAITING)
        before = processor_time()
        self._hardwon("worker", "--once")
        if failed := queue.entries(FAILED):
            sys.exit(f"The worker failed: {failed[0].reason}")
        return processor_time() - before

    def _hardwon(self, *arguments: str, given: str = "") -> None:
        environment = os.environ | {"HARDWON_HOME": str(self._home)}
        command = [sys.executable, "-m", "hardwon", *arguments]
        subprocess.run(command, input=given.encode(), env=environment, stdout=subprocess.DEVNULL, check=True)


def processor_time() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def measure(folder: Path, turns: int = LONG) -> Iterator[Row]:
    for agent, records in FORMATS.items():
        short, long = (Conversation(folder / agent / name, agent, records) for name in ("short", "long"))
        short.go_on(SHORT - 2)
        long.go_on(turns - 2)
        early, late = [], []
        for done in range(ROUNDS):
            if done:
                long.go_on(STRIDE - 1)
            early.append(short.go_on(1))
            late.append(long.go_on(1))
        detail = f"{median(late):.2f} s, at most {max(late):.2f} s; turn {SHORT} {median(early):.2f} s"
        ratio = median(late) / median(early)
        yield Row(f"Learning turn {turns:,} against turn {SHORT}: {agent}", ratio, TARGET, detail=detail)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=LONG)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not report(measure(Path(scratch), parser.parse_args().turns)))
