import gzip
import json
import os

import pytest
import zstandard

from hardwon.core.errors import LogError
from hardwon.traces import find_logs
from tests.traces.logs import Claude, mini, random_id, read, write

RECORDS = Claude().asks("Fix the café").runs("make", "naïve").says("Done").records
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SAVED = {
    "gzip": gzip.compress(LINES.encode(), mtime=0),
    "gzip in two members": gzip.compress(LINES[:99].encode(), mtime=0) + gzip.compress(LINES[99:].encode(), mtime=0),
    "zstd": zstandard.compress(LINES.encode()),
    "zstd in two frames": zstandard.compress(LINES[:99].encode()) + zstandard.compress(LINES[99:].encode()),
    "bom": LINES.encode("utf-8-sig"),
    "utf-16": LINES.encode("utf-16"),
    "utf-16 without bom": LINES.encode("utf-16-be"),
    "crlf": LINES.replace("\n", "\r\n").encode(),
    "blank lines": f"\n{LINES}".replace("\n", "\n \n").encode(),
    "no line ends": LINES.replace("\n", "").encode(),
    "pretty": "\n".join(json.dumps(record, indent=2) for record in RECORDS).encode(),
    "array": json.dumps(RECORDS, indent=1).encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "log.jsonl").write_bytes(content)
        return tmp_path / "log.jsonl"

    return save


@pytest.mark.parametrize("way", SAVED)
def test_any_way_of_saving_reads_the_same(saved, way):
    assert read(saved(SAVED[way])) == read(saved(LINES.encode()))


@pytest.mark.parametrize("broken", [b"\xff", rb"\ud83d"])
def test_broken_characters_are_replaced(saved, broken):
    (run,) = read(saved(LINES.encode().replace("ï".encode(), broken)))
    assert run.steps[0].observation == "na\ufffdve"


@pytest.mark.parametrize("line", ['{"type": "user", "mess', '{"type":', "{", "garbage", "null", "42"])
@pytest.mark.parametrize("place", [1, len(RECORDS)])
def test_a_damaged_line_costs_only_itself(saved, line, place):
    lines, warnings = LINES.splitlines(), []
    lines.insert(place, line)
    assert read(saved("\n".join(lines).encode()), warnings=warnings) == read(saved(LINES.encode()))
    assert len(warnings) == 1


def test_a_log_may_begin_in_the_middle_of_a_line(saved):
    warnings = []
    assert len(read(saved(f'ne"}}}}\n{LINES}'.encode()), warnings=warnings)) == 1
    assert warnings == ["invalid JSON at line 1"]


def test_an_unknown_record_passes_in_silence(saved):
    assert read(saved(f'{{"type": "new"}}\n{LINES}{{"type": "new"}}'.encode())) == read(saved(LINES.encode()))


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_cut_compression_keeps_what_came_before(saved, compress):
    records = [mini(task=random_id(number)) for number in range(2000)]
    packed, warnings = compress("\n".join(map(json.dumps, records)).encode()), []
    assert 0 < len(read(saved(packed[: len(packed) // 2]), warnings=warnings)) < 2000
    assert any("cut short" in warning for warning in warnings)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b" \n", "empty"),
        (gzip.compress(json.dumps(mini()).encode(), mtime=0)[:-30], "damaged gzip"),
        (b"\x1f\x8bnonsense", "damaged gzip"),
        (b"\x28\xb5\x2f\xfdnonsense", "damaged zstd"),
        (b'{\n "messages": [\n  oops\n ]\n}', "invalid JSON at line 3"),
        (b"[" * 100_000, "invalid JSON"),
        (b"Dear diary", "known format"),
        (b"[1, 2]", "known format"),
        (b"\0\1\2\3\4", "known format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_its_cause(saved, content, cause):
    with pytest.raises(LogError, match=cause):
        read(saved(content))


def test_a_file_that_vanished_names_its_cause(saved):
    (log,) = find_logs([saved(LINES.encode())])
    log.path.unlink()
    with pytest.raises(LogError, match="no such file"):
        list(log.runs(print))


def test_a_run_is_given_before_the_file_is_read_to_its_end(tmp_path):
    session = Claude()
    for number in range(300):
        session.asks(f"Fix bug {number}").runs("make", "x" * 2000)
    (log,) = find_logs([session.save(tmp_path / "long.jsonl")])
    runs = log.runs(lambda _: None)
    next(runs)
    os.truncate(log.path, log.path.stat().st_size // 2)
    assert len(list(runs)) < 200


def test_joined_logs_of_several_formats_are_all_read(tmp_path):
    other = Claude("two").asks("Add a page").says("Done").records
    runs = read(write(tmp_path / "all", *RECORDS, *other, mini()))
    assert [(run.format, run.conversation) for run in runs] == [
        ("claude-code", "one"),
        ("claude-code", "two"),
        ("mini-swe-agent", ""),
    ]
