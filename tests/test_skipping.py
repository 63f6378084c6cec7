"""Under CI a skipped test fails, unless it needs ../shared and that folder is absent."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import NO_SHARED

NEEDS_SHARED = "def test_logs(shared):\n    assert shared.is_dir()\n"
NEEDS_A_PROGRAM = "import pytest\ndef test_server():\n    pytest.skip('needs a server')\n"
SKIPS_THE_MODULE = "import pytest\npytest.skip('needs a server', allow_module_level=True)\n"
BLAMES_SHARED = f"import pytest\ndef test_logs():\n    pytest.skip({NO_SHARED!r})\n"


def run_in_a_clone(folder, source, *options, ci="true"):
    """Run one test file with this suite's conftest.py, in a checkout inside `folder`."""
    tests = folder / "clone" / "tests"
    tests.mkdir(parents=True)
    for name in ("__init__.py", "conftest.py", "postgres.py"):
        shutil.copy(Path(__file__).with_name(name), tests)
    (tests / "test_example.py").write_text(source)
    command = [sys.executable, "-m", "pytest", *options, "tests"]
    return subprocess.run(command, cwd=tests.parent, env=os.environ | {"CI": ci}, capture_output=True, text=True)


@pytest.mark.parametrize("options", [(), ("--numprocesses", "1")], ids=["one process", "workers"])
def test_ci_passes_without_the_folder_and_says_what_it_skipped(tmp_path, options):
    done = run_in_a_clone(tmp_path, NEEDS_SHARED, *options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"1 skipped: {NO_SHARED}\n  1 in tests/test_example.py\n" in done.stdout


@pytest.mark.parametrize(
    ("has_shared", "source"),
    [(True, NEEDS_A_PROGRAM), (True, SKIPS_THE_MODULE), (True, BLAMES_SHARED), (False, NEEDS_A_PROGRAM)],
    ids=["test", "module", "the folder is there after all", "another reason in a bare clone"],
)
def test_any_other_skip_fails_under_ci(tmp_path, has_shared, source):
    if has_shared:
        (tmp_path / "shared").mkdir()
    done = run_in_a_clone(tmp_path, source)
    assert done.returncode != 0
    assert "Skipped under CI" in done.stdout


def test_a_skip_is_only_reported_outside_ci(tmp_path):
    done = run_in_a_clone(tmp_path, NEEDS_A_PROGRAM, ci="")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "1 skipped: needs a server\n" in done.stdout
