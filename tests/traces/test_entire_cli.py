"""`hardwon learn --entire`, on a repository with checkpoints of both kinds."""

import json

import pytest
from typer.testing import CliRunner

from hardwon import Memory
from hardwon.cli.app import build
from hardwon.core.machine_name import this_machine
from hardwon.traces.entire_cli import conversations
from tests.repository import Repository
from tests.runs import NO_PYTEST, PASSED
from tests.traces.logs import Claude

ORDER = "From now on, always write commit messages in the past tense."


def session(name, turns=1, cwd="/Users/ann/shop"):
    log = Claude(name)
    for turn in range(turns):
        log.asks(f"Fix part {turn} of {name}. {ORDER}", cwd=cwd)
        log.runs("pytest tests", f"Exit code 127\n{NO_PYTEST}", True, cwd=cwd).runs("bin/test tests", PASSED, cwd=cwd)
    return [json.dumps(record) for record in log.records]


def checkpoint(folder, name, *parts):
    files = {f"{folder}0/metadata.json": json.dumps({"session_id": name}), f"{folder}metadata.json": "{}"}
    return files | {f"{folder}0/full.jsonl{f'.{n:03}' if n else ''}": "\n".join(part) for n, part in enumerate(parts)}


def store(repository, ref, files):
    repository.git("switch", "--orphan", "scratch")
    repository.commit("Checkpoint", files)
    repository.git("update-ref", ref, "HEAD")
    repository.git("switch", "main")
    repository.git("branch", "-D", "scratch")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    repository = Repository(tmp_path / "shop")
    repository.commit("Begin", {"src/cart.py": "CENTS = 100\n"})
    monkeypatch.chdir(repository.root)
    return repository


@pytest.fixture
def stored(repository):
    long = session("one", turns=3)
    files = checkpoint("aa/1/", "one", long[:5]) | checkpoint("bb/2/", "one", long[:7], long[7:])
    store(repository, "refs/remotes/origin/entire/checkpoints/v1", files | checkpoint("cc/3/", "one", long[:10]))
    store(repository, "refs/entire/checkpoints/dd/4", checkpoint("", "two", session("two", cwd=str(repository.root))))
    return repository


def learn(*arguments):
    result = CliRunner().invoke(build(), ["learn", "--json", *arguments], catch_exceptions=False)
    return result.exit_code, json.loads(result.stdout)


def test_each_conversation_is_learned_once_by_its_longest_copy(stored):
    status, report = learn("--entire")
    assert (status, report["runs_read"], report["runs_new"]) == (0, 4, 4)
    assert learn("--entire", "src")[1]["runs_new"] == 0
    with Memory.open() as memory:
        assert memory.runs.projects() == {"example.org/acme/shop": 4}
        assert memory.search("pytest command not found")


def test_their_words_and_machines_are_not_this_users(stored):
    runs = [run for log in conversations(stored.root) for run in log.runs(print)]
    assert {(run.person, run.said) for run in runs} == {("Tester", ())}
    assert this_machine() not in {run.machine for run in runs}
    learn("--entire")
    with Memory.open() as memory:
        assert not [note for note in memory.records.list(all_projects=True) if note.scope != "project"]
        assert "past tense" not in memory.recall("Write a commit message").text


def test_the_users_own_log_of_the_same_conversation_keeps_its_words(stored, tmp_path):
    (log := tmp_path / "two.jsonl").write_text("\n".join(session("two", cwd=str(stored.root))))
    learn(str(log))
    with Memory.open() as memory:
        notes = [(note.id, note.status) for note in memory.records.list(kinds=["note"])]
        assert notes
        learn("--entire")
        assert [(note.id, note.status) for note in memory.records.list(kinds=["note"])] == notes


def test_it_happens_only_on_request(stored):
    assert learn("--git")[1]["runs_read"] == 1


def test_a_damaged_conversation_is_named_and_the_rest_are_learned(stored):
    store(stored, "refs/entire/checkpoints/ee/5", checkpoint("", "three", ["{no log"]))
    status, report = learn("--entire")
    assert (status, report["runs_new"]) == (1, 4)
    assert "refs/entire/checkpoints/ee/5" in report["skipped"][0]["path"]


def test_a_repository_without_checkpoints_is_told_how_to_fetch_them(repository):
    status, report = learn("--entire")
    assert status == 1
    assert "git fetch origin" in report["skipped"][0]["reason"]
