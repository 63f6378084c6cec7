"""A renamed call or flag does the same under both of its names."""

import asyncio
from contextlib import contextmanager

import pytest

from hardwon import AsyncMemory, Memory, Settings
from tests.chat_server import chat_server
from tests.runs import run, sh
from tests.team import PROJECT, serving

READING = run(sh("cat cart.py", "def total(cart):\n    return round(sum(cart), 2)"), task="Where are totals rounded?")
ANSWER = {"artifacts": [{"id": "cart.py", "helped": True, "contribution": "where money is rounded"}]}


@contextmanager
def opened(backend, folder, **model):
    settings = Settings(embedding_model="none", lesson_kinds=(), **model)
    if backend == "local":
        with Memory.open(project=PROJECT, settings=settings) as memory:
            yield memory
    else:
        with (
            serving(folder, settings=settings) as team,
            Memory.open(team.url, project=PROJECT, token=team.token("ann", "reviewer")) as memory,
        ):
            yield memory


def artifact_note(memory):
    [record] = memory.records.list(kinds="artifact")
    return record.content


@pytest.mark.parametrize("backend", ["local", "team"])
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("name", ["revise_artifact_notes", "audit"])
def test_both_methods_revise_notes(name, is_async, backend, tmp_path):
    with chat_server(ANSWER) as chat, opened(backend, tmp_path, llm_base_url=chat.url, llm_model="small") as memory:
        memory.learn(READING, ask_model=False)
        assert "where money is rounded" not in artifact_note(memory)
        report = asyncio.run(getattr(AsyncMemory(memory), name)()) if is_async else getattr(memory, name)()
        assert report.written == {"artifact": 1}
        assert "where money is rounded" in artifact_note(memory)


@pytest.mark.parametrize("flag", ["--revise-notes", "--audit"])
def test_both_flags_revise_notes(flag, hardwon, memory, monkeypatch):
    memory.learn(READING)
    with chat_server(ANSWER) as chat:
        monkeypatch.setenv("HARDWON_LLM_BASE_URL", chat.url)
        monkeypatch.setenv("HARDWON_LLM_MODEL", "small")
        hardwon("learn", flag, "--project", memory.project)
    assert "where money is rounded" in artifact_note(memory)


@pytest.mark.parametrize("backend", ["local", "team"])
@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("name", ["give_feedback", "report"])
def test_both_methods_give_feedback(name, is_async, backend, tmp_path):
    with opened(backend, tmp_path) as memory:
        note = memory.remember("Prices are kept in cents.")
        call = getattr((AsyncMemory(memory) if is_async else memory).records, name)
        result = call(note.id, helped=False, reason="They are in euros.", conversation="talk")
        assert (asyncio.run(result) if is_async else result).id == note.id
        [feedback] = memory.records.show(note.id).feedback
        assert (feedback.helped, feedback.reason) == (False, "They are in euros.")
