"""The commands by which a person joins a team, and where a token may go."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hardwon import Memory
from hardwon.cli.app import build
from hardwon.core.errors import AccessError, RefusedError, ServerError, UsageError
from hardwon.core.login import Login
from tests.remote.test_run_upload import SHOP, log_in
from tests.repository import Repository
from tests.runs import NO_PYTEST, PASSED, claude_log
from tests.team import PROJECT, serving


def hardwon(*arguments, input=None, status=0):
    """In this process, where an error is raised rather than printed."""
    arguments = [*map(str, arguments)]
    done = CliRunner().invoke(build(arguments[0]), arguments, input=input, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return json.loads(done.stdout) if "--json" in arguments else done.output


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("way", ["option", "input", "variable"])
def test_a_login_is_private_and_shares_nothing_by_itself(company, home, monkeypatch, way):
    token = company.token()
    if way == "variable":
        monkeypatch.setenv("HARDWON_TOKEN", token)
    given = ["--token", token] if way == "option" else []
    said = hardwon("login", f"{company.team.url}/", *given, input=f"{token}\n" if way == "input" else "")
    assert f"as ann (writer, {company.name})" in said
    assert token not in said
    assert {path.stat().st_mode & 0o077 for path in (home, *home.rglob("*"))} == {0}
    assert "not shared" in hardwon("recall", "Anything", "--project", PROJECT)


def test_a_login_that_fails_leaves_the_old_one(company, home):
    token = company.token()
    hardwon("login", company.team.url, "--token", token)
    with pytest.raises(AccessError, match="knows no such token"):
        hardwon("login", company.team.url, "--token", "hardwon_wrong")
    with pytest.raises(AccessError, match="no access to the project other"):
        hardwon("login", company.team.url, "--token", company.token("bob"), "--share", "other")
    with pytest.raises(ServerError, match="API is not at"):
        hardwon("login", f"{company.team.url}/metrics/x", "--token", token)
    assert Login.load(str(home)).token == token


@pytest.mark.parametrize(
    "url", ["example.org", "ftp://example.org", "https://ann:hunter2@example.org", "http://a:99999"]
)
def test_a_wrong_url_is_refused_without_being_repeated(url):
    with pytest.raises(UsageError, match="URL is like") as raised:
        hardwon("login", url, "--token", "x")
    assert "hunter2" not in str(raised.value)


def test_a_token_goes_to_no_other_server(company, sent, monkeypatch):
    company.laptop()
    other = company.team.url.replace("127.0.0.1", "localhost")
    with pytest.raises(UsageError, match="no token for"):
        Memory.open(other, project=PROJECT)
    monkeypatch.setenv("HARDWON_SERVER", other)
    with pytest.raises(UsageError, match="no token for"):
        Memory.open(project=PROJECT)
    monkeypatch.setenv("HARDWON_TOKEN", "for-the-other")
    with pytest.raises(UsageError, match="Give the token"):
        hardwon("login", company.team.url, input="")
    assert sent == []


def test_from_login_to_a_colleagues_briefing_and_out_again(company, tmp_path, monkeypatch):
    shop = Repository(tmp_path / "shop")
    for name in ("basket", "invoice"):
        log_in(tmp_path / "logs", name, shop.root)
    hardwon("login", company.team.url, "--token", company.token("ann", projects=(SHOP,)))
    hardwon("share", shop.root)
    report = hardwon("learn", tmp_path / "logs", "--json")
    assert (report["runs_new"], report["written"]["pitfall"], report["mistakes"][0]["runs"]) == (2, 1, 2)

    monkeypatch.setenv("HARDWON_HOME", str(home := tmp_path / "bob"))
    hardwon("login", company.team.url, "--token", company.token("bob", "reviewer", projects=(SHOP,)), "--share", SHOP)
    [item] = hardwon("recall", "--error", NO_PYTEST, "--project", SHOP, "--json")["items"]
    # These name no project, and are run outside the checkout.
    assert item["id"] in {record["id"] for record in hardwon("list", "--all", "--json")["records"]}
    assert hardwon("projects", "--json")["projects"] == [{"id": SHOP, "runs": 2, "server": company.team.url}]
    assert len(hardwon("show", item["id"], "--json")["evidence"]) == 2
    assert "bin/test" in hardwon("show", item["id"])
    assert hardwon("export", "team.jsonl", "--team", "--json")["runs"] == 2
    assert hardwon("export", "own.jsonl", "--json")["runs"] == 0
    assert hardwon("deprecate", item["id"], "--json")["status"] == "deprecated"

    hardwon("unshare", SHOP)
    assert not any(b"bin/test" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert hardwon("list", "--project", SHOP, "--json")["records"] == []
    hardwon("logout")
    assert (Login.load(str(home)), list(home.glob("teams/*/*"))) == (None, [])


def test_opting_out_holds_against_the_variables(company, sent, monkeypatch):
    hardwon("unshare", PROJECT)
    monkeypatch.setenv("HARDWON_SERVER", company.team.url)
    monkeypatch.setenv("HARDWON_TOKEN", company.token())
    assert hardwon("remember", "Prices are kept in cents.", "--project", PROJECT, "--json")["decision"] == "written"
    assert sent == []
    hardwon("share", PROJECT)
    hardwon("remember", "Orders are never deleted.", "--project", PROJECT)
    assert [note.content for note in company.memory().records.list()] == ["Orders are never deleted."]


def test_with_the_server_down_the_commands_say_so_and_lose_nothing(company_at, tmp_path, monkeypatch):
    shop = Repository(tmp_path / "shop")
    monkeypatch.chdir(shop.root)
    with serving(tmp_path / "server") as team:
        laptop = company_at(team).laptop(shared=(SHOP,), projects=(SHOP,))
        hardwon("recall")
        checks = {check["name"]: check for check in hardwon("doctor", "--json")["checks"]}
        assert {checks[name]["status"] for name in ("server", "token", "sharing", "replica", "outbox")} == {"ok"}
    assert "1 in the outbox" in hardwon("learn", log_in(tmp_path / "logs", "basket", shop.root))
    assert "outbox" in hardwon("remember", "Prices are kept in cents.")
    assert hardwon("recall", "Anything", "--json")["items"] == []
    checks = {check["name"]: check for check in hardwon("doctor", "--json", status=1)["checks"]}
    assert (checks["server"]["status"], "2 requests" in checks["outbox"]["detail"]) == ("problem", True)
    assert "was last synced" in checks["replica"]["detail"]
    for command in ("logout", "unshare"):
        with pytest.raises(RefusedError, match="2 requests"):
            hardwon(command)
    hardwon("logout", "--discard")
    assert not Path(laptop.login.folder).exists()


def test_learn_counts_all_that_a_project_which_requires_review_holds_back(company, tmp_path):
    admin, log = company.memory(), tmp_path / "session.jsonl"
    admin.require_review()
    company.laptop()
    log.write_text(claude_log("Fix the cart", ("one", "pytest", NO_PYTEST, 127), ("two", "bin/test", PASSED, 0)))
    said = hardwon("learn", str(log), "--project", PROJECT)
    assert {"command", "pitfall"} <= {record.kind for record in admin.records.pending()}
    assert f"Held back: {len(admin.records.pending())} records" in said
