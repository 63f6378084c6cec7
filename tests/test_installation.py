"""hardwon as a user gets it: installed outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A new virtual environment with no development tools."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.fixture
def pip(environment, real_home):
    # pip's settings are in the user's real home.
    return lambda *arguments: run(environment / "python", "-m", "pip", *arguments, env=os.environ | {"HOME": real_home})


def wheel(pip, folder):
    pip("wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(pip, folder):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs git and a git checkout")
    return f"git+{ROOT.as_uri()}"


def data_files(package):
    paths = (path for path in package.rglob("[!.]*.*") if path.suffix not in (".py", ".pyc"))
    return {path.relative_to(package) for path in paths}


@pytest.mark.parametrize("source", [wheel, git_url])
def test_learn_and_recall_work_once_installed(source, pip, environment, model, tmp_path, monkeypatch):
    pip("uninstall", "--yes", "hardwon")
    pip("install", "--no-compile", "--constraint", ROOT / "constraints.txt", source(pip, tmp_path))
    monkeypatch.setenv("HARDWON_EMBEDDING_MODEL", model)
    monkeypatch.chdir(tmp_path)
    run(environment / "hardwon", "learn", ROOT / "examples" / "order-service" / "runs")
    briefing = run(environment / "hardwon", "recall", "Add a status", "--project", "example/order-service")
    assert "make test" in briefing

    if source is wheel:  # The git URL installs the last commit, which may have other files.
        shipped = data_files(next(environment.parent.glob("lib/*/site-packages/hardwon")))
        assert shipped == data_files(ROOT / "src" / "hardwon")
        assert {path.parent.name for path in shipped} >= {"templates", "static", "migrations", "prompts"}
        assert Path("py.typed") in shipped


def test_the_demo_prints_real_briefings_and_leaves_no_store(home):
    printed = run(sys.executable, ROOT / "examples" / "order-service" / "demo.py")
    assert printed.count("<hardwon-memory>") == 2
    assert "src/orders/state_machine.py" in printed
    assert not home.exists()
