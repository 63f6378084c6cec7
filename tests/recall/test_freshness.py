import pytest

from hardwon import Memory, Run, Settings, version_of
from tests.repository import Repository
from tests.runs import edit, run, sh

TOTAL = "def total(cart):\n    return sum(cart)\n"
CART = f"import tax\n\n{TOTAL}"
TASK = "Round the cart total"


@pytest.fixture
def repository(tmp_path):
    repository = Repository(tmp_path / "shop")
    repository.commit("Begin", {"src/cart.py": CART})
    return repository


@pytest.fixture
def memory(repository):
    with Memory.open(project=str(repository.root)) as opened:
        opened.learn(run(sh("sed -n 3,4p src/cart.py", TOTAL), task=TASK))
        yield opened


def freshness(memory, artifact="src/cart.py", kind="artifact", **options):
    return [item.freshness for item in memory.recall(artifacts=artifact, kinds=kind, **options).items]


def test_a_snippet_that_moved_is_relocated_and_stays_fresh(memory, repository):
    assert "See line 3." in memory.recall(artifacts="src/cart.py").text
    repository.write({"src/cart.py": f"import fees\nimport log\n{CART}"})
    assert freshness(memory) == ["fresh"]
    assert "See line 5." in memory.recall(artifacts="src/cart.py").text


def test_a_changed_snippet_is_flagged(memory, repository):
    repository.write({"src/cart.py": CART.replace("sum", "max")})
    [hit] = memory.refine(TASK, [])
    assert hit.freshness == "changed"
    assert "[Changed since: src/cart.py]" in hit.text


def test_a_deleted_file_is_withheld_until_its_branch_is_back(memory, repository):
    repository.git("switch", "--create", "side")
    repository.git("rm", "src/cart.py")
    repository.commit("Drop the cart")
    assert not memory.recall(TASK, artifacts="src/cart.py")
    assert not memory.refine(TASK, [])
    repository.git("switch", "main")
    assert freshness(memory) == ["fresh"]


def test_each_branch_has_the_note_of_its_own_version(memory, repository):
    other = "def grand_sum(cart):\n    return 0\n"
    repository.git("switch", "--create", "side")
    repository.commit("Rewrite", {"src/cart.py": other})
    memory.learn(run(sh("cat src/cart.py", other)))
    assert "(`grand_sum`)" in memory.recall(artifacts="src/cart.py").text
    repository.git("switch", "main")
    assert freshness(memory) == ["fresh"]
    assert "(`total`)" in memory.recall(artifacts="src/cart.py").text


def test_renames_are_followed_whether_committed_or_not(memory, repository):
    repository.git("mv", "src/cart.py", "src/basket.py")
    repository.commit("Rename")
    repository.commit("Something else", {"README": "Shop"})
    repository.git("mv", "src/basket.py", "src/my trolley.py")
    assert [(hit.artifact, hit.freshness) for hit in memory.refine(TASK, [])] == [("src/my trolley.py", "fresh")]
    assert "`src/my trolley.py` (`total`)" in memory.recall(artifacts="src/my trolley.py").text
    assert not memory.refine(TASK, [], allowed=lambda artifact: "trolley" not in artifact)


def test_a_secret_that_was_taken_out_is_no_change(memory, repository):
    text = 'ADMIN = "root@example.org"\nRETRIES = 3\n'
    repository.write({"conf.py": text})
    memory.learn(run(sh("cat conf.py", text)))
    assert freshness(memory, "conf.py") == ["fresh"]


def test_another_project_s_checkout_says_nothing(repository, monkeypatch):
    monkeypatch.chdir(repository.root)
    for checkout, expected in ((None, ["unchecked"]), (repository.root, [])):
        with Memory.open(project="clinic", checkout=checkout) as memory:
            memory.learn(run(sh("cat visit.py", TOTAL)))
            assert freshness(memory, "visit.py") == expected


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        ({}, ["unchecked"]),
        ({"orders": "orders(id, total)"}, ["fresh"]),
        ({"orders": version_of("orders(id, total)")}, ["fresh"]),
        ({"orders": "orders(id, net)"}, ["changed"]),
        ({"orders": version_of("orders(id, net)")}, ["changed"]),
        ({"orders": None}, []),
    ],
)
def test_a_caller_supplies_the_versions_of_what_is_no_file(memory, versions, expected):
    memory.learn(Run(task="Revenue", used={"orders": "orders(id, total)"}))
    assert freshness(memory, "orders", versions=versions) == expected
    assert [hit.freshness for hit in memory.refine("Revenue", ["orders"], versions=versions)] == expected


def test_a_note_is_checked_against_its_file_as_it_was_when_last_said(memory, repository):
    def say():
        memory.remember("Totals are in cents.", artifacts="src/cart.py")

    say()
    assert freshness(memory, kind="note") == ["fresh"]
    repository.write({"src/cart.py": "EUROS = True\n"})
    assert freshness(memory, kind="note") == ["changed"]
    say()
    assert freshness(memory, kind="note") == ["fresh"]
    (repository.root / "src/cart.py").unlink()
    assert freshness(memory, kind="note") == []


def test_a_document_s_rule_holds_while_the_document_has_it(memory, repository):
    rule = "- Always run the linter before a commit.\n"
    repository.write({"AGENTS.md": rule})
    memory.learn(documents=repository.root / "AGENTS.md")
    repository.write({"AGENTS.md": "Anything goes.\n"})
    assert freshness(memory, "AGENTS.md", "note") == ["changed"]


def test_a_pitfall_is_checked_against_the_file_that_fixed_it(memory, repository):
    error = "src/a.ts(1,8): error TS1259: Module can only be default-imported using the 'esModuleInterop' flag"
    fixed = '"outDir": "dist"\n"esModuleInterop": true'
    memory.learn(run(sh("npx tsc", error, 2), edit("tsconfig.json", '"outDir": "dist"', fixed), sh("npx tsc")))
    assert freshness(memory, "tsconfig.json", "pitfall") == ["unchecked"]
    repository.commit("Configure", {"tsconfig.json": fixed})
    assert freshness(memory, "tsconfig.json", "pitfall") == ["fresh"]
    repository.write({"tsconfig.json": '"outDir": "build"'})
    assert freshness(memory, "tsconfig.json", "pitfall") == ["changed"]
    repository.git("rm", "--force", "tsconfig.json")
    assert not memory.recall(error=error)


def test_nothing_of_an_ignored_file_is_quoted(repository, tmp_path):
    settings = Settings(ignored_paths=("src/",), embedding_model="none")
    with Memory.open(project=str(repository.root), settings=settings) as memory:
        memory.learn(run(sh("cat src/cart.py", CART)))
        memory.export(tmp_path / "all.jsonl")
    assert "sha256" not in (tmp_path / "all.jsonl").read_text()
