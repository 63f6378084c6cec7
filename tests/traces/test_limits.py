import gzip
import io
import json
import tracemalloc

import pytest
import zstandard

from hardwon.core import input_limits
from hardwon.core.errors import LogError
from hardwon.traces import find_logs
from tests.traces.logs import Claude, calls, mini, random_id, read, result, user, write

MEGABYTE = input_limits.MEGABYTE


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_bomb_is_refused_after_a_small_part_of_it(tmp_path):
    frame = zstandard.compress(b" " * 64 * MEGABYTE)
    (tmp_path / "log.zst").write_bytes(zstandard.compress(b"{") + frame * 1000)

    def refuse():
        with pytest.raises(LogError, match="more than 1,000 times its size"):
            read(tmp_path / "log.zst")

    assert peak_of(refuse) < 2 * input_limits.FREE_EXPANSION_BYTES


def test_a_small_log_may_be_packed_at_any_ratio(tmp_path):
    (tmp_path / "log.zst").write_bytes(zstandard.compress(json.dumps(mini(result="x" * 2 * MEGABYTE)).encode()))
    assert (tmp_path / "log.zst").stat().st_size * input_limits.EXPANSION < 2 * MEGABYTE
    assert len(read(tmp_path / "log.zst")) == 1


class Endless(io.RawIOBase):
    def __init__(self, start, filling):
        self._next, self._filling = start, filling

    def readable(self):
        return True

    def readinto(self, buffer):
        self._next += self._filling * ((len(buffer) - len(self._next)) // len(self._filling) + 1)
        buffer[:], self._next = self._next[: len(buffer)], self._next[len(buffer) :]
        return len(buffer)


@pytest.mark.parametrize(
    ("start", "filling", "cause"),
    [
        (b'{"text": "', b"x", "line 1 is larger than 4 MB"),
        (b"[\n", b'  {"a": 1},\n', "line 1 is larger than 4 MB.*JSON Lines"),
        (b"# aider chat started at 2026-01-01\n", b"x", "line 2 is larger than 4 MB"),
        (b"{}\n", b"\n", "hold no record"),
        (b"{}\n", b"{}\n", "hold no record"),
        (b"", b"y\n", "hold no record"),
        (b"", b'{"a": 1}\n', "not a log of any known format"),
        (b"", b"\0", "not a log of any known format"),
        (b"", b"[\n", "larger than 4 MB"),
    ],
)
def test_input_without_an_end_is_refused(monkeypatch, start, filling, cause):
    monkeypatch.setattr(input_limits, "RECORD_BYTES", 4 * MEGABYTE)
    monkeypatch.setattr(input_limits, "LINES_WITHOUT_RECORD", 500)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(Endless(start, filling))))
    with pytest.raises(LogError, match=cause):
        read("-")


def test_what_precedes_a_refused_record_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(input_limits, "RECORD_VALUES", 1000)
    path = write(tmp_path / "log.jsonl", *Claude().asks("Fix the cart").runs("make").records, [[]] * 1000)
    runs = next(find_logs([path])).runs(print)
    assert [step.action for step in next(runs).steps] == ["make"]
    with pytest.raises(LogError, match="line 4 has more than 1,000 values"):
        next(runs)


def test_a_bomb_in_a_result_file_is_refused_too(tmp_path, memory, monkeypatch):
    monkeypatch.setattr(input_limits, "FREE_EXPANSION_BYTES", MEGABYTE)
    log = write(tmp_path / "acme__shop-7" / "run.traj.json", mini())
    (log.parent / "report.json.zst").write_bytes(zstandard.compress(b" " * 8 * MEGABYTE))
    report = memory.learn(log)
    assert report.runs_new == 1
    assert "report.json.zst: it unpacks to more than" in report.skipped[0].reason


def test_deep_arguments_are_cut_and_the_run_is_learned(tmp_path, memory):
    arguments = '{"id": 7, "tree": ' + "[" * 600 + "]" * 600 + "}"
    path = write(tmp_path / "log.json", {"messages": [user("Book a seat"), calls("book", arguments), result("ok")]})
    kept = json.dumps(read(path)[0].steps[0].arguments)
    assert kept.startswith('{"id": 7') and "nested too deeply" in kept
    assert memory.learn(path).runs_new == 1


def test_a_record_too_deep_to_parse_costs_only_itself(tmp_path):
    path, warnings = tmp_path / "log.jsonl.gz", []
    path.write_bytes(gzip.compress(f"{json.dumps(mini())}\n{'[' * MEGABYTE}\n{json.dumps(mini('b__c-1'))}".encode()))
    assert len(read(path, warnings=warnings)) == 2
    assert warnings == ["invalid JSON at line 2: it is nested too deeply"]


@pytest.mark.parametrize(("limit", "value"), [("RUN_STEPS", 4), ("RUN_CHARACTERS", 4000)])
def test_a_run_too_long_to_hold_goes_on_in_others_that_keep_their_ids(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(input_limits, limit, value)
    session = Claude().asks("Work through the backlog")
    for number in range(10):
        session.runs(f"make {number}", "x" * 1000)
    runs = read(session.save(tmp_path / "log.jsonl"))
    assert [len(run.steps) for run in runs] == [4, 4, 2]
    assert {(run.task, run.conversation) for run in runs} == {("Work through the backlog", "one")}
    assert [run.said for run in runs] == [("Work through the backlog",), (), ()]
    grown = read(session.runs("make all").save(tmp_path / "log.jsonl"))
    assert len({run.id for run in runs}) == 3
    assert [run.id for run in grown] == [run.id for run in runs]


def _claude_code(output, *, indent=None, **fields):
    session = Claude()
    for number in range(400):
        own = {"isSidechain": True, "agentId": f"agent-{number}"} if fields else {}
        session.asks(f"Fix bug {number}", **own).runs("make", output, **own)
    return "".join(json.dumps(record, indent=indent) + "\n" for record in session.records)


def _gemini(output):
    records = [{"sessionId": "one", "projectHash": "0"}]
    for number in range(400):
        call = {"id": random_id(number), "name": "read_file", "status": "success", "resultDisplay": output}
        records += [{"type": "user", "content": f"Fix bug {number}"}, {"type": "gemini", "toolCalls": [call]}]
    return "".join(json.dumps(record) + "\n" for record in records)


LONG_LOGS = {
    "requests": _claude_code,
    "pretty-printed": lambda output: _claude_code(output, indent=2),
    "subagents": lambda output: _claude_code(output, subagents=True),
    "gemini": _gemini,
    "a run a line": lambda output: "".join(json.dumps(mini(f"a__b-{n}", result=output)) + "\n" for n in range(400)),
}


@pytest.mark.parametrize("shape", LONG_LOGS)
def test_a_long_log_is_never_held_whole(tmp_path, monkeypatch, shape):
    monkeypatch.setattr("hardwon.traces.formats.gemini_cli._HELD_MESSAGES", 20)
    (path := tmp_path / "log.jsonl").write_text(LONG_LOGS[shape]("x" * 50_000))
    tasks = []
    peak = peak_of(lambda: tasks.extend(run.task for run in next(find_logs([path])).runs(print)))
    assert len(tasks) == 400
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize("opening", ["<system-reminder>", "<hardwon-memory>", "<skill>", "\nTask Description:\n"])
def test_a_megabyte_of_unclosed_tags_is_just_text(tmp_path, opening):
    text = "Fix </hook_context> this" + opening * (MEGABYTE // len(opening))
    (run,) = read(Claude().asks(text).runs("make", text).save(tmp_path / "log.jsonl"))
    assert run.task == text.strip()
    assert run.steps[0].observation.startswith(text[:100])
