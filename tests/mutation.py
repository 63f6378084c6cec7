"""Real input, damaged at random, and what must hold of it all the same. The fuzzers in fuzz/ use this too."""

import copy
import json
from contextlib import suppress

import msgspec

from hardwon import Run, learn
from hardwon.agents.hook import error_log
from hardwon.agents.hook.entry_point import Hook
from hardwon.core.errors import LogError
from hardwon.flows.learning.inspect_logs import inspect
from hardwon.traces.decompression import open_text
from hardwon.traces.json_stream import documents

ODD_VALUES = [
    *(None, True, False, 0, -1, 1.5, 2**31, 2**63, -(10**30), 1e308, float("nan"), float("inf")),
    *("", " ", "\0", "\ud83d", "\x1b[31m", "\x1b]0;", "²", "٣", "{", "[]", '{"a": 1}', "'", "\\", "-", ".", "/", "~x"),
    *("C:\\", "file://%00", "http://[", "/" + "a" * 300, "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59Z"),
    *([], {}, [None], [[]], [{}], {"": {}}, json.loads("[" * 400 + "]" * 400)),
]
_SEED_RECORDS, _SEED_ITEMS, _SEED_CHARACTERS = 30, 12, 400


def log_seeds(shared):
    """The beginning of each real log, with its long texts cut, so that thousands can be read a minute."""
    for path in sorted((shared / "traces" / "samples").rglob("*")):
        if path.suffix == ".md":
            yield path.read_bytes()[:4000]
        elif path.suffix in (".json", ".jsonl", ".traj") and path.name[:6] not in ("event-", "report", "base_s"):
            yield as_lines(map(_small, _records_in(path)[:_SEED_RECORDS]))
        elif events := sorted(path.glob("event-*.json")):
            yield as_lines(_small(_records_in(event)[0]) for event in events)


def hook_seeds(shared, folder):
    """Codex's real payloads, and each of its steps also as Claude Code reports a result and a failure."""
    for payload in _records_in(shared / "reference" / "codex-hook-payloads.jsonl"):
        payload |= {"cwd": str(folder), "transcript_path": str(folder / "rollout-none.jsonl")}
        yield as_lines([payload])
        if payload["hook_event_name"] == "PostToolUse":
            step = {name: value for name, value in payload.items() if name not in ("turn_id", "transcript_path")}
            yield as_lines([step | {"tool_response": {"stdout": payload["tool_response"], "interrupted": False}}])
            error = "Exit code 127\nbash: pytest: command not found"
            yield as_lines([step | {"hook_event_name": "PostToolUseFailure", "error": error}])


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def mutated(data, random):
    """JSON Lines keep their syntax and lose their sense. Anything else has its lines or bytes disturbed."""
    try:
        records = [json.loads(line) for line in data.splitlines()]
        for _ in range(random.choice([1, 2, 4, 16])):
            _change(records, random)
        return as_lines(records)
    except (ValueError, RecursionError):
        lines = data.splitlines(keepends=True) or [b"\n"]
        other = random.choice(lines)
        lines[random.randrange(len(lines))] = other[: random.randint(0, len(other))] + random.choice([b"\n", b"\xff"])
        return b"".join(lines)


def check_log(path):
    """It is read or refused, and what is read can be stored and learned from."""
    for _, run in inspect([path], skipped=[]):
        stored = msgspec.json.decode(msgspec.json.encode(run), type=Run)
        assert stored.id
        for story in learn.analyse_threads([stored]):
            msgspec.json.encode(list(learn.extract(story)))


def check_hook(data, home):
    """It answers with its JSON or nothing, and what it catches at its edge is no bug of its own."""
    if answer := Hook(["--home", str(home)]).answer(data):
        assert json.loads(answer)["hookSpecificOutput"]["additionalContext"]
    found = [fault.message for fault in error_log.recent(home) if fault.cause in ("bug", "store")]
    error_log.clear(home)
    assert not found, found


def _records_in(path):
    with path.open("rb") as file, suppress(LogError):
        return list(documents(open_text(file, print), print))
    return []


def _small(value):
    if isinstance(value, dict):
        return {name: _small(member) for name, member in value.items()}
    if isinstance(value, list):
        return [_small(member) for member in value[:_SEED_ITEMS]]
    return value[:_SEED_CHARACTERS] if isinstance(value, str) else value


def _places(value, depth=8):
    if depth and isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key], depth - 1)


def _change(records, random):
    if not (places := list(_places(records))):
        return
    (holder, key), (other, name) = random.choice(places), random.choice(places)
    odd, way = random.choice(ODD_VALUES), random.randrange(6)
    if way == 0:
        del holder[key]
    elif way == 1:
        holder[key] = copy.deepcopy(other[name])
    elif way == 2 and isinstance(holder, dict):
        holder[str(name)] = copy.deepcopy(other[name])
    elif way <= 3 and isinstance(text := holder[key], str):
        cut = random.randint(0, len(text))
        holder[key] = text[:cut] + str(odd)[:300] + text[cut:] * random.randrange(2)
    else:
        holder[key] = json.loads(json.dumps(odd))
