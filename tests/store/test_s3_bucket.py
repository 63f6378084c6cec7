import sqlite3
from contextlib import closing

import pytest
import zstandard

from hardwon import Memory, Settings
from hardwon.core.errors import StoreError, UsageError
from hardwon.store import FILE_NAME, open_store
from hardwon.store.s3_bucket import Bucket
from tests.postgres import query
from tests.runs import NO_PYTEST, PASSED, recovery, run, sh
from tests.seaweed import seaweed  # noqa: F401
from tests.team import ENGINES

CANARY = "zebrafrost"


class Place:
    """A store on either engine, with a folder of the bucket."""

    def __init__(self, server, home, database_url):
        self.server, self.home, self.database_url, self.url = server, home, database_url, server.new_folder()

    def settings(self, *, has_bucket=True):
        return Settings(embedding_model="none", database_url=self.database_url, runs_url=self.url * has_bucket)

    def open(self, **how):
        return Memory.open(project="shop", settings=self.settings(**how))

    def bodies(self):
        objects = self.server.objects(self.url)
        return {name.removesuffix(".json.zst"): zstandard.decompress(body).decode() for name, body in objects.items()}

    def in_database(self):
        statement = "SELECT count(body) FROM run_bodies"
        if self.database_url:
            return query(self.database_url, statement)[0][0]
        with closing(sqlite3.connect(self.home / FILE_NAME)) as database:
            return database.execute(statement).fetchone()[0]


@pytest.fixture(params=ENGINES)
def place(seaweed, home, request):  # noqa: F811
    return Place(seaweed, home, request.getfixturevalue("database_url") if request.param == "postgresql" else "")


@pytest.fixture
def memory(place):
    with place.open() as opened:
        yield opened


def test_a_run_lives_in_the_bucket_alone_and_is_learned_from_there(place, memory):
    [first] = memory.learn(run(sh("pytest tests", NO_PYTEST, 127), task=CANARY, conversation="talk")).runs
    assert (list(place.bodies()), place.in_database()) == ([first], 0)
    assert memory.runs.get(first).run.task == CANARY
    memory.learn(run(sh("bin/test tests", PASSED), conversation="talk"))
    assert "bin/test" in memory.recall(error=NO_PYTEST).text


def test_a_run_that_has_grown_replaces_its_object(place, memory):
    [run_id] = memory.learn(run(sh("ls"), id="one", task="Look")).runs
    memory.learn(run(sh("ls"), sh(f"echo {CANARY}"), id="one", task="Look"))
    assert {name: CANARY in body for name, body in place.bodies().items()} == {run_id: True}


def test_a_rehearsal_and_a_rollback_leave_the_bucket_as_it_was(place, memory):
    [run_id] = memory.learn(recovery()).runs
    before, stored = place.bodies(), memory.runs.get(run_id)
    memory.forget(run=run_id, reason="Test", dry_run=True)
    memory.merge_projects("shop", "acme/shop", dry_run=True)
    with closing(open_store(place.home, place.settings())) as store:
        with pytest.raises(KeyboardInterrupt), store.write(memory.caller) as transaction:
            transaction.runs.remove(stored.run)
            raise KeyboardInterrupt
        store.sync_bucket()
    assert place.bodies() == before != {}


def test_what_is_forgotten_goes_from_the_bucket(place, memory):
    rule = f"Always run make {CANARY} before committing."
    note = memory.remember(rule).record
    kept, gone = memory.learn(recovery(task=f"Fix the cart. {rule}"), recovery()).runs
    assert CANARY in place.bodies()[kept]
    memory.forget(note.id, reason="Private")
    memory.forget(run=gone, reason="Private")
    assert {name: CANARY in body for name, body in place.bodies().items()} == {kept: False}
    memory.forget(project="shop", reason="Private")
    assert place.bodies() == {}


def test_while_the_bucket_refuses_runs_stay_in_the_database(place, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        with place.open() as memory:
            [first] = memory.learn(recovery(task=CANARY)).runs
            assert memory.runs.get(first).run.task == CANARY
    assert f"Cannot use the bucket {place.url}" in caplog.text
    assert (place.bodies(), place.in_database()) == ({}, 1)
    with place.open() as memory:
        memory.learn(recovery())
    assert (len(place.bodies()), place.in_database()) == (2, 0)


def test_forgetting_says_so_if_the_bucket_still_holds_the_text_and_it_goes_later(place, memory, monkeypatch):
    def refuse(*_):
        raise StoreError("It is down.")

    [gone] = memory.learn(recovery()).runs
    with monkeypatch.context() as patch:
        patch.setattr(Bucket, "delete", refuse)
        with pytest.raises(StoreError, match="the bucket holds its text"):
            memory.forget(run=gone, reason="Private")
    assert list(place.bodies()) == [gone]
    later = memory.learn(recovery()).runs
    assert list(place.bodies()) == later


def test_without_the_setting_a_run_in_the_bucket_names_it(place, memory):
    [run_id] = memory.learn(recovery()).runs
    with place.open(has_bucket=False) as blind, pytest.raises(StoreError, match="HARDWON_RUNS_URL"):
        blind.runs.get(run_id)


@pytest.mark.parametrize("url", ["runs", "gs://runs", "s3://", "s3://key:secret@runs"])
def test_a_url_that_is_no_bucket_is_refused(url):
    with pytest.raises(UsageError, match="like s3://bucket"):
        Bucket(url)


def test_what_is_past_the_retention_goes_from_the_bucket(place, memory, later):
    memory.learn(recovery())
    later(days=731)
    memory.learn()  # It gives a week's notice.
    later(days=8)
    recent = memory.learn(run(sh("ls"))).runs
    assert list(place.bodies()) == recent
