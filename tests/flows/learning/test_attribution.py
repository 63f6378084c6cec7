import os
from dataclasses import replace
from pathlib import Path

import pytest

from hardwon import Run, Step
from hardwon.core.caller import Caller
from hardwon.core.machine_name import this_machine
from hardwon.core.record import Kind
from hardwon.core.settings import Settings
from hardwon.store import StoredRun, open_store

RUN = Run(id="r", task="Fix the cart", steps=[Step(action="make test", observation="3 passed", exit_code=0)])


@pytest.fixture
def learned(memory, home, monkeypatch):
    """The machine and the person that a learner is given for a run, after its stored form has been changed."""
    monkeypatch.setenv("HARDWON_MACHINE", "desk")

    def learn(run, owner=None):
        (run_id,) = memory.learn(run).runs
        store = open_store(home, Settings())
        with store.write(Caller()) as transaction:
            stored, findings = transaction.runs.get(run_id), transaction.evidence.of_run(run_id)
            if owner:
                transaction.runs.remove(stored.run)
                transaction.runs.put(StoredRun(replace(stored.run, machine=""), stored.origin, owner, stored.witness))
                transaction.evidence.replace("shop", [run_id], findings)
            topic = next(finding.topic for finding in findings if finding.kind is Kind.COMMAND)
            (evidence,) = transaction.evidence.on("shop", Kind.COMMAND, topic)
        store.close()
        return evidence.machine, evidence.person

    return learn


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"cwd": "/srv/shop"}, ("desk", "local")),
        ({"cwd": "/Users/noor/shop"}, ("noor's machine", "noor")),
        ({"cwd": "C:/Users/noor/shop"}, ("noor's machine", "noor")),
        ({"environment": "python:3.12"}, ("python:3.12", "local")),
        ({"machine": "build-7", "person": "noor"}, ("build-7", "noor")),
    ],
)
def test_a_run_is_of_this_machine_and_its_user_unless_it_shows_otherwise(learned, fields, expected):
    assert learned(replace(RUN, **fields)) == expected


def test_the_users_own_log_from_another_machine_is_still_theirs(learned):
    account = Path.home().name
    assert learned(replace(RUN, cwd=f"/Users/{account}/shop")) == (f"{account}'s machine", "local")


@pytest.mark.parametrize(("owner", "machine"), [("local", "desk"), ("noor", "noor's machine")])
def test_a_run_of_an_older_release_goes_by_its_owner(learned, owner, machine):
    assert learned(RUN, owner) == (machine, owner)


def test_learning_a_run_again_on_another_machine_changes_nothing(memory, monkeypatch):
    run = replace(RUN, id="")
    memory.learn(run)
    monkeypatch.setenv("HARDWON_MACHINE", "another")
    report = memory.learn(run)
    assert (report.runs_new, report.runs_updated) == (0, 0)


def test_the_machines_name_does_not_change_with_the_network(monkeypatch):
    monkeypatch.setattr(os, "uname", lambda: os.uname_result(("Darwin", "Desk.corp.example", "", "", "")))
    assert this_machine().endswith("@desk")


def test_the_machines_name_survives_redaction(learned, monkeypatch):
    monkeypatch.delenv("HARDWON_MACHINE")
    assert learned(RUN) == (this_machine(), "local")
