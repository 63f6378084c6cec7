"""Large inputs: other processes, topics that are put off, and long conversations."""

import logging
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from hardwon import Caller, Memory, Run, learn
from hardwon.flows.learning import parallel_extraction
from tests.runs import NO_PYTEST, PASSED, recovery, run, sh

SIZE = 10


@pytest.fixture
def small_batches(monkeypatch):
    for name in (
        "flows.learning.batches.BATCH_SIZE",
        "flows.learning.conversation_chunks.CHUNK_SIZE",
    ):
        monkeypatch.setattr(f"hardwon.{name}", SIZE)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)


@pytest.fixture
def started(monkeypatch):
    """The processes that are started, other than git."""
    found, start = [], subprocess.Popen

    def noted(command, **options):
        process = start(command, **options)
        found.extend([process] if command[0] != "git" else [])
        return process

    monkeypatch.setattr(subprocess, "Popen", noted)
    return found


@pytest.fixture
def analysed(monkeypatch):
    """The tasks of each chunk that this process analyses."""
    found, read = [], learn.analyse_threads
    monkeypatch.setattr(learn, "analyse_threads", lambda runs: found.append([each.task for each in runs]) or read(runs))
    return found


def chores(number):
    steps = (*recovery().steps, sh("sed -i s/a/b/ cart.py"), sh("sed -i s/a/b/ tests/test_cart.py"))
    return [run(*steps, task=f"Mend the cart, part {part}") for part in range(number)]


def records(memory):
    return {record.id: (record.content, record.confidence, record.metadata) for record in memory.records.list()}


def learned_at_once(runs, folder):
    with Memory.open(folder, project="shop") as memory:
        memory.learn(runs)
        return records(memory)


class TestOtherProcesses:
    def test_a_small_input_starts_none(self, memory, started):
        memory.learn(chores(20))
        assert not started

    def test_they_give_the_same_records_and_end_with_the_call(self, request, memory, tmp_path, started, monkeypatch):
        expected = learned_at_once(chores(12), tmp_path)
        request.getfixturevalue("small_batches")
        analysed, collect = request.getfixturevalue("analysed"), parallel_extraction.collect
        # Otherwise this process would be through with so little work before the other has started.
        monkeypatch.setattr(
            parallel_extraction, "collect", lambda jobs: collect([job for job in jobs if job.extractions.result()])
        )
        memory.learn(chores(12))
        assert records(memory) == expected
        assert not analysed
        assert [process.returncode is not None for process in started] == [True]

    @pytest.mark.parametrize("python", ["absent", "dying", "no python"])
    def test_without_them_the_work_is_done_here(self, request, memory, tmp_path, monkeypatch, caplog, python):
        expected = learned_at_once(chores(12), tmp_path)
        request.getfixturevalue("small_batches")
        program = tmp_path / ("uwsgi" if python == "no python" else "python")
        if python != "absent":
            program.write_text(f"#!/bin/sh\necho banner; touch {tmp_path}/ran\n")
            program.chmod(0o700)
        monkeypatch.setattr(sys, "executable", str(program))
        with caplog.at_level(logging.WARNING):
            memory.learn(chores(12))
        assert records(memory) == expected
        assert not caplog.records
        assert python == "dying" or not (tmp_path / "ran").exists()

    def test_ctrl_c_ends_them(self, memory, small_batches, started):
        with pytest.raises(KeyboardInterrupt):
            memory.learn(chores(12), progress=lambda _, done, total: done == 9 and signal.default_int_handler(0, None))
        assert [process.returncode is not None for process in started] == [True]

    def test_a_script_runs_once_and_kill_9_leaves_no_process(self, tmp_path):
        script = tmp_path / "script.py"
        script.write_text(
            "import os, subprocess, time\n"
            "from hardwon import Memory, Run, Step\n"
            "print('started', flush=True)\n"
            "os.sched_getaffinity = lambda _: {0, 1}\n"
            "memory, start = Memory.open(), subprocess.Popen\n"
            # The other process gets this one's output too, which therefore ends only when both have.
            "subprocess.Popen = lambda *a, **k: print('other', flush=True) or start(*a, **k, pass_fds=[os.dup(1)])\n"
            "runs = [Run(task=f'Chore {n}', steps=[Step(action='ls')] * 2000) for n in range(2)]\n"
            "memory.learn(runs, progress=lambda _, done, total: done == 1 and os.kill(os.getpid(), 9))\n"
        )
        ended = subprocess.run(
            [sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False
        )
        assert (ended.returncode, ended.stdout.split()) == (-signal.SIGKILL, ["started", "other"]), ended.stderr


class TestTransactions:
    def test_another_writer_does_not_wait_while_runs_are_analysed(self, memory, home, monkeypatch):
        read, writes = learn.analyse_threads, []

        def read_beside_a_writer(runs):
            with closing(sqlite3.connect(home / "hardwon.db", timeout=0)) as other:
                writes.append(other.execute("BEGIN IMMEDIATE"))
            return read(runs)

        monkeypatch.setattr(learn, "analyse_threads", read_beside_a_writer)
        memory.learn(chores(2))
        assert len(writes) == 2

    def test_a_conversation_that_changes_meanwhile_is_analysed_again(self, memory, monkeypatch):
        failure, fix = (run(step, conversation="talk") for step in recovery().steps)
        read = learn.analyse_threads

        def read_while_another_learns(runs):
            monkeypatch.setattr(learn, "analyse_threads", read)
            with Memory.open(project="shop") as other:
                other.learn(failure)
            return read(runs)

        monkeypatch.setattr(learn, "analyse_threads", read_while_another_learns)
        memory.learn(fix)
        assert "bin/test" in memory.recall(error=NO_PYTEST).text

    def test_a_writer_cannot_rewrite_or_grade_the_run_of_a_colleague(self):
        theirs = run(sh("pytest", PASSED, id="call-1"), id="one", outcome="success")
        with Memory.open(project="shop", caller=Caller(user="ann", role="writer")) as memory:
            memory.learn(theirs)
        with Memory.open(project="shop", caller=Caller(user="bob", role="writer")) as memory:
            graded = replace(theirs, outcome="failure")
            assert memory.learn(replace(graded, answer="Mine"), replace(graded, id="twin")).runs == []
            assert memory.runs.get("one").run.outcome == "success"


class TestTopicsThatComeUpAgain:
    def test_they_are_summed_up_at_first_and_at_last(self, memory, small_batches, monkeypatch):
        sizes, summarise = [], learn.summarise
        monkeypatch.setattr(learn, "summarise", lambda items: sizes.append(items) or summarise(items))
        memory.learn(chores(12))
        assert [len(items) for items in sizes if items[0].kind == "pitfall"] == [2, 12]

    def test_after_an_interruption_any_later_learning_finishes_them(self, memory, small_batches):
        with pytest.raises(KeyboardInterrupt):
            memory.learn(chores(12), progress=lambda _, done, total: done == 11 and signal.default_int_handler(0, None))
        kept = memory.runs.projects()["shop"]
        assert f"{kept} of {kept} runs" not in memory.recall(error=NO_PYTEST).text
        memory.learn()
        assert f"{kept} of {kept} runs" in memory.recall(error=NO_PYTEST).text


def test_one_more_turn_leaves_the_topics_of_the_earlier_ones_alone(memory, monkeypatch):
    turns = [replace(recovery(), conversation="talk"), run(sh("make build"), conversation="talk")]
    memory.learn(turns[0])
    kinds, summarise = set(), learn.summarise
    monkeypatch.setattr(learn, "summarise", lambda items: kinds.add(items[0].kind) or summarise(items))
    memory.learn(turns)
    assert "command" in kinds
    assert "pitfall" not in kinds


class TestLongConversations:
    @pytest.fixture(autouse=True)
    def one_core(self, small_batches, monkeypatch):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})

    def test_one_that_goes_on_is_analysed_from_its_last_chunk(self, memory, analysed):
        turns = [replace(each, conversation="talk") for each in chores(8)]
        memory.learn(turns[:7])
        analysed.clear()
        memory.learn(turns)
        assert analysed == [[each.task for each in turns[6:]]]
        assert "8 of 8 runs" in memory.recall(error=NO_PYTEST).text

    def test_long_texts_fill_a_chunk_as_steps_do(self, memory, analysed):
        memory.learn(Run(task=f"Read part {n}", used={"book": "word " * 20_000}, conversation="talk") for n in range(2))
        assert analysed == [["Read part 0"], ["Read part 1"]]
