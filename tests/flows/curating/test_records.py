import pytest

from hardwon import Checkpoint, HardwonError, Memory
from tests.runs import NO_PYTEST, PASSED, recovery, run, sh


def drastic():
    return run(sh("pytest", NO_PYTEST, 127), sh("sudo pip install pytest"), sh("pytest", PASSED))


def pitfall(memory):
    [record] = memory.records.list(kinds="pitfall")
    return record


def test_an_approved_fix_is_recalled_and_stays_approved(memory):
    memory.learn(drastic())
    memory.records.approve(memory.records.pending()[0].id, "The container is thrown away")
    memory.learn(drastic())
    [item] = memory.recall(error=NO_PYTEST).items
    assert (item.confidence, item.source.kind) == (1.0, "human_confirmation")


def test_a_rejected_fix_stays_rejected_and_restoring_does_not_approve_it(memory):
    memory.learn(drastic())
    memory.records.reject(pitfall(memory).id)
    memory.learn(drastic())
    assert pitfall(memory).status == "deprecated"
    assert memory.records.restore(pitfall(memory).id).status == "pending"


def test_deprecation_outlasts_new_evidence_until_restored(memory):
    memory.learn(recovery())
    memory.records.deprecate(pitfall(memory).id)
    memory.learn(recovery())
    assert not memory.recall(error=NO_PYTEST)
    memory.records.restore(pitfall(memory).id)
    assert "2 of 2" in memory.recall(error=NO_PYTEST).text


def test_a_person_s_words_outlast_new_evidence(memory):
    memory.learn(recovery())
    memory.records.edit(pitfall(memory).id, content="There is no pytest here: use bin/test.")
    memory.learn(recovery())
    assert memory.recall(error=NO_PYTEST).items[0].content == "There is no pytest here: use bin/test."


def test_an_edit_is_audited_and_searched_by_its_new_words(memory):
    note = memory.remember("Reports are built with Jasper.").record
    memory.records.edit(note.id, content="Invoices are rendered by WeasyPrint.", reason="We moved")
    change = memory.records.show(note.id).history[-1]
    assert (change.user, change.action, change.reason) == ("local", "edited", "We moved")
    assert (change.before["content"], change.after["content"]) == (note.content, "Invoices are rendered by WeasyPrint.")
    assert memory.recall("WeasyPrint")
    assert not memory.recall("Jasper")


@pytest.mark.parametrize(
    "change", [{"content": "password=" + "hunter2hunter2"}, {"content": ""}, {"confidence": 2}, {}]
)
def test_a_bad_edit_changes_nothing(memory, change):
    note = memory.remember("Reports are built with Jasper.").record
    with pytest.raises(HardwonError):
        memory.records.edit(note.id, **change)
    assert memory.records.show(note.id).record == note


class TestCheckpoints:
    STATE = Checkpoint(
        task_id="t1",
        task="Migrate the orders table",
        plan=("Add the column", "Backfill"),
        assumptions=("The zebra table is unused",),
        constraints=("The orders table must stay writable during a migration.", "Maybe the index is too slow."),
    )

    def test_it_is_resumed_by_its_own_task_and_never_recalled(self, memory):
        memory.checkpoints.save(self.STATE)
        with Memory.open(project="shop") as again, Memory.open(project="other") as other:
            assert "- Backfill" in again.checkpoints.load("t1").text
            assert again.checkpoints.load("t2") is other.checkpoints.load("t1") is None
            assert not again.recall("Migrate the orders table")

    def test_it_expires(self, memory, later):
        memory.checkpoints.save(self.STATE)
        later(days=8)
        assert memory.checkpoints.load("t1") is None

    def test_only_its_confirmed_constraints_reach_the_gate(self, memory):
        memory.checkpoints.save(self.STATE)
        assert [decision.decision for decision in memory.checkpoints.finish("t1")] == ["written", "rejected"]
        assert [(note.content, note.confidence) for note in memory.records.list()] == [(self.STATE.constraints[0], 0.4)]
        assert memory.checkpoints.load("t1") is None

    def test_it_is_redacted(self, memory):
        saved = memory.checkpoints.save(Checkpoint(task_id="t", results=("Mailed someone@example.org",)))
        assert saved.results == ("Mailed [redacted:email]",)
