"""A replica follows the server in all that it gains and loses."""

import logging
import shutil

import pytest

from hardwon import Memory, Settings
from hardwon.core.errors import AccessError
from hardwon.flows.serving import replica_feed
from hardwon.remote import project_session
from tests.flows.learning.test_rebuilding import no_pitfalls
from tests.remote.conftest import eventually, port_of
from tests.remote.test_run_upload import log_in
from tests.repository import Repository
from tests.runs import NO_PYTEST, PASSED, recovery, run, sh
from tests.team import ENGINES, PROJECT, serving

NOTE = "Always bill the zanzibar account in cents."


def told(memory):
    return {item.content for item in memory.recall("Bill an account", budget=5000).items}


def test_what_one_learns_another_is_told_and_an_outsider_is_not(company, company_at, server):
    with company.laptop("bob", "reader").open() as bob:
        assert not bob.recall(error=NO_PYTEST)
        with company.laptop("ann").open() as ann:
            ann.learn(recovery())
        assert "bin/test" in bob.recall(error=NO_PYTEST).text
    with Memory.open(server.url, project=PROJECT, token=server.token("eve", "admin", organization="other")) as eve:
        assert not eve.recall(error=NO_PYTEST)


def test_only_what_has_changed_is_fetched_and_in_pages(company, monkeypatch):
    pages, changes, admin = [], replica_feed.changes, company.memory()
    monkeypatch.setattr(replica_feed, "PAGE_RECORDS", 2)
    monkeypatch.setattr(replica_feed, "changes", lambda *given: pages.append(changes(*given)) or pages[-1])
    notes = [
        f"Always bill the {name} account." for name in ("red", "Oslo", "2027", "legal", "spare", "main", "old", "VIP")
    ]
    stored = {admin.remember(note).record.content for note in notes[:5]}
    with company.laptop().open() as memory:
        assert told(memory) == stored
        pages.clear()
        later = {admin.remember(note).record.content for note in notes[5:]}
        assert told(memory) == stored | later
    assert len(pages) > 1
    assert {entry.record.content for page in pages for entry in page.entries} == later


@pytest.mark.parametrize(
    "take_away",
    [
        lambda admin, note: admin.forget(note, reason="It is private."),
        lambda admin, note: admin.forget(project=PROJECT, reason="It has ended."),
        lambda admin, note: admin.records.edit(note, sensitivity="confidential"),
    ],
    ids=["forgotten", "with its project", "made confidential"],
)
def test_what_is_taken_away_leaves_the_laptops_disk(company, take_away):
    note, laptop = company.memory().remember(NOTE).id, company.laptop()
    with laptop.open() as memory:
        assert NOTE in memory.conversation("one").request("Bill an account").text
        assert b"zanzibar" in laptop.bytes_on_disk()
        take_away(company.memory(), note)
        assert told(memory) == set()
        assert b"zanzibar" not in laptop.bytes_on_disk()


def test_edits_and_deprecations_arrive(company):
    admin = company.memory()
    note = admin.remember(NOTE).id
    with company.laptop().open() as memory:
        assert told(memory) == {NOTE}
        admin.records.edit(note, content="Always bill an account in euros.")
        assert told(memory) == {"Always bill an account in euros."}
        admin.records.deprecate(note)
        assert told(memory) == set()


def test_a_colleagues_own_notes_never_reach_the_replica(company):
    with company.laptop("ann").open() as ann:
        ann.remember(NOTE, scope="user")
        assert told(ann) == {NOTE}
    laptop = company.laptop("root", "admin")
    with laptop.open() as admin:
        assert told(admin) == set()
    assert b"zanzibar" not in laptop.bytes_on_disk()


def test_a_merge_is_followed_or_ends_the_access(company):
    company.memory().remember(NOTE)
    company.memory("acme/store").remember("Always bill an account monthly.")
    narrow, wide = company.laptop("ann"), company.laptop("bob", projects=None)
    with narrow.open() as ann, wide.open() as bob:
        assert told(ann) == told(bob) == {NOTE}
        company.memory().merge_projects(PROJECT, "acme/store")
        assert (told(bob), bob.project) == ({NOTE, "Always bill an account monthly."}, "acme/store")
        assert told(ann) == set()
    assert b"zanzibar" not in narrow.bytes_on_disk()


def test_a_revoked_token_empties_the_replica_for_every_process(company_at, tmp_path):
    with serving(tmp_path / "server") as team:
        company = company_at(team)
        company.memory().remember(NOTE)
        laptop = company.laptop()
        with laptop.open() as memory, laptop.open() as other:
            assert told(memory) == {NOTE}
            talk = other.conversation("one")
            team.service.tokens.revoke(laptop.login.token)
            with pytest.raises(AccessError, match=r"refuses the token.*revoked"):
                told(memory)
            with pytest.raises(AccessError, match="revoked"):
                talk.observe(sh("pytest", NO_PYTEST, 127))
    assert b"zanzibar" not in laptop.bytes_on_disk()
    with pytest.raises(AccessError, match="revoked"):
        laptop.open()


def test_a_server_restored_from_a_backup_is_noticed(company_at, tmp_path, caplog):
    log = log_in(tmp_path / "logs", "basket", "/srv/shop")
    with serving(tmp_path / "server") as team:
        laptop = company_at(team).laptop()
        company_at(team).memory().remember("Always bill an account monthly.")
    shutil.copytree(tmp_path / "server", tmp_path / "backup")
    with serving(tmp_path / "server", port=port_of(team)), laptop.open() as memory:
        memory.remember(NOTE)
        memory.learn(log)
        assert NOTE in told(memory)
    with serving(tmp_path / "backup", port=port_of(team)) as restored, laptop.open() as memory:
        # Its log of changes grows past the place that the replica has reached.
        for number in range(12):
            company_at(restored).memory("acme/other").remember(f"Shelf {number} holds part {number * 7}.")
        with caplog.at_level(logging.WARNING):
            assert told(memory) == {"Always bill an account monthly."}
        assert "restored or replaced" in caplog.text
        assert memory.learn(log).runs_new == 1


def test_a_long_task_gets_deletions_without_asking_at_a_step(company, monkeypatch):
    note, laptop = company.memory().remember(NOTE).id, company.laptop()
    with laptop.open() as memory, memory.task("Bill an account", learn=False) as task:
        assert NOTE in task.briefing.text
        company.memory().forget(note, reason="It is private.")
        monkeypatch.setattr(project_session, "SYNC_SECONDS", 0)
        eventually(lambda: not task.observe(sh("ls")) and b"zanzibar" not in laptop.bytes_on_disk())


def test_use_and_what_was_told_reach_the_server_once(company):
    company.memory().learn(recovery())
    [pitfall] = company.memory().records.list(kinds=["pitfall"])
    laptop = company.laptop("bob")
    with laptop.open() as memory, memory.task("Fix the invoice", cwd="/srv/shop") as task:
        assert task.observe(sh("pytest tests/test_cart.py", NO_PYTEST, 127))
        task.observe(sh("bin/test tests/test_cart.py", PASSED))
    next(laptop.home.rglob("reported")).unlink()  # As if the server's answer had been lost.
    with laptop.open() as memory:
        assert [moment.trigger for moment in memory.moments()] == ["request", "failure"]
    dossier = company.memory().records.show(pitfall.id)
    assert dossier.record.last_accessed is not None
    assert [(said.user, said.helped) for said in dossier.feedback] == [("bob", True)]
    assert (company.memory().stats().conversations, company.memory().stats().runs) == (1, 1)


def test_the_servers_holdout_counts_for_the_team(company_at, tmp_path):
    with serving(tmp_path / "server", settings=Settings(embedding_model="none", holdout=0.999)) as team:
        company = company_at(team)
        company.memory().remember(NOTE)
        with company.laptop().open() as memory:
            assert not memory.conversation("one").request("Bill an account")
        [moment] = company.memory().moments()
        assert (moment.is_withheld, len(moment.told)) == (True, 1)


def test_each_clone_checks_freshness_against_its_own_files(company, tmp_path):
    first, project = Repository(tmp_path / "ann-shop"), "example.org/acme/shop"
    first.commit("Start", {"src/cart.py": "def total():\n    return 1\n"})
    second = tmp_path / "elsewhere" / "bobs-copy"
    shutil.copytree(first.root, second)
    access = {"shared": (project,), "projects": (project,)}
    with (
        company.laptop("ann", **access).open(str(first.root)) as ann,
        company.laptop("bob", **access).open(str(second)) as bob,
    ):
        ann.remember("The total leaves out the tax.", artifacts=[str(first.root / "src/cart.py")])

        def freshness(memory, root):
            [item] = memory.recall(artifacts=[str(root / "src/cart.py")]).items
            assert (memory.project, item.artifacts) == (project, ("src/cart.py",))
            return item.freshness

        assert freshness(bob, second) == "fresh"
        (second / "src/cart.py").write_text("def total():\n    return 1 + tax()\n")
        assert (freshness(ann, first.root), freshness(bob, second)) == ("fresh", "changed")


@pytest.mark.parametrize("engine", ENGINES)
def test_vectors_come_from_the_server(company_at, model, tmp_path, monkeypatch, request, engine):
    monkeypatch.setenv("HARDWON_EMBEDDING_MODEL", model)
    url = request.getfixturevalue("database_url") if engine == "postgresql" else ""
    with serving(tmp_path / "server", url, settings=Settings()) as team:
        company = company_at(team)
        admin = company.memory()
        admin.learn(run(task="Monthly revenue by region", used={"orders": "orders(id, total)"}, outcome="success"))
        question = "Sales income per month for each area"
        expected = [(hit.artifact, pytest.approx(hit.score)) for hit in admin.refine(question)]
        assert expected
        with company.laptop().open() as memory:
            assert [(hit.artifact, hit.score) for hit in memory.refine(question)] == expected


def test_a_rebuild_on_the_server_reaches_the_replica(company):
    with no_pitfalls():
        company.memory().learn(recovery(), recovery())
    with company.laptop(role="admin", projects=None).open() as memory:
        assert not memory.recall(error=NO_PYTEST, kinds="pitfall")
        assert memory.rebuild().new == 1
        assert "bin/test" in memory.recall(error=NO_PYTEST, kinds="pitfall").text
