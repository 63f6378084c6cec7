"""With the server down or hanging, agents go on, and nothing is lost or counted twice."""

import shutil
from pathlib import Path

import pytest

from hardwon import Checkpoint, Settings
from hardwon.backends.local import LocalBackend
from hardwon.core.errors import NotFoundError, ServerError
from hardwon.remote import membership
from hardwon.remote.outbox import REFUSED, WAITING, Outbox
from hardwon.remote.team_client import sync_replica
from tests.remote.conftest import eventually, hanging, port_of
from tests.runs import NO_PYTEST, recovery, run, sh
from tests.team import PROJECT, serving

NOTE = "Prices are kept in cents."


@pytest.fixture
def stopped(company_at, tmp_path):
    """A laptop whose replica has a pitfall, and a way to bring its server back."""
    with serving(tmp_path / "server") as team:
        company = company_at(team)
        laptop = company.laptop()
        with laptop.open() as memory:
            memory.learn(recovery())
    return laptop, team, lambda: serving(tmp_path / "server", port=port_of(team))


def sync(laptop):
    return sync_replica(laptop.login, Settings.load(laptop.home))


def test_writes_wait_privately_and_are_sent_once(stopped, company_at, tmp_path, caplog):
    laptop, _, restarted = stopped
    outbox = Outbox(laptop.login.folder)
    with laptop.open() as memory:
        [pitfall] = memory.recall(error=NO_PYTEST).items
        assert "replica answers instead" in caplog.text
        assert memory.records.list(kinds=["pitfall"])[0].id == pitfall.id
        assert memory.learn(run(sh("ls"))).queued == 1
        assert "would wait" in memory.remember(NOTE, dry_run=True).reason
        assert (memory.remember(NOTE).decision, memory.records.give_feedback(pitfall.id, helped=True).id) == (
            "held",
            pitfall.id,
        )
        saved = memory.checkpoints.save(Checkpoint(task_id="move", task="Move the shop"))
        assert memory.checkpoints.load("move") == saved
        with pytest.raises(ServerError, match="cannot be reached"):
            memory.records.deprecate(pitfall.id)
    waiting = outbox.paths(WAITING)
    assert [path.stat().st_mode & 0o777 for path in waiting] == [0o600] * 4
    shutil.copytree(waiting[0].parent, tmp_path / "copy")

    with restarted() as team:
        admin = company_at(team).memory()
        with laptop.open() as memory:
            assert NOTE in memory.recall("How are prices kept?").text
            assert memory.checkpoints.load("move") == saved
        assert outbox.paths(WAITING) == []
        [note] = admin.records.list(kinds=["note"])
        admin.forget(note.id, reason="It is wrong.")
        # As if the laptop had died before it heard that they had arrived.
        shutil.copytree(tmp_path / "copy", waiting[0].parent, dirs_exist_ok=True)
        assert sync(laptop) == 4
        eventually(lambda: admin.runs.projects() == {PROJECT: 2})
        assert admin.records.list(kinds=["note"]) == []
        assert len(admin.records.show(pitfall.id).feedback) == 1


def test_a_hanging_server_is_waited_for_once_and_then_only_checked(stopped, sent, monkeypatch):
    laptop, team, restarted = stopped
    monkeypatch.setenv("HARDWON_SERVER_TIMEOUT", "0.1")
    monkeypatch.setattr("hardwon.remote.http_client._SUSPECT_SECONDS", 3600)
    with hanging(team):
        for _ in range(2):
            with laptop.open() as memory, memory.task("Fix the invoice") as task:
                assert "bin/test" in task.observe(sh("pytest", NO_PYTEST, 127)).text
            assert (task.errors, task.learned.queued) == ([], 1)
    assert [request.split()[1] for request in sent if b"/healthz" not in request] == [b"/v1/sync/changes"]
    monkeypatch.setenv("HARDWON_SERVER_TIMEOUT", "60")
    with restarted():
        assert sync(laptop) == 2


def test_what_is_written_before_the_server_was_ever_reached_is_sent(company_at, tmp_path):
    with serving(tmp_path / "server") as team:
        laptop = company_at(team).laptop()
    with laptop.open() as memory:
        assert not memory.recall(error=NO_PYTEST)
        assert memory.learn(recovery()).queued == 1
    with serving(tmp_path / "server", port=port_of(team)), laptop.open() as memory:
        eventually(lambda: memory.recall(error=NO_PYTEST))
        assert memory.caller.user == "ann"


def test_a_refused_or_damaged_entry_is_kept_and_holds_up_no_other(stopped, company_at):
    laptop, _, restarted = stopped
    outbox = Outbox(laptop.login.folder)
    with laptop.open() as memory:
        memory.remember("Bob reviews on Fridays.", scope="user", scope_id="bob")
        memory.remember("This one is lost in a power cut.")
        memory.remember(NOTE)
    outbox.paths(WAITING)[1].write_bytes(b"")
    with restarted() as team:
        assert sync(laptop) == 1
        assert [note.content for note in company_at(team).memory().records.list(kinds=["note"])] == [NOTE]
    reasons = [outbox.read(path).reason for path in outbox.paths(REFUSED)]
    assert ("bob" in reasons[0], "damaged" in reasons[1]) == (True, True)


def test_a_report_on_a_record_that_is_unknown_or_gone_is_not_kept(stopped, company_at):
    laptop, _, restarted = stopped
    outbox = Outbox(laptop.login.folder)
    with laptop.open() as memory:
        with pytest.raises(NotFoundError):
            memory.records.give_feedback("0123456789abcdef", helped=True)
        [pitfall] = memory.recall(error=NO_PYTEST).items
        memory.records.give_feedback(pitfall.id, helped=False, reason="There is no zanzibar here.")
    assert len(outbox.paths(WAITING)) == 1
    with restarted() as team:
        company_at(team).memory().forget(pitfall.id, reason="It is wrong.")
        assert sync(laptop) == 0
    assert b"zanzibar" not in laptop.bytes_on_disk()


def test_an_entry_on_which_the_server_fails_is_kept_and_holds_up_no_news(stopped, company_at, monkeypatch):
    laptop, _, restarted = stopped
    outbox = Outbox(laptop.login.folder)
    with laptop.open() as memory:
        memory.remember("This one meets a bug.")
    with restarted() as team, laptop.open() as memory:
        company_at(team).memory().remember(NOTE)
        monkeypatch.setattr(LocalBackend, "maybe_write", lambda *_, **__: 1 / 0)
        assert NOTE in memory.recall("How are prices kept?").text
    [refused] = outbox.paths(REFUSED)
    assert "fault" in outbox.read(refused).reason


def test_a_persons_new_token_sends_what_waited_under_the_old_and_anothers_does_not(stopped, company_at):
    laptop, _, restarted = stopped
    with laptop.open() as memory:
        memory.remember(NOTE)
    with restarted() as team:
        company, settings = company_at(team), Settings.load(laptop.home)
        assert sync_replica(laptop.login._replace(token=company.token("bob")), settings) == 0
        membership.prepare_login(new := laptop.login._replace(token=company.token("ann")), laptop.login, settings, ())
        assert sync_replica(new, settings) == 1
        assert company.memory().records.list(kinds=["note"])[0].owner == "ann"
    assert not Path(laptop.login.folder).exists()
