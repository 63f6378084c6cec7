"""Budgets, the cache, the ledger, and what becomes of work when a model fails."""

import json
import threading
import time
from dataclasses import replace

import pytest

from hardwon import Caller, Memory, Settings
from hardwon.core.errors import UsageError
from hardwon.core.model_spending import total
from tests.chat_server import chat_server, completion
from tests.runs import PASSED, claude_log
from tests.scripted_model import REPRODUCE, asked, fix, opened, purposes, script, teaching

JOBS = [fix(f"Job number {number}") for number in range(4)]
PRICES = {"llm_prompt_price": 2, "llm_reply_price": 10}


def summaries(memory):
    return memory.records.list(kinds="summary")


def spent(memory):
    return total(entry.usage for entry in memory.lessons.spending())


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "session.jsonl"
    path.write_text(claude_log("Mend the total", ("a", "pytest", PASSED, 0)))
    return path


@pytest.fixture
def served(monkeypatch):
    with chat_server(script()) as server:
        monkeypatch.setenv("HARDWON_LLM_BASE_URL", server.url)
        monkeypatch.setenv("HARDWON_LLM_MODEL", "small")
        yield server


def test_spending_is_counted_and_shown_and_being_idle_costs_nothing():
    with chat_server(lambda prompt: completion(script()(prompt), prompt_tokens=900, completion_tokens=100)) as server:
        with opened(server, **PRICES) as memory:
            report = memory.learn(JOBS[0])
            assert (report.spent.calls, report.spent.tokens) == (2, 2000)
            assert report.spent.cost == pytest.approx(2 * (900 * 2 + 100 * 10) / 1e6)
            assert {entry.purpose for entry in memory.lessons.spending()} == {"account", "lessons"}
        with opened(server) as memory:
            memory.learn()
            memory.recall("Job number 7")
            memory.conversation("one").request("Job number 7")
            assert spent(memory).calls == len(server.requests) == 2


def test_an_estimate_asks_nothing_queues_nothing_and_is_close():
    with teaching(PRICES) as (server, memory):
        estimate = memory.learn(JOBS, estimate=True).estimate
        memory.learn()
        assert not server.requests
        actual = memory.learn(JOBS).spent
    assert (estimate.calls, estimate.prompt_tokens) == (actual.calls, actual.prompt_tokens)
    assert estimate.cost >= actual.cost > 0


@pytest.mark.parametrize("limit", [{"max_tokens": 2500}, {"max_cost": 0.008}])
def test_learn_stops_at_a_budget_and_resumes_without_paying_twice(limit):
    with teaching(PRICES) as (server, memory):
        report = memory.learn(JOBS, **limit)
        assert 0 < report.spent.tokens <= 2500 and report.spent.cost <= limit.get("max_cost", 1)
        assert "budget" in report.stopped and report.waiting > 0
        assert len(memory.records.list(kinds="trajectory")) == len(JOBS)
        assert (memory.learn().waiting, len(summaries(memory))) == (0, len(JOBS))
    assert len(server.prompts) == len(set(server.prompts))


def test_a_daily_budget_covers_every_call_until_the_next_day(later, caplog):
    with teaching({"daily_tokens": 2000}) as (server, memory):
        assert memory.learn(JOBS).stopped
        for _ in range(8):
            memory.refine(f"Job number {time.monotonic()}", ["cart.py"], judge="model")
        assert "today's budget" in caplog.text and spent(memory).tokens <= 2000
        calls = len(server.requests)
        later(days=1)
        memory.learn()
    assert len(server.requests) > calls


def test_a_limit_on_cost_needs_prices():
    with teaching() as (_, memory), pytest.raises(UsageError, match="PRICE"):
        memory.learn(JOBS, max_cost=1)


def test_a_reply_is_cached_until_something_is_forgotten(memory):
    memory.learn(JOBS[:2])
    reader = Caller(role="reader")
    with chat_server({"relevant": [1], "irrelevant": []}) as server:
        settings = Settings(embedding_model="none", llm_base_url=server.url, llm_model="small")
        with Memory.open(project="shop", settings=settings, caller=reader) as judged:
            for _ in range(2):
                judged.refine("Job number 0", ["cart.py"], judge="model")
            assert (len(server.requests), spent(judged).cached) == (1, 1)
            memory.forget(memory.remember("Deploys need a ticket.").id, reason="A test")
            judged.refine("Job number 0", ["cart.py"], judge="model")
    assert len(server.requests) == 2


def test_no_more_calls_run_at_once_than_allowed():
    running, most, both = [], [], threading.Barrier(2, timeout=5)

    def counting(prompt):
        running.append(prompt)
        most.append(len(running))
        if "insight" in purposes(prompt):
            both.wait()
        running.remove(prompt)
        return script()(prompt)

    with chat_server(counting) as server, opened(server, llm_concurrency=2) as memory:
        assert not memory.learn(JOBS).stopped
        assert len(memory.records.list(kinds="insight")) == 1
    assert max(most) == 2


@pytest.mark.parametrize("fault", [(429, {"error": "Slow down"}), (500, {}), (200, "<html>")])
def test_work_stays_queued_while_the_model_fails_and_then_resumes(fault, caplog):
    with chat_server(*[script()] * 3, fault) as server, opened(server, llm_concurrency=1) as memory:
        report = memory.learn(JOBS)
        assert (report.waiting, len(summaries(memory))) == (3, 1)
        assert report.stopped in caplog.text and "Cannot use the chat model" in report.stopped
        assert memory.records.list(kinds="command")
    with teaching() as (_, memory):
        assert (memory.learn().waiting, len(summaries(memory))) == (0, 4)


def test_one_run_that_breaks_the_server_does_not_hold_up_the_others_again():
    def reply(prompt):
        return (500, {}) if "number 0" in prompt else script()(prompt)

    with chat_server(reply) as server, opened(server, llm_concurrency=1) as memory:
        assert [memory.learn(JOBS).waiting, memory.learn().waiting] == [4, 1]


def test_rules_do_not_wait_for_the_model():
    seen = []

    def look(_):
        with Memory.open(project="shop") as other:
            seen.append(other.recall().text)
            other.remember("The store is not locked.")
        return REPRODUCE

    with teaching(insight=look) as (_, memory):
        memory.learn(JOBS[0])
    assert "pytest" in seen[0]


def test_a_local_model_s_json_is_tolerated():
    wrapped = f"<think>Hm, {{}}</think>Sure!\n```json\n{json.dumps(REPRODUCE)[:-1]},}}\n```"
    with teaching(insight=wrapped) as (_, memory):
        assert memory.learn(JOBS[0]).written["insight"] == 1


def test_an_incomplete_lesson_is_asked_for_again_and_does_not_cost_the_others():
    with teaching(insight={"title": "Alone"}) as (server, memory):
        report = memory.learn(JOBS[0])
        assert ["no insight" in entry.reason for entry in report.skipped] == [True]
        assert "summary" in report.written and len(asked(server, "insight")) == 2
        server.replies[:] = [script()]
        assert memory.learn(JOBS[0]).written == {"insight": 1}


@pytest.mark.parametrize(
    "bad", ["No idea.", '{"error": "Overloaded"}', completion('{"goal": "Run find -exec {} ', finish_reason="length")]
)
def test_a_bad_answer_is_tried_once_more_then_skipped_visibly_and_can_be_tried_again(bad):
    with teaching(insight=bad) as (server, memory):
        report = memory.learn(JOBS[0])
        assert "no insight" in report.skipped[-1].reason
        memory.learn()
        assert len(asked(server, "insight")) == 2
        server.replies[:] = [script()]
        assert memory.learn(JOBS[0]).written == {"workflow": 1, "summary": 1, "insight": 1}


@pytest.mark.parametrize("answer", ["No.", {"artifacts": []}])
def test_an_account_that_was_asked_for_in_vain_is_paid_for_again_only_by_an_audit(answer):
    with teaching(account=answer) as (server, memory):
        memory.learn(fix())
        memory.forget(memory.remember("CI runs on PostgreSQL.").id, reason="To clear the replies")
        calls = len(server.requests)
        memory.learn(fix())
        assert len(server.requests) == calls
        memory.revise_artifact_notes()
        assert len(server.requests) > calls


def test_an_account_that_does_not_fit_the_context_does_not_stop_the_lessons(caplog):
    used = {f"https://wiki.example.com/{'sales/' * 20}{number}": "Totals are net." for number in range(8)}
    with teaching({"llm_context_tokens": 500}) as (_, memory):
        report = memory.learn(fix(used=used))
    assert (report.stopped, report.written["insight"]) == ("", 1)
    assert "HARDWON_LLM_CONTEXT_TOKENS" in caplog.text


def test_runs_from_before_the_model_wait_to_be_asked_for(memory, log):
    memory.learn(JOBS[0], replace(JOBS[1], project="blog"), log)
    with teaching({"lesson_kinds": ["summary"]}) as (_, taught):
        assert taught.learn(JOBS[2]).written["summary"] == 1
        assert taught.learn(log).written["summary"] == 1
        assert taught.lessons.distill().written["summary"] == 1
        assert taught.lessons.distill(all_projects=True).written["summary"] == 1


def test_the_key_is_sent_and_never_stored_or_logged(home, caplog):
    caplog.set_level("INFO")
    refusal = 401, {"error": "hunter2 is wrong"}
    with chat_server(script(), refusal) as server, opened(server, llm_api_key="hunter2") as memory:
        report = memory.learn(JOBS[0])
    assert server.requests[0]["headers"]["Authorization"] == "Bearer hunter2"
    assert "hunter2" not in f"{report} {caplog.text} {memory.settings} {[file.read_bytes() for file in home.iterdir()]}"


def test_the_command_estimates_stops_resumes_and_shows_spending(hardwon, served, log):
    assert "would take about" in hardwon("learn", log, "--estimate").stdout
    stopped = hardwon("learn", log, "--max-tokens", 450, "--json", status=1)
    assert (stopped.json["waiting"], stopped.json["spent"]["calls"]) == (1, 0)
    assert "budget" in stopped.stderr and "next `hardwon learn`" in stopped.stderr
    assert "in 1 call" in hardwon("learn").stdout
    assert hardwon("spending", "--json").json["total"]["calls"] == len(served.requests) == 1
