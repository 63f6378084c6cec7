"""The product's main job, on real runs."""

import re
from contextlib import contextmanager

import pytest

from hardwon import Memory, Settings

KEYWORDS = Settings(embedding_model="none")


@pytest.fixture(scope="module")
def learned(shared, tmp_path_factory):
    """Opens a project of the store that holds a corpus, which is learned once."""
    homes = {}

    @contextmanager
    def opened(corpus, project):
        if corpus not in homes:
            homes[corpus] = tmp_path_factory.mktemp("corpus")
            with Memory.open(homes[corpus], project=None if "/" in project else project, settings=KEYWORDS) as memory:
                assert not memory.learn(shared / "traces" / corpus).skipped
        with Memory.open(homes[corpus], project=project, settings=KEYWORDS) as memory:
            yield memory

    return opened


VERIFIED = "bulk/swebench-verified-mini-v1"


@pytest.mark.parametrize("error", ["No module named pytest", "pytest: command not found"])
def test_sympy_is_tested_with_its_own_runner(learned, error):
    with learned(VERIFIED, "sympy/sympy") as memory:
        assert "Test with `bin/test" in memory.recall("Anything at all").items[0].content
        assert "`bin/test" in memory.recall(error=error).items[0].metadata["fix"]


def test_django_is_told_its_own_lessons_alone(learned):
    with learned(VERIFIED, "django/django") as memory:
        briefing = memory.recall("simplify() gives a wrong result for sympy matrices")
        assert "tests/runtests.py" in briefing.items[0].content
        assert "bin/test" not in briefing.text + memory.recall(error="No module named pytest").text
        answer = memory.recall(error="ModuleNotFoundError: No module named 'reproduce_app'")
        assert "mkdir reproduce_app && touch reproduce_app/__init__.py" in answer.items[0].content
        assert "create_model(<name>)" in memory.recall(error="OperationalError: no such table: __main___invoice").text


@pytest.mark.parametrize("project", ["sympy/sympy", "django/django"])
@pytest.mark.parametrize("error", ["AssertionError", "ModuleNotFoundError: No module named 'left_pad'"])
def test_a_bare_or_unseen_error_recalls_nothing(learned, project, error):
    with learned(VERIFIED, project) as memory:
        assert not memory.recall(error=error)


def test_scratch_files_are_not_artifacts(learned):
    with learned(VERIFIED, "django/django") as memory:
        files = [record.topic for record in memory.records.list(kinds="artifact", all_projects=True)]
    assert "django/db/models/query.py" in files
    assert not [file for file in files if re.search(r"^(repro|apply_|/)", file)]


@pytest.mark.parametrize("project", ["django/django", "pydicom/pydicom", "pylint-dev/astroid"])
def test_piped_errors_are_answered(learned, project):
    with learned("bulk/swebench-lite-mini-v2", project) as memory:
        assert "pip install pytest" in memory.recall(error="/opt/miniconda3/bin/python: No module named pytest").text


def test_a_fix_made_requests_later_is_recalled_and_a_kill_is_not(learned):
    with learned("samples/codex/old-layout-unwrapped.jsonl", "app") as memory:
        assert "mkdir -p core/cmd/irrlichd/ui" in memory.recall(error="pattern ui: no matching files").text
        assert not [record for record in memory.records.list(kinds=["command", "pitfall"]) if "pkill" in record.content]


def test_advice_on_a_tool_call_holds_no_customer_s_id(learned):
    with learned("bulk/taubench-airline", "airline") as memory:
        assert "`payment_id`" in memory.recall(error="Error: certificate cannot be used to update reservation").text
        for record in memory.records.list(kinds="pitfall"):
            assert not re.search(r"_\d{4}|\b[A-Z\d]{6}\b", f"{record.content} {record.metadata}")


def test_every_sample_is_learned(learned):
    with learned("samples", "ponylang/ponyc") as memory:
        assert memory.runs.projects()["ponylang/ponyc"] == 3
