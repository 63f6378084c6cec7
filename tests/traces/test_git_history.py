import pytest

from hardwon.core.errors import LogError
from hardwon.signals.file_access import tool_file_accesses
from hardwon.traces import git_history
from tests.repository import Repository


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "shop")


def read(root, **options):
    runs = git_history.runs(root, git_history.commits(root, **options))
    return [(run.task, [touch.path for step in run.steps for touch in tool_file_accesses(step)]) for run in runs]


def test_a_commit_is_a_run_without_its_authors(repository):
    message = "Round totals\n\nCents were lost.\n\nSigned-off-by: Tester <tester@example.org>"
    repository.commit(message, {"src/my cart.py": "x = 1\n", "docs/é.md": "Text\n", "uv.lock": "1\n", "logo.png": "\0"})
    assert read(repository.root / "src") == [("Round totals\n\nCents were lost.", ["docs/é.md", "src/my cart.py"])]
    [run] = git_history.runs(repository.root, git_history.commits(repository.root))
    assert run.project == "example.org/acme/shop"
    assert "Tester" not in repr(run)


def test_merges_sweeps_reverts_and_moves_are_skipped(repository):
    repository.commit("Import everything", {f"{number}.py": f"x = {number}\n" for number in range(30)})
    repository.git("switch", "--create", "side")
    repository.commit("Mend one", {"1.py": "x = -1\n"})
    repository.git("switch", "main")
    repository.git("merge", "--no-ff", "side", "--message", "Bring the side in")
    repository.commit('Revert "Something"', {"2.py": "x = -2\n"})
    repository.git("mv", "3.py", "three.py")
    repository.commit("Move three")
    repository.commit("Change nothing")
    assert read(repository.root) == [("Mend one", ["1.py"])]


def test_the_latest_commits_come_oldest_first(repository, tmp_path):
    for number in range(4):
        repository.commit(f"Step {number}", {"cart.py": f"x = {number}\n"})
    assert [task for task, _ in read(repository.root, limit=2)] == ["Step 2", "Step 3"]
    repository.git("clone", "--depth=2", repository.root.as_uri(), str(tmp_path / "shallow"))
    assert [task for task, _ in read(tmp_path / "shallow")] == ["Step 3"]


def test_an_empty_repository_has_no_runs_and_a_plain_folder_is_an_error(repository, tmp_path):
    assert read(repository.root) == []
    with pytest.raises(LogError, match="not in a git repository"):
        read(tmp_path)


def test_a_sweep_or_a_revert_that_explains_itself_gives_its_message_alone(repository):
    sweep, revert = "Use tabs\n\nThe new formatter knows no spaces.", 'Revert "Cache"\n\nIt served stale prices.'
    repository.commit(sweep, {f"{number}.py": f"x = {number}\n" for number in range(30)})
    repository.commit(revert, {"1.py": "x = -1\n"})
    repository.commit('Revert "Other"\n\nThis reverts commit 0123abc.', {"2.py": "x = -2\n"})
    assert read(repository.root) == [(sweep, []), (revert, [])]
