"""Merging projects: everything arrives, and the old id leads to the new one."""

import pytest

from hardwon import Caller, Checkpoint, Memory
from hardwon.core.errors import AccessError, NotFoundError, UsageError
from tests.runs import NO_PYTEST, PASSED, claude_log, recovery, run, sh
from tests.scripted_model import fix, teaching

OLD, NEW = "/srv/shop", "acme/shop"
RULE = "Always run the migrations before the tests."


@pytest.fixture
def old():
    with Memory.open(project=OLD) as opened:
        yield opened


@pytest.fixture
def new():
    with Memory.open(project=NEW) as opened:
        yield opened


def pitfalls(memory):
    return memory.records.list(kinds=["pitfall"])


def notes(memory):
    return memory.records.list(kinds=["note"])


def test_runs_records_notes_and_checkpoints_arrive_with_their_ids(old, new):
    old.learn(recovery(), recovery())
    old.remember(RULE)
    old.checkpoints.save(Checkpoint(task_id="cart"))
    old.conversation("talk").request("Run the migrations and the tests")
    before = {record.id for record in old.records.list()}

    merged = new.merge_projects(OLD, NEW)
    assert (merged.runs, merged.records, merged.checkpoints) == (2, len(before), 1)
    assert {record.id for record in new.records.list()} == before
    assert new.runs.projects() == {NEW: 2}
    assert "bin/test" in new.recall(error=NO_PYTEST).text
    assert RULE in new.recall("Run the migrations").text
    assert new.checkpoints.load("cart")
    assert new.moments("talk")
    assert f"The project {OLD} was merged into {NEW}." in [entry.reason for entry in new.records.audit(1)]


@pytest.mark.parametrize("curator", ["old", "new"])
def test_evidence_adds_up_and_curation_stands(old, new, curator, request):
    old.learn(recovery())
    new.learn(recovery())
    curating = request.getfixturevalue(curator)
    [edited] = pitfalls(curating)
    curating.records.edit(edited.id, content="Use bin/test; pytest is not installed.")
    new.merge_projects(OLD, NEW)
    new.learn(recovery())
    [pitfall] = pitfalls(new)
    assert (pitfall.id, pitfall.content, pitfall.witnesses) == (edited.id, "Use bin/test; pytest is not installed.", 3)


def test_each_projects_curation_of_one_record_stands(old, new):
    for memory, change in ((old, {"sensitivity": "confidential"}), (new, {"content": "Use bin/test."})):
        memory.learn(recovery())
        memory.records.edit(pitfalls(memory)[0].id, **change)
    new.merge_projects(OLD, NEW)
    assert [(record.sensitivity, record.content) for record in pitfalls(new)] == [("confidential", "Use bin/test.")]


def test_reports_on_either_copy_of_a_record_add_up(old, new):
    for memory, conversations in ((old, "ab"), (new, "c")):
        memory.learn(recovery())
        for conversation in conversations:
            memory.records.give_feedback(pitfalls(memory)[0].id, helped=False, conversation=conversation)
    new.merge_projects(OLD, NEW)
    assert [record.status for record in pitfalls(new)] == ["pending"]


def test_lessons_arrive_without_asking_the_model_again():
    kinds = ("workflow", "summary", "insight")
    with teaching() as (server, memory):
        memory.learn(fix())
        before = {record.id: record.content for record in memory.records.list(kinds=kinds)}
        calls = len(server.requests)
        memory.merge_projects(memory.project, NEW)
    with Memory.open(project=NEW) as new:
        assert {record.id: record.content for record in new.records.list(kinds=kinds)} == before
        assert (len(before), len(server.requests), list(new.lessons.waiting())) == (3, calls, [])
        new.forget(project=NEW, reason="Closed.")
        assert not new.records.list(all_projects=True)


def test_a_log_that_names_the_old_id_lands_in_the_new_and_counts_once(tmp_path, new):
    log, turns = tmp_path / "log.jsonl", [f"Fix the cart. {RULE}", ("a", "pytest tests", NO_PYTEST, 127)]
    log.write_text(claude_log(*turns))
    with Memory.open() as anywhere:
        anywhere.learn(log)
        anywhere.merge_projects(OLD, NEW)
        # The fix comes in a later request of the same conversation.
        log.write_text(claude_log(*turns, "Use another runner", ("b", "bin/test tests", PASSED, 0)))
        assert anywhere.learn(log).runs_new == 1
    assert new.runs.projects() == {NEW: 2}
    assert "bin/test" in new.recall(error=NO_PYTEST).text
    assert [note.witnesses for note in notes(new)] == [1]
    with Memory.open(project=OLD) as reopened:
        assert reopened.project == NEW


@pytest.mark.parametrize("longer", ["old", "new"])
def test_a_run_that_both_hold_is_kept_once_at_its_fullest(old, new, longer):
    whole = recovery(id="one", task=f"Fix the cart. {RULE}")
    start = run(whole.steps[0], id="one", task=whole.task, outcome="success")
    old.learn(whole if longer == "old" else start)
    new.learn(start if longer == "old" else whole)
    new.merge_projects(OLD, NEW)
    kept = new.runs.get("one").run
    assert (new.runs.projects(), len(kept.steps), kept.outcome_source) == ({NEW: 1}, 2, "stated")
    assert [len(new.records.list(kinds=[kind])) for kind in ("pitfall", "trajectory", "note")] == [1, 1, 1]


@pytest.mark.parametrize("forgetter", ["old", "new"])
def test_what_either_had_forgotten_stays_forgotten(old, new, forgetter, request):
    for memory in (old, new):
        memory.learn(recovery(), run(sh(f"ls {memory.project}"), task=RULE))
    forgetting = request.getfixturevalue(forgetter)
    for record in (*pitfalls(forgetting), *notes(forgetting)):
        forgetting.forget(record.id, reason="Wrong.")
    assert new.merge_projects(OLD, NEW).erased == 2
    new.learn(recovery(), run(sh("ls -l"), task=RULE))
    assert not pitfalls(new)
    assert not notes(new)
    assert new.remember(RULE).decision == "written"


def test_notes_that_agree_join_and_those_that_disagree_wait(old, new):
    retired = old.remember("Deploys go through the staging cluster.").id
    old.records.deprecate(retired, "No longer.")
    for text in (RULE, "Never squash commits."):
        old.remember(text)
    for text in (RULE, "Always squash commits.", "Deploys go through the staging cluster."):
        new.remember(text)
    assert new.merge_projects(OLD, NEW).held == 1
    assert sorted((note.content, note.status) for note in notes(new)) == [
        (RULE, "active"),
        ("Always squash commits.", "active"),
        ("Deploys go through the staging cluster.", "deprecated"),
        ("Never squash commits.", "pending"),
    ]


def test_ids_chain_and_a_merge_can_be_turned_round(old):
    old.learn(recovery())
    for source, target in ((OLD, NEW), (NEW, "acme/store"), ("acme/store", OLD)):
        old.merge_projects(source, target)
        assert old.runs.projects() == {target: 1}
        for name in (OLD, NEW):
            with Memory.open(project=name) as memory:
                assert memory.project == target
                assert len(pitfalls(memory)) == 1


def test_exports_carry_merges_and_old_exports_follow_them(old, tmp_path):
    old.learn(recovery())
    old.export(tmp_path / "before.jsonl")
    old.merge_projects(OLD, NEW)
    old.export(tmp_path / "after.jsonl")
    for order in (("before", "after"), ("after", "before")):
        with Memory.open(tmp_path / order[0], project=NEW) as other:
            for name in order:
                other.import_(tmp_path / f"{name}.jsonl")
            assert (other.runs.projects(), len(pitfalls(other))) == ({NEW: 1}, 1)
            assert {record.scope_id for record in other.records.list(all_projects=True)} == {NEW}


def test_mistakes_are_refused_and_a_dry_run_changes_nothing(old):
    old.learn(recovery())
    with pytest.raises(NotFoundError):
        old.merge_projects("acme/typo", NEW)
    with pytest.raises(UsageError):
        old.merge_projects(OLD, OLD)
    with Memory.open(caller=Caller(role="reviewer")) as reviewer, pytest.raises(AccessError):
        reviewer.merge_projects(OLD, NEW)
    assert old.merge_projects(OLD, NEW, dry_run=True).runs == 1
    assert old.runs.projects() == {OLD: 1}
