"""Real servers and workers, struck in the middle of a bulk upload."""

import os
import re
import subprocess
import sys
from contextlib import closing, contextmanager

import httpx2
import msgspec
import psycopg
import pytest

from hardwon import Memory, Settings
from hardwon.core.caller import Caller
from hardwon.flows.serving.api_tokens import TokenIssuer
from hardwon.store import open_store
from tests.postgres import query
from tests.runs import NO_PYTEST, PASSED, edit, run, sh
from tests.uploading import eventually, finished, send

ANN = Caller(user="ann", organization="acme", projects=("acme/shop",), role="writer")
RUNS = [
    run(
        sh(f"pytest tests/test_part{number % 7}.py", NO_PYTEST, 127),
        edit(f"shop/part{number % 7}.py", "price", f"price + {number}"),
        sh(f"bin/test tests/test_part{number % 7}.py", PASSED),
        task=f"Make part {number % 7} of the shop add {number}",
        outcome="success",
    )
    for number in range(36)
]
UPLOADS = [RUNS[start : start + 4] for start in range(0, len(RUNS), 4)]
STATE = {
    "runs": "SELECT id, owner, task, outcome, size FROM runs",
    "evidence": "SELECT run, kind, topic, places, detail FROM evidence",
    "records": "SELECT id, kind, witnesses, confidence, status FROM records",
    "first entries": "SELECT subject FROM audit WHERE action = 'written'",
}


def state(url):
    return {name: sorted(query(url, statement)) for name, statement in STATE.items()}


@pytest.fixture(scope="module")
def undisturbed(postgres, tmp_path_factory):
    url = postgres.new_database()
    settings = Settings(embedding_model="none", database_url=url)
    with Memory.open(tmp_path_factory.mktemp("calm"), project="acme/shop", caller=ANN, settings=settings) as memory:
        for runs in UPLOADS:
            memory.learn(runs)
    return state(url)


@pytest.fixture
def start(database_url, tmp_path):
    """Starts a command, and gives its process and what it has said once it is at work."""
    processes = []

    def started(*arguments):
        log = tmp_path / f"{len(processes)}.log"
        with log.open("w") as file:
            command, variables = [sys.executable, "-m", "hardwon", *arguments], {"HARDWON_DATABASE_URL": database_url}
            processes.append(subprocess.Popen(command, env=os.environ | variables, stdout=file, stderr=file))
        eventually(lambda: processes[-1].poll() is not None or re.search(r"(Serving|Working) .*\n", log.read_text()))
        assert processes[-1].poll() is None, log.read_text()
        return processes[-1], log.read_text()

    yield started
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def client_of(database_url, home):
    def client(greeting):
        with closing(open_store(home, Settings(database_url=database_url))) as store:
            headers = {"Authorization": f"Bearer {TokenIssuer(store).create(ANN)[0]}", "Connection": "close"}
        url = re.search(r"http://\S+", greeting)[0]
        return httpx2.Client(base_url=url, headers=headers, timeout=180, verify=False, trust_env=False)

    return client


@contextmanager
def catching_a_worker(url):
    """Stops a worker in the transaction that learns: it has stored its runs, and is about to write a record."""
    waiting = "SELECT 1 FROM pg_locks WHERE relation = 'audit'::regclass AND NOT granted"
    with closing(psycopg.connect(url)) as trap:
        trap.execute("LOCK TABLE audit IN EXCLUSIVE MODE")
        yield lambda: eventually(lambda: query(url, waiting))


def assert_learned_once(client, uploads, url, undisturbed):
    reports = [finished(client, upload) for upload in uploads]
    assert [(report["state"], report["runs_read"], report["runs_new"]) for report in reports] == [
        ("learned", len(runs), len(runs)) for runs in UPLOADS
    ]
    assert len(undisturbed["runs"]) == len(RUNS)
    assert state(url) == undisturbed


def test_killing_a_worker_during_a_bulk_upload_loses_and_repeats_nothing(start, client_of, database_url, undisturbed):
    client = client_of(start("serve", "--port", "0", "--no-worker")[1])
    victim, _ = start("worker")
    uploads = [send(client, runs) for runs in UPLOADS[:3]]
    finished(client, uploads[-1])
    with catching_a_worker(database_url) as caught:
        uploads += [send(client, runs) for runs in UPLOADS[3:6]]
        caught()
        victim.kill()
        victim.wait()
    uploads += [send(client, runs) for runs in UPLOADS[6:]]
    assert len(state(database_url)["runs"]) == sum(map(len, UPLOADS[:3]))

    heirs = [start("worker")[0] for _ in range(2)]
    assert_learned_once(client, uploads, database_url, undisturbed)
    eventually(lambda: not query(database_url, "SELECT 1 FROM procrastinate_jobs"))
    for heir in heirs:
        heir.terminate()
    assert [heir.wait(180) for heir in heirs] == [0, 0]


def test_a_crash_of_postgresql_during_a_bulk_upload_loses_and_repeats_nothing(
    start, client_of, postgres, database_url, undisturbed
):
    client = client_of(start("serve", "--port", "0")[1])
    uploads = [send(client, runs) for runs in UPLOADS[:3]]
    finished(client, uploads[-1])
    with catching_a_worker(database_url) as caught:
        uploads += [send(client, runs) for runs in UPLOADS[3:6]]
        caught()
        postgres.stop("immediate")
    assert client.post("/v1/runs", json={"runs": msgspec.to_builtins(UPLOADS[6])}).status_code == 503
    postgres.start()
    eventually(lambda: client.get("/readyz").is_success)
    uploads += [send(client, runs) for runs in UPLOADS[6:]]
    assert_learned_once(client, uploads, database_url, undisturbed)
