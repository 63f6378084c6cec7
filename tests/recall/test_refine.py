import pytest

from hardwon import Memory, Run, Settings
from hardwon.core.errors import UsageError
from tests.runs import call, edit, run, sh

REVENUE = {"orders": "orders(id, region_id, total)", "regions": "regions(id, name)"}
TASK = "Quarterly revenue by region"


@pytest.fixture(params=["keywords", "vectors"])
def memory(request):
    model = request.getfixturevalue("model") if request.param == "vectors" else "none"
    with Memory.open(project="shop", settings=Settings(embedding_model=model)) as opened:
        opened.learn(Run(task="Monthly revenue by region", used=REVENUE, outcome="success"))
        yield opened


def ids(hits):
    return [hit.artifact for hit in hits]


def test_what_a_similar_task_needed_is_added_and_explained(memory):
    hits = memory.refine("Quarterly revenue by country", ["orders", "refunds"], limit=10)
    assert {hit.artifact: (hit.relevance, hit.is_added) for hit in hits} == {
        "orders": ("relevant", False),
        "regions": ("relevant", True),
        "refunds": ("inconclusive", False),
    }
    assert "regions(id, name)" in hits.text
    assert "verify its note against the current artifact" in hits.text


def test_an_unrelated_task_leaves_the_results_alone(memory):
    hits = memory.refine("Reset a forgotten password", ["tokens", "orders", "users"])
    assert (ids(hits), hits.text) == (["tokens", "orders", "users"], "")
    assert memory.refine("Reset a forgotten password", []) == []


def test_results_are_cut_to_the_limit_and_given_once(memory):
    assert ids(memory.refine("", ["b", "a", "b", "c"], limit=2)) == ["b", "a"]
    assert memory.refine(TASK, ["orders"], limit=0) == []
    assert len(memory.refine(TASK, map(str, range(100)))) == 102


def test_an_artifact_that_failed_the_same_task_is_removed(memory):
    memory.learn(
        run(sh("grep -n tax_rate cart.py", "", 1), edit("tax.py", "a", "b"), task="Raise the tax rate on books")
    )
    hits = memory.refine("Raise the tax rate on books again", ["cart.py", "unknown.py"])
    assert (set(ids(hits)), hits.removed) == ({"tax.py", "unknown.py"}, ["cart.py"])
    assert ids(memory.refine("Show thumbnails", ["cart.py"])) == ["cart.py"]


def test_a_partner_is_added_that_no_similar_task_used(memory):
    query = "SELECT 1 FROM orders o JOIN fx ON fx.day = o.day"
    memory.learn(run(call("run_sql", query=query), task="Largest purchases in euros"))
    assert "fx" not in ids(memory.refine(TASK, ["orders"], pairs=False))
    assert "`fx.day = orders.day`" in {hit.artifact: hit.text for hit in memory.refine(TASK, ["orders"])}["fx"]


def test_an_artifact_is_found_by_what_it_holds(memory):
    memory.learn(run(sh("cat src/money.py", "def round_half_even(amount):\n    pass"), task="Look around"))
    assert ids(memory.refine("round_half_even gives a wrong amount", [])) == ["src/money.py"]


def test_nothing_is_said_of_what_the_user_may_not_read(memory):
    memory.learn(run(call("run_sql", query="SELECT 1 FROM orders o JOIN regions r ON r.id = o.rid"), task=TASK))
    hits = memory.refine(TASK, ["salaries", "orders"], allowed=lambda artifact: artifact == "orders")
    assert ids(hits) == ["orders"]
    briefing = memory.recall(TASK, artifacts=["orders"], allowed=lambda artifact: artifact == "orders")
    assert "`orders`" in briefing.text
    assert "regions" not in hits.text + briefing.text


def test_another_project_s_experience_is_not_used(memory, home):
    with Memory.open(home, project="clinic", settings=memory.settings) as other:
        assert ids(other.refine(TASK, ["visits"])) == ["visits"]


def test_where_tasks_never_repeat_an_artifact_the_search_s_order_stands(memory):
    memory.learn(Run(task=f"Revenue by region in {2000 + n}", used={f"report-{n}": "Revenue"}) for n in range(12))
    results = [*(f"new-{n}" for n in range(8)), "report-3", "revenue-region"]
    assert ids(memory.refine("Revenue by region in 2030", results, limit=10)) == results


def test_experience_survives_export_and_goes_with_its_run(memory, tmp_path):
    memory.export(tmp_path / "all.jsonl")
    with Memory.open(tmp_path / "copy", project="shop", settings=memory.settings) as copy:
        copy.import_(tmp_path / "all.jsonl")
        for task in (TASK, "What is each region_id's total?"):
            assert [(hit.artifact, hit.score) for hit in copy.refine(task, ["x"])] == [
                (hit.artifact, hit.score) for hit in memory.refine(task, ["x"])
            ]
        [evidence] = copy.records.show(copy.records.list()[0].id).evidence
        copy.forget(run=evidence.run, reason="A test")
        assert copy.refine(TASK, []) == []
    assert b"region_id" not in b"".join(file.read_bytes() for file in (tmp_path / "copy").iterdir())


@pytest.mark.parametrize(
    "options",
    [
        {"results": [{"id": 1}]},
        {"results": None},
        {"allowed": {"orders"}},
        {"limit": -1},
        {"versions": {"a": 3}},
        {"judge": "oracle"},
        {"judge": "model"},
    ],
)
def test_wrong_arguments_are_explained(options):
    with Memory.open(project="shop") as memory, pytest.raises(UsageError):
        memory.refine(TASK, **options)


@pytest.mark.parametrize("tasks", [0, 1, 4])
def test_a_tiny_history_that_never_repeats_pushes_no_result_out(memory, tasks):
    memory.learn(Run(task=f"{TASK} in {2000 + n}", used={f"report-{n}": "Revenue"}) for n in range(tasks))
    results = ["a", "b", "c", "d", "orders"]
    assert ids(memory.refine(TASK, results, limit=5)) == results
    longer = ids(memory.refine(TASK, results, limit=20))
    assert longer[:5] == results
    assert "regions" in longer


def test_no_past_task_is_quoted_where_some_artifacts_are_closed(memory):
    task = "Compare the revenue by region with the salaries table"
    memory.learn(run(sh("cat notes.py", "REGION = 'north'"), used={"orders": "", "salaries": ""}, task=task))
    assert "salaries" in memory.refine(task, ["orders"])[0].text
    options = {"allowed": lambda artifact: artifact != "salaries"}
    hits = memory.refine(task, ["orders"], **options)
    texts = hits.text, memory.recall(task, **options).text, memory.recall(artifacts="notes.py", **options).text
    assert all(texts)
    assert "salaries" not in "".join((*texts, *(hit.text for hit in hits)))


def test_recall_judges_and_completes_artifacts_as_refine_does(memory):
    memory.learn(
        run(call("run_sql", query="SELECT 1 FROM orders o JOIN fx ON fx.day = o.day"), task="Largest purchases"),
        run(sh("grep -n quarter cart.py", "", 1), task=TASK),
        Run(task="Reset a password", used={"tokens": "tokens(id, hash)"}),
    )
    given = ["cart.py", "tokens", "orders"]
    hits, items = memory.refine(TASK, given), memory.recall(TASK, artifacts=given).items
    relevant = [hit.artifact for hit in hits if hit.relevance == "relevant"]
    assert (sorted(relevant), hits.removed) == (["fx", "orders", "regions"], ["cart.py"])
    assert [item.artifacts[0] for item in items if item.kind == "artifact"] == [*relevant, "tokens"]
