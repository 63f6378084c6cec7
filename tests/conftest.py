"""What every test shares: a private home, the shared data, and the rule on skipping under CI."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import settings

from hardwon import Memory
from hardwon.core import times
from hardwon.core.errors import ModelError
from hardwon.core.settings import DEFAULT_MODEL
from hardwon.providers.embedding import OnnxEmbedder

pytest_plugins = ["tests.postgres"]

SHARED = Path(__file__).resolve().parents[2] / "shared"
NO_SHARED = "needs the real agent logs in ../shared"
REAL_HOME = str(Path.home())
# Downloaded models are kept between tests, although each test has a home of its own.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache" / "huggingface")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_session(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("HARDWON_", "XDG_"))]:
            patch.delenv(name)
        patch.setenv("HF_HOME", MODEL_CACHE)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True)
def home(_private_session, tmp_path_factory, monkeypatch):
    """The folder of this test's store. Recall works by keywords unless a test asks for a model."""
    folder = tmp_path_factory.mktemp("store") / "hardwon"
    monkeypatch.setenv("HARDWON_HOME", str(folder))
    monkeypatch.setenv("HARDWON_EMBEDDING_MODEL", "none")
    return folder


@pytest.fixture(scope="session")
def real_home():
    return REAL_HOME


@pytest.fixture
def memory():
    with Memory.open(project="shop") as opened:
        yield opened


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """An empty git repository, which is the current folder."""
    folder = tmp_path / "checkout"
    subprocess.run(["git", "init", "-q", folder], check=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def later(monkeypatch):
    """Moves hardwon's clock forward."""
    offset = [timedelta()]

    monkeypatch.setattr(times, "_clock", lambda zone: datetime.now(zone) + offset[0])

    def move(**duration):
        offset[0] += timedelta(**duration)

    return move


@pytest.fixture
def hardwon():
    """Runs the real command. With --json, the result has the parsed output as `json`."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "hardwon", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        done.json = json.loads(done.stdout) if "--json" in arguments and done.stdout else None
        return done

    return run


@pytest.fixture(scope="session")
def model():
    """The name of the real embedding model, downloaded if need be."""
    try:
        OnnxEmbedder().load(download=True)
    except ModelError as error:
        pytest.skip(str(error))
    return DEFAULT_MODEL


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(NO_SHARED)
    return SHARED


@pytest.fixture
def bubblewrap(monkeypatch):
    """Puts `bwrap` on PATH: the system's, or the one that `make harbor` fetched."""
    fetched = Path(__file__).resolve().parents[1] / ".harbor" / "bubblewrap" / "bin"
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{fetched}")
    if not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap; install it, or run `make harbor`")


def pytest_terminal_summary(terminalreporter):
    """Print each reason for skipping, and the files whose tests it affected."""
    files_by_reason = defaultdict(Counter)
    for report in terminalreporter.stats.get("skipped", ()):
        files_by_reason[_skip_reason(report)][report.nodeid.partition("::")[0]] += 1
    for reason, files in sorted(files_by_reason.items()):
        terminalreporter.write_line(f"{files.total()} skipped: {reason}", yellow=True)
        for file, count in sorted(files.items()):
            terminalreporter.write_line(f"  {count} in {file}")


def _skip_reason(report):
    # An expected failure also counts as skipped, but carries a traceback instead of a reason.
    return "" if hasattr(report, "wasxfail") else report.longrepr[2].removeprefix("Skipped: ")


def _fail_skip_under_ci(report):
    """Turn a skip into a failure under CI, which can install everything except the data in ../shared."""
    if report.skipped and os.environ.get("CI") and (SHARED.is_dir() or _skip_reason(report) != NO_SHARED):
        report.outcome = "failed"
        report.longrepr = f"Skipped under CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_under_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_under_ci((yield))
