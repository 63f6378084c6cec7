import json
import subprocess
from dataclasses import replace

import httpx2
import pytest

from hardwon import Run
from hardwon.core import errors
from hardwon.core.http_api import Problem
from tests.runs import NO_PYTEST, recovery
from tests.team import PROJECT, serving

FACT = "The staging database is PostgreSQL 15."


def ok(answer):
    assert answer.is_success, answer.text
    return answer.json() if answer.content else None


def test_a_pitfall_that_one_user_met_is_told_to_another(firm):
    firm.memory("ann").learn(recovery())
    told = ok(firm.client("bob", "reader").post("/v1/recall", json={"error": NO_PYTEST}))
    assert "bin/test" in told["text"]
    assert told["items"][0]["kind"] == "pitfall"


def test_a_note_is_kept_corrected_and_forgotten(firm):
    ann = firm.client("ann", "reviewer")
    note = ok(ann.post("/v1/remember", json={"text": FACT, "expires": "30d"}))
    assert (note["decision"], note["record"]["owner"], note["record"]["scope_id"]) == ("written", "ann", PROJECT)
    url = f"/v1/records/{note['id'][:8]}"
    assert "16" in ok(ann.patch(url, json={"content": FACT.replace("15", "16")}))["content"]
    states = [ok(ann.post(f"{url}/{action}"))["status"] for action in ("deprecate", "restore", "archive", "restore")]
    assert states == ["deprecated", "active", "archived", "active"]
    assert ok(ann.get(url))["history"][1]["action"] == "edited"
    assert ok(ann.get("/v1/audit", params={"limit": 1}))[0]["action"] == "restored"
    assert ok(ann.get("/v1/records", params={"kind": ["note", "pair"]}))["records"][0]["id"] == note["id"]
    assert ok(ann.post("/v1/forget", json={"record": note["id"], "reason": "Wrong."}))["records"] == [note["id"]]
    assert ann.get(url).status_code == 404


def test_a_conversation_is_told_a_record_once_until_it_is_cleared(firm):
    firm.memory().learn(recovery())
    ann, talk = firm.client("ann", "reader"), {"conversation": "one/of many"}
    step = {"step": {"action": "pytest", "observation": NO_PYTEST, "exit_code": 127}}

    def told():
        return "bin/test" in ok(ann.post("/v1/conversations/observe", params=talk, json=step))["text"]

    assert [told(), told()] == [True, False]
    ok(ann.post("/v1/conversations/clear", params=talk))
    assert told()
    assert ok(ann.get("/v1/conversations")) == ["one/of many"]
    assert len(ok(ann.get("/v1/moments", params=talk))) == 3
    assert ok(ann.get("/v1/stats"))["conversations"] == 1


def test_checkpoints_and_runs_are_found_by_names_with_slashes(firm):
    ann = firm.client()
    ok(ann.post("/v1/checkpoints", json={"task_id": "fix/cart", "constraints": [FACT]}))
    assert ok(ann.get("/v1/checkpoints/fix/cart"))["constraints"] == [FACT]
    assert [one["decision"] for one in ok(ann.delete("/v1/checkpoints/fix/cart"))] == ["written"]
    firm.memory().learn(recovery(id="night/7"))
    assert ok(ann.patch("/v1/runs/night/7", json={"outcome": "success"}))["records"]
    assert ok(ann.get("/v1/runs/night/7"))["run"]["outcome"] == "success"


def test_refining_goes_by_the_versions_and_permissions_in_the_request(firm):
    used = {"orders": "orders(id, region_id, total)", "regions": "regions(id, name)"}
    firm.memory().learn(Run(task="Monthly revenue by region", outcome="success", used=used))

    def hits(**more):
        body = {"task": "Monthly revenue by region", "results": ["refunds", "orders"], **more}
        return [hit["artifact"] for hit in ok(firm.client().post("/v1/refine", json=body))["hits"]]

    assert hits() == [hit.artifact for hit in firm.memory().refine("Monthly revenue by region", ["refunds", "orders"])]
    assert "regions" in hits()
    assert "regions" not in hits(allowed=["orders", "refunds"])
    assert "regions" not in hits(versions={"regions": None})


def test_an_export_is_imported_by_another_server(firm, tmp_path):
    firm.memory().learn(recovery())
    exported = firm.client("ann", "admin").get("/v1/export").content
    with serving(tmp_path) as other:
        ann = replace(other, organization=firm.organization).client("ann", "admin")
        cut = ann.post("/v1/import", content=exported.rsplit(b"\n", 2)[0])
        assert (cut.status_code, cut.json()["message"]) == (400, "Nothing was imported: the export is cut short.")
        assert ok(ann.post("/v1/import", content=exported))["runs"] == 1
        assert "bin/test" in ok(ann.post("/v1/recall", json={"error": NO_PYTEST}))["text"]


def test_a_project_is_named_in_any_spelling_or_by_its_former_id(firm):
    firm.memory(projects=None, project="acme/store").learn(recovery())
    ann = firm.client("ann", "admin", projects=None)
    assert ann.post("/v1/recall", json={}).status_code == 422
    assert ok(ann.post("/v1/projects/merge", json={"old": "acme/store", "new": PROJECT}))["runs"] == 1
    for name in ("git@github.com:acme/shop.git", "acme/store"):
        assert ok(firm.client().get("/v1/whoami", params={"project": name}))["project"] == PROJECT


def test_the_server_s_own_files_play_no_part(team, tmp_path, monkeypatch):
    folder = tmp_path / "shop"
    subprocess.run(["git", "init", "-q", folder], check=True)
    subprocess.run(["git", "-C", folder, "remote", "add", "origin", "git@example.com:secret/name.git"], check=True)
    (folder / "AGENTS.md").write_text(f"- {FACT}\n")
    (folder / "db.py").write_text("PORT = 5432\n")
    monkeypatch.chdir(folder)
    ann, shop = team.client("ann", "admin", projects=None), {"project": "shop"}
    note = ok(ann.post("/v1/remember", params=shop, json={"text": FACT, "artifacts": ["db.py", f"{folder}/db.py"]}))
    assert note["record"]["metadata"] == {}
    [item] = ok(ann.post("/v1/recall", params=shop, json={"task": "Which staging database?"}))["items"]
    assert item["freshness"] == "unchecked"
    for path in (str(folder), "."):
        answers = [
            ann.get("/v1/whoami", params={"project": path}),
            ann.post("/v1/remember", params=shop, json={"text": FACT, "scope": "project", "scope_id": path}),
            ann.post("/v1/projects/merge", json={"old": "shop", "new": path, "dry_run": True}),
            ann.post("/v1/forget", json={"project": path + "/..", "reason": "Test."}),
        ]
        assert not [answer.text for answer in answers if "secret/name" in answer.text]


def test_what_curl_sends_without_a_content_type_is_read_as_json(team):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert ok(team.client().post("/v1/remember", content=json.dumps({"text": FACT}), headers=form))["id"]


@pytest.mark.parametrize(
    ("method", "url", "body", "status", "kind", "words"),
    [
        ("GET", "/v1/records/abcdef", None, 404, errors.NotFoundError, "no record"),
        ("GET", "/v1/nothing", None, 404, errors.NotFoundError, "Not Found"),
        ("DELETE", "/v1/records", None, 405, errors.UsageError, "Method"),
        ("GET", "/v1/records?project=acme/blog", None, 403, errors.AccessError, "acme/blog"),
        ("GET", "/v1/records?kind=rumour", None, 422, errors.UsageError, "pitfall"),
        ("POST", "/v1/recall", b'{"budget": -1}', 422, errors.UsageError, "negative"),
        ("POST", "/v1/recall", b'{"task": ', 422, errors.UsageError, "JSON"),
        ("POST", "/v1/recall", b'{"task": "\\ud800"}', 422, errors.UsageError, "JSON"),
        ("POST", "/v1/recall", b"[" * 100_000, 422, errors.UsageError, "JSON"),
        ("POST", "/v1/remember", b'{"text": "Hi.", "user": "bob"}', 422, errors.UsageError, "body.user"),
        ("POST", "/v1/events", b'{"text": "Hi.", "policy": {}}', 422, errors.UsageError, "body.policy"),
        ("POST", "/v1/events", b'{"time": "0001-01-01T00:00:00", "text": "Hi."}', 422, errors.UsageError, "range"),
        ("POST", "/v1/checkpoints", b'{"task_id": "a", "expires": "9999-12-31"}', 422, errors.UsageError, "range"),
        ("POST", "/v1/lessons/distill", b"{}", 422, errors.UsageError, "chat model"),
    ],
    ids=lambda value: value[:20].decode() if isinstance(value, bytes) else None,
)
def test_every_refusal_has_one_shape_and_becomes_an_error_again(firm, method, url, body, status, kind, words):
    answer = firm.client().request(method, url, content=body, headers={"Content-Type": "application/json"})
    error = Problem(**answer.json()).as_error()
    assert (answer.status_code, type(error)) == (status, kind)
    assert words in str(error)


def test_while_the_database_is_down_the_server_is_alive_but_not_ready(postgres, database_url, tmp_path):
    with serving(tmp_path, database_url) as team:
        ann = team.client()
        postgres.stop()
        answers = [ann.get(path) for path in ("/healthz", "/readyz", "/v1/records")]
        assert [answer.status_code for answer in answers] == [200, 503, 503]
        assert answers[2].headers["Retry-After"]
        assert str(postgres.port) not in answers[2].text
        postgres.start()
        assert any(ann.get("/v1/records").is_success for _ in range(20))


def test_metrics_count_requests_and_name_nobody(team):
    ann = team.client("zanzibar", organization="zanzibar", projects=("zanzibar",))
    for path in ("/v1/records/zanzibar", "/v1/zanzibar", "/zanzibar", "/v1/records?project=zanzibar"):
        ann.get(path)
    text = httpx2.get(f"{team.url}/metrics").text
    assert 'hardwon_requests_total{method="GET",route="/v1/records/{record_id}",status="404"} 1.0' in text
    assert 'hardwon_uploads{state="waiting"} 0.0' in text
    assert "zanzibar" not in text
