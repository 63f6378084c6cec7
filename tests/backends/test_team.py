"""A team's memory does all that a local one does, and gives the same answers."""

import inspect
from datetime import timedelta

import pytest

import hardwon
from hardwon import Caller, Checkpoint, CiResult, Memory, Policy, Run, Step
from hardwon.backends.local import LocalBackend
from hardwon.backends.team import TeamBackend
from hardwon.core.errors import AccessError, NotFoundError, RefusedError, UsageError
from tests.remote.conftest import eventually
from tests.runs import NO_PYTEST, PASSED, edit, recovery, run, sh
from tests.team import PROJECT, serving


@pytest.mark.parametrize("group", ["records", "runs", "checkpoints", "lessons"])
def test_a_teams_group_shares_only_its_interface_with_the_local_one(company, memory, group):
    interface = getattr(hardwon, group.title())
    with company.laptop().open() as shared:
        local, team = type(getattr(memory, group)), type(getattr(shared, group))
    assert set(local.__mro__) & set(team.__mro__) == set(interface.__mro__)
    for name in interface.__abstractmethods__:
        signatures = [inspect.signature(getattr(kind, name)).parameters.values() for kind in (interface, local, team)]
        expected, *others = ([(own.name, own.default) for own in parameters] for parameters in signatures)
        assert others == [expected, expected], name


def test_the_two_backends_share_no_code_that_could_write_to_the_wrong_store():
    assert set(LocalBackend.__mro__) & set(TeamBackend.__mro__) == {object}


def history():
    steps = edit("cart.py", "a", "b"), edit("tax.py", "a", "b"), sh("bin/test", PASSED)
    cart = [run(*steps, task=f"{verb} the cart's total", outcome="success") for verb in ("Round", "Tax", "Show")]
    return [*cart, recovery(task="Fix the basket"), recovery(task="Fix the invoice")]


def answers(memory):
    report = memory.learn(history())
    memory.remember("Prices are kept in cents.")
    return {
        "report": (report.runs_read, report.runs_new, report.written),
        "start": memory.recall().text,
        "task": memory.recall("Round the cart's total to cents").text,
        "error": memory.recall(error=NO_PYTEST).text,
        "file": memory.recall(artifacts=["cart.py"]).text,
        "refined": [hit.artifact for hit in memory.refine("Tax the cart's total", ["README.md", "cart.py"])],
        "searched": sorted(hit.text for hit in memory.search("How are prices kept?")),
        "listed": sorted(record.content for record in memory.records.list()),
        "found": memory.records.search("cents").total,
        "counts": sum(count.number for count in memory.records.counts()),
        "projects": memory.runs.projects(),
        "candidates": sorted(record.content for record in memory.promotion.candidates()),
    }


def answers_alone(company):
    """Ids break ties, and depend on the organization."""
    with Memory.open(company.folder / "alone", project=PROJECT, caller=Caller(organization=company.name)) as local:
        return answers(local)


def test_it_answers_as_a_local_store_does(company):
    expected = answers_alone(company)
    assert all(expected.values())
    with Memory.open(company.team.url, project=PROJECT, token=company.token()) as shared:
        assert answers(shared) == expected


def test_it_does_so_on_postgresql_too(company_at, database_url, tmp_path):
    with serving(tmp_path / "server", database_url) as team, company_at(team).laptop(role="admin").open() as shared:
        assert answers(shared) == answers_alone(company_at(team))
        with shared.task("Fix the receipt") as task:
            [pitfall] = task.observe(sh("pytest", NO_PYTEST, 127)).items
        assert shared.stats().conversations == 1
        shared.forget(pitfall.id, reason="It is wrong.")
        assert pitfall.id not in {item.id for item in shared.recall(error=NO_PYTEST).items}


def test_records_are_governed_on_the_server(company):
    with company.laptop(role="admin").open() as memory:
        note = memory.remember("Deploys happen on Tuesdays.", scope="organization").record
        assert [record.id for record in memory.records.pending()] == [note.id]
        assert memory.records.approve(note.id[:8]).status == "active"
        edited = memory.records.edit(note.id, content="Deploys happen on Mondays.", expires=timedelta(days=3))
        assert company.memory().records.get([note.id]) == [edited]
        assert memory.records.give_feedback(note.id, helped=True).id == note.id
        assert memory.records.deprecate(note.id).status == "deprecated"
        assert memory.records.restore(note.id).status == "active"
        assert memory.records.edit(note.id, expires="never").expires is None
        assert memory.records.archive(note.id).status == "archived"
        dossier = memory.records.show(note.id)
        assert (len(dossier.feedback), dossier.history[-1].action) == (1, "archived")
        assert memory.records.audit(1) == (dossier.history[-1],)
        memory.require_review()
        assert memory.requires_review()
        assert memory.stats(since=timedelta(hours=1)).conversations == 0
        assert (memory.lessons.waiting(), memory.lessons.recipe(), memory.lessons.spending()) == ([], None, [])


@pytest.mark.parametrize("name", ["ffffffff", "..", "../whoami", "a/approve", "", "?x=1"])
def test_an_unknown_id_is_not_found_whatever_it_holds(company, name):
    with company.laptop().open() as memory:
        with pytest.raises(NotFoundError, match="There is no record"):
            memory.records.show(name)
        with pytest.raises(NotFoundError, match="There is no run"):
            memory.runs.get(name)


def test_the_servers_refusals_are_the_usual_errors(company):
    with company.laptop(role="reader").open() as memory:
        with pytest.raises(AccessError, match="reader"):
            memory.remember("Prices are kept in cents.")
        with pytest.raises(AccessError, match="reader"):
            memory.learn(recovery())
        with pytest.raises(AccessError, match="application"):
            memory.recall("Anything", end_user="eve")
        with pytest.raises(RefusedError, match="server's policy"):
            memory.maybe_write(CiResult(build="1"), Policy())
        with pytest.raises(UsageError, match="negative"):
            memory.recall("Anything", budget=-1)


def test_runs_checkpoints_builds_and_exports_make_the_round_trip(company, tmp_path):
    with company.laptop(role="admin", projects=None).open() as memory:
        [run_id] = memory.learn(recovery()).runs
        assert memory.runs.grade(run_id, "success")
        assert memory.runs.get(run_id).run.outcome == "success"
        build = CiResult(build="7", cause="The cache must be warmed before the tests run.", is_confirmed=True)
        assert memory.maybe_write(build).record.source.reference == "CI build 7"
        saved = memory.checkpoints.save(
            Checkpoint(task_id="a/b", task="Move", constraints=("Never drop the orders table.",))
        )
        assert memory.checkpoints.load("a/b") == saved
        assert len(memory.checkpoints.finish("a/b")) == 1
        assert not memory.checkpoints.list()
        counts = memory.export(tmp_path / "team.jsonl")
        assert (counts.runs, counts.records) == (1, len(memory.records.list()))
        assert memory.import_(tmp_path / "team.jsonl").skipped == counts.runs + counts.records
    with Memory.open(tmp_path / "alone", caller=Caller(organization=company.name)) as local:
        assert local.import_(tmp_path / "team.jsonl").records == counts.records


def test_an_applications_end_users_keep_their_own_notes(company):
    with company.laptop("app", is_application=True).open() as memory:
        memory.remember("I prefer window seats.", end_user="eve")
        memory.learn(Run(task="Book a flight", steps=[Step(tool="book")]), end_user="eve")
        assert "window" in memory.recall("Book a seat", end_user="eve").text
        assert "window" not in memory.recall("Book a seat", end_user="max").text
        assert "window" not in memory.recall("Book a seat").text
        assert "window" in memory.conversation("trip", end_user="eve").request("Book a seat to Oslo").text
    [moment] = eventually(lambda: company.memory().moments())
    assert moment.user == "app/eve"


def test_a_reviewers_promotion_is_written_here_and_logged_on_the_server(company, tmp_path):
    (checkout := tmp_path / "checkout").mkdir()
    with company.laptop(role="reviewer").open(checkout=checkout) as memory:
        note = memory.remember("Prices are kept in cents.").record
        [revision] = memory.promotion.plan([note.id])
        memory.promotion.apply([revision])
    assert "Prices are kept in cents." in revision.path.read_text()
    assert company.memory().records.show(note.id).history[-1].action == "promoted"
