import pytest

from tests.runs import recovery, run, sh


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


def port(firm, number, **more):
    return firm.memory.remember(f"The API listens on port {number}.", **more).record


def test_the_queue_shows_the_rival_of_today_and_retires_no_other(firm):
    first, second, third = port(firm, 8081), *(port(firm, number, source="document") for number in (9091, 7071))
    ann = firm.visitor()
    stale = ann.open(f"/records/{third.id}")
    ann.decide(second, "approve")
    assert ann.send(stale, f"/records/{third.id}/decide", action="approve").status == 409
    queue = ann.open("/review")
    assert f"It would replace {second.content}" in queue.text
    assert first.content not in queue.text
    assert f"The note {first.id} has been deprecated since." in queue.text
    ann.send(queue, f"/records/{third.id}/decide", action="approve")
    assert f"It has retired note{second.content}" in ann.open(f"/records/{third.id}").text


def test_held_notes_that_contradict_each_other_stand_side_by_side_and_only_they_are_a_conflict(firm):
    port(firm, 8081, scope="organization")
    assert "conflict" not in firm.visitor().open("/review").text
    port(firm, 9091, scope="organization")
    queue = firm.visitor().open("/review")
    assert "Also held, and says otherwise The API listens" in queue.text
    assert queue.text.count("conflict") == 2


def test_an_edit_first_shows_what_it_would_retire(firm, note):
    kept, ann, words = port(firm, 8081), firm.visitor(), "The API listens on port 9091."
    form = ann.open(f"/records/{note.id}/edit")
    warned = ann.send(form, form.url, content=words)
    assert f"Saving it would retire note{kept.content}" in warned.text
    assert (firm.now(note), firm.now(kept)) == (note, kept)
    ann.send(warned, form.url, content=words)
    assert (firm.now(note).content, firm.now(kept).status) == (words, "deprecated")


def test_a_replaced_note_shows_what_restoring_it_would_retire(firm):
    old, new = port(firm, 8081), port(firm, 9091)
    assert f"Restoring it would retire note{new.content}" in firm.visitor().open(f"/records/{old.id}").text


@pytest.mark.parametrize(("typed", "said"), [("0.6", "Agents may be told"), ("0.1", "agents are not told")])
def test_save_and_approve_keeps_the_confidence_and_says_what_follows(firm, typed, said):
    (_, held), ann = firm.conflict(), firm.visitor()
    form = ann.open(f"/records/{held.id}/edit")
    assert said in ann.send(form, form.url, confidence=typed, action="approve").text
    assert firm.now(held).confidence == float(typed)


def test_save_and_approve_saves_nothing_that_has_expired(firm):
    (kept, held), ann = firm.conflict(), firm.visitor()
    form = ann.open(f"/records/{held.id}/edit")
    assert "expired already" in ann.send(form, form.url, expires="2020-01-01", action="approve").text
    assert (firm.now(held), firm.now(kept).status) == (held, "active")


def test_saving_an_expiry_that_is_past_says_that_the_record_has_expired(firm):
    ann = firm.visitor()
    for record in firm.conflict():
        form = ann.open(f"/records/{record.id}/edit")
        assert "Saved. It has expired" in ann.send(form, form.url, expires="2020-01-01").text


def test_restoring_what_was_never_approved_says_that_it_is_not_in_use(firm):
    (_, held), ann = firm.conflict(), firm.visitor()
    ann.decide(held, "reject")
    assert "Nobody has approved it" in ann.decide(held, "restore").text


def test_a_decision_that_is_sent_twice_is_made_once_and_is_no_error(firm):
    (_, held), ann = firm.conflict(), firm.visitor()
    queue, address = ann.open("/review"), f"/records/{held.id}/decide"
    ann.http.post(address, data=queue.hidden | {"action": "approve"})
    refused = ann.send(queue, address, action="reject")
    assert (refused.status, "Approved" in refused.text) == (409, False)
    assert "Approved" in ann.send(queue, address, action="approve").text
    assert [change.action for change in firm.memory.records.show(held.id).history] == ["held", "approved"]


def test_a_global_note_offers_actions_only_to_a_token_that_may_write_it(firm):
    root = firm.memory_of("root", "admin", writes_global=True)
    address = f"/records/{root.remember('Dates are in UTC.', scope='global').id}"
    assert not firm.visitor("root", "admin").open(address).actions
    assert firm.visitor("root", "admin", writes_global=True).open(address).actions == ["approve", "reject"]


def test_an_error_with_no_fix_is_in_no_queue_and_can_be_given_one(firm):
    firm.memory.learn(run(sh("protoc api.proto", "bash: protoc: command not found", 127)) for _ in range(2))
    [pitfall], ann = firm.memory.records.list(kinds=["pitfall"]), firm.visitor()
    assert "Waiting for review 0" in ann.open("/").text
    assert "Nothing waits" in ann.open("/review").text
    assert ann.open(f"/records/{pitfall.id}").actions == ["archive"]
    form = ann.open(f"/records/{pitfall.id}/edit")
    ann.send(form, form.url, content="Run `make tools` to get protoc.", action="approve")
    assert "make tools" in firm.memory.recall(error="bash: protoc: command not found").text


def test_a_writer_corrects_and_withdraws_a_note_that_is_their_word_alone(firm):
    own, bob = firm.memory_of("bob", "writer").remember("Reports use Jasper.").record, firm.visitor("bob", "writer")
    form = bob.open(next(link for link in bob.open(f"/records/{own.id}").links if "/edit" in link))
    assert "Confidence" not in form.text
    page = bob.send(form, form.url, content="Reports use Typst.")
    assert (firm.now(own).content, page.actions) == ("Reports use Typst.", ["deprecate"])
    assert bob.decide(own, "approve").status == 403
    assert not bob.decide(own, "deprecate").actions
    assert firm.now(own).status == "deprecated"


def test_the_preview_of_forgetting_says_what_will_stay(firm, note):
    assert "What will stay Backups and exports" in firm.visitor().open(f"/records/{note.id}/forget").text
