"""Promises of docs/guarantees.md that no one package can keep alone."""

import re
from pathlib import Path

import pytest

from hardwon import Memory, Settings
from tests.repository import Repository
from tests.runs import NO_PYTEST, PASSED, claude_log, recovery

RULE = "Always run make lint before committing."
PAGE = Path(__file__).parents[1] / "docs" / "guarantees.md"


def test_each_guarantee_names_tests_that_exist():
    rows = re.findall(r"^\| \*\*.*", PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    assert len(rows) >= 23
    for row in rows:
        named = re.findall(r"\[`(test_\w+)`\]\((.*?)\)", row)
        assert 0 < len(named) == row.count("`test_"), row
        for name, path in named:
            assert f"def {name}(" in (PAGE.parent / path).read_text(encoding="utf-8"), name


def test_chatter_guesses_one_off_details_and_typos_leave_only_the_run_s_own_outline(memory, tmp_path):
    for session in ("one", "two", "three"):
        turns = (
            "Thanks, looks good!",
            "Maybe the cache is the problem.",
            "Rename the variable on line 42 for now.",
            (f"a{session}", "gti status", "bash: gti: command not found", 127),
            (f"b{session}", "git status", "nothing to commit", 0),
            (f"c{session}", "cat REDME.md", "cat: REDME.md: No such file or directory", 1),
            (f"d{session}", "ls", "README.md", 0),
        )
        log = claude_log(*turns, session=session).replace("request-", f"request-{session}-")
        (tmp_path / f"{session}.jsonl").write_text(log)
    assert memory.learn(tmp_path).runs_new >= 3
    assert {record.kind for record in memory.records.list(all_projects=True)} == {"trajectory"}


@pytest.mark.parametrize("has_model", [False, True], ids=["by words", "by meaning"])
def test_paraphrases_make_one_note_and_their_negation_never_joins_it(has_model, model):
    said = RULE, "Before you commit, always run `make lint`", "always run make lint before committing!"
    with Memory.open(project="shop", settings=Settings(embedding_model=model if has_model else "none")) as memory:
        [note] = {memory.remember(text, source=f"CI build {build}").id for build, text in enumerate(said)}
        assert memory.records.show(note).record.witnesses == 3
        denial = memory.remember("Never run make lint before committing.", source="CI build 9")
        assert denial.decision in ("superseded", "held")
        assert denial.id != note
        assert len(memory.records.list(kinds="note", statuses=["active"])) == 1


def test_folders_that_share_only_a_name_share_no_memory(tmp_path, monkeypatch):
    def opened(folder):
        monkeypatch.chdir(folder)
        return Memory.open()

    (tmp_path / "rival").mkdir()
    ours, elsewhere, theirs = (Repository(tmp_path / name) for name in ("shop", "elsewhere", "rival/shop"))
    theirs.git("remote", "set-url", "origin", "https://example.org/rival/shop.git")
    with opened(ours.root) as memory:
        memory.learn(recovery())
        memory.remember(RULE)
    for folder, records in ((elsewhere.root, {"pitfall", "command", "note"}), (theirs.root, set())):
        with opened(folder) as memory:
            briefing = memory.recall("Mend the cart", error=NO_PYTEST)
            assert {item.kind for item in briefing.items} == records


def test_everyday_use_writes_nothing_into_a_repository(tmp_path, monkeypatch):
    repository = Repository(tmp_path / "shop")
    repository.commit("Round the total", {"cart.py": "total = 1\n", "AGENTS.md": f"- {RULE}\n"})
    steps = ("a", "pytest", NO_PYTEST, 127), ("b", "cat cart.py", "total = 1", 0), ("c", "bin/test", PASSED, 0)
    (tmp_path / "log.jsonl").write_text(claude_log("Mend the cart", *steps, cwd=str(repository.root)))

    def files():
        return {path: path.is_file() and path.read_bytes() for path in repository.root.rglob("*")}

    before = files()
    monkeypatch.chdir(repository.root)
    with Memory.open() as memory:
        memory.learn(tmp_path / "log.jsonl", documents=["AGENTS.md"], git=repository.root)
        note = memory.remember("Prices are stored in whole cents.", artifacts=["cart.py"])
        assert memory.recall("Mend the cart", error=NO_PYTEST, artifacts=["cart.py"])
        memory.refine("Mend the cart", ["cart.py"])
        memory.promotion.plan()
        memory.forget(note.id, reason="Tidying")
    assert files() == before
