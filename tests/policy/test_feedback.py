from contextlib import closing

import pytest

from hardwon import Caller, Memory
from hardwon.core.errors import AccessError, NotFoundError, UsageError
from hardwon.core.feedback import Feedback
from hardwon.core.record import SourceKind
from hardwon.core.times import now
from hardwon.policy import feedback
from hardwon.store import open_store
from tests.runs import NO_PYTEST, recovery

RULE = "Always run make lint before committing."


@pytest.fixture
def pitfall(memory):
    memory.learn(recovery())
    return memory.recall(error=NO_PYTEST).items[0]


def tell(memory, record, verdicts, first=0):
    """Each of `+` (helped) and `-` (wrong) comes from a conversation of its own."""
    for number, verdict in enumerate(verdicts, first):
        record = memory.records.give_feedback(record.id, helped=verdict == "+", conversation=f"talk {number}")
    return record


def is_recalled(memory, record):
    return record.id in {item.id for item in memory.recall(error=NO_PYTEST).items}


def test_a_record_that_keeps_being_wrong_loses_confidence_and_goes_to_review(memory, pitfall):
    once = tell(memory, pitfall, "-")
    twice = tell(memory, pitfall, "-", first=1)
    assert pitfall.confidence > once.confidence > twice.confidence
    assert is_recalled(memory, pitfall)
    held = tell(memory, pitfall, "-", first=2)
    assert held.status == "pending"
    assert "reported wrong" in held.metadata["held"]
    assert not is_recalled(memory, pitfall)
    assert memory.records.pending() == [held]
    assert [change.action for change in memory.records.show(pitfall.id).history].count("reported") == 3


@pytest.mark.parametrize("conversation", ["the same", ""])
def test_one_conversation_is_one_witness_with_its_latest_word(memory, pitfall, conversation):
    reported = [memory.records.give_feedback(pitfall.id, helped=False, conversation=conversation) for _ in range(5)]
    assert {(record.status, record.confidence) for record in reported} == {("active", reported[0].confidence)}
    assert (
        memory.records.give_feedback(pitfall.id, helped=True, conversation=conversation).confidence
        == pitfall.confidence
    )


@pytest.mark.parametrize(
    ("verdicts", "status"),
    [("-+-+-+-", "active"), ("++----", "active"), ("+" * 30 + "-----", "pending"), ("---+++++", "pending")],
)
def test_help_excuses_a_few_failures_but_neither_many_nor_afterwards(memory, pitfall, verdicts, status):
    assert tell(memory, pitfall, verdicts).status == status


def test_complaints_and_failed_runs_are_not_added_up_since_they_may_share_a_conversation(memory, pitfall, home):
    def show_wrong(witness):
        seen = {"source": SourceKind.TOOL_OBSERVATION, "user": memory.caller.user, "time": now()}
        with closing(open_store(home, memory.settings)) as opened, opened.write(memory.caller) as store:
            [record] = store.records.get([pitfall.id])
            return feedback.admit(store, record, Feedback(record=record.id, witness=witness, helped=False, **seen))

    tell(memory, pitfall, "--")
    assert [show_wrong(witness).status for witness in "abc"] == ["active", "active", "pending"]


def test_an_agent_cannot_vouch_for_its_own_note(memory):
    note = memory.remember("The staging database is PostgreSQL 15.", source="agent").record
    assert tell(memory, note, "+" * 10).confidence == note.confidence
    assert not memory.recall("Which database does staging use?")


def test_what_a_person_stated_stays_in_use_but_is_put_before_them(memory):
    note = tell(memory, memory.remember(RULE).record, "-----")
    assert (note.status, note.confidence) == ("active", 1)
    assert RULE in memory.recall("Fix the cart").text
    assert [record.id for record in memory.records.pending()] == [note.id]
    assert memory.records.reject(note.id).status == "deprecated"
    assert memory.records.pending() == []


def test_relearning_does_not_undo_it(memory, pitfall):
    tell(memory, pitfall, "---")
    memory.learn(recovery(), recovery())
    [record] = memory.records.get([pitfall.id])
    assert (record.status, record.witnesses) == ("pending", 3)
    assert not is_recalled(memory, pitfall)
    run = memory.records.show(pitfall.id).evidence[0]
    memory.runs.grade(run.run, "success")
    assert pitfall.id not in {changed.id for changed in memory.runs.grade(run.run, "success")}


def test_saying_a_note_again_does_not_undo_it(memory):
    text = "The staging database is PostgreSQL 15."
    note = tell(memory, memory.remember(text, source="tool:psql").record, "---")
    again = memory.remember(text, source="tool:another psql")
    assert (again.id, again.decision, again.record.status) == (note.id, "held", "pending")


def test_approval_undoes_it_and_only_later_reports_count(memory, pitfall):
    tell(memory, pitfall, "---")
    approved = memory.records.approve(pitfall.id)
    assert (approved.status, approved.confidence) == ("active", 1)
    memory.learn(recovery())
    tell(memory, pitfall, "-----")
    assert is_recalled(memory, pitfall)
    assert memory.records.pending() == []
    disputed = tell(memory, pitfall, "-", first=9)
    assert memory.records.pending() == [disputed]
    assert is_recalled(memory, pitfall)


def test_a_reason_is_redacted_bounded_and_forgotten_with_its_record(memory, pitfall, home):
    key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    memory.records.give_feedback(pitfall.id, helped=False, reason=f"zebrafish {key} " + "and so on " * 999)
    [report] = memory.records.show(pitfall.id).feedback
    assert "zebrafish" in report.reason
    assert key not in report.reason
    assert len(report.reason) <= 500
    memory.forget(pitfall.id, reason="Wrong.")
    assert not any(b"zebrafish" in file.read_bytes() for file in home.iterdir() if file.is_file())


def test_a_forgotten_note_goes_from_reasons_too(memory, pitfall):
    text = "The staging database is called zebrafish."
    note = memory.remember(text)
    memory.records.give_feedback(pitfall.id, helped=False, reason=f"Not here. {text}")
    memory.forget(note.id, reason="Private.")
    assert "zebrafish" not in memory.records.show(pitfall.id).feedback[0].reason


def test_forgetting_a_user_takes_back_their_reports(memory, pitfall):
    with Memory.open(project="shop", caller=Caller(user="second", role="writer")) as other:
        tell(other, pitfall, "---")
    memory.forget(user="second", reason="They asked.")
    [record] = memory.records.get([pitfall.id])
    assert (record.status, record.confidence, record.metadata) == ("active", pitfall.confidence, pitfall.metadata)


def test_feedback_travels_with_an_export(memory, pitfall, tmp_path):
    doubted = tell(memory, pitfall, "--")
    memory.export(tmp_path / "memory.jsonl")
    with Memory.open(tmp_path / "other", project="shop") as other:
        other.import_(tmp_path / "memory.jsonl")
        other.import_(tmp_path / "memory.jsonl")
        assert other.records.get([pitfall.id])[0].confidence == doubted.confidence
        assert tell(other, pitfall, "-", first=2).status == "pending"


def test_only_so_many_reports_are_kept(memory, pitfall):
    tell(memory, pitfall, "+" * 120)
    assert len(memory.records.show(pitfall.id).feedback) == 100


@pytest.mark.parametrize(
    ("caller", "error"),
    [
        (Caller(role="reader"), AccessError),
        (Caller(organization="x"), NotFoundError),
        (Caller(projects=()), NotFoundError),
    ],
)
def test_a_report_needs_a_writer_who_can_see_the_record(pitfall, caller, error):
    with Memory.open(project="shop", caller=caller) as other, pytest.raises(error):
        other.records.give_feedback(pitfall.id, helped=False)


def test_a_verdict_in_words_is_refused(memory, pitfall):
    with pytest.raises(UsageError, match="True or False"):
        memory.records.give_feedback(pitfall.id, helped="no")
