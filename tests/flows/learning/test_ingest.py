import gzip
import json
import logging
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hardwon import HardwonError, Memory, Report, Run, Settings, Step
from tests.runs import NO_PYTEST, PASSED, call, claude_log, recovery, run, sh

EXAMPLE = Path(__file__).parents[3] / "examples" / "order-service"
FAILURE, FIX = ("a", "pytest", NO_PYTEST, 127), ("b", "bin/test", PASSED, 0)


def only_run(memory):
    [record] = memory.records.list(kinds="trajectory", all_projects=True)
    return memory.runs.get(record.topic).run


class TestCountingOnce:
    def test_learning_again_writes_nothing(self, home):
        with Memory.open() as memory:
            assert memory.learn(EXAMPLE / "runs").runs_new == 5
        before = (home / "hardwon.db").read_bytes()
        with Memory.open() as memory:
            again = memory.learn(EXAMPLE / "runs")
        assert (again.runs_read, again.runs_new, again.written) == (5, 0, {})
        assert (home / "hardwon.db").read_bytes() == before

    def test_a_copy_is_the_same_run(self, memory, tmp_path):
        text = claude_log("Run the tests", FAILURE, FIX)
        (tmp_path / "one.jsonl").write_text(text)
        (tmp_path / "two.gz").write_bytes(gzip.compress(text.encode()))
        report = memory.learn(tmp_path)
        assert (report.runs_read, report.runs_new) == (2, 1)
        assert "worked in 1 of 1 run" in memory.recall(error=NO_PYTEST).text

    def test_a_run_given_twice_is_the_same_run(self, memory):
        one = recovery()
        assert memory.learn(one).runs_new == 1
        assert memory.learn(one).written == {}

    def test_a_log_that_grows_gains_its_fix_and_an_older_copy_takes_nothing_away(self, memory, tmp_path):
        log, early = tmp_path / "log.jsonl", claude_log("Run the tests", FAILURE)
        log.write_text(early)
        memory.learn(log)
        assert not memory.recall(error=NO_PYTEST)
        log.write_text(claude_log("Run the tests", FAILURE, FIX))
        report = memory.learn(log)
        assert (report.runs_new, report.runs_updated) == (0, 1)
        log.write_text(early)
        assert memory.learn(log).written == {}
        assert "bin/test" in memory.recall(error=NO_PYTEST).text

    def test_a_fork_adds_only_its_own_work(self, memory, tmp_path):
        (tmp_path / "a.jsonl").write_text(claude_log("Run the tests", FAILURE, FIX))
        fork = claude_log(
            "Run the tests", FAILURE, FIX, "Now lint the code", ("c", "ruff check", "", 0), session="fork"
        )
        (tmp_path / "b.jsonl").write_text(fork)
        assert memory.learn(tmp_path).runs_new == 2
        assert "worked in 1 of 1 run" in memory.recall(error=NO_PYTEST).text

    def test_one_run_in_two_formats_counts_once(self, memory, shared):
        samples = shared / "traces" / "samples"
        memory.learn(samples / "codex" / "v0.114-first-use.jsonl")
        assert "trajectory" not in memory.learn(samples / "atif" / "converted-from-codex.json").written

    def test_a_run_stays_in_its_project_when_its_folder_is_gone(self, tmp_path):
        checkout = tmp_path / "checkout"
        (checkout / ".git").mkdir(parents=True)
        (checkout / ".git" / "config").write_text('[remote "origin"]\n\turl = git@github.com:acme/shop.git\n')
        log = tmp_path / "log.jsonl"
        log.write_text(claude_log("Run the tests", FAILURE, cwd=str(checkout)))
        with Memory.open() as memory:
            memory.learn(log)
            shutil.rmtree(checkout)
            log.write_text(claude_log("Run the tests", FAILURE, FIX, cwd=str(checkout)))
            memory.learn(log)
            assert memory.runs.projects() == {"acme/shop": 1}


class TestOutcomes:
    @pytest.mark.parametrize(
        ("last", "outcome", "source"),
        [
            (sh("pytest", PASSED), "success", "tests"),
            (sh("pytest | tail", "== 1 failed, 2 passed in 1s =="), "failure", "tests"),
            (sh("pytest", NO_PYTEST, 127), "unknown", "none"),
            (sh("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", "Submitted"), "unknown", "none"),
        ],
    )
    def test_without_a_grade_the_last_test_run_speaks(self, memory, last, outcome, source):
        memory.learn(run(last))
        assert (only_run(memory).outcome, only_run(memory).outcome_source) == (outcome, source)

    def test_a_result_file_that_arrives_later_is_attached_and_a_stated_outcome_outranks_it(self, memory, tmp_path):
        name = "example__order-service-4"
        (tmp_path / "runs").mkdir()
        log = shutil.copy(EXAMPLE / "runs" / f"{name}.traj.json", tmp_path / "runs")
        memory.learn(log)
        assert not only_run(memory).outcome_source.is_grade

        (tmp_path / "logs" / name).mkdir(parents=True)
        (tmp_path / "logs" / name / "report.json").write_text(json.dumps({name: {"resolved": False}}))
        assert memory.learn(log).runs_updated == 1
        assert (only_run(memory).outcome, only_run(memory).outcome_source) == ("failure", "harness")

        memory.learn(log, outcome="SUCCESS")
        memory.learn(log)
        assert (only_run(memory).outcome, only_run(memory).outcome_source) == ("success", "stated")

    def test_a_grade_by_name_changes_the_advice(self, memory):
        memory.learn(recovery(instance="task-7"))
        assert memory.recall(error=NO_PYTEST)
        memory.runs.grade("task-7", "failure")
        assert not memory.recall(error=NO_PYTEST)


class TestPrivacy:
    def test_no_secret_or_personal_data_reaches_the_disk(self, home):
        private = [
            "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8",
            "someone@example.org",
            "4111 1111 1111 1111",
            "+44 20 7946 0958",
        ]
        text = " , ".join(private)
        steps = (
            sh(f"./notify.sh '{text}'", f"Error: cannot reach {text}", 1, reasoning=text),
            call("mail", text, to=text),
        )
        with Memory.open(project="shop") as memory:
            memory.learn(run(*steps, task=f"Tell {text}", answer=text, used={"contacts": text}))
            stored = repr(only_run(memory)).encode()
        on_disk = b"".join(file.read_bytes() for file in home.iterdir())
        assert b"redacted" in stored
        assert not [value for value in private if value.encode() in stored + on_disk]

    def test_its_own_briefing_is_no_evidence(self, memory):
        memory.learn(recovery())
        briefing = memory.recall(error=NO_PYTEST).text
        memory.learn(run(sh("./serve.py | tail", f"ready\n{briefing}"), task=f"Serve it\n{briefing}", instance="echo"))
        assert "pytest" not in repr(memory.runs.get("echo").run)


class TestFaults:
    def test_an_unreadable_file_is_named_and_the_rest_is_learned(self, memory, tmp_path, caplog):
        (tmp_path / "bad.json.gz").write_bytes(b"\x1f\x8b not gzip")
        (tmp_path / "live.jsonl").write_text(claude_log("Run the tests", FAILURE, FIX) + '{"type": "assis')
        report = memory.learn(tmp_path, tmp_path / "absent.jsonl")
        assert [Path(entry.path).name for entry in report.skipped] == ["bad.json.gz", "absent.jsonl"]
        assert report.runs_new == 1
        assert "live.jsonl" in caplog.text
        assert len(memory.learn(tmp_path).skipped) == 1

    def test_an_interruption_keeps_whole_batches_and_a_rerun_finishes(self, memory):
        runs = [run(*(sh(f"cat file{n}.py") for n in range(300)), *recovery().steps) for _ in range(15)]

        def interrupt(stage, done, total):
            if done == 14:
                raise KeyboardInterrupt

        report = Report()
        with pytest.raises(KeyboardInterrupt):
            memory.learn(runs, progress=interrupt, report=report)
        assert 0 < report.runs_new == memory.runs.projects()["shop"] < 15
        assert memory.learn(runs).runs_new == 15 - report.runs_new
        assert "worked in 15 of 15 runs" in memory.recall(error=NO_PYTEST).text

    @pytest.mark.parametrize("wrong", [{"task": "x"}, 7, Run(task=None), Run(task="x", steps=[Step(exit_code="one")])])
    def test_what_is_no_run_is_refused(self, memory, wrong):
        with pytest.raises(HardwonError, match="Run"):
            memory.learn(wrong)

    def test_threads_may_share_a_memory(self, memory):
        def work(one):
            memory.learn(one)
            return memory.recall(error=NO_PYTEST)

        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(work, [recovery() for _ in range(12)]))
        assert "12 of 12" in memory.recall(error=NO_PYTEST).text

    def test_without_the_model_it_says_so_once_works_by_keywords_and_embeds_later(self, model, tmp_path, caplog):
        settings = Settings(embedding_model=str(tmp_path / "model"))
        task = "Shoppers are charged twice when the checkout is retried"
        with caplog.at_level(logging.WARNING), Memory.open(project="shop", settings=settings) as memory:
            memory.learn(run(sh("sed -i s/a/b/ pay.py"), task=task))
            memory.learn(recovery())
            assert "pay.py" in memory.recall("The checkout charges shoppers twice").text
        assert len(caplog.records) == 1

        snapshots = Path(os.environ["HF_HOME"], "hub", f"models--{model.replace('/', '--')}", "snapshots")
        shutil.copytree(next(snapshots.iterdir()), tmp_path / "model")
        reworded = "Customers get billed two times if they repeat a purchase"
        with Memory.open(project="shop", settings=settings) as memory:
            assert not memory.recall(reworded, kinds="artifact")
            memory.learn()
            assert "pay.py" in memory.recall(reworded, kinds="artifact").text
