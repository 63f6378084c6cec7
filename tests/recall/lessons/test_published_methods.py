"""The published methods, on a pool of their own, with the real embedding model."""

from contextlib import contextmanager

import pytest

from hardwon import Pool
from hardwon.core.errors import ModelError, RefusedError, UsageError
from tests.runs import PASSED, run, sh
from tests.scripted_model import CONFIRM, REPRODUCE, asked, booking, fix, opened, teaching

TASK = "The lexer in scan.rs drops a token"
LONG = run(*(sh(f"echo step{number}", reasoning="Musing") for number in range(14)), sh("pytest", PASSED), task="Tokens")
RUNS = [
    fix(domain="code"),
    fix("The tax is wrong", domain="code", project="blog"),
    booking("failure", project="desk"),
    fix("A token is lost in the lexer", project="compiler"),
]


def by_domain(prompt):
    return CONFIRM if "cancel_booking" in prompt else REPRODUCE


@pytest.fixture
def pooled(model, tmp_path, memory):
    @contextmanager
    def build(recipe, runs=RUNS, project="compiler", **answers):
        memory.learn(runs)
        with teaching({"embedding_model": model}, **{"insight": by_domain, **answers}) as (server, source):
            assert not source.lessons.build_pool(tmp_path / "pool", recipe).skipped
            with opened(server, project, tmp_path / "pool", embedding_model=model) as pool:
                yield server, pool

    return build


def domains(briefing):
    return {origin[1] for item in briefing.items for origin in item.metadata["origins"]}


def test_the_paper_s_pool_takes_the_judge_s_labels_and_holds_and_merges_nothing(pooled, memory):
    with pooled("paper") as (server, pool):
        insights = pool.records.list(kinds="insight")
        assert len(asked(server, "verdict")) == len(insights) == len(RUNS)
        assert all("succeeded (in a model's opinion)" in each.content and each.status == "active" for each in insights)
        assert not any("Applies" in each.content for each in insights)
        assert "not_when" not in str(server.requests)
    assert not memory.records.list(kinds="insight")


def test_the_paper_s_method_gives_the_top_three_of_other_domains_by_a_plan(pooled):
    with pooled("paper") as (server, pool):
        for kind in ("workflow", "summary", "insight"):
            briefing = pool.recall(TASK, method="paper", kinds=kind)
            assert [item.kind for item in briefing.items] == [kind] * 3
            assert domains(briefing) == {"code", "desk"}
        assert [item.metadata["title"] for item in briefing.items] == [REPRODUCE["title"]] * 2 + [CONFIRM["title"]]
        assert "say which memory you are using" in briefing.text
        assert len(asked(server, "plan")) == 1 and "4 or 5 sentences" in asked(server, "plan")[0]
        assert domains(pool.recall(TASK, method="paper", pool="same")) == {"compiler"}


def test_the_plan_and_the_title_alone_decide(pooled):
    with pooled("paper", plan={"plan": CONFIRM["title"]}) as (_, pool):
        best = pool.recall(TASK, method="paper", kinds="insight").items[0]
    assert (best.metadata["title"], best.score) == (CONFIRM["title"], pytest.approx(1, abs=0.01))


def test_a_trajectory_is_found_by_the_raw_task_and_given_whole(pooled):
    with pooled("paper", [*RUNS, LONG]) as (server, pool):
        briefing = pool.recall("Tokens", method="paper", kinds="trajectory")
    assert all(f"echo step{number}" in briefing.items[0].content for number in range(14))
    assert "Musing" not in briefing.text and not asked(server, "plan")


def test_a_pool_of_trajectories_alone_takes_only_the_judge(model, tmp_path):
    settings = {"embedding_model": model, "lesson_kinds": ["trajectory"], "ignored_paths": ("private",)}
    with teaching(settings, verdict={"succeeded": False}) as (server, memory):
        memory.learn(run(sh("cat private/plan.txt", "the merger"), sh("pytest", PASSED), project="blog"))
        memory.lessons.build_pool(tmp_path)
        with opened(server, home=tmp_path, **settings) as pool:
            text = pool.recall(TASK, method="paper", kinds="trajectory").text
    assert "A run that failed (in a model's opinion)" in text and "merger" not in text
    assert len(server.requests) == 1


def test_the_ablations_rerank_and_rewrite(pooled):
    with pooled("paper", rerank={"best": [3, 3]}) as (_, pool):
        plain, reranked, rewritten = (
            pool.recall(TASK, method=method, kinds="insight").items for method in ("paper", "rerank", "rewrite")
        )
    assert [item.id for item in reranked] == [plain[at].id for at in (2, 0, 1)]
    assert [item.id for item in rewritten] == [item.id for item in plain]
    assert (
        rewritten[0].content == "Insight from a run that succeeded (in a model's opinion), adapted: Try it on the lexer"
    )


def test_reasoningbank_gives_the_insights_of_the_nearest_task_of_the_same_domain(pooled):
    with pooled("reasoningbank", project="shop") as (server, pool):
        calls = len(server.requests)
        briefing = pool.recall("A wrong tax rate, and a lost token", method="reasoningbank")
        [run_id] = {run_id for item in briefing.items for run_id in item.metadata["run_ids"]}
        assert (pool.runs.get(run_id).run.task, len(briefing.items)) == ("The tax is wrong", 2)
        assert len(server.requests) == calls and not asked(server, "workflow")


def test_agentkb_blends_words_and_meaning_and_has_a_model_refine_the_top_three(pooled):
    with pooled("paper") as (server, pool):
        briefing = pool.recall(CONFIRM["title"], method="agentkb")
    assert len(briefing.items) == 3 and briefing.items[0].score == pytest.approx(1, abs=0.01)
    assert "Begin with the lexer" in briefing.text and CONFIRM["content"] in asked(server, "refine")[0]


def test_the_default_method_crosses_projects_in_a_pool_but_not_toolchains(pooled):
    with pooled("default") as (_, pool):
        assert domains(pool.recall("A wrong total in sum.py", kinds="workflow", pool=Pool("other"))) == {"code"}
        assert not pool.recall("A wrong total in sum.rs", kinds="workflow", pool="other")


def test_a_method_never_falls_back_on_another(pooled):
    with pooled("paper", plan="No.") as (_, pool), pytest.raises(ModelError):
        pool.recall(TASK, method="paper")


def test_a_pool_and_an_ordinary_store_are_kept_apart(home, tmp_path):
    with teaching() as (server, memory):
        memory.learn(RUNS[0])
        with pytest.raises(UsageError, match="hardwon pool"):
            memory.recall(TASK, method="paper")
        with pytest.raises(UsageError, match="domains are: code"):
            memory.lessons.build_pool(tmp_path, domains=["cod"])
        calls = len(server.requests)
        assert memory.lessons.build_pool(tmp_path, "default").written["insight"] == 1
        assert len(server.requests) == calls
        for folder in (home, tmp_path):
            with pytest.raises(RefusedError):
                memory.lessons.build_pool(folder, "paper")


def test_the_commands_build_a_pool_and_recall_from_it(hardwon, memory, model, tmp_path, monkeypatch):
    memory.learn(RUNS)
    with teaching() as (server, _):
        for name, value in {"LLM_BASE_URL": server.url, "LLM_MODEL": "small", "EMBEDDING_MODEL": model}.items():
            monkeypatch.setenv(f"HARDWON_{name}", value)
        assert hardwon("pool", tmp_path, "--domain", "code", "--json").json["written"]["workflow"] == 2
        # The user's own store may be elsewhere, and is not the one to ask.
        monkeypatch.setenv("HARDWON_DATABASE_URL", f"postgresql:///hardwon?host={tmp_path}")
        found = hardwon("recall", TASK, "--from", tmp_path, "--method", "paper", "--kind", "workflow", "--json")
    assert [item["kind"] for item in found.json["items"]] == ["workflow"] * 2
