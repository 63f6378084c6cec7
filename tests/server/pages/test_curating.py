import pytest

from tests.runs import recovery


@pytest.fixture
def note(firm):
    return firm.memory.remember("Deploys go through staging.").record


def test_a_record_is_deprecated_and_restored_with_reasons_in_its_history(firm, note):
    ann = firm.visitor()
    page = ann.decide(note, "deprecate", reason="Staging is gone.")
    assert firm.now(note).status == "deprecated"
    assert "Deprecated. Agents are no longer told" in page.text
    assert "Staging is gone." in page.text
    assert page.actions == ["restore"]
    assert "no longer told" not in ann.open(page.url).text
    ann.decide(note, "restore")
    assert firm.now(note).status == "active"


def test_an_edit_sets_only_what_was_changed(firm):
    firm.memory.learn(recovery())
    [pitfall], ann = firm.memory.records.list(kinds=["pitfall"]), firm.visitor()
    form = ann.open(f"/records/{pitfall.id}/edit")
    as_shown = {"content": pitfall.content + "\r\n", "type": pitfall.type, "confidence": "", "expires": ""}
    ann.send(form, form.url, **as_shown, sensitivity="confidential")
    assert firm.now(pitfall).curated == ("sensitivity",)


@pytest.mark.parametrize("wrong", [{"confidence": "2"}, {"confidence": "high"}, {"expires": "soonish"}], ids=str)
def test_a_refused_edit_keeps_what_was_typed(firm, note, wrong):
    ann = firm.visitor()
    form = ann.open(f"/records/{note.id}/edit")
    page = ann.send(form, form.url, content="Deploys go through canary.", **wrong)
    assert page.status == 400
    assert "Deploys go through canary." in page.text
    assert firm.now(note) == note


def test_nobody_approves_or_overwrites_words_that_they_have_not_seen(firm):
    (_, held), ann = firm.conflict(), firm.visitor()
    queue, form = ann.open("/review"), ann.open(f"/records/{held.id}/edit")
    edited = firm.memory.records.edit(held.id, content="CI runs on MySQL.")
    assert ann.send(queue, f"/records/{held.id}/decide", action="approve").status == 409
    page = ann.send(form, form.url, content="CI runs on Oracle.")
    assert "CI runs on MySQL." in page.text
    assert "CI runs on Oracle." in page.text
    assert firm.now(held) == edited


def test_the_queue_sets_a_conflict_side_by_side_and_approval_settles_it(firm):
    (kept, held), ann = firm.conflict(), firm.visitor()
    queue = ann.open("/review")
    assert f"Proposed {held.content}" in queue.text
    assert f"It would replace {kept.content}" in queue.text
    page = ann.send(queue, queue.values("form", "action")[-1], action="approve")
    assert "Nothing waits" in page.text
    assert (firm.now(kept).status, firm.now(held).status) == ("deprecated", "active")


def test_the_queue_marks_the_words_that_have_changed(firm):
    held = firm.memory.remember("Deploys go through staging.", scope="organization", source="document").record
    firm.memory.records.edit(held.id, content="Deploys go through canary.")
    assert "through <del>staging.</del> <ins>canary.</ins>" in firm.visitor().http.get("/review").text


def test_forgetting_a_run_first_shows_what_goes(firm):
    firm.memory.learn(recovery())
    [trajectory], ann = firm.memory.records.list(kinds=["trajectory"]), firm.visitor()
    before = firm.memory.records.list()
    preview = ann.open(f"/runs/{trajectory.topic}/forget")
    assert f"Records erased {len(before)} Runs erased 1" in preview.text
    assert "pytest: command not found" in preview.text
    assert ann.send(preview, preview.url, reason=" ").status == 400
    assert firm.memory.records.list() == before
    ann.send(preview, preview.url, reason="It was a trial.")
    assert not firm.memory.records.list()


@pytest.mark.parametrize("role", ["reader", "writer"])
def test_a_role_is_neither_offered_nor_allowed_what_it_may_not_do(firm, role):
    (_, held), bob = firm.conflict(), firm.visitor("bob", role)
    for page in (bob.open(f"/records/{held.id}"), bob.open("/review")):
        assert page.status == 200
        assert not page.actions
        assert not [link for link in page.links if "/edit" in link or "/forget" in link]
    for action in ("decide", "edit", "forget"):
        assert bob.send(page, f"/records/{held.id}/{action}", action="approve", reason="Test").status == 403
    assert firm.now(held) == held


def test_a_writer_governs_their_own_notes(firm):
    memory = firm.memory_of("bob", "writer")
    own = memory.remember("I prefer short answers.", scope="user").record
    assert firm.visitor("bob", "writer").decide(own, "archive").actions == ["restore"]
