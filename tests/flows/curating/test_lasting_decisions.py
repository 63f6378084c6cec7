"""What a person rejected, deprecated, restored or edited holds when more is learned."""

import pytest

from hardwon import CiResult
from tests.notes import first_record, session

pytestmark = pytest.mark.usefixtures("checkout")


def test_a_rejected_note_is_not_offered_again(memory, tmp_path):
    said = "no, use pnpm not npm"
    memory.learn(session(tmp_path, "one", "Fix the cart", said))
    memory.records.reject(first_record(memory, "note").id)
    memory.learn(session(tmp_path, "two", "Fix the tax", said))
    assert not memory.records.pending()


def test_a_deprecated_note_is_not_revived_by_an_older_log(memory, tmp_path):
    said = "Always run make lint before committing"
    memory.learn(session(tmp_path, "one", "Fix the cart", said))
    memory.records.deprecate(first_record(memory, "note").id, "we dropped the linter")
    memory.learn(session(tmp_path, "two", "Fix the tax", said, day="2025-11-01"))
    assert "make lint" not in memory.recall("Commit the change").text


def test_a_deprecated_note_is_not_revived_by_a_tool(memory):
    cause = "A change to OrderStatus also needs the state machine updated."
    first = memory.maybe_write(CiResult(build="1", cause=cause, is_confirmed=True))
    memory.records.deprecate(first.id, "wrong: that is not the cause")
    memory.maybe_write(CiResult(build="2", cause=cause, is_confirmed=True))
    assert not memory.recall("Add a value to OrderStatus")


def test_a_restored_document_note_can_be_contradicted_without_a_crash(memory, checkout):
    path = checkout / "RULES.md"
    path.write_text("- The database listens on port 5432.\n")
    memory.learn(documents=[path])
    note = first_record(memory, "note")
    path.write_text("- Money is stored in cents.\n")
    memory.learn(documents=[path])
    memory.records.restore(note.id)
    assert memory.remember("The database listens on port 5433.", source="agent").decision == "held"


def test_an_edited_note_is_not_learned_again_in_its_old_words(memory, tmp_path):
    said = "Always deploy through the old bastion"
    memory.learn(session(tmp_path, "one", "Fix the cart", said))
    memory.records.edit(first_record(memory, "note").id, content="Always deploy through the new bastion")
    memory.learn(session(tmp_path, "two", "Fix the tax", said, day="2025-11-01"))
    assert "old bastion" not in memory.recall("Deploy").text


def test_a_person_s_statement_raises_an_edited_confidence(memory):
    memory.remember("The cache is Redis.", source="tool")
    memory.records.edit(first_record(memory, "note").id, confidence=0.3)
    assert memory.remember("The cache is Redis.").record.confidence == 1


def test_an_edit_into_a_duplicate_is_recalled_once(memory):
    memory.remember("CI runs on PostgreSQL.")
    memory.records.edit(memory.remember("Money is in cents.").id, content="CI runs on PostgreSQL.")
    assert memory.recall("CI PostgreSQL").text.count("CI runs on") == 1
