"""On a machine that is logged in, only the runs of shared projects reach the server."""

import io
import sys

import pytest

from hardwon import Memory, Run
from tests.remote.test_run_upload import SHOP, log_in
from tests.repository import Repository
from tests.runs import NO_PYTEST, recovery


@pytest.mark.parametrize("start", ["shop", "diary"])
def test_of_mixed_logs_only_the_shared_project_leaves(company, sent, tmp_path, monkeypatch, start):
    shop, diary = Repository(tmp_path / "shop"), tmp_path / "diary"
    diary.mkdir()
    log_in(tmp_path / "logs", "basket", shop.root)
    log_in(tmp_path / "logs", "journal", diary)
    piped = log_in(tmp_path / "pipe", "memoir", diary)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(piped.read_bytes()))))
    laptop = company.laptop(shared=(SHOP,), projects=None)
    monkeypatch.chdir(tmp_path / start)
    with laptop.open(None) as memory:
        report = memory.learn(tmp_path / "logs", "-", Run(task="Keep a ledger", project="ledger"), tmp_path / "none")
        assert (report.runs_read, report.runs_new, len(report.skipped)) == (4, 4, 1)
        assert memory.learn(tmp_path / "logs").runs_read == 2
    assert company.memory().runs.projects() == {SHOP: 1}
    with Memory.open(laptop.home) as local:
        assert local.runs.projects() == {diary.as_posix(): 2, "ledger": 1}
    assert [word for word in (b"diary", b"journal", b"memoir", b"ledger") if word in b"".join(sent)] == []


def test_a_project_that_is_not_shared_never_meets_the_server(company, sent):
    with company.laptop().open("diary") as memory:
        memory.learn(recovery())
        memory.remember("Entries are kept in Latin.")
        assert memory.recall(error=NO_PYTEST)
        assert memory.server == ""
    assert sent == []
