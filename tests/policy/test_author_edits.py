"""A writer can correct or withdraw a note of which they are the only source, and no other."""

import pytest

from hardwon import Caller, Memory, Run
from hardwon.core.errors import AccessError

NOTE = "The stock service listens on port 8081."


@pytest.fixture
def team():
    roles = {"ann": "writer", "bob": "writer", "rita": "reviewer"}
    members = [Memory.open(project="shop", caller=Caller(user=user, role=role)) for user, role in roles.items()]
    yield members
    for member in members:
        member.close()


def test_a_correction_is_told_and_counts_for_no_more_than_the_note_did(team):
    ann, bob, _ = team
    note = ann.remember(NOTE).record
    corrected = ann.records.edit(note.id, content=NOTE.replace("8081", "9091"))
    assert (corrected.confidence, corrected.source.kind) == (note.confidence, note.source.kind)
    assert "9091" in bob.recall("Which port does the stock service listen on?").text
    with pytest.raises(AccessError, match="confidence"):
        ann.records.edit(note.id, confidence=1.0)
    assert ann.records.deprecate(note.id).status == "deprecated"


def test_a_correction_retires_no_colleague_s_note(team):
    ann, bob, _ = team
    theirs, own = bob.remember(NOTE).id, ann.remember("Releases go out on Tuesdays.").id
    assert ann.records.edit(own, content=NOTE.replace("8081", "9091")).status == "pending"
    assert [note.status for note in bob.records.get([theirs])] == ["active"]


def test_withdrawing_a_note_takes_nothing_from_a_colleague(team):
    ann, bob, _ = team
    bob.learn(Run(task="Mend the stock client", answer=NOTE, id="bobs"))
    note = ann.remember(NOTE).id
    assert ann.forget(note, reason="Wrong").records == [note]
    assert bob.runs.get("bobs").run.answer == NOTE
    assert bob.remember(NOTE).decision == "written"


@pytest.mark.parametrize(
    "other",
    [
        lambda bob, rita, note: bob.remember(NOTE),
        lambda bob, rita, note: rita.records.approve(note),
        lambda bob, rita, note: rita.records.deprecate(note),
    ],
    ids=["repeated", "approved", "deprecated"],
)
def test_once_another_has_had_a_say_it_takes_a_reviewer(team, other):
    ann, bob, rita = team
    note = ann.remember(NOTE).id
    other(bob, rita, note)
    with pytest.raises(AccessError):
        ann.records.edit(note, content="The stock service is gone.")
    with pytest.raises(AccessError):
        ann.forget(note, reason="Wrong")
