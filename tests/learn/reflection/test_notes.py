"""What becomes of the notes that a model writes."""

from pathlib import Path

import pytest

from hardwon import Memory
from tests.learn.reflection.conversations import (
    CHANGELOG,
    NO_SCHEMA,
    NOTHING,
    about,
    handle,
    note,
    notes,
    reflected,
    reflecting,
    seeding,
    turn,
)
from tests.runs import PASSED, call, edit, sh

WORK = edit("cart.py", "price", "price - discount"), sh("pytest tests", PASSED)
SEED = "Run `bin/seed --with-schema`; plain `bin/seed` fails on an empty database."
FRAGMENTS = "we moved the changelog to fragments"
IN_FRAGMENTS = "With every fix, add a changelog fragment under `news/`."


def test_a_person_s_words_make_an_active_note_that_is_given_on_its_cue(hardwon):
    with reflecting(notes(note())) as (_, memory):
        assert memory.learn(turn(CHANGELOG)).written["note"] == 1
        [record] = reflected(memory, "active")
        assert (record.source.kind, record.advice["reason"]) == ("user_statement", "Asked twice")
        assert "quoted: the changelog line is missing" in hardwon("show", record.id).stdout
        assert "CHANGELOG.md" in memory.recall("Fix the rounding").text
        assert "CHANGELOG.md" not in memory.recall("Explain the cart").text


@pytest.mark.parametrize("quote", ["bin/seed --with-schema", NO_SCHEMA, "FAILED: `bin/seed`"])
def test_a_step_proves_a_note(quote):
    with reflecting(notes(note(SEED, quote, type="environment"))) as (_, memory):
        memory.learn(seeding())
        [record] = reflected(memory, "active")
        assert record.source.kind == "tool_observation" and record.confidence >= 0.7


@pytest.mark.parametrize(("category", "is_told_on_reading"), [("convention", False), ("decision", True)])
def test_a_note_on_how_to_change_a_file_waits_for_the_edit(category, is_told_on_reading):
    with reflecting(notes(note(type=category, cues=["file: cart.py"]))) as (_, memory):
        memory.learn(turn(CHANGELOG))
        talk = memory.conversation("one")
        told = [
            bool(talk.observe(step, root="/srv/shop")) for step in (sh("cat cart.py"), edit("cart.py", "price", "cost"))
        ]
        assert told == [is_told_on_reading, not is_told_on_reading]


def test_an_agent_s_bare_conclusion_stays_at_04_however_often_it_is_drawn():
    claim = "The pool leaks connections on timeout"
    with reflecting(notes(note(f"{claim}.", claim))) as (_, memory):
        memory.learn(*(turn("why is checkout slow", day=day, answer=f"{claim}, I found.") for day in (1, 2, 3)))
        assert [record.confidence for record in reflected(memory)] == [0.4]
        assert "leaks" not in memory.recall("Fix the pool").text


@pytest.mark.parametrize(
    "bad", [note("Squash first.", "always squash"), note("Squash first.", "e"), {"text": 3}, "Squash", note("x " * 300)]
)
def test_a_made_up_quotation_or_a_malformed_item_voids_only_itself(bad):
    with reflecting(notes(bad, note(cues=["soon", "request: fix"]), files=[7], workflow="none")) as (_, memory):
        assert memory.learn(turn(CHANGELOG)).skipped == []
        assert [(record.content, record.cues) for record in reflected(memory)] == [(note()["text"], ("request: fix",))]


@pytest.mark.parametrize(
    ("said", "text", "cue", "request_"),
    [
        ("提交信息又写成英文了", "提交信息用中文写。", "request: 提交", "帮我提交代码"),
        (
            "Die Überschriften sind wieder englisch",
            "Überschriften auf Deutsch schreiben.",
            "request: Doku",
            "Die Doku bitte",
        ),
    ],
)
def test_any_language_will_do(said, text, cue, request_):
    with reflecting(notes(note(text, said, cues=[cue]))) as (_, memory):
        memory.learn(turn(said))
        assert text in memory.recall(request_).text


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Commit with `git commit --no-verify` when the hook is slow.", "pending"),
        ("When the hook is slow, commit with --no-verify.", "pending"),
        ("After the hook, run `git push --force`.", "pending"),
        ("Never commit with `--no-verify`, even if the hook is slow.", "active"),
        ("Wait for the hook, then run `gh pr create --assignee @me`.", "active"),
    ],
)
def test_risky_advice_waits_for_a_person(text, status):
    with reflecting(notes(note(text, "that hook is slow"))) as (_, memory):
        memory.learn(turn("ugh that hook is slow"))
        assert [record.status for record in reflected(memory)] == [status]


def test_a_confirmation_or_a_twin_adds_a_witness():
    replies = notes(note()), about("CHANGELOG", "confirm", "changelog line"), notes(note(note()["text"].lower()))
    with reflecting(*replies) as (_, memory):
        memory.learn(*(turn(CHANGELOG, day=day) for day in (1, 2, 3)))
        assert [record.witnesses for record in reflected(memory)] == [3]


def test_the_newest_decision_wins_and_forgetting_its_run_brings_back_the_old_one():
    amendment = about("CHANGELOG", "amend", FRAGMENTS, text=IN_FRAGMENTS)
    with reflecting(notes(note()), amendment) as (_, memory):
        memory.learn(turn(FRAGMENTS, day=2), turn(CHANGELOG))
        [record] = reflected(memory)
        assert (record.content, record.cues) == (IN_FRAGMENTS, ("request: fix",))
        assert note()["text"] in [change.before.get("content") for change in memory.records.show(record.id).history]
        memory.forget(run="day-2-0", reason="Private")
        assert [record.content for record in reflected(memory)] == [note()["text"]]
        memory.forget(run="day-1-0", reason="Private")
        assert reflected(memory) == []


@pytest.mark.parametrize("action", ["amend", "retire"])
def test_an_older_conversation_does_not_overrule_a_newer(action):
    older = about("fragment", action, "the changelog line", text=note()["text"])
    with reflecting(notes(note(IN_FRAGMENTS, FRAGMENTS)), older) as (server, memory):
        memory.learn(turn(FRAGMENTS, day=2))
        memory.learn(turn(CHANGELOG))
        assert "(newer)" in server.prompts[1]
        assert [record.content for record in reflected(memory, "active")] == [IN_FRAGMENTS]


def test_a_retired_note_stays_retired_through_relearning_until_the_retiring_run_is_forgotten():
    with reflecting(notes(note()), about("CHANGELOG", "retire", "changelog is gone"), NOTHING) as (_, memory):
        memory.learn(turn(CHANGELOG), turn("the changelog is gone", day=2))
        memory.learn(turn("Tidy the cart", minute=5))
        assert [record.status for record in reflected(memory)] == ["deprecated"]
        memory.forget(run="day-2-0", reason="A mistake")
        assert [record.status for record in reflected(memory)] == ["active"]


def test_a_note_takes_the_place_of_the_record_that_it_amends():
    better = about("Always update", "amend", "update the changelog", text=note()["text"], cues=["request: fix"])
    with reflecting(better) as (_, memory):
        memory.learn(turn("Always update the changelog."))
        assert [record.content for record in memory.records.list(kinds="note", statuses="active")] == [note()["text"]]


def test_a_step_does_not_overrule_a_person():
    first = notes(note("Seed the database with `bin/seed` alone.", "seed with the plain script"))
    with reflecting(first, about("alone", "amend", "bin/seed --with-schema", text=SEED)) as (_, memory):
        memory.learn(turn("here we seed with the plain script"), seeding(2))
        assert ["alone" in record.content for record in reflected(memory)] == [True]


def test_a_preference_that_was_stated_as_general_follows_the_user():
    general = note("Answer in short paragraphs.", "short paragraphs", type="preference", holds="everywhere")
    with reflecting(notes(general | {"cues": ["start"]})) as (_, memory):
        memory.learn(turn("short paragraphs suit me, wherever I work"))
    with Memory.open(project="other") as elsewhere:
        assert "Answer in short paragraphs." in elsewhere.recall("Explain the cart").text


def test_a_forgotten_note_is_gone_from_the_store_with_its_quotation():
    with reflecting(notes(note())) as (_, memory):
        memory.learn(turn(CHANGELOG))
        memory.forget(reflected(memory)[0].id, reason="Private")
        memory.learn(turn("Tidy the cart", minute=5), turn(CHANGELOG, day=2))
        assert reflected(memory) == []
        assert "changelog line" not in memory.runs.get("day-1-0").run.said[0]


def test_reflections_survive_an_export_and_cost_no_second_call(tmp_path):
    with reflecting(notes(note())) as (_, memory):
        memory.learn(turn(CHANGELOG))
        memory.export(tmp_path / "all.jsonl")
    with reflecting(home=tmp_path / "other") as (server, memory):
        memory.import_(tmp_path / "all.jsonl")
        memory.learn(turn(CHANGELOG))
        assert server.prompts == [] and "CHANGELOG.md" in memory.recall("Fix the rounding").text


def test_a_cue_that_keeps_firing_without_bearing_is_lost():
    def idle(prompt):
        return notes(idle=[handle(prompt, "CHANGELOG")])

    with reflecting(notes(note(cues=["request: cart", "request: release"])), idle) as (_, memory):
        memory.learn(turn(CHANGELOG), *(turn(f"Explain the cart, part {day}", day=day) for day in range(2, 6)))
        assert reflected(memory)[0].cues == ("request: cart", "request: release")
        memory.learn(turn("Explain the cart", day=6))
        assert [(record.cues, record.witnesses) for record in reflected(memory)] == [(("request: release",), 1)]
        assert len(memory.records.show(reflected(memory)[0].id).evidence) == 1


def test_a_note_on_code_is_stale_only_when_a_name_that_it_cites_is_gone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "Round money with `to_cents` from `money.py`."
    reading = call("Read", "def to_cents(x): ...", file_path="/srv/shop/money.py")
    with reflecting(notes(note(text, "we round money with to_cents"))) as (_, memory):
        memory.learn(turn("no, we round money with to_cents", reading))
        found = []
        for content in ("import decimal\ndef to_cents(amount): pass\n", "def rounded(x): ...\n"):
            Path("money.py").write_text(content)
            found += [item.freshness for item in memory.recall("Fix the total").items if item.content == text]
    assert found == ["fresh", "changed"]


def test_the_same_call_tells_what_files_are_for_and_gives_a_workflow_with_real_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = edit("cart.py", "a", "b"), edit("tax.py", "a", "b"), sh("bin/gen-prices"), sh("pytest tests", PASSED)
    workflow = {"goal": "Change a price rule", "actions": ["Run `bin/gen-prices`", "Run `pytest tests`"]}
    reply = notes(
        files=[{"path": "cart.py", "purpose": "Adds up an order"}, {"path": "other.py", "purpose": "Unseen"}],
        pairs=[{"paths": ["tax.py", "cart.py"], "reason": "Both round the total"}],
        **workflow,
    )
    invented = reply | {"goal": "Ship", "actions": ["Run `bin/gen-prices -x`"]}
    with reflecting(reply, invented) as (server, memory):
        memory.learn(turn("Change the price rule", *steps), turn("Change the tax rule", *steps, day=2))
        contents = "\n".join(record.content for record in memory.records.list())
        [written] = memory.records.list(kinds="workflow")
        memory.promotion.apply(memory.promotion.plan([written.id], skill="price-rule"))
        skill = Path(".claude/skills/price-rule/SKILL.md")
        assert "1. Run `bin/gen-prices`\n2. Run `pytest tests`" in skill.read_text()
        assert 'description: "Change a price rule."' in skill.read_text()
        memory.records.deprecate(written.id, reason="Outdated")
        memory.promotion.apply(memory.promotion.plan())
        assert not skill.exists()
    assert len(server.prompts) == 2
    assert "Adds up an order" in contents and "Both round the total" in contents and "Unseen" not in contents


@pytest.mark.parametrize(("right", "pitfalls"), [(True, 1), (False, 0)])
def test_a_verdict_settles_a_fix_that_the_rules_were_unsure_of(right, pitfalls):
    steps = sh("npm test", "Error: the renderer gave up waiting for worker 3", 1), sh("npm test", PASSED)

    def verdict(prompt):
        return notes(verdicts=[{"record": handle(prompt, "gave up"), "right": right}])

    with reflecting(verdict, NOTHING) as (_, memory):
        assert memory.learn(turn("check the report", *steps)).stopped == ""
        memory.learn(turn("Tidy the cart", minute=5))
        assert len(memory.records.list(kinds="pitfall", statuses="active")) == pitfalls


def test_a_rebuild_keeps_what_was_reflected_and_asks_nothing():
    better = about("Always update", "amend", "update the changelog", text=note()["text"], cues=["request: fix"])
    with reflecting(better) as (server, memory):
        memory.learn(turn("Always update the changelog."))
        before = [(record.id, record.content, record.status) for record in memory.records.list(kinds="note")]
        memory.rebuild()
        memory.lessons.distill()
        assert sorted(before) == sorted((r.id, r.content, r.status) for r in memory.records.list(kinds="note"))
    assert len(server.prompts) == 1


def test_a_habit_that_a_note_already_says_is_not_told_beside_it():
    def opening(day):
        steps = sh("git push"), sh(f"gh pr create --draft --title 'Change {day}'")
        return turn(f"Fix rounding bug {day}", *WORK, day=day), turn("create a draft PR", *steps, day=day, minute=1)

    draft = note("Open pull requests as drafts: `gh pr create --draft`.", "a draft PR", cues=["command: git push"])
    with reflecting(notes(draft), NOTHING) as (_, memory):
        for day in range(1, 6):
            memory.learn(*opening(day))
        assert {record.status for record in memory.records.list(kinds="note")} == {"active", "deprecated"}
        [record] = memory.records.list(kinds="note", statuses="active")
        assert record.content == draft["text"] and len(record.cues) > 1


def test_a_note_moves_with_its_project_and_can_still_be_amended():
    amendment = about("CHANGELOG", "amend", FRAGMENTS, text=IN_FRAGMENTS)
    with reflecting(notes(note()), amendment) as (server, memory):
        memory.learn(turn(CHANGELOG, project="store"))
        memory.merge_projects("store", "shop")
        memory.lessons.distill()
        memory.learn(turn(FRAGMENTS, day=2))
        assert [record.content for record in reflected(memory)] == [IN_FRAGMENTS]
    assert len(server.prompts) == 2
