"""Forgetting erases every copy of a text, and nothing of other people or projects."""

import pytest

from hardwon import Checkpoint, Event, Memory
from tests.notes import first_record, notes, places, session
from tests.runs import PASSED, claude_log, edit, recovery, run, sh

pytestmark = pytest.mark.usefixtures("checkout")


def test_a_forgotten_note_is_not_stored_again_from_a_later_run(memory, home, tmp_path):
    said = "Always deploy through the zanzibar bastion"
    memory.learn(session(tmp_path, "one", "Fix the cart", said))
    memory.forget(first_record(memory, "note").id, reason="private")
    memory.learn(session(tmp_path, "two", "Fix the tax", said))
    assert not places(home, "zanzibar")


def test_a_forgotten_note_does_not_come_back_as_a_trajectory(memory):
    said = "Always deploy through the zanzibar bastion"
    memory.forget(memory.remember(said).id, reason="private")
    memory.learn(run(edit("deploy.py", "a", "b"), sh("pytest", PASSED), task=f"Fix deploy. {said}", outcome="success"))
    assert "zanzibar" not in memory.recall("Fix deploy through the bastion").text


def test_forgetting_a_note_erases_it_from_the_agent_s_echo(memory, home, tmp_path):
    path = tmp_path / "log.jsonl"
    echo = ("a", "git commit -m 'deploy through the zanzibar bastion'", "ok", 0)
    path.write_text(claude_log("From now on, always deploy through the zanzibar bastion", echo))
    memory.learn(path)
    memory.forget(first_record(memory, "note").id, reason="private")
    assert not places(home, "zanzibar")


def test_forgetting_a_note_erases_it_from_other_notes_of_the_same_words(memory, home):
    text = "The deploy host is zanzibar."
    first = memory.remember(text)
    memory.records.deprecate(first.id)
    second = memory.remember(text)
    memory.forget(second.id, reason="private")
    assert not places(home, "zanzibar")


def test_forgetting_a_note_erases_it_from_an_expired_checkpoint(memory, home, later):
    text = "The deploy host is zanzibar"
    note = memory.remember(text)
    memory.checkpoints.save(Checkpoint(task_id="t", constraints=(text,)))
    later(days=8)
    memory.forget(note.id, reason="private")
    assert not places(home, "zanzibar")


def test_forgetting_a_project_erases_its_expired_checkpoints(memory, home, later):
    memory.remember("CI runs on PostgreSQL.")
    memory.checkpoints.save(Checkpoint(task_id="t", plan=("Move to zanzibar",)))
    later(days=8)
    memory.forget(project="shop", reason="contract ended")
    assert not places(home, "zanzibar")


def test_forgetting_a_note_erases_it_from_the_reasons_in_its_history(memory, home):
    text = "The deploy host is zanzibar"
    note = memory.remember(text)
    memory.records.deprecate(note.id, f"'{text}' is no longer true")
    memory.forget(note.id, reason="private")
    assert not places(home, "zanzibar")


def test_forgetting_a_run_erases_a_note_that_was_approved_from_it(memory, home, tmp_path):
    memory.learn(session(tmp_path, "one", "Fix the cart", "no, use the zanzibar mirror, not npm"))
    note = first_record(memory, "note")
    said_in = memory.records.show(note.id).testimony[0].run
    memory.records.approve(note.id)
    memory.forget(run=said_in, reason="private")
    assert not places(home, "zanzibar")


def test_forgetting_an_end_user_erases_what_they_said_even_if_it_was_approved(memory, home):
    note = memory.remember("Invoices go to the zanzibar office.", scope="organization", end_user="customer-1")
    memory.records.approve(note.id)
    memory.forget(user="customer-1", reason="GDPR")
    assert not places(home, "zanzibar")


def test_the_same_log_learned_under_another_project_does_not_bring_forgotten_text_back(memory, home, tmp_path):
    log = session(tmp_path, "one", "Fix the cart", "Always deploy through the zanzibar bastion")
    memory.learn(log)
    memory.forget(first_record(memory, "note").id, reason="private")
    with Memory.open(project="billing") as billing:
        billing.learn(log)
    assert not places(home, "zanzibar")


def test_forgetting_one_end_user_does_not_silence_another(memory):
    said = "Always answer in French"
    memory.learn(run(task=said), end_user="customer-1")
    memory.forget(user="customer-1", reason="GDPR")
    assert memory.maybe_write(Event(text=said), end_user="customer-2").decision == "written"


def test_forgetting_one_end_user_does_not_garble_another_s_runs(memory, home):
    memory.learn(run(sh("ls"), task="I am vegetarian. Book a table for two"), end_user="customer-2")
    memory.remember("I am vegetarian.", end_user="customer-1")
    assert not memory.forget(user="customer-1", reason="GDPR").scrubbed


def test_forgetting_a_project_does_not_silence_other_projects(memory, tmp_path):
    said = "Always run make lint before committing"
    memory.remember(said)
    memory.forget(project="shop", reason="project ended")
    with Memory.open(project="billing") as billing:
        billing.learn(session(tmp_path, "two", "Fix the tax", said))
        assert [note.content for note in notes(billing)] == [said]


def test_forgetting_a_note_leaves_the_records_of_other_projects_alone(memory):
    with Memory.open(project="billing") as billing:
        billing.learn(recovery("make test"), recovery("make test"))
        before = [record.content for record in billing.records.list()]
        memory.forget(memory.remember("make test").id, reason="too short to be useful")
        assert [record.content for record in billing.records.list()] == before


def test_forgetting_the_run_that_superseded_a_note_gives_the_note_back(memory, tmp_path, later):
    old = memory.remember("Always use pnpm, not npm.")
    later(days=2)
    memory.learn(session(tmp_path, "one", "Fix the cart", "Always use npm, not pnpm.", day="2099-01-01"))
    [new] = notes(memory, "active")
    memory.forget(run=memory.records.show(new.id).testimony[0].run, reason="somebody else's log")
    assert memory.records.show(old.id).record.status == "active"
