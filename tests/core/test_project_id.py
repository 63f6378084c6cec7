import shutil
import subprocess

import pytest

from hardwon.core import project_id


@pytest.fixture
def git():
    if not shutil.which("git"):
        pytest.skip("needs git")

    def run(folder, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["git", *identity, *map(str, arguments)], cwd=folder, check=True, capture_output=True)

    return run


@pytest.mark.parametrize(
    "name",
    [
        "git@github.com:Acme/Shop.git",
        "https://user:token@github.com/acme/shop/",
        "ssh://git@github.com:22/acme/shop.git",
        "github.com/acme/shop",
        "acme/shop",
    ],
)
def test_every_spelling_of_a_remote_is_one_project(name):
    assert project_id.from_name(name) == project_id.from_instance("acme__shop-12") == "acme/shop"


def test_another_host_is_another_project():
    assert project_id.from_name("git@git.example.org:acme/shop.git") == "git.example.org/acme/shop"


def test_a_checkout_is_known_by_its_remote_from_any_folder(git, tmp_path):
    git(tmp_path, "init")
    git(tmp_path, "remote", "add", "mirror", "https://example.org/other")
    git(tmp_path / "src", "remote", "add", "origin", "git@github.com:acme/shop.git")
    assert project_id.from_folder(tmp_path / "src") == "acme/shop"


def test_clones_and_worktrees_agree_and_namesakes_do_not(git, tmp_path):
    first, namesake = tmp_path / "a" / "shop", tmp_path / "b" / "shop"
    for folder in (first, namesake):
        git(folder, "init")
        git(folder, "commit", "--allow-empty", "-m", str(folder))
    git(first, "worktree", "add", tmp_path / "tree")
    git(tmp_path, "clone", first, "clone")
    gone = first / ".claude" / "worktrees" / "12"
    assert {project_id.from_folder(tmp_path / name) for name in (first, "tree", "clone", gone)} == {
        project_id.from_folder(first)
    }
    assert project_id.from_folder(first) != project_id.from_folder(namesake)


def test_a_folder_without_git_is_known_by_its_path(tmp_path):
    assert project_id.from_folder(tmp_path) == tmp_path.resolve().as_posix()
