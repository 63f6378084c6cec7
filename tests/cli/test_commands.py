import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runs import NO_PYTEST, PASSED, claude_log

RUNS = Path(__file__).parents[2] / "examples" / "order-service" / "runs"
PROJECT = "--project", "example/order-service"
RECORD = {
    "id",
    "kind",
    "type",
    "scope",
    "scope_id",
    "content",
    "source",
    "confidence",
    "sensitivity",
    "status",
    "artifacts",
}


def test_inspect_stores_nothing(hardwon, home):
    runs = hardwon("inspect", RUNS, "--json").json["runs"]
    assert {(run["format"], run["project"]) for run in runs} == {("mini-swe-agent", "example/order-service")}
    assert [run["outcome"] for run in runs].count("success") == 4
    assert not home.exists()


def test_learn_ends_with_the_most_repeated_mistakes(hardwon):
    report = hardwon("learn", RUNS).stdout
    assert "Read 5 runs: 5 new." in report
    assert report.index("No module named pytest") < report.index("no transitions declared")


def test_json_has_the_promised_fields(hardwon):
    learned = hardwon("learn", RUNS, "--json").json
    assert (learned["runs_read"], learned["runs_new"], learned["skipped"]) == (5, 5, [])
    records = hardwon("list", "--kind", "PITFALL", "--all", "--json").json["records"]
    assert len(records) == learned["written"]["pitfall"]
    assert records[0].keys() >= RECORD

    recalled = hardwon("recall", "--error", NO_PYTEST, *PROJECT, "--json").json
    assert recalled["items"][0].keys() >= RECORD | {"score", "freshness"}
    assert hardwon("recall", "--error", "-", *PROJECT, input=NO_PYTEST).stdout == recalled["text"] + "\n"

    shown = hardwon("show", recalled["items"][0]["id"][:8], "--json").json
    assert shown["evidence"][0]["places"]
    assert [entry["action"] for entry in shown["history"]] == ["written"]


def test_show_gives_the_steps_behind_a_record(hardwon):
    hardwon("learn", RUNS)
    record = hardwon("list", "--kind", "pitfall", "--limit", 1, *PROJECT, "--json").json["records"][0]
    shown = hardwon("show", record["id"]).stdout
    assert "→ pytest: not found" in shown
    assert "order-service-1.traj.json" in shown


def test_standard_input_goes_to_the_project_and_outcome_given(hardwon):
    log = claude_log("Run the tests", ("a", "pytest", NO_PYTEST, 127), ("b", "bin/test", PASSED, 0))
    hardwon("learn", "-", "--project", "shop", "--outcome", "Success", input=log)
    (pitfall,) = hardwon("recall", "--error", NO_PYTEST, "--project", "shop", "--json").json["items"]
    assert "(success)" in hardwon("show", pitfall["id"]).stdout
    assert hardwon("projects", "--json").json == {"projects": [{"id": "shop", "runs": 1}]}


def test_the_project_defaults_to_the_current_folder(hardwon, tmp_path):
    hardwon("learn", RUNS, "--project", tmp_path)
    assert "make test" in hardwon("recall", "Any task", cwd=tmp_path).stdout


def test_silence_prints_nothing_and_a_wrong_project_gets_a_hint(hardwon):
    hardwon("learn", RUNS)
    silent = hardwon("recall", "--error", "AssertionError", *PROJECT)
    assert (silent.stdout, silent.stderr) == ("", "")
    assert "Did you mean example/order-service?" in hardwon("recall", "x", "--project", "order-service").stderr


def test_a_grade_can_be_attached(hardwon):
    hardwon("learn", RUNS)
    assert hardwon("grade", "example__order-service-4", "success", "--json").json["written"]["trajectory"] == 1


def test_work_done_in_part_exits_1(hardwon, tmp_path):
    (tmp_path / "bad.json").write_text("{")
    result = hardwon("learn", RUNS, tmp_path / "bad.json", "--json", status=1)
    assert result.json["runs_new"] == 5
    assert result.json["skipped"][0]["reason"] in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["learn"], 2),
        (["recall", "--kind", "gossip"], 2),
        (["recall", "x", "--budget", "-1"], 2),
        (["recall", "x", "--project", ""], 2),
        (["list", "--all", "--project", "shop"], 2),
        (["show", "abcdef"], 1),
        (["grade", "nobody", "success"], 1),
    ],
)
def test_a_mistake_gets_a_message(hardwon, arguments, status):
    result = hardwon(*arguments, status=status)
    assert result.stderr
    assert not result.stdout


def test_ctrl_c_keeps_what_was_learned(hardwon, shared):
    corpus = shared / "traces" / "bulk" / "swebench-verified-mini-v1"
    command = [sys.executable, "-m", "hardwon", "learn", corpus]
    # A suite that was started in the background would hand down that Ctrl-C is ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        signal.signal(signal.SIGINT, inherited)
        assert process.stderr.readline().startswith("Learning")
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert process.returncode == 1
    assert "Interrupted" in errors
    assert "Traceback" not in errors
    kept = sum(project["runs"] for project in hardwon("projects", "--json").json["projects"])
    assert hardwon("learn", corpus, "--json").json["runs_new"] == 500 - kept
