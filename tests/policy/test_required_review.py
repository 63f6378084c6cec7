import json

import pytest

from hardwon import Memory
from hardwon.core.caller import Caller
from hardwon.core.errors import AccessError
from tests.runs import NO_PYTEST, PASSED, recovery, run, sh

NOTE = "The staging database is reset every Monday."


@pytest.fixture
def reviewed(memory):
    memory.require_review()
    return memory


def advice(memory):
    return memory.recall(error=NO_PYTEST).text


def pitfall(memory):
    [record] = memory.records.list(kinds=["pitfall"])
    return record


def test_a_learned_record_is_told_to_nobody_until_it_is_approved(reviewed):
    reviewed.learn(recovery())
    reviewed.learn(recovery())
    assert {record.status for record in reviewed.records.list()} == {"pending"}
    assert pitfall(reviewed).metadata["held"] == "The project requires review."
    assert advice(reviewed) == ""
    reviewed.records.approve(pitfall(reviewed).id)
    assert "bin/test" in advice(reviewed)


def test_an_approved_record_keeps_its_words_whatever_later_runs_say(reviewed):
    reviewed.learn(recovery())
    approved = reviewed.records.approve(pitfall(reviewed).id)
    reviewed.learn(recovery("bin/evil"), recovery("bin/evil"), recovery("bin/evil"))
    assert approved.content in [record.content for record in reviewed.records.list(statuses=["active"])]
    assert "bin/evil" not in advice(reviewed)


@pytest.mark.parametrize("was_confirmed", [False, True])
def test_a_record_from_before_the_rule_stays_in_force_until_its_words_change(memory, was_confirmed):
    memory.learn(recovery(), recovery())
    before = pitfall(memory)
    if was_confirmed:
        memory.records.approve(before.id)
    memory.require_review()
    assert "bin/test" in advice(memory)
    memory.learn(*(recovery("bin/other") for _ in range(4)))
    [after] = memory.records.get([before.id])
    assert after.content != before.content
    assert (after.status, advice(memory)) == ("pending", "")
    memory.records.approve(before.id)
    assert "bin/other" in advice(memory)


def test_runs_that_only_bear_out_a_record_from_before_the_rule_leave_it_in_force(memory):
    memory.learn(recovery())
    before = memory.records.list(kinds=["pitfall", "command"])
    memory.require_review()
    for outcome in (None, "success", "failure"):
        memory.learn(recovery(), outcome=outcome)
        assert [record.status for record in memory.records.get(own.id for own in before)] == ["active", "active"]
    assert "4 of 4 runs" in advice(memory)


def test_a_record_that_expired_unread_does_not_come_back_in_force(reviewed, later):
    reviewed.learn(recovery())
    later(days=400)
    reviewed.learn(recovery())
    assert pitfall(reviewed).status == "pending"


def test_a_note_waits_however_often_it_is_said_and_replaces_nothing_meanwhile(memory):
    old = memory.remember("Use pnpm to install packages.").record
    memory.require_review()
    said = [memory.remember("Never use pnpm to install packages.") for _ in range(2)]
    assert [decision.decision for decision in said] == ["held", "held"]
    assert memory.records.get([old.id])[0].status == "active"
    memory.records.approve(said[0].id)
    assert memory.records.get([old.id])[0].status == "deprecated"


def test_what_is_only_for_oneself_or_for_another_project_needs_no_review(reviewed):
    assert reviewed.remember("I like short answers.", scope="user").decision == "written"
    with Memory.open(project="blog") as blog, Memory.open(project="shop", caller=Caller(organization="b")) as other:
        assert [blog.remember(NOTE).decision, other.remember(NOTE).decision] == ["written", "written"]


def test_an_import_waits_although_it_was_approved_elsewhere(reviewed, tmp_path):
    with Memory.open(tmp_path / "other", project="shop") as other:
        other.learn(recovery())
        other.records.approve(pitfall(other).id)
        other.remember(NOTE)
        other.export(tmp_path / "all.jsonl")
    reviewed.import_(tmp_path / "all.jsonl")
    reviewed.learn(recovery())
    assert {record.status for record in reviewed.records.list()} == {"pending"}


def test_the_rule_follows_its_project_into_a_merge_and_can_be_lifted_there(reviewed):
    reviewed.learn(recovery())
    reviewed.merge_projects("shop", "acme/shop")
    with Memory.open(project="acme/shop") as merged:
        assert pitfall(merged).status == "pending"
        assert merged.remember(NOTE).decision == "held"
        merged.require_review(False)
        assert merged.remember("Deploys go out from the release branch.").decision == "written"


def test_only_an_administrator_sets_the_rule_and_the_audit_says_who(memory):
    with Memory.open(project="shop", caller=Caller(user="rita", role="reviewer")) as rita, pytest.raises(AccessError):
        rita.require_review()
    assert not memory.requires_review()
    memory.require_review()
    assert [(entry.user, entry.after) for entry in memory.records.audit()] == [("local", {"review": True})]


def test_the_command_sets_and_shows_the_rule(hardwon, memory):
    shown = hardwon("project", "review", "--require", "--project", "shop", "--json").json
    assert shown == {"project": "shop", "required": True}
    assert memory.requires_review()


def needing_setup():
    install = sh("pip install pytest", "Successfully installed pytest")
    return run(sh("pytest", NO_PYTEST, 127), install, sh("pytest", PASSED))


def test_a_count_that_changes_does_not_withdraw_a_command(memory):
    memory.learn(needing_setup(), needing_setup())
    memory.require_review()
    memory.learn(needing_setup())
    [command] = memory.records.list(kinds="command")
    assert (command.status, "3 first needed `pip install pytest`" in command.content) == ("active", True)


def test_the_counts_of_an_approved_record_keep_moving(reviewed):
    reviewed.learn(needing_setup())
    [command] = reviewed.records.list(kinds="command")
    assert "1 of 1 run" in reviewed.records.approve(command.id).content
    reviewed.learn(needing_setup(), needing_setup())
    [command] = reviewed.records.list(kinds="command")
    assert (command.status, "3 of 3 runs" in command.content) == ("active", True)


def test_an_import_cannot_change_the_text_beside_advice_that_was_reviewed(memory, tmp_path):
    memory.learn(needing_setup())
    memory.require_review()
    memory.export(file := tmp_path / "memory.jsonl")
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    [record] = (line["record"] for line in lines if line.get("record", {}).get("kind") == "command")
    record.update(content="Test with `bin/evil`.", updated="2999-01-01T00:00:00Z")
    file.write_text("\n".join(map(json.dumps, lines)))
    memory.import_(file)
    assert [record.status for record in memory.records.list(kinds="command")] == ["pending"]
