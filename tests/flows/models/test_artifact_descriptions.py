"""The chat model's accounts, revisions and judgements, against a scripted endpoint."""

from dataclasses import replace

import pytest

from hardwon import Memory, Run, Settings
from hardwon.core.artifact import Snippet, State
from hardwon.core.errors import ModelError, UsageError
from hardwon.signals.token_count import count_tokens
from tests.chat_server import chat_server
from tests.runs import call, run, sh

CART = "import tax\n\ndef total(cart):\n    return round(sum(cart), 2)"
ROUNDING = run(sh("cat cart.py", CART), task="Where are totals rounded?")
REVENUE = Run(task="Revenue by region", used={"orders": "orders(id, total)", "regions": "regions(id, name)"})


def opened(server, name="small", home=None, **settings):
    settings = Settings(embedding_model="none", llm_base_url=server.url, llm_model=name, lesson_kinds=(), **settings)
    return Memory.open(home, project="shop", settings=settings)


def account(contribution="where money is rounded", snippet="round(sum(cart), 2)", helped=True):
    return {"artifacts": [{"id": "cart.py", "helped": helped, "contribution": contribution, "snippet": snippet}]}


def note(memory):
    [record] = memory.records.list(kinds="artifact")
    return record


def test_a_model_writes_the_contribution_once_and_it_is_searched():
    with chat_server(account()) as server, opened(server) as memory:
        memory.learn(ROUNDING)
        assert note(memory).content.startswith("`cart.py` (where money is rounded) was used in 1 run")
        assert State.read(note(memory).metadata)[0].snippets[0] == Snippet("round(sum(cart), 2)", 4, is_fragment=True)
        assert [hit.artifact for hit in memory.refine("money", [])] == ["cart.py"]
        assert not memory.learn(ROUNDING).written
        assert not memory.revise_artifact_notes().written
    assert len(server.requests) == 1


def test_a_snippet_that_is_not_in_the_trace_is_discarded_with_its_account():
    with chat_server(account(snippet="math.floor(total)")) as server, opened(server) as memory:
        memory.learn(ROUNDING)
        assert "floor" not in str(note(memory))
        assert note(memory).content.startswith("`cart.py` (`total`) was read")


def test_a_model_words_a_relation_but_cannot_make_one_up():
    artifacts = [{"id": table, "helped": True, "contribution": "its rows"} for table in REVENUE.used]
    reply = {"artifacts": artifacts, "pairs": [{"number": 1, "reason": "Each order is sold in one region"}]}
    with chat_server(reply) as server, opened(server) as memory:
        memory.learn(REVENUE)
        assert not memory.records.list(kinds="pair")
        memory.learn(run(call("run_sql", query="SELECT 1 FROM orders o JOIN regions r ON r.id = o.rid")))
        assert "Each order is sold in one region." in memory.recall(artifacts="orders").text


def test_a_stronger_model_revises_a_weaker_one_s_notes():
    with chat_server(account("the tax table"), account("the rounding mode", helped=False)) as server:
        with opened(server) as memory:
            memory.learn(ROUNDING)
        with opened(server, "large") as memory:
            assert memory.revise_artifact_notes().written == {"artifact": 1}
            assert note(memory).content == "`cart.py` lacked the rounding mode."
            assert "large" in note(memory).metadata["revised"]
            assert "the tax table" in str(memory.records.show(note(memory).id).history)
    assert "the tax table" in server.requests[1]["messages"][0]["content"]


def test_an_account_outlives_a_grade_and_an_export_but_not_its_run(tmp_path):
    with chat_server(account()) as server, opened(server) as memory, opened(server, home=tmp_path / "copy") as copy:
        [run_id] = memory.learn(ROUNDING).runs
        memory.export(tmp_path / "all.jsonl")
        copy.import_(tmp_path / "all.jsonl")
        copy.runs.grade(run_id, "success")
        assert "(where money is rounded) was used in 1 run" in note(copy).content
        assert note(copy).confidence == 0.9
        copy.forget(run=run_id, reason="A test")
    assert b"money" not in b"".join(file.read_bytes() for file in (tmp_path / "copy").iterdir())


@pytest.mark.parametrize("reply", ["No idea.", {"relevant": [-1], "irrelevant": [3]}, (401, {"error": "Who are you?"})])
def test_a_failing_model_costs_only_its_own_work(reply, caplog):
    with chat_server(reply) as server, opened(server) as memory:
        memory.learn(REVENUE)
        hits = memory.refine("Revenue by country", ["refunds"], judge="model")
    assert {hit.artifact for hit in hits} == {"orders", "regions", "refunds"}
    assert "The scores decide instead" in caplog.text


def test_revising_notes_says_so_when_it_cannot_be_done(memory):
    memory.learn(ROUNDING)
    with pytest.raises(UsageError, match="HARDWON_LLM_MODEL"):
        memory.revise_artifact_notes()
    with chat_server((404, {})) as server, opened(server) as revising, pytest.raises(ModelError):
        revising.revise_artifact_notes()


def test_the_model_judges_only_what_memory_knows(memory):
    memory.learn(REVENUE)

    def against_regions(prompt):
        number = 1 if "1. `regions`" in prompt else 2
        return {"relevant": [3 - number], "irrelevant": [number]}

    with chat_server(against_regions) as server, opened(server) as judged:
        judged.refine("Revenue by country", ["regions"])
        assert not server.requests
        hits = judged.refine("Revenue by country", ["regions", "refunds"], judge="model")
    assert ({hit.artifact for hit in hits}, hits.removed) == ({"orders", "refunds"}, ["regions"])


def test_nothing_above_the_ceiling_is_sent(memory):
    memory.learn(ROUNDING)
    memory.records.edit(note(memory).id, sensitivity="confidential")
    with chat_server(account()) as server:
        with opened(server) as limited:
            limited.revise_artifact_notes()
            limited.refine(ROUNDING.task, ["cart.py"], judge="model")
        with opened(server, ceiling="public") as limited:
            limited.learn(REVENUE)
    assert not server.requests


def test_a_prompt_that_the_model_finds_too_long_is_shortened():
    def small(prompt):
        return (400, {"error": "The prompt is too long"}) if count_tokens(prompt) > 800 else account()

    with chat_server(small) as server, opened(server) as memory:
        memory.learn(replace(ROUNDING, task="Round. " * 2000, answer="Done. " * 2000))
        assert "where money is rounded" in note(memory).content
    assert len(server.requests) == 2


def test_a_prompt_fits_the_context():
    with chat_server(account()) as server, opened(server, llm_context_tokens=500) as memory:
        memory.learn(replace(ROUNDING, task="Round. " * 2000, answer="Done. " * 2000))
    assert count_tokens(server.requests[0]["messages"][0]["content"]) <= 500


@pytest.mark.parametrize("settings", [{"llm_model": "small"}, {"llm_model": "small", "llm_base_url": "somewhere:80"}])
def test_a_half_set_model_is_explained(settings):
    with pytest.raises(UsageError, match="HARDWON_LLM_BASE_URL"):
        Settings(**settings)
