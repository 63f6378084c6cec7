"""What an agent's rules files hold is not told again."""

from pathlib import Path

import pytest

from hardwon import Memory
from tests.repository import Repository
from tests.runs import PASSED, recovery, run, sh

ORDER = "Always run the migrations before committing."


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    repository = Repository(tmp_path / "shop")
    repository.commit("Start", {"cart.py": "total = 0\n"})
    return repository


@pytest.fixture
def shop(repository):
    with Memory.open(project=str(repository.root)) as memory:
        yield memory


def opening(shop, agent="claude-code"):
    return shop.conversation(f"{agent} {len(shop.conversations())}", agent=agent).request("Round the total").text


@pytest.mark.parametrize(
    ("files", "is_told"),
    [
        ({"CLAUDE.md": ORDER}, False),
        ({"CLAUDE.md": "- Before committing, the migrations must be run."}, False),
        ({"CLAUDE.md": "Never run the migrations before committing."}, True),
        ({"CLAUDE.local.md": ORDER}, False),
        ({".claude/rules/db/order.md": ORDER}, False),
        ({".claude/rules/db.md": f"---\npaths:\n  - db/**\n---\n{ORDER}"}, True),
        ({"CLAUDE.md": "See @docs/work.md", "docs/work.md": ORDER}, False),
        ({"AGENTS.md": ORDER}, False),
        ({"AGENTS.md": ORDER, "CLAUDE.md": "Be kind."}, True),
    ],
)
def test_a_note_is_left_out_where_claude_code_loads_it(shop, repository, files, is_told):
    shop.remember(ORDER)
    repository.write(files)
    assert (ORDER in opening(shop)) is is_told


def test_each_agent_is_taken_to_have_its_own_files(shop):
    shop.remember(ORDER)
    (Path.home() / ".codex").mkdir(parents=True)
    (Path.home() / ".codex" / "AGENTS.md").write_text(ORDER)
    assert ORDER not in opening(shop, "codex")
    assert ORDER in opening(shop, "claude-code")


def test_only_the_commands_that_the_rules_lack_are_told(shop, repository):
    shop.learn(run(sh("pytest", PASSED), sh("ruff check .", "All checks passed!")))
    repository.write({"CLAUDE.md": "## Testing\n\n```sh\nmake test  # takes a minute\n```\n"})
    assert "ruff check" in (text := opening(shop))
    assert "pytest" not in text


def test_a_rule_that_the_logs_show_to_be_wrong_is_corrected(shop, repository):
    shop.learn(recovery())
    repository.write({"CLAUDE.md": "Test with `pytest`."})
    assert "Avoid `pytest`" in opening(shop)
