"""What `remember` accepts, and what a new note may do to an earlier one."""

import pytest

from hardwon import Checkpoint

pytestmark = pytest.mark.usefixtures("checkout")


def test_an_agent_s_held_claims_do_not_silence_a_proven_note(memory):
    memory.remember("The database listens on port 5432.", source="CI build 1")
    for number in range(4):
        memory.checkpoints.save(Checkpoint(task_id=f"t{number}", constraints=("The database listens on port 5433.",)))
        memory.checkpoints.finish(f"t{number}")
    assert memory.recall("Which port does the database listen on?")


def test_an_agent_s_guess_does_not_change_a_person_s_note(memory):
    memory.remember("CI runs on PostgreSQL, not H2.")
    memory.remember("CI runs on PostgreSQL, not H2.", source="agent", sensitivity="confidential")
    assert memory.recall("Which database does CI run on? PostgreSQL?")


def test_a_note_that_has_already_expired_supersedes_nothing(memory, later):
    memory.remember("The database listens on port 5432.")
    memory.remember("The database listens on port 5433.", expires="2020-01-01")
    assert memory.recall("Which port does the database listen on?")


def test_a_person_s_request_is_not_refused_for_an_ignored_path(hardwon, monkeypatch):
    monkeypatch.setenv("HARDWON_IGNORED_PATHS", "vendor/")
    hardwon("remember", "Never edit this by hand.", "--artifact", "vendor/lib.py")


@pytest.mark.parametrize(
    "text", ["The db password is hunter2", "数据库密码是 Abc12345", "The admin password is Tr0ub4dor&3"]
)
def test_a_password_in_a_sentence_is_refused(memory, text):
    assert memory.remember(text).decision == "rejected"


@pytest.mark.parametrize(
    ("text", "number"), [("Customer SSN is 123-45-6789.", "6789"), ("客户身份证110101199003077777", "7777")]
)
def test_identity_numbers_are_redacted(memory, text, number):
    assert number not in memory.remember(text).record.content


def test_a_source_may_be_any_reference(hardwon):
    hardwon("remember", "Refunds need two approvals.", "--source", "PR #12")


def test_six_capital_m_is_not_six_minutes(memory, later):
    memory.remember("CI runs on PostgreSQL.", expires="6M")
    later(hours=1)
    assert memory.recall("CI PostgreSQL")


def test_an_expiry_may_be_next_friday(hardwon):
    hardwon("remember", "Deploys are frozen.", "--expires", "next Friday")
