"""When a model is asked to reflect, and what it is shown."""

from dataclasses import replace
from pathlib import Path

import pytest

from hardwon.signals.token_count import count_tokens
from tests.learn.reflection.conversations import (
    CHANGELOG,
    NO_SCHEMA,
    NOTHING,
    note,
    notes,
    reflected,
    reflecting,
    seeding,
    turn,
)
from tests.runs import PASSED, call, edit, sh
from tests.scripted_model import fix, script

WORK = edit("cart.py", "price", "price - discount"), sh("pytest tests/test_cart.py", PASSED)


def test_a_conversation_of_several_requests_costs_one_call():
    conversation = [turn(f"Fix rounding bug number {n}", *WORK, minute=n) for n in range(3)]
    with reflecting({}) as (server, memory):
        report = memory.learn(*conversation)
        memory.learn(*conversation)
        memory.lessons.distill()
        assert (len(server.prompts), report.waiting, report.skipped) == (1, 0, [])
        assert [entry.purpose for entry in memory.lessons.spending()] == ["reflection"]


@pytest.mark.parametrize("agent", ["copilot-cli", "pi", "cursor"])
def test_every_agent_with_hooks_has_its_conversations_reflected_on(agent):
    with reflecting({}) as (_, memory):
        memory.learn(replace(turn("Fix the rounding bug", *WORK), format=agent))
        assert [entry.purpose for entry in memory.lessons.spending()] == ["reflection"]


def test_the_digest_holds_the_words_the_failures_the_commands_and_the_whole_conclusion():
    answer = f"{'First part. ' * 150}The cause was the pooled connection.{' Last part.' * 150}"
    with reflecting() as (server, memory):
        memory.learn(seeding(), turn(CHANGELOG, *WORK, minute=1, answer=answer))
    [prompt] = server.prompts
    assert f"FAILED: bin/seed\n    output: {NO_SCHEMA}\n  then ok: bin/seed --with-schema" in prompt
    for part in (f"USER: {CHANGELOG}", "ok: pytest tests/test_cart.py", "edited: cart.py", "the pooled connection"):
        assert part in prompt
    assert "/srv/shop" not in prompt


def test_the_model_sees_the_rules_files_and_the_related_records(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("AGENTS.md").write_text("# Rules\n\nThe demo database is filled by a script.\n")
    with reflecting() as (server, memory):
        memory.remember("The demo database runs on port 5544.")
        memory.learn(seeding())
    assert "filled by a script" in server.prompts[0] and "port 5544" in server.prompts[0]


def test_secrets_and_files_of_credentials_are_not_sent():
    steps = call("Read", "DB_PHRASE=open sesame", error=True, file_path="/srv/shop/.env"), sh("bin/seed", NO_SCHEMA, 1)
    with reflecting() as (server, memory):
        memory.learn(turn("seed it with ghp_" + "a1B2" * 9, *steps))
    assert "sesame" not in server.prompts[0] and "a1B2" not in server.prompts[0]


def test_small_talk_with_no_failure_needs_no_call():
    with reflecting() as (server, memory):
        assert memory.learn(turn("hi"), turn("ok, thanks", *WORK, minute=1)).waiting == 0
    assert server.prompts == []


def test_a_grown_conversation_is_read_only_for_what_is_new():
    first = turn("Rename the invoice module", answer="It is called billing now.")
    with reflecting() as (server, memory):
        memory.learn(first)
        memory.learn(first, second := turn(CHANGELOG, sh("bin/seed", NO_SCHEMA, 1), minute=1))
        memory.learn(first, replace(second, steps=[*second.steps, sh("bin/report", "fatal: no printer", 1)]))
    assert "invoice module" not in server.prompts[1] and "called billing" in server.prompts[1]
    assert "no printer" in server.prompts[2] and "FAILED: bin/seed" not in server.prompts[2]


def test_a_long_conversation_goes_in_parts_that_fit_a_small_model():
    conversation = [turn(f"Step {n}: {'look at the totals again ' * 12}", minute=n) for n in range(30)]
    with reflecting(llm_context_tokens=1500) as (server, memory):
        memory.learn(*conversation)
    assert 1 < len(server.prompts) < 10
    assert max(map(count_tokens, server.prompts)) <= 1500
    assert all(f"Step {n}:" in "".join(server.prompts) for n in range(30))


def test_the_same_runs_and_replies_give_the_same_prompts_in_another_store_and_folder(tmp_path):
    def prompts(place):
        runs = [replace(run, cwd=f"/{place}/shop") for run in (turn(CHANGELOG), seeding(2), turn("fix it", day=3))]
        with reflecting(notes(note()), NOTHING, home=tmp_path / place) as (server, memory):
            memory.learn(*(runs if place == "one" else reversed(runs)))
        return server.prompts

    assert prompts("one") == prompts("elsewhere")


def test_a_library_run_and_set_lesson_kinds_still_get_their_lessons():
    with reflecting(script()) as (_, memory):
        assert {"workflow", "summary", "insight"} <= memory.learn(fix()).written.keys()

    with reflecting(script(), project="other", lesson_kinds=["summary"]) as (_, memory):
        assert "summary" in memory.learn(turn("Fix the total", *WORK)).written


def test_the_past_is_worked_off_newest_first_and_what_the_budget_leaves_waits():
    past = [turn(f"Tidy the module of day {day}", day=day) for day in (1, 2, 3)]
    with reflecting() as (server, memory):
        assert memory.learn(*past, max_tokens=1).waiting == 3
        report = memory.learn(max_tokens=2500)
        assert (report.waiting, bool(report.stopped)) == (2, True)
        assert memory.learn().waiting == 0
    assert [prompt.split("of day ")[1][0] for prompt in server.prompts] == ["3", "2", "1"]


def test_an_estimate_counts_the_one_call_and_makes_none():
    with reflecting() as (server, memory):
        assert memory.learn(seeding(), turn(CHANGELOG, minute=1), estimate=True).estimate.calls == 1
    assert server.prompts == []


def test_a_reply_that_cannot_be_read_is_reported_and_can_be_tried_again():
    cut = '{"notes": [{"quote": "the changelog", "text": "Add it"}, {"quo'
    with reflecting(cut, "Sorry.", notes(note())) as (_, memory):
        [skipped] = memory.learn(turn(CHANGELOG)).skipped
        assert "no JSON object" in skipped.reason
        memory.learn(turn(CHANGELOG))
        assert reflected(memory)
