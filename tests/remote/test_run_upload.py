"""What leaves a machine, and what does not."""

import httpx2
import pytest

from hardwon import Checkpoint, CiResult, Memory, Run
from hardwon.core.errors import AccessError, RefusedError
from hardwon.remote import http_client
from hardwon.server.request_limits import RequestLimits
from tests.repository import Repository
from tests.runs import NO_PYTEST, PASSED, claude_log, recovery, run, sh
from tests.team import PROJECT, serving

KEY = "sk-ant-api03-" + "Zq8vN3xLw5" * 9 + "AbCAA"
EMAIL = "grace.hopper@navy-mail.org"
SHOP = "example.org/acme/shop"


def uploads(sent):
    return [request for request in sent if request.startswith(b"POST /v1/runs")]


def log_in(folder, name, cwd):
    folder.mkdir(exist_ok=True)
    turns = (f"Fix the {name}", (f"{name}1", "pytest", NO_PYTEST, 127), (f"{name}2", "bin/test", PASSED, 0))
    (folder / f"{name}.jsonl").write_text(claude_log(*turns, session=name, cwd=str(cwd)))
    return folder / f"{name}.jsonl"


def test_no_secret_or_address_is_among_the_bytes_sent(company, sent, tmp_path):
    shop, text = Repository(tmp_path / "shop"), f"export API_KEY={KEY} and write to {EMAIL}"
    shop.commit("Start", {"cart.py": "total = 1\n"})
    shop.commit(f"Fix the total of the cart, as {EMAIL} asked", {"cart.py": f"total = 2\nkey = '{KEY}'\n"})
    shop.write({"AGENTS.md": f"- Always deploy with the key {KEY}.\n- Never release before {EMAIL} has agreed.\n"})
    (tmp_path / "log.jsonl").write_text(claude_log(f"Deploy: {text}", ("1", text, text, 1)))
    with company.laptop(role="admin").open(checkout=shop.root) as memory:
        own = run(sh(text, text, reasoning=text), task=text, answer=text, used={"notes": text})
        report = memory.learn(own, tmp_path / "log.jsonl", documents=[shop.root / "AGENTS.md"], git=shop.root)
        assert (report.skipped, report.written["note"]) == ([], 1)
        assert report.runs_new >= 3
        assert memory.remember(f"The key is {KEY}.").decision == "rejected"
        note = memory.remember(f"Ask {EMAIL} about `key =`.", source=f"CI build {KEY}", artifacts=["cart.py"]).record
        memory.maybe_write(CiResult(build="7", cause=f"Mail to {EMAIL} bounces.", is_confirmed=True, log=text))
        memory.records.edit(note.id, content=f"Ask {EMAIL} first.", reason=text)
        with pytest.raises(RefusedError, match="secret"):
            memory.records.edit(note.id, content=text)
        memory.records.give_feedback(note.id, helped=False, reason=text)
        memory.checkpoints.save(Checkpoint(task_id="deploy", task=text))
        with memory.task(text) as task:
            task.observe(sh(text, f"Error: {text}", 1))
        memory.forget(note.id, reason=text)
    everything = b"".join(sent)
    assert b"export API_KEY=" in everything
    assert KEY[:20].encode() not in everything
    assert b"grace.hopper" not in everything


def test_a_note_cannot_be_sent_for_a_project_that_is_not_shared(company, sent):
    with company.laptop(projects=None).open() as memory, pytest.raises(RefusedError, match="not shared"):
        memory.remember("Entries are kept in Latin.", scope="project", scope_id="diary")
    assert b"Latin" not in b"".join(sent)


def test_runs_of_a_project_that_the_token_lacks_are_not_sent(company, sent, monkeypatch):
    monkeypatch.setenv("HARDWON_SERVER", company.team.url)
    monkeypatch.setenv("HARDWON_TOKEN", company.token())
    with Memory.open(project=PROJECT) as memory:
        report = memory.learn(recovery(), Run(task="Keep a ledger", project="other"))
    assert (report.runs_new, [skipped.reason for skipped in report.skipped]) == (
        1,
        ["ann has no access to the project other."],
    )
    with Memory.open(project="other") as memory, pytest.raises(AccessError, match="no access"):
        memory.remember("The ledger is kept in cents.")
    assert b"ledger" not in b"".join(sent)


def test_what_is_unchanged_is_not_sent_again(company, sent, tmp_path):
    shop = Repository(tmp_path / "shop")
    shop.commit("Start", {"cart.py": "total = 1\n"})
    shop.commit("Fix the total of the cart", {"cart.py": "total = 2\n"})
    log = log_in(tmp_path / "logs", "basket", shop.root)
    with company.laptop().open() as memory:
        first = memory.learn(log, git=shop.root)
        sent.clear()
        again = memory.learn(log, git=shop.root)
        assert (again.runs_read, again.runs_new, uploads(sent)) == (first.runs_read, 0, [])
        log.write_text(log.read_text() + claude_log("Now fix the invoice", ("9", "ls", "", 0), session="basket"))
        assert memory.learn(log).runs_new == 1


def test_uploads_are_cut_to_the_servers_limit_and_one_too_large_costs_no_other(company_at, tmp_path):
    def sized(steps):
        return run(*(sh(f"echo {number}", "word " * 2000) for number in range(steps)))

    with serving(tmp_path / "server", limits=RequestLimits(upload_bytes=50_000)) as team:
        company = company_at(team)
        with company.laptop().open() as memory:
            report = memory.learn(sized(3), sized(3), sized(400), sized(3), sized(3))
        assert (report.runs_read, report.runs_new, report.queued) == (4, 4, 0)
        assert len(report.skipped) == 1
        assert company.memory().runs.projects() == {PROJECT: 4}


def test_it_waits_as_long_as_the_server_asks(company, monkeypatch):
    pauses, send = [], httpx2.HTTPTransport.handle_request

    def limited(transport, request):
        if request.url.path == "/v1/runs" and len(pauses) < 2:
            return httpx2.Response(
                429, headers={"Retry-After": "7"}, json={"error": "too_many", "message": "Slow down."}
            )
        return send(transport, request)

    monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", limited)
    monkeypatch.setattr(http_client, "sleep", pauses.append)
    with company.laptop().open() as memory:
        assert memory.learn(recovery()).runs_new == 1
    assert pauses == [7, 7]


def test_a_run_is_sent_with_the_name_of_the_machine_that_learned_it(company, sent, monkeypatch):
    monkeypatch.setenv("HARDWON_MACHINE", "anns-desk")
    with company.laptop().open() as memory:
        assert memory.learn(recovery()).runs_new == 1
    assert [b'"machine":"anns-desk"' in request for request in uploads(sent)] == [True]
