import gzip
import json
from collections import Counter

import pytest

from hardwon.core.errors import LogError
from hardwon.traces import find_logs
from tests.conftest import SHARED
from tests.traces.logs import outcomes, read, write

_EXPECTED = SHARED / "traces" / "expected.json"
SAMPLES = json.loads(_EXPECTED.read_text("utf-8")) if _EXPECTED.exists() else [{"path": "absent"}]
each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["path"])


@pytest.fixture
def traces(shared):
    return shared / "traces"


@each_sample
def test_a_sample_reads_as_expected(traces, sample):
    runs = read(traces / sample["path"])
    assert {run.format for run in runs} == {sample["format"]}
    assert len(runs) >= sample["runs"]
    assert sum(len(run.steps) for run in runs) == sample["actions"]
    assert sample["task_substring"] in runs[0].task
    assert outcomes(traces / sample["path"])[0] == sample["outcome"]


def test_the_samples_read_together_as_they_do_alone(traces):
    runs = read(traces / "samples")
    assert sum(len(run.steps) for run in runs) == sum(sample["actions"] for sample in SAMPLES)
    for run in runs:
        assert not any(mark in run.task for mark in ("<instructions>", "<environment_context>", "INSTRUCTIONS:"))
        assert all(moment.tzinfo for moment in (run.started, run.ended) if moment)
        assert not any(step.observation.startswith(("<returncode>", "Chunk ID")) for step in run.steps)


@each_sample
def test_ids_survive_renaming_and_compression(traces, sample, tmp_path):
    path = traces / sample["path"]
    if path.is_file() and path.suffix != ".gz":
        (tmp_path / "copy").write_bytes(gzip.compress(path.read_bytes(), 1))
        assert [run.id for run in read(tmp_path / "copy")] == [run.id for run in read(path)]


def test_ids_survive_growth(traces, tmp_path):
    for path in [*traces.glob("samples/claude-code/*.jsonl"), *traces.glob("samples/codex/v0.1[134]*")]:
        lines = path.read_bytes().splitlines(keepends=True)
        (tmp_path / "half").write_bytes(b"".join(lines[: len(lines) // 2 + 1]))
        early = [run.id for run in read(tmp_path / "half")]
        assert early == [run.id for run in read(path)][: len(early)]


@pytest.mark.parametrize(
    ("path", "successes", "failures"),
    [
        ("swebench-verified-mini-v1", 371, 129),
        ("swebench-verified-mini-v1/trajs", 371, 129),
        ("swebench-verified-mini-v1/trajs/sympy__sympy-12489/sympy__sympy-12489.traj.json.gz", 0, 1),
        ("swebench-lite-mini-v2", 82, 86),
        ("taubench-airline", 84, 116),
    ],
)
def test_a_corpus_is_graded_as_its_harness_graded_it(traces, path, successes, failures):
    assert Counter(outcomes(traces / "bulk" / path)) == Counter(success=successes, failure=failures)


@pytest.mark.parametrize("corpus", ["swebench-lite-mini-v2", "taubench-airline"])
def test_tries_of_one_task_share_an_instance_and_no_id(traces, corpus):
    runs = read(traces / "bulk" / corpus)
    keys = [step.id for run in runs for step in run.steps if step.id]
    assert len({run.id for run in runs}) == len(runs) > len({run.instance for run in runs})
    assert len(set(keys)) == len(keys)


def test_a_call_saved_in_two_formats_has_one_id(traces):
    native, converted = (
        [(step.id, step.action, step.exit_code) for run in read(traces / "samples" / name) for step in run.steps]
        for name in ("codex/v0.114-first-use.jsonl", "atif/converted-from-codex.json")
    )
    assert native == converted
    assert all(key for key, _, _ in native)


def test_an_answer_key_stays_out_of_the_run(traces):
    path = traces / "samples/openai-chat/taubench-airline-one-run.json"
    assert json.loads(path.read_text("utf-8"))["info"]["task"]["instruction"][:40] not in repr(read(path))
    assert "FAIL_TO_PASS" not in repr(read(traces / "samples/openai-responses"))


def _spoiled(value, depth, junk):
    """The value with junk in place of every third thing at this depth."""
    if isinstance(value, dict):
        return dict(zip(value, _spoiled(list(value.values()), depth, junk), strict=True))
    if not isinstance(value, list):
        return value
    if depth == 0:
        return [junk if (index + len(repr(junk))) % 3 == 0 else item for index, item in enumerate(value)]
    return [_spoiled(item, depth - 1, junk) for item in value]


@pytest.mark.parametrize("junk", [None, 7, "x", [[1]], {"a": {}}, 1e300, "\ud800", True], ids=ascii)
def test_fields_of_the_wrong_shape_never_crash(traces, tmp_path, junk):
    for path in traces.glob("samples/*/*"):
        if path.is_dir() or path.stat().st_size > 90_000:
            continue
        text = path.read_text("utf-8")
        records = list(map(json.loads, text.splitlines())) if path.suffix == ".jsonl" else [json.loads(text)]
        for depth in range(8):
            (log,) = find_logs([write(tmp_path / "log.json", *_spoiled(records, depth, junk))])
            try:
                runs = list(log.runs(lambda _: None))
            except LogError:
                continue
            for run in runs:
                json.dumps([[s.action, s.arguments, s.observation] for s in run.steps], ensure_ascii=False).encode()
