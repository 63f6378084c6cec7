"""Which lessons come back, and when."""

from dataclasses import replace

import pytest

from hardwon import Caller, Memory, Pool
from tests.runs import NO_PYTEST, PASSED, run, sh
from tests.scripted_model import CONFIRM, REPRODUCE, booking, fix, teaching

BUG = "The parser gives a wrong result; reproduce it in a script"


def titles(briefing):
    return [item.metadata["title"] for item in briefing.items if item.kind == "insight"]


def by_domain(prompt):
    return CONFIRM if "cancel_booking" in prompt else REPRODUCE


def test_insights_reach_the_same_user_s_other_projects_and_nothing_concrete_does():
    with teaching() as (_, memory):
        memory.learn(fix())
    with Memory.open(project="blog") as blog, Memory.open(project="blog", caller=Caller(user="bo")) as theirs:
        briefing = blog.recall(BUG)
        assert [item.kind for item in briefing.items] == ["insight"]
        assert "Verify that it fits" in briefing.text and "Does not apply: When nothing can be run" in briefing.text
        assert not blog.recall(fix().task, kinds=["workflow", "summary", "trajectory"], pool="other")
        assert not theirs.recall(BUG)


def test_at_most_three_different_insights_come():
    subjects = ["logs metrics alerts", "types casts bounds", "locks threads races", "caches keys expiry"]
    answers = iter({**REPRODUCE, "title": f"Mind {words}", "content": f"Study {words}."} for words in subjects)
    with teaching({"lesson_kinds": ["insight"]}, insight=lambda _: next(answers)) as (_, memory):
        memory.learn(fix(f"The parser gives a wrong result {number}", project=f"p{number}") for number in range(4))
        assert len(set(titles(memory.recall(BUG)))) == 3


def test_an_insight_that_stays_and_its_twin_that_travels_are_not_both_shown():
    answers = iter((REPRODUCE, {**REPRODUCE, "not_when": "When compute_total is slow"}))
    with teaching(insight=lambda _: next(answers), generalise="No.") as (_, memory):
        memory.learn(fix("Mend it"))
        memory.learn(fix())
        assert len(memory.records.list(kinds="insight")) == 2
        assert len(titles(memory.recall(BUG))) == 1


@pytest.mark.parametrize("embedder", ["none", "model"])
def test_a_floor_keeps_out_what_is_about_other_work(embedder, request):
    name = request.getfixturevalue("model") if embedder == "model" else embedder
    with teaching({"embedding_model": name}, insight=by_domain) as (_, memory):
        memory.learn(fix(project="blog"), booking("failure", project="desk"))
        assert titles(memory.recall(BUG)) == [REPRODUCE["title"]]
        assert titles(memory.recall("A customer wants to cancel a hotel room")) == [CONFIRM["title"]]
        assert not memory.recall("Compose a haiku about autumn leaves")


def test_by_keywords_a_report_of_a_defect_finds_advice_on_debugging():
    with teaching(insight=by_domain) as (_, memory):
        memory.learn(fix(project="blog"), booking("failure", project="desk"))
        assert titles(memory.recall("Fix the crash on leap days")) == [REPRODUCE["title"]]
        assert not memory.recall("Show leap days in the calendar")


def test_a_concrete_lesson_comes_unasked_only_for_nearly_the_same_task():
    with teaching() as (_, memory):
        memory.learn(fix())
        same, alike = (memory.recall(task).items for task in (fix().task, "A wrong total on the invoice page footer"))
    assert [sum(item.kind in ("workflow", "summary") for item in items) for items in (same, alike)] == [1, 0]


@pytest.mark.parametrize("kind", ["trajectory", "workflow", "summary"])
def test_a_concrete_lesson_is_withheld_from_another_toolchain(kind):
    with teaching() as (_, memory):
        memory.learn(fix())
        assert memory.recall("The total is wrong in order.py", kinds=kind)
        assert not memory.recall("The total is wrong in order.go", kinds=kind)
        assert memory.recall("The total is wrong in order.go", kinds="insight")


def test_the_pool_is_chosen_by_domain_source_model_and_id():
    with teaching(insight=by_domain) as (_, memory):
        memory.learn(fix(domain="code", model="acme/large"), booking("failure", project="desk", model="tiny"))

        def found(pool):
            return set(
                titles(memory.recall("Reproduce the wrong result, or confirm with the customer and cancel", pool=pool))
            )

        code, desk = {REPRODUCE["title"]}, {CONFIRM["title"]}
        assert [found(pool) for pool in ("all", "same", "other")] == [code | desk, code, desk]
        assert [found(Pool("other", domain="desk")), found(Pool(model="large")), found(Pool(lessons=[]))] == [
            code,
            code,
            set(),
        ]
        [chosen] = [each.id for each in memory.records.list(kinds="insight") if "Confirm" in each.content]
        assert found(Pool(lessons=[chosen])) == desk


def test_a_caller_can_ask_before_a_tool_is_called():
    with teaching(insight=by_domain) as (_, memory):
        memory.learn(booking("failure", "R1"), booking("failure", "R3"), booking("success", "R2"), fix())
        briefing = memory.recall(tool="mcp__desk__cancel_booking", arguments={"id": "R9"})
        assert "failed" in briefing.items[0].content.partition(":")[0]
        assert len({item.content for item in briefing.items}) == 3
        assert CONFIRM["title"] in briefing.text and "pytest" not in briefing.text
        assert not memory.recall(tool="get_booking", arguments={"id": "R9"})
        assert not memory.recall("Cancel my trip", tool="send_mail")


def test_lessons_are_looked_up_again_when_the_agent_keeps_failing():
    stuck = run(*[sh("pytest", NO_PYTEST, 127)] * 3, sh("bin/test", PASSED), outcome="success", project="blog")
    with teaching() as (_, memory):
        memory.learn(stuck)
        assert not memory.recall(error=NO_PYTEST)
        assert titles(memory.recall(error=NO_PYTEST, struggle="failing")) == [REPRODUCE["title"]]
        assert not memory.recall(error="fatal: refusing to merge unrelated histories", struggle="failing")

        conversation = memory.conversation("one")
        told = [conversation.observe(replace(stuck.steps[0], id=str(number))) for number in range(3)]
    assert [titles(briefing) for briefing in told] == [[], [], [REPRODUCE["title"]]]
