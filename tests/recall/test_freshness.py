import os

import pytest

from hardwon import Memory, Run, Settings, version_of
from tests.repository import Repository
from tests.runs import call, edit, run, sh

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


@pytest.mark.parametrize(
    "edited",
    [CART.replace("(cart)\n", "(cart) * 2\n"), CART.replace("def", "async def"), CART.replace("def", "# def")],
)
def test_an_edit_at_a_snippet_s_end_is_a_change(memory, repository, edited):
    memory.learn(Run(task="Totals", used={"total": TOTAL}))
    repository.write({"src/cart.py": edited})
    assert freshness(memory) == freshness(memory, "total", versions={"total": edited}) == ["changed"]


def test_an_edit_to_part_of_a_line_is_checked_as_far_as_the_run_saw_the_line(memory, repository):
    memory.learn(run(edit("tax.py", "20", "21_000")))
    memory.learn(run(sh("cat src/cart.py", CART), edit("src/cart.py", "sum(", "math.fsum(")))
    repository.write({"src/cart.py": CART.replace("sum(", "math.fsum("), "tax.py": "RATE = 21_000  # Cents.\n"})
    assert freshness(memory) == freshness(memory, "tax.py") == ["fresh"]
    repository.write({"src/cart.py": CART.replace("sum(", "-math.fsum(")})
    assert freshness(memory) == ["changed"]


def test_an_older_run_s_part_does_not_hide_a_change_to_the_newest_one_s(memory, repository):
    memory.learn(run(sh("sed -n 1,1p src/cart.py", "import tax\n")))
    repository.write({"src/cart.py": CART.replace("tax", "fees")})
    assert freshness(memory) == ["changed"]


def test_an_older_state_holds_where_the_newer_one_had_replaced_it(memory, repository):
    memory.learn(run(sh("sed -n 3,4p src/cart.py", TOTAL.replace("sum", "max"))))
    assert freshness(memory) == ["fresh"]


@pytest.mark.parametrize("is_stated", [False, True])
def test_a_file_s_first_lines_do_not_vouch_for_the_rest(memory, repository, is_stated):
    text = "".join(f"def step_{number}(cart):\n    return {number}\n\n" for number in range(9))
    memory.learn(Run(task=TASK, used={"steps.py": text}) if is_stated else run(sh("cat steps.py", text), task=TASK))
    repository.write({"steps.py": f"import log\n\n{text}"})
    assert freshness(memory, "steps.py") == ["fresh"]
    repository.write({"steps.py": text.replace("return 8", "return 80")})
    assert freshness(memory, "steps.py") == ["changed"]


def test_the_part_of_a_file_that_a_task_was_about_does(memory, repository):
    text = "".join(f"def step_{number}():\n    return {number}\n\n" for number in range(9)) + TOTAL
    memory.learn(run(sh("cat steps.py", text), task=TASK))
    repository.write({"steps.py": text.replace("return 8", "return 80")})
    assert freshness(memory, "steps.py") == ["fresh"]


@pytest.mark.parametrize("change", ["tax_rate = 20\n", "LEVY = 20\n"])
def test_a_file_that_has_changed_since_it_lacked_something_is_not_removed(memory, repository, change):
    task, file = "Raise the tax rate on books", repository.root / "fees.py"
    repository.write({"fees.py": "FEE = 1\n"})
    written = file.stat().st_mtime
    memory.learn(run(sh("grep -n 'vat\\|tax_rate' fees.py", "", 1), task=task))
    assert memory.refine(task, ["fees.py"]).removed == ["fees.py"]
    repository.write({"fees.py": change})
    # What was sought shows by itself; any other change shows by the file's date.
    os.utime(file, (written, written if "tax_rate" in change else written + 60))
    assert [hit.artifact for hit in memory.refine(task, ["fees.py"])] == ["fees.py"]
    assert freshness(memory, "fees.py") == ["changed"]


def test_a_lack_is_outdated_by_a_later_run_s_change():
    with Memory.open(project="acme/shop") as memory:
        memory.learn(run(sh("grep -n tax_rate fees.py", "", 1), task="Raise the tax rate on books"))
        memory.learn(run(edit("fees.py", "FEE = 1", "tax_rate = 2"), task="Tidy up"))
        assert not memory.refine("Raise the tax rate on books", ["fees.py"]).removed


def test_a_table_that_has_gained_the_column_is_not_removed(memory):
    task, query = "Discounts by month", "SELECT discount FROM orders"
    memory.learn(run(call("run_sql", "Error: no such column: discount", error=True, query=query), task=task))
    assert memory.refine(task, ["orders"], versions={"orders": "orders(id)"}).removed == ["orders"]
    assert not memory.refine(task, ["orders"], versions={"orders": "orders(id, discount)"}).removed


@pytest.mark.parametrize(
    ("orders", "expected"), [("orders(id, REGION_ID, tax)", "fresh"), ("orders(id, old_region_id)", "changed")]
)
def test_a_join_holds_while_its_tables_have_their_columns(memory, orders, expected):
    query = "SELECT 1 FROM orders o JOIN regions r ON r.id = o.region_id"
    memory.learn(run(call("run_sql", query=query), task="Revenue"))
    versions = {"orders": orders, "regions": "regions(id, name)"}
    items = memory.recall(artifacts="orders", versions=versions).items
    assert [item.freshness for item in items if item.kind == "pair"] == [expected]
    text = memory.refine("Revenue", ["orders"], versions=versions).text
    assert ("regions.id`. [Changed since: orders]" in text) == (expected == "changed")


@pytest.mark.parametrize("note", ["`total()` gives cents.", "Mind that return sum(cart) ignores the tax."])
def test_a_note_holds_while_the_code_that_it_quotes_does(memory, repository, note):
    memory.remember(note, artifacts="src/cart.py")
    repository.write({"src/cart.py": f"import log  # For the total.\n{CART}\nLIMIT = 3\n"})
    assert freshness(memory, kind="note") == ["fresh"]
    repository.write({"src/cart.py": CART.replace("sum", "max")})
    assert freshness(memory, kind="note") == ["changed"]


@pytest.mark.parametrize(("project", "never_there"), [("shop", []), ("storefront", ["unchecked"])])
def test_a_project_with_a_plain_name_is_checked_against_the_checkout_at_hand(
    repository, monkeypatch, project, never_there
):
    monkeypatch.chdir(repository.root)
    with Memory.open(project=project) as memory:
        memory.learn(run(sh("cat src/cart.py", CART), sh("cat visit.py", TOTAL)))
        assert (freshness(memory), freshness(memory, "visit.py")) == (["fresh"], never_there)
        repository.write({"src/cart.py": "EUROS = True\n"})
        assert freshness(memory) == ["changed"]
        repository.git("rm", "--force", "src/cart.py")
        assert freshness(memory) == []


@pytest.mark.parametrize(
    "data",
    [
        "-\u00a0Always run the linter before a commit.\n".encode(),
        b"- \x1b[31mAlways\x1b[0m run the linter before a commit.\r",
        b"- Always run the\0 linter before a commit.\n\0\0",
        "- Always run the linter before a commit.\n".encode("utf-16"),
        "- Always run the linter before a commit.\n".encode("utf-16-be"),
    ],
)
def test_a_document_is_read_and_checked_as_a_person_sees_it(memory, repository, data):
    (repository.root / "RULES.md").write_bytes(data)
    memory.learn(documents=repository.root / "RULES.md")
    items = memory.recall(artifacts="RULES.md").items
    assert [(item.content, item.freshness) for item in items] == [("Always run the linter before a commit.", "fresh")]
