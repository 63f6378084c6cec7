"""Agents' hooks on machines that are logged in."""

import os
import shutil
from pathlib import Path

import pytest

from hardwon import Memory
from hardwon.agents import worker
from hardwon.agents.hook import error_log
from hardwon.flows.learning.log_queue import FAILED, TAKEN, WAITING, Queue
from tests.agents.hook.test_entry_point import NEVER_ON_A_STEP, ON_EVERY_STEP, names, step_imports
from tests.agents.hook_client import Client
from tests.remote.conftest import eventually, hanging
from tests.remote.test_run_upload import SHOP, log_in
from tests.repository import Repository
from tests.runs import NO_PYTEST, PASSED, recovery
from tests.team import serving

ACCESS = {"shared": (SHOP,), "projects": (SHOP,)}


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_QUIET_SECONDS", 0)
    repository = Repository(tmp_path / "shop")
    repository.commit("Start", {"bin/test": "#!/bin/sh\n", "cart.py": "total = 1\n"})
    return repository.root


def test_two_users_share_a_pitfall_through_real_hooks(company, shop, tmp_path, monkeypatch):
    ann, log = company.laptop("ann", **ACCESS), log_in(tmp_path / "logs", "basket", shop)
    agent = Client(shop, "basket", real=True)
    assert agent.ask("Fix the basket") == ""
    agent.send("Stop", transcript_path=str(log))
    eventually(lambda: company.memory(SHOP).records.list(kinds=["pitfall"]))
    eventually(lambda: not Queue(ann.home).entries(WAITING, TAKEN))

    # Bob has only the variables, a clone of his own, and no store; his first call of all is a failed step.
    monkeypatch.setenv("HARDWON_HOME", str(tmp_path / "bob"))
    monkeypatch.setenv("HARDWON_SERVER", company.team.url)
    monkeypatch.setenv("HARDWON_TOKEN", company.token("bob", "reader", projects=(SHOP,)))
    clone = shutil.copytree(shop, tmp_path / "bobs" / "copy")
    assert "bin/test" in Client(clone, "bobs-session", real=True).fail("pytest", NO_PYTEST, 127)
    assert error_log.recent(ann.home) == error_log.recent(tmp_path / "bob") == []


def test_a_request_brings_news_and_a_step_never_asks(company, shop, sent, workers):
    company.laptop(**ACCESS)
    agent = Client(shop)
    assert agent.fail("pytest", NO_PYTEST, 127) == ""
    company.memory(SHOP).learn(recovery())
    sent.clear()
    assert (agent.fail("pytest", NO_PYTEST, 127), agent.read("cart.py"), sent) == ("", "", [])
    agent.ask("Go on")
    assert "bin/test" in agent.fail("pytest", NO_PYTEST, 127)


def test_a_step_imports_little_more_than_on_a_laptop_alone(company, shop, workers):
    company.memory(SHOP).learn(recovery())
    laptop = company.laptop(**ACCESS)
    agent = Client(shop)
    agent.ask("Go on")

    def imports(event, **step):
        (Path(laptop.login.folder) / "tended").touch()
        return step_imports(agent, event, tool_name="Bash", tool_input={"command": "pytest"}, **step)

    _, modules = imports("PostToolUse", tool_response={"stdout": PASSED})
    more = {name if name.startswith("hardwon") else name.partition(".")[0] for name in modules} - names(ON_EVERY_STEP)
    assert more == {"hardwon.agents.hook.team_mode", "hardwon.core.git_remotes", "hardwon.core.login"}
    output, modules = imports("PostToolUseFailure", error=f"Exit code 127\n{NO_PYTEST}")
    assert "bin/test" in output
    assert modules & names(NEVER_ON_A_STEP) == set()


def test_a_long_conversation_gets_deletions_and_reports_what_it_was_told(company, shop, workers):
    admin = company.memory(SHOP)
    note = admin.remember("Always bill the zanzibar account in cents.").id
    laptop, agent = company.laptop(**ACCESS), Client(shop)
    assert "zanzibar" in agent.ask("Bill an account")
    admin.forget(note, reason="It is private.")
    os.utime(Path(laptop.login.folder) / "tended", (0, 0))
    workers.clear()
    agent.shell("ls")
    agent.shell("ls")
    assert workers == [laptop.home]
    worker.work(laptop.home)
    assert b"zanzibar" not in laptop.bytes_on_disk()
    [moment] = admin.moments()
    assert (moment.user, moment.subject, moment.told) == ("ann", "Bill an account", [])


def test_hooks_go_on_while_the_server_hangs(company_at, shop, tmp_path, workers, monkeypatch):
    with serving(tmp_path / "server") as team:
        company_at(team).memory(SHOP).learn(recovery())
        laptop = company_at(team).laptop(**ACCESS)
        Client(shop).send("SessionStart", source="startup")
    monkeypatch.setenv("HARDWON_SERVER_TIMEOUT", "0.1")
    with hanging(team):
        agent = Client(shop, "basket")
        assert "bin/test" in agent.ask("Fix the basket") + agent.fail("pytest", NO_PYTEST, 127)
        agent.send("Stop", transcript_path=str(log_in(tmp_path / "logs", "basket", shop)))
        assert [entry.reason for entry in worker.work(laptop.home)] == [""]
    assert [fault.cause for fault in error_log.recent(laptop.home)] == ["server"]
    assert len(list(laptop.home.rglob("outbox/*.waiting"))) == 1


def test_after_a_revocation_hooks_tell_nothing(company, shop, workers):
    company.memory(SHOP).learn(recovery())
    laptop = company.laptop(**ACCESS)
    assert Client(shop, "one").fail("pytest", NO_PYTEST, 127)
    company.team.service.tokens.revoke(laptop.login.token)
    agent = Client(shop, "two")
    assert agent.ask("Fix the cart") == agent.fail("pytest", NO_PYTEST, 127) == ""
    assert {fault.cause for fault in error_log.recent(laptop.home)} == {"token"}


def test_a_log_stays_here_if_its_agent_did_not_share_although_the_worker_does(
    company, shop, home, tmp_path, sent, workers, monkeypatch
):
    Client(shop, "basket").send("Stop", transcript_path=str(log_in(tmp_path / "logs", "basket", shop)))
    monkeypatch.setenv("HARDWON_SERVER", company.team.url)
    monkeypatch.setenv("HARDWON_TOKEN", company.token(projects=None))
    worker.work(home)
    with Memory.open(home) as local:
        assert (local.runs.projects(), sent) == ({SHOP: 1}, [])

    Client(shop, "invoice").send("Stop", transcript_path=str(log_in(tmp_path / "logs", "invoice", shop)))
    monkeypatch.delenv("HARDWON_SERVER")
    worker.work(home)
    [failed] = Queue(home).entries(FAILED)
    assert company.team.url in failed.reason
