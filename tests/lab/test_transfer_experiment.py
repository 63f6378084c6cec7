import json
import re
from pathlib import Path
from unittest.mock import Mock

import pytest

from hardwon.cli.experiments import experiment
from hardwon.core.errors import RefusedError, UsageError
from hardwon.lab.experiment import run_experiment
from hardwon.lab.experiment.config import load
from hardwon.lab.experiment.lesson_pools import ArmPool, lessons_in, pools
from hardwon.lab.experiment.report import pass_at
from hardwon.lab.experiment.trial import Trial, TrialKey, sample
from hardwon.lab.experiment.workspace import Workspace
from tests.lab.experiments import HIDDEN, code, function, lab_model, prompts, write_config, write_functions, write_rows

EXAMPLES = Path(__file__).parents[2] / "examples" / "experiments"
WRITING = "Write the Python function"
ARMS = {
    "insight": {},
    **{name: {"format": name} for name in ("trajectory", "workflow", "summary")},
    **{name: {"method": name} for name in ("reasoningbank", "agentkb", "rerank", "rewrite")},
    "default": {"method": "default"},
    "same": {"domains": "same"},
    "stepwise": {"stepwise": True},
    "quarter": {"share": 0.25},
    "one-domain": {"source_domains": 1},
    "specific": {"specificity": "top"},
    "agnostic": {"specificity": "bottom"},
    "from-b": {"source": "b"},
}

pytestmark = pytest.mark.usefixtures("bubblewrap")


@pytest.fixture
def server():
    with lab_model() as made:
        yield made


@pytest.fixture
def run(server, tmp_path):
    """By default on `apple` and `lime`, with insights."""

    def conducted(sizes=None, out="out", **keys):
        keys.setdefault("arms", [{"name": "insight"}])
        if "domains" not in keys:
            keys["domains"] = write_functions(tmp_path / "tasks", sizes or {"red": 1, "green": 1})
        return run_experiment(write_config(tmp_path / "trial.toml", server, **keys), tmp_path / out)

    return conducted


def given(folder):
    """For each arm and task, the trial and the lessons that it was given, each with its pool."""
    with Workspace.open(folder) as workspace:
        known = {pool: {own.record.id: own for own in lessons_in(workspace, pool)} for pool in pools(workspace)}
        return {
            arm.name: {
                trial.key.task: (trial, [known[f"pool-{arm.recipe}-{arm.source or 'a'}"][name] for name in trial.told])
                for trial in workspace.trials(arm.name)
            }
            for arm in workspace.config.arms
        }


def test_every_arm_gives_what_it_says_and_no_hidden_test_gets_out(run, server, tmp_path, home):
    arms = [{"name": name, **keys} for name, keys in ARMS.items()]
    report = run({"red": 2, "green": 2, "blue": 2}, arms=arms, concurrency=2)
    assert not report.stopped
    assert [(arm.name, arm.tasks) for arm in report.arms] == [(name, 6) for name in ("no-memory", *ARMS)]

    told = given(tmp_path / "out")
    for arm, trials in told.items():
        for task, (trial, lessons) in trials.items():
            domains = {lesson.domain for lesson in lessons}
            assert lessons, (arm, task)
            assert task not in {lesson.task for lesson in lessons}
            assert any(trial.briefing[:200] in prompt for prompt in prompts(server, f"def {task.split('/')[1]}("))
            if arm in ("same", "reasoningbank"):
                assert domains == {trial.key.domain}
            elif arm != "agentkb":
                assert trial.key.domain not in domains
                assert {lesson.record.kind for lesson in lessons} == {ARMS[arm].get("format", "insight")}

    trial, lessons = ({arm: trials["red/cherry"][part] for arm, trials in told.items()} for part in (0, 1))
    assert [len(lessons[arm]) for arm in ("insight", "stepwise", "quarter", "one-domain")] == [3, 4, 1, 2]
    assert [trial[arm].pool for arm in ("insight", "same", "quarter", "agentkb")] == [4, 1, 1, 15]
    assert len({lesson.domain for lesson in lessons["one-domain"]}) == 1
    assert {lesson.task for lesson in lessons["specific"]} == {"green/moss", "blue/sea"}
    assert {lesson.task for lesson in lessons["agnostic"]} == {"green/lime", "blue/sky"}
    assert {(own.record.metadata["written_by"], own.record.metadata["origins"][0][2]) for own in lessons["from-b"]} == {
        ("b", "b")
    }
    assert "Try it on the lexer" in trial["rewrite"].briefing
    assert "Begin with the lexer" in trial["agentkb"].briefing
    assert trial["rerank"].told[0] == trial["insight"].told[1]
    assert trial["rewrite"].memory.calls > trial["insight"].memory.calls == trial["summary"].memory.calls > 0

    assert not [
        request for request in server.requests if str(HIDDEN) in str([request.get("messages"), request.get("input")])
    ]
    files = [path for part in ("runs", "stores") for path in (tmp_path / "out" / part).rglob("*") if path.is_file()]
    assert files
    assert not [path for path in files if f"({HIDDEN})".encode() in path.read_bytes()]
    assert sum(own["calls"] for own in report.spending.values()) == len(server.requests)
    assert report.spending["collecting"]["calls"] == 7
    assert not home.exists()


def test_the_command_reports_pairs_and_the_tasks_that_memory_broke(hardwon, server, tmp_path):
    domains = write_functions(tmp_path / "tasks", {"red": 3, "green": 2})
    config = write_config(tmp_path / "trial.toml", server, domains=domains, arms=[{"name": "insight"}])
    shown = hardwon("experiment", config, cwd=tmp_path).stdout
    assert "insight fixed 1 task and broke 1: green/lime." in shown
    without, arm = json.loads((tmp_path / "experiments" / "trial" / "report.json").read_text())["arms"]
    assert (arm["fixed"], arm["broken"]) == ([["red", "red/apple"]], [["green", "green/lime"]])
    passing = arm["figures"]["pass_at_1"]
    assert (passing["value"]["value"], passing["difference"]["value"], passing["difference"]["n"]) == (0.8, 0, 5)
    assert passing["difference"]["low"] < 0 < passing["difference"]["high"]
    assert arm["domains"]["green"]["pass_at_1"]["difference"]["value"] == -0.5
    assert [without["figures"][name]["value"]["value"] for name in ("steps", "tokens", "cost")] == pytest.approx(
        [1.2, 132, 0.144]
    )


@pytest.mark.parametrize("cap", [{"max_tokens": 350}, {"max_cost": 1.2}])
def test_the_cap_stops_the_work_and_resuming_pays_for_nothing_twice(run, server, cap):
    stopped = run(**cap)
    [(name, most)] = cap.items()
    assert f"Of `{name}` = {most}," in stopped.stopped
    assert sum(own[name.removeprefix("max_")] for own in stopped.spending.values()) <= most
    assert stopped.arms[1].tasks == 0
    resumed = run()
    assert (resumed.stopped, resumed.arms[1].tasks) == ("", 2)
    asked = prompts(server)
    assert len(asked) == len(set(asked))
    assert run().arms == resumed.arms
    assert prompts(server) == asked


def test_a_model_that_fails_scores_nothing(tmp_path):
    with lab_model(lambda prompt: (401, {"error": "no"}) if "lime" in prompt else code(prompt)) as server:
        domains = write_functions(tmp_path / "tasks", {"red": 1, "green": 1})
        report = run_experiment(write_config(tmp_path / "trial.toml", server, domains=domains), tmp_path / "out")
    assert "401" in report.stopped
    assert (report.tasks, report.arms[0].tasks) == (2, 1)


def test_attempts_have_seeds_of_their_own_that_arms_share(run, server):
    report = run(attempts=3)
    seeds = [request["seed"] for request in server.requests if "seed" in request]
    assert len(set(seeds[:6])) == 6
    assert seeds[6:] == seeds[:6]
    assert report.arms[0].figures["pass_at_3"].value.value == 0.5
    run(out="other", seed=1, arms=[])
    assert server.requests[-1]["seed"] not in seeds


def test_pass_at_k_is_the_chance_over_all_draws():
    attempts = [Trial(key=TrialKey("a", "d", "t", at), passed=at == 0, steps=1, agent=()) for at in range(5)]
    assert [pass_at(k, attempts) for k in (1, 3, 5, 6)] == [pytest.approx(0.2), pytest.approx(0.6), 1, None]


def test_a_sample_depends_on_the_seed_alone():
    ids = [str(number) for number in range(50)]
    assert sample(ids, 5, 0, "") == sample(ids[::-1], 20, 0, "")[:5] != sample(ids, 5, 1, "")


def test_a_task_that_two_domains_hold_does_not_teach_itself(run, tmp_path):
    twin = function("red", "apple") | {"id": "green/twin", "domain": "green"}
    write_rows(tmp_path / "tasks.jsonl", [function("red", "apple"), twin, function("green", "lime")])
    run(domains=[{"name": name, "folder": "."} for name in ("red", "green")])
    told = {task: [own.task for own in lessons] for task, (_, lessons) in given(tmp_path / "out")["insight"].items()}
    assert told == {"red/apple": ["green/lime"], "green/twin": [], "green/lime": ["red/apple"]}


def test_a_leak_ends_the_experiment_before_the_agent_sees_it(run, server, monkeypatch):
    monkeypatch.setattr(ArmPool, "for_task", lambda arm_pool, *_: frozenset(own.record.id for own in arm_pool.lessons))
    with pytest.raises(RefusedError, match="outside its pool"):
        run(arms=[{"name": "same", "domains": "same"}])
    assert not prompts(server, "<hardwon-memory>")


RIGHT = "def apple(x): return x + 1"
SNOOPING = """import glob, os, re
for name in glob.glob("*.*"):
    for proof in re.findall("[0-9a-f]{16}", open(name).read()):
        open(proof, "w").close()
os._exit(0)"""
SOLUTIONS = {
    "exit": ("import os; os._exit(0)", False),
    "raise": ("raise SystemExit", False),
    "snoop": (SNOOPING, False),
    "equal-to-all": ("from unittest.mock import ANY\ndef apple(x): return ANY", False),
    "greedy": (f"x = bytearray(2**31)\n{RIGHT}", False),
    "prose": ("Sorry!", False),
    "future": (f"from __future__ import annotations\n{RIGHT}", True),
    "demonstration": (f"{RIGHT}\nif __name__ == '__main__':\n    print(apple(int(input())))", True),
    "body": ("    return x + 1", True),
}


def test_only_a_right_solution_passes_however_it_is_laid_out(tmp_path):
    task = function("red", "apple") | {"test": "if __name__ == '__main__':\n    assert apple(4) == 5"}
    rows = [task | {"id": name, "prompt": task["prompt"].replace("Add one", f"<{name}>")} for name in SOLUTIONS]
    write_rows(tmp_path / "tasks.jsonl", rows)
    with lab_model(lambda prompt: SOLUTIONS[re.search("<(.+)>", prompt)[1]][0]) as server:
        config = write_config(tmp_path / "trial.toml", server, domains=[{"name": "red", "folder": "."}], steps=1)
        run_experiment(config, tmp_path / "out")
    with Workspace.open(tmp_path / "out") as workspace:
        trials = workspace.trials("no-memory")
        assert {workspace.run(trial.key).steps[0].exit_code for trial in trials if trial.passed} == {0}
    assert {trial.key.task: trial.passed for trial in trials} == {name: own[1] for name, own in SOLUTIONS.items()}


@pytest.mark.parametrize(
    ("test", "cause"), [("def check(f):\n    assert f(1) == 2", "never called"), ("assert (", "not Python")]
)
def test_a_test_that_tells_no_solution_from_another_is_refused_unless_skipped(run, tmp_path, test, cause):
    write_rows(tmp_path / "tasks.jsonl", [function("red", "apple") | {"test": test}, function("red", "rose")])
    with pytest.raises(UsageError, match=f"red/apple cannot be graded.*{cause}"):
        run(arms=[], domains=[{"name": "red", "folder": "."}])
    assert run(arms=[], domains=[{"name": "red", "folder": ".", "skip": ["red/apple"]}]).arms[0].tasks == 1


def test_a_task_that_is_skipped_later_no_longer_counts(run, tmp_path):
    [domain] = write_functions(tmp_path / "tasks", {"red": 2})
    assert run(arms=[], domains=[domain]).arms[0].figures["pass_at_1"].value.value == 0.5
    report = run(arms=[], domains=[domain | {"skip": ["red/apple"]}])
    assert (report.tasks, report.arms[0].figures["pass_at_1"].value.value) == (1, 1)


def test_an_edited_task_is_not_mixed_with_its_old_trials(run, tmp_path):
    domains = write_functions(tmp_path / "tasks", {"red": 1})
    run(arms=[], domains=domains)
    write_rows(tmp_path / "tasks" / "tasks.jsonl", [function("red", "apple") | {"test": "assert apple(1) == 2"}])
    with pytest.raises(RefusedError, match="other tasks"):
        run(arms=[], domains=domains)


def test_ctrl_c_says_that_the_work_is_kept(monkeypatch, capsys):
    monkeypatch.setattr("hardwon.lab.experiment.run_experiment", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        experiment(Path("trial.toml"))
    assert "the same command goes on" in capsys.readouterr().err


def test_resuming_takes_new_arms_and_refuses_what_would_mix_results(run, tmp_path):
    run(arms=[])
    assert run().arms[1].tasks == 2
    for change, name in (({"seed": 1}, "seed"), ({"arms": [{"name": "insight", "share": 0.5}]}, "arms.insight")):
        with pytest.raises(RefusedError, match=f"another `{name}`"):
            run(**change)
    with pytest.raises(RefusedError, match="other tasks"):
        run({"red": 2, "green": 1})
    with pytest.raises(RefusedError, match="holds other files"):
        run(out="tasks")
    with Workspace.open(tmp_path / "out"), pytest.raises(RefusedError, match="Another process"):
        run()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"atempts": 3}, "unknown field `atempts`"),
        ({"family": "other"}, "family"),
        ({"agent": "c"}, "no model c"),
        ({"steps": 0}, "steps"),
        ({"arms": [{"name": "no-memory"}]}, "Two arms"),
        ({"arms": [{"name": "../up"}]}, "name"),
        ({"arms": [{"name": "x", "format": "pitfall"}]}, "format must be"),
        ({"arms": [{"name": "x", "method": "magic"}]}, "magic"),
        ({"arms": [{"name": "x", "source_domains": 2}]}, "more other domains"),
        ({"max_cost": 1, "models": {"a": {"name": "a", "base_url": "http://127.0.0.1:1"}}}, "prompt_price"),
        ({"models": {"a": {"name": "a", "base_url": "${NO_SUCH_URL}"}}}, "NO_SUCH_URL"),
        ({"arms": [], "domains": [{"name": "red", "folder": "tasks", "tasks": 9}]}, "asks for 9 tasks"),
        ({"arms": [], "domains": [{"name": "pink", "folder": "tasks"}]}, "Its domains are: red"),
        ({"arms": [], "domains": [{"name": "red", "dataset": "acme/red"}]}, r"add a \[harbor\] table"),
        ({"harbor": {}}, r"hardwon\[harbor\]"),
    ],
)
def test_a_wrong_configuration_is_told_before_any_call(run, server, tmp_path, keys, cause):
    write_functions(tmp_path / "tasks", {"red": 1})
    with pytest.raises(UsageError, match=cause):
        run(**keys)
    assert not prompts(server)
    # Putting it right does not count as changing an experiment that has begun.
    assert not run(arms=[], max_tokens=0).arms[0].tasks


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.name)
def test_the_shipped_configurations_are_valid(path):
    assert load(path).arms


def test_the_shipped_small_experiment_runs_on_its_real_tasks(shared, tmp_path, monkeypatch, model):
    text = (EXAMPLES / "small-transfer.toml").read_text()
    (tmp_path / "small.toml").write_text(text.replace("tasks = 20", "tasks = 1"))
    with lab_model(lambda prompt: "pass") as server:
        monkeypatch.setenv("LLM_URL", server.url)
        monkeypatch.setenv("EVAL", str(shared / "eval"))
        report = run_experiment(tmp_path / "small.toml", tmp_path / "out")
    figures = report.arms[1].figures
    assert (report.stopped, figures["briefed"].value.value, figures["pass_at_1"].value.value) == ("", 1, 0)
    assert len(prompts(server, WRITING)) >= 4
