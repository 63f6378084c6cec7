import pytest

from hardwon.core.errors import RefusedError
from tests.runs import run, sh, traceback


def port(memory, number, **more):
    return memory.remember(f"The API listens on port {number}.", **more).record


def ids(records):
    return {record.id for record in records}


def test_what_an_approval_would_retire_follows_earlier_decisions(memory):
    first, second, third = port(memory, 8081), *(port(memory, number, source="document") for number in (9091, 7071))
    rivals = memory.records.rivals(third.id)
    assert (ids(rivals.to_retire), ids(rivals.held)) == ({first.id}, {second.id})
    memory.records.approve(second.id)
    assert ids(memory.records.rivals(second.id).retired) == {first.id}
    assert ids(memory.records.rivals(third.id).to_retire) == {second.id}
    assert ids(memory.records.rivals(first.id).to_retire) == {second.id}


def test_an_edit_is_judged_by_its_new_words(memory):
    kept, other = port(memory, 8081), memory.remember("Prices are kept in cents.").record
    assert not memory.records.rivals(other.id).to_retire
    assert ids(memory.records.rivals(other.id, "The API listens on port 9091.").to_retire) == {kept.id}


def test_a_note_that_has_expired_retires_nothing(memory):
    kept, other = port(memory, 8081), memory.remember("Prices are kept in cents.").record
    memory.records.edit(other.id, content="The API listens on port 9091.", expires="2020-01-01")
    assert memory.records.show(kept.id).record.status == "active"


def test_an_approval_keeps_the_confidence_that_a_person_set(memory):
    held = port(memory, 8081, scope="organization")
    memory.records.edit(held.id, content="The API listens on port 9091.", confidence=0.6)
    assert memory.records.approve(held.id).confidence == 0.6


def test_what_a_person_has_let_expire_cannot_be_approved(memory):
    held = port(memory, 8081, scope="organization")
    memory.records.edit(held.id, expires="2020-01-01")
    with pytest.raises(RefusedError, match="expired"):
        memory.records.approve(held.id)


@pytest.mark.parametrize("steps", ["edit reject", "reject edit", "edit archive", "edit reject archive"])
def test_an_edit_is_no_way_round_review(memory, steps):
    kept, held = port(memory, 8081), port(memory, 9091, source="document")
    for step in steps.split():
        getattr(memory.records, step)(held.id, **{"content": "The API listens on port 7071."} if step == "edit" else {})
    assert not memory.records.rivals(held.id).to_retire
    assert memory.records.restore(held.id).status == "pending"
    assert memory.records.show(kept.id).record.status == "active"


def test_an_error_with_no_fix_waits_for_review_only_once_a_person_writes_one(memory):
    memory.learn(run(sh("protoc api.proto", "bash: protoc: command not found", 127)) for _ in range(2))
    [pitfall] = memory.records.list(kinds=["pitfall"])
    assert not memory.records.pending()
    memory.records.edit(pitfall.id, content="Run `make tools` to get protoc.")
    assert ids(memory.records.pending()) == {pitfall.id}


@pytest.mark.parametrize("line_end", ["\n", " "])
def test_a_pasted_traceback_finds_its_pitfall_and_no_other(memory, line_end):
    def missing(module, frames=1):
        return traceback(f"ModuleNotFoundError: No module named '{module}'", *(f"m{n}.py" for n in range(frames)))

    for module in ("yaml", "redis"):
        memory.learn(run(sh("./serve.py", missing(module), 1), sh(f"pip install {module}"), sh("./serve.py", "ready")))
    [found] = memory.records.search(missing("yaml", 40).replace("\n", line_end)).records
    assert "pip install yaml" in found.content
    assert not memory.records.search(missing("numpy", 40).replace("\n", line_end)).total
