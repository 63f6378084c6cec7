import gzip

import pytest

from hardwon.core.errors import LogError
from tests.traces.logs import atif, mini, outcomes, read, write

TASK = "acme__shop-7"


def try_in(folder):
    return write(folder / TASK / f"{TASK}.traj.json", mini(TASK))


def batch_report(path, resolved):
    write(path, {"resolved_ids": [TASK] * resolved, "unresolved_ids": [TASK] * (not resolved)})


@pytest.mark.parametrize("report", [{"resolved": True}, {TASK: {"resolved": True}}])
@pytest.mark.parametrize("place", ["logs", "trajs", "logs/run_evaluation/any/model"])
def test_a_task_report_is_found_above_the_log(tmp_path, report, place):
    log = try_in(tmp_path / "trajs")
    assert outcomes(log) == ["unknown"]
    write(tmp_path / place / TASK / "report.json", report)
    assert outcomes(log) == outcomes(tmp_path) == ["success"]


def test_a_grade_is_found_from_a_relative_path(tmp_path, monkeypatch):
    log = try_in(tmp_path / "trajs")
    write(tmp_path / "logs" / TASK / "report.json", {"resolved": False})
    monkeypatch.chdir(log.parent)
    assert outcomes(log.name) == ["failure"]


def test_each_batch_gets_its_own_grade(tmp_path):
    for batch in ("dev", "dev_again", "ungraded"):
        try_in(tmp_path / "output" / batch)
    batch_report(tmp_path / "gpt-4.1.dev.json", resolved=True)
    batch_report(tmp_path / "gpt-4.1.dev_again.json", resolved=False)
    assert outcomes(tmp_path) == ["success", "failure", "unknown"]


def test_an_evaluation_does_not_grade_a_neighbouring_batch(tmp_path):
    for batch in ("first", "second"):
        try_in(tmp_path / batch)
    write(tmp_path / "logs/run_evaluation/first/model" / TASK / "report.json", {TASK: {"resolved": True}})
    assert outcomes(tmp_path) == ["success", "unknown"]


def test_reports_that_could_each_be_the_right_one_must_agree(tmp_path):
    log = try_in(tmp_path / "trajs")
    batch_report(tmp_path / "model.a.json", resolved=True)
    assert outcomes(log) == ["success"]
    batch_report(tmp_path / "model.b.json", resolved=False)
    assert outcomes(log) == ["unknown"]


def test_a_damaged_neighbour_costs_no_grade(tmp_path):
    log = try_in(tmp_path)
    batch_report(tmp_path / "model.a.json", resolved=True)
    (tmp_path / "other.run.json").write_text('{"messages": [')
    assert outcomes(log) == ["success"]


@pytest.mark.parametrize("name", [f"logs/{TASK}/report.json", "model.dev.json"])
@pytest.mark.parametrize("content", [b"", b'{"resolved": tr', gzip.compress(b'{"resolved": true}', mtime=0)[:-9]])
def test_a_damaged_report_is_named(tmp_path, name, content):
    log = try_in(tmp_path / "dev")
    write(tmp_path / name).write_bytes(content)
    with pytest.raises(LogError, match=name):
        outcomes(log)


@pytest.mark.parametrize(
    ("name", "content", "outcome"),
    [
        ("result.json", {"verifier_result": {"rewards": {"reward": 1.0}}}, "success"),
        ("result.json", {"verifier_result": {"rewards": {"reward": 0.9}}}, "failure"),
        (
            "result.json",
            {"verifier_result": None, "exception_info": {"exception_type": "Timeout"}},
            "unknown",
        ),
        ("verifier/reward.txt", 1, "success"),
        ("verifier/reward.txt", 0, "failure"),
        ("verifier/reward.json", {"build": 1, "tests": 0.5}, "failure"),
        ("verifier/reward.json", {"reward": "1.0"}, "success"),
        ("verifier/reward.json", {"build": 1, "tests": "0"}, "failure"),
        ("verifier/reward.json", {"reward": "n/a"}, "unknown"),
    ],
)
def test_only_a_full_harbor_reward_is_a_success(tmp_path, name, content, outcome):
    trial = tmp_path / "job/fix-build__a1B2c3D"
    log = write(trial / "agent/trajectory.json", atif())
    write(trial / name, content)
    assert outcomes(log) == outcomes(tmp_path) == [outcome]


def test_each_step_of_a_harbor_task_has_its_own_reward(tmp_path):
    for step, reward in enumerate([1, 0]):
        write(tmp_path / f"build__a1B2c3D/steps/{step}/agent/trajectory.json", atif())
        write(tmp_path / f"build__a1B2c3D/steps/{step}/verifier/reward.txt", reward)
    assert outcomes(tmp_path) == ["success", "failure"]


@pytest.mark.parametrize(
    ("described", "instance", "project"),
    [
        ({}, "fix-build", "fix-build"),
        ({"task_name": "bench/fix-build-in-full"}, "fix-build-in-full", "fix-build-in-full"),
        ({"task_name": TASK}, TASK, "acme/shop"),
    ],
)
def test_a_harbor_trial_names_the_instance_and_project(tmp_path, described, instance, project):
    write(tmp_path / "fix-build__a1B2c3D/agent/trajectory.json", atif(cwd="/app"))
    write(tmp_path / "fix-build__a1B2c3D/result.json", described)
    (run,) = read(tmp_path)
    assert (run.instance, run.project, run.conversation) == (instance, project, "")
