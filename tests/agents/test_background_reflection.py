"""The worker reflects once a conversation has ended or gone quiet, and not after every turn."""

from datetime import UTC, datetime, timedelta

import pytest

from hardwon import Memory
from hardwon.agents import worker
from hardwon.flows.learning import log_queue
from hardwon.flows.models import reflection
from tests.chat_server import chat_server
from tests.learn.reflection.conversations import CHANGELOG, note, notes, reflected
from tests.traces.logs import Claude


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(log_queue, "_detach", lambda command, home: None)
    monkeypatch.setattr(worker, "_QUIET_SECONDS", 0)
    with chat_server(notes(note())) as server:
        monkeypatch.setenv("HARDWON_LLM_BASE_URL", server.url)
        monkeypatch.setenv("HARDWON_LLM_MODEL", "large")
        monkeypatch.setenv("HARDWON_EMBEDDING_MODEL", "none")
        yield server


def queue_turn(home, log, session, request, **more):
    stamp = datetime.now(UTC).isoformat()
    session.asks(request, timestamp=stamp).says("Done.", timestamp=stamp).save(log)
    log_queue.enqueue(home, log, project="shop", folder=log.parent, **more)


def test_a_conversation_waits_while_it_goes_on_and_is_read_whole_when_it_ends(home, tmp_path, server):
    session, log = Claude(), tmp_path / "one.jsonl"
    for request in ("Fix the rounding", CHANGELOG):
        queue_turn(home, log, session, request)
        worker.work(home)
    assert server.prompts == []
    log_queue.enqueue(home, log, project="shop", folder=tmp_path, has_ended=True)
    worker.work(home)
    [prompt] = server.prompts
    assert "Fix the rounding" in prompt
    with Memory.open(home, project="shop") as memory:
        assert reflected(memory, "active") and memory.lessons.waiting() == []


def test_a_waiting_worker_reflects_once_the_conversation_is_quiet(home, tmp_path, server, monkeypatch):
    monkeypatch.setattr(reflection, "QUIET", timedelta(seconds=2))
    queue_turn(home, tmp_path / "one.jsonl", Claude(), CHANGELOG)
    worker.work(home, wait=True)
    assert len(server.prompts) == 1
