"""One artifact, however it is spelled and whatever it has been called."""

import pytest

from hardwon import Memory, Run, with_experience
from tests.repository import Repository
from tests.runs import call, edit, run, sh

TOTAL = "def total(cart):\n    return sum(cart)\n"
TASK = "Round the cart total"
JOIN = "SELECT 1 FROM Orders o JOIN regions r ON r.id = o.region_id"
SPELLINGS = ["./src/cart.py", "src\\cart.py", "src//cart.py", "{root}/src/cart.py", "{link}/src/cart.py"]


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "shop")
    repository.commit("Begin", {"src/cart.py": TOTAL, "src/tax.py": "RATE = 20\n"})
    (tmp_path / "link").symlink_to(repository.root)
    return repository


@pytest.fixture
def memory(repository):
    with Memory.open(project=str(repository.root)) as opened:
        opened.learn(run(sh("cat src/cart.py", TOTAL), task=TASK))
        yield opened


@pytest.fixture(params=SPELLINGS)
def spelled(request, repository):
    return request.param.format(root=repository.root, link=repository.root.with_name("link"))


def ids(hits):
    return [hit.artifact for hit in hits]


def test_a_path_is_understood_in_any_spelling(memory, spelled):
    memory.remember("Totals are in cents.", artifacts=spelled)
    for given in (spelled, "src/cart.py"):
        items = memory.recall(artifacts=given).items
        assert sorted((item.kind, item.artifacts, item.freshness) for item in items) == [
            ("artifact", ("src/cart.py",), "fresh"),
            ("note", ("src/cart.py",), "fresh"),
        ]
    hits = memory.refine(TASK, [spelled, "src/cart.py"])
    assert [(hit.artifact, hit.relevance, hit.freshness) for hit in hits] == [(spelled, "relevant", "fresh")]


def test_another_spelling_does_not_get_a_closed_file_in(memory, spelled):
    assert memory.refine(TASK, [spelled], allowed=lambda artifact: artifact != spelled) == []
    assert not memory.refine(TASK, [spelled], allowed=lambda artifact: artifact != "src/cart.py").text


@pytest.mark.parametrize("path", ["./cart.py", "../src/cart.py", "./src/cart.py"])
def test_a_path_may_start_from_the_caller_s_folder(memory, repository, monkeypatch, path):
    monkeypatch.chdir(repository.root / "src")
    with Memory.open() as inside:
        assert "`src/cart.py`" in inside.recall(artifacts=path).text


@pytest.mark.parametrize("name", ["./src/tax.py", "/srv/shop/src/tax.py"])
def test_a_file_that_is_used_under_another_spelling_did_not_lack_anything(memory, name):
    memory.learn(run(sh("cat src/tax.py", "RATE = 20"), used={name: "RATE = 20"}))
    [item] = memory.recall(artifacts="src/tax.py").items
    assert ("was used in 1 run" in item.content, "lacked" in item.content, item.freshness) == (True, False, "fresh")


def test_a_renamed_file_has_one_note_and_keeps_its_past(memory, repository):
    memory.learn(run(edit("src/cart.py", "a", "b"), edit("src/tax.py", "a", "b")) for _ in range(2))
    repository.git("mv", "src/cart.py", "src/basket.py")
    repository.commit("Rename")
    memory.learn(run(sh("cat src/basket.py", TOTAL), task="Look at shipping"))
    for name in ("src/basket.py", "src/cart.py"):
        note, pair = memory.recall(artifacts=name).items
        assert note.content.endswith("was changed in 2 runs.")
        assert (note.artifacts, note.freshness) == (("src/basket.py",), "fresh")
        assert pair.artifacts == ("src/basket.py", "src/tax.py")
    briefing = memory.recall(f"{TASK}. Look at shipping in src/basket.py", kinds="artifact")
    assert [item.artifacts for item in briefing.items] == [("src/basket.py",)]
    assert ids(memory.refine(TASK, [])) == ["src/basket.py", "src/tax.py"]


def test_a_rename_is_seen_by_a_process_that_has_looked_before(memory, repository):
    memory.learn(run(edit("src/cart.py", "a", "b")))
    for old, new in (("src/cart.py", "src/basket.py"), ("src/basket.py", "src/trolley.py")):
        assert memory.recall(artifacts=old)
        repository.git("mv", old, new)
        assert memory.recall(artifacts=new).items[0].artifacts == (new,)
        repository.commit("Rename")


def test_results_that_are_deleted_or_renamed_are_brought_up_to_date(memory, repository):
    repository.git("mv", "src/cart.py", "src/basket.py")
    repository.git("rm", "src/tax.py")
    results = ["src/tax.py", "src/cart.py", "wiki/7"]
    hits = memory.refine(TASK, results)
    assert [(hit.artifact, hit.former, hit.is_added) for hit in hits] == [
        ("src/basket.py", "src/cart.py", False),
        ("wiki/7", "", False),
    ]
    assert ids(memory.refine(TASK, results, allowed=lambda artifact: "basket" not in artifact)) == ["wiki/7"]
    assert with_experience(lambda task: results, memory)(TASK) == ["src/basket.py", "wiki/7"]
    search = with_experience(lambda task: [{"id": name} for name in results], memory, id_of=lambda found: found["id"])
    assert search(TASK) == [{"id": "src/cart.py"}, {"id": "wiki/7"}]


def test_a_deleted_result_that_git_never_had_is_dropped_too(memory):
    memory.learn(run(sh("cat local.py", TOTAL)))
    assert ids(memory.refine("Reset a password", ["local.py", "other.py"])) == ["other.py"]


def test_the_case_of_a_table_s_name_does_not_matter(memory):
    task = "Revenue by region"
    memory.learn(run(call("run_sql", query=JOIN), task=task), Run(task="Refunds", used={"Orders": "Orders(id, total)"}))
    hits = memory.refine(task, ["ORDERS"], allowed={"ORDERS", "regions"}.__contains__)
    assert {hit.artifact: hit.relevance for hit in hits} == {"ORDERS": "relevant", "regions": "relevant"}
    assert sorted(ids(memory.refine(task, []))) == ["Orders", "regions"]
    assert [item.kind for item in memory.recall(artifacts="orders").items] == ["artifact", "pair"]
    assert ids(memory.refine(task, [], versions={"ORDERS": None})) == ["regions"]


def test_the_case_of_other_ids_does(memory):
    memory.learn(Run(task="Treatments", used={"AIDS": "A disease."}))
    assert not memory.recall(artifacts="Aids")


def test_a_page_is_the_same_with_a_trailing_slash(memory):
    page, task = "https://example.org/returns", "How long do returns take?"
    memory.learn(run(call("WebFetch", "Seven days.", url=page), task=task), Run(task=task, used={f"{page}/": ""}))
    for name in (page, f"{page}/"):
        assert [(hit.artifact, hit.relevance) for hit in memory.refine(task, [name])] == [(name, "relevant")]
    assert len(memory.recall(artifacts=f"{page}/").items) == 1
