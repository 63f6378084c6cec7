import sys
from dataclasses import replace

import msgspec
import pytest

from hardwon import Settings
from hardwon.core.errors import StoreError
from hardwon.flows.serving import learn_uploads
from hardwon.server.jobs.background_work import Work
from tests.chat_server import chat_server
from tests.runs import NO_PYTEST, recovery, run, sh
from tests.scripted_model import fix, script
from tests.team import ENGINES, serving
from tests.uploading import eventually, finished, send

CANARY = "zebrafrost"
KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture(scope="module", params=ENGINES)
def idle_server(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else ""
    with serving(tmp_path_factory.mktemp("server"), url, works=False) as served:
        yield served


@pytest.fixture
def idle(idle_server, request):
    """A server whose uploads wait until the test has them learned."""
    return replace(idle_server, organization=request.node.name)


@pytest.fixture
def work(idle):
    service = idle.service
    return Work(service.store, service.settings, service.embedding, idle.app.state.jobs.dispatch)


def stored(team, upload):
    with team.service.store.read(team.caller()) as store:
        return store.uploads.get(upload)


def tasks(team):
    with team.service.store.read(team.caller()) as store:
        return [store.runs.get(run_id).run.task for run_id in store.runs.ids()]


def test_an_upload_is_learned_for_the_team_and_counts_once_however_often_it_is_sent(firm):
    ann, runs = firm.client("ann"), [recovery(), recovery(project="acme/vault")]
    first = finished(ann, send(ann, runs))
    assert (first["state"], first["runs_read"], first["runs_new"]) == ("learned", 2, 2)
    assert "pitfall" in first["records"].values()
    assert "bin/test" in firm.memory("bob").recall(error=NO_PYTEST).text
    again = finished(ann, send(ann, runs))
    assert (again["state"], again["runs_new"], again["records"]) == ("learned", 0, {})
    assert firm.memory("root", "admin", projects=None).runs.projects() == {"acme/shop": 2}
    assert stored(firm, first["id"]).runs == ()


def test_an_upload_is_redacted_before_it_is_stored(idle):
    upload = send(idle.client(), [run(sh(f"export TOKEN={KEY}", KEY), task=f"Use {KEY}")])
    [waiting] = stored(idle, upload).runs
    assert waiting.task.startswith("Use ")
    assert KEY not in repr(waiting)


def test_the_server_looks_at_no_folder_that_a_run_names(firm, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "sub").mkdir()
    touched, watched = [], [str(tmp_path)]
    sys.addaudithook(lambda event, values: watched and watched[0] in repr(values[:1]) and touched.append(event))
    ann = firm.client()
    [run_id] = finished(ann, send(ann, [recovery(cwd=str(tmp_path / "sub"))]))["runs"]
    watched.clear()
    assert firm.memory().runs.get(run_id).run.cwd == str(tmp_path / "sub")
    assert touched == []


def test_only_its_sender_and_administrators_see_an_upload(idle):
    path = f"/v1/uploads/{send(idle.client('ann'), [recovery()])}"
    people = [("ann",), ("root", "admin"), ("bob",)]
    assert [idle.client(*who).get(path).status_code for who in people] == [200, 200, 404]
    assert idle.client("ann", "admin", organization="rival").get(path).status_code == 404


@pytest.mark.parametrize(
    ("role", "query", "number", "status"),
    [("reader", "", 1, 403), ("writer", "?project=acme/vault", 1, 403), ("writer", "", 0, 422)],
)
def test_an_upload_that_cannot_be_learned_is_not_acknowledged(idle, role, query, number, status):
    body = {"runs": msgspec.to_builtins([recovery()] * number)}
    assert idle.client("ann", role).post(f"/v1/runs{query}", json=body).status_code == status


def test_a_run_on_which_learning_fails_is_reported_and_takes_no_other_with_it(idle, work, monkeypatch):
    keep = learn_uploads.store_if_new
    monkeypatch.setattr(
        learn_uploads, "store_if_new", lambda store, run, log: keep(store, run, {"a": "", "c": ""}[run.task])
    )
    ann = idle.client()
    upload = send(ann, [recovery(task=task) for task in "abc"])
    work.learn(upload)
    report = finished(ann, upload)
    assert (report["state"], report["runs_new"], report["runs_failed"]) == ("failed", 2, 1)
    assert report["failure"] == "hardwon failed on a run (KeyError)."
    assert (tasks(idle), stored(idle, upload).runs) == (["a", "c"], ())


def test_a_run_that_kills_every_worker_is_given_up_alone(idle, work, monkeypatch):
    keep = learn_uploads.store_if_new
    monkeypatch.setattr(
        learn_uploads, "store_if_new", lambda *given: sys.exit() if given[1].task == "b" else keep(*given)
    )
    ann = idle.client()
    upload = send(ann, [recovery(task=task) for task in "abc"])
    deaths = 0
    while deaths < 20 and not stored(idle, upload).upload.state.is_final:
        try:
            work.learn(upload)
        except SystemExit:
            deaths += 1
    report = stored(idle, upload).upload
    assert (report.state, report.runs_failed, tasks(idle)) == ("failed", 1, ["a", "c"])
    assert "workers died" in report.failure


def test_a_store_that_fails_costs_an_upload_no_try(idle, work, monkeypatch):
    def full(*_):
        raise StoreError("The disk is full.")

    ann = idle.client()
    upload = send(ann, [recovery(task="a")])
    with monkeypatch.context() as patch:
        patch.setattr(learn_uploads, "add_evidence", full)
        for _ in range(learn_uploads.MOST_TRIES + 2):
            with pytest.raises(StoreError):
                work.learn(upload)
    assert "tried again" in ann.get(f"/v1/uploads/{upload}").json()["failure"]
    assert tasks(idle) == []
    work.learn(upload)
    report = finished(ann, upload)
    assert (report["state"], report["runs_new"], report["failure"]) == ("learned", 1, "")


def test_a_second_worker_at_the_same_upload_repeats_nothing(idle, work, monkeypatch):
    ann, studied = idle.client(), learn_uploads.extract_ahead
    upload = send(ann, [recovery(), recovery()])

    def overtaken(*given):
        monkeypatch.setattr(learn_uploads, "extract_ahead", studied)
        work.learn(upload)
        return studied(*given)

    monkeypatch.setattr(learn_uploads, "extract_ahead", overtaken)
    work.learn(upload)
    report = finished(ann, upload)
    assert (report["runs_read"], report["runs_new"]) == (2, 2)


@pytest.mark.parametrize("what", [{"run": "secret"}, {"user": "ann"}, {"project": "acme/shop"}], ids=lambda w: min(w))
def test_forget_reaches_a_run_that_still_waits(idle, work, what):
    secret = recovery(task=f"Rename {CANARY}", id="secret")
    upload = send(idle.client("ann"), [secret])
    other = send(idle.client("bob", projects=("acme/blog",)), [recovery(task="Stays")])
    root = idle.memory("root", "admin", projects=None)
    assert len(root.forget(**what, reason="Private", dry_run=True).runs) == 1
    assert CANARY in repr(stored(idle, upload))
    root.forget(**what, reason="Private")
    assert CANARY not in repr(stored(idle, upload))
    for upload_id in (upload, other, send(idle.client("ann"), [secret])):
        work.learn(upload_id)
    with idle.service.store.read(root.caller) as store:
        assert store.runs.projects() == {"acme/blog": 1}


def test_a_forgotten_note_goes_from_the_runs_that_wait(idle, work):
    rule = f"Always run make {CANARY} before committing."
    root = idle.memory("root", "admin")
    note = root.remember(rule).record
    upload = send(idle.client(), [recovery(task=f"Fix the cart. {rule}")])
    root.forget(note.id, reason="Private")
    assert CANARY not in repr(stored(idle, upload))
    work.learn(upload)
    assert tasks(idle) == ["Fix the cart. [forgotten]."]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_server_that_starts_learns_what_was_left_and_prunes_what_is_old(engine, request, tmp_path, later):
    url = request.getfixturevalue("database_url") if engine == "postgresql" else ""
    with serving(tmp_path, url, works=False) as team:
        upload = send(team.client(), [recovery()])
    later(days=30)
    with serving(tmp_path, url) as team:
        assert finished(team.client(), upload)["runs_new"] == 1
    later(days=8)
    with serving(tmp_path, url) as team:
        eventually(lambda: stored(team, upload) is None)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_server_embeds_and_has_its_chat_model_make_lessons(engine, request, tmp_path, model):
    url = request.getfixturevalue("database_url") if engine == "postgresql" else ""
    with chat_server(script()) as chat:
        settings = Settings(embedding_model=model, llm_base_url=chat.url, llm_model="small")
        with serving(tmp_path, url, settings=settings) as team:
            ann, memory = team.client(), team.memory()
            finished(ann, send(ann, [fix("A private matter")], ask_model=False))
            with team.service.store.read(memory.caller) as store:
                assert store.vectors.exist("acme/shop", model)
            finished(ann, send(ann, [fix()]))
            eventually(lambda: not memory.lessons.waiting())
            assert [record.owner for record in memory.records.list(kinds=["insight"])] == ["ann"]
    assert not any("private matter" in prompt for prompt in chat.prompts)


def test_a_project_that_requires_review_holds_what_is_uploaded(firm):
    ann, root = firm.client("ann"), firm.client("root", "admin")
    assert ann.put("/v1/review-rule", json={"required": True}).status_code == 403
    root.put("/v1/review-rule", json={"required": True}).raise_for_status()
    assert ann.get("/v1/review-rule").json() == {"required": True}
    records = finished(ann, send(ann, [recovery()]))["records"]
    assert firm.memory("bob").recall(error=NO_PYTEST).text == ""
    for record in records:
        firm.memory("rita", "reviewer").records.approve(record)
    assert "bin/test" in firm.memory("bob").recall(error=NO_PYTEST).text


def test_a_server_that_is_given_a_model_embeds_what_was_learned_without_one(tmp_path, model):
    def has_vectors():
        with team.service.store.read(team.caller()) as store:
            return store.vectors.exist("acme/shop", model)

    with serving(tmp_path) as team:
        finished(team.client(), send(team.client(), [fix()]))
        assert not has_vectors()
    with serving(tmp_path, settings=Settings(embedding_model=model)) as team:
        eventually(has_vectors)
