"""Embeddings from an OpenAI-compatible endpoint, and changing the embedder."""

import pytest

from hardwon import Memory, Settings
from tests.chat_server import chat_server
from tests.runs import edit, run

MONEY = run(edit("cart.py", "a", "b"), task="Mend the rounding of prices", outcome="success")
MAIL = run(edit("post.py", "a", "b"), task="Send the newsletter on time", outcome="success")
# It shares no word with either.
ASKED = "Cents go astray"


def vectors(width):
    def reply(texts):
        is_money = [any(word in text for word in ("rounding", "Cents")) for text in texts]
        data = [
            {"index": at, "embedding": [3.0 * is_, 3.0 * (not is_), *[0] * (width - 2)]}
            for at, is_ in enumerate(is_money)
        ]
        return 200, {"data": data[::-1], "usage": {"prompt_tokens": 10}}

    return reply


def opened(server, name="text-embedding-3-small"):
    settings = Settings(
        embedding_model=name, embedding_base_url=server.url, embedding_api_key="k", embedding_price=0.02
    )
    return Memory.open(project="shop", settings=settings)


def files(memory, task=ASKED):
    return [name for item in memory.recall(task, kinds="artifact").items for name in item.artifacts]


def test_an_endpoint_embeds_and_is_in_the_ledger():
    with chat_server(vectors(4)) as server, opened(server) as memory:
        memory.learn(MONEY, MAIL)
        assert files(memory) == ["cart.py"]
        calls = sum(entry.usage.calls for entry in memory.lessons.spending() if entry.purpose == "embedding")
    assert (calls, server.requests[0]["model"]) == (len(server.requests), "text-embedding-3-small")


@pytest.mark.parametrize("name", ["another", "text-embedding-3-small"])
def test_changing_the_embedder_loses_nothing(name):
    with chat_server(vectors(4)) as server, opened(server) as memory:
        memory.learn(MONEY)
    with chat_server(vectors(8)) as server, opened(server, name) as memory:
        assert files(memory, MONEY.task) == ["cart.py"]
        assert memory.learn(MAIL).written["artifact"] == 1
        assert files(memory) == ["cart.py"]


def test_a_local_model_takes_over_from_an_endpoint(model):
    with chat_server(vectors(4)) as server, opened(server) as memory:
        memory.learn(MONEY, MAIL)
    with Memory.open(project="shop", settings=Settings(embedding_model=model)) as memory:
        memory.learn()
        assert files(memory, "Fix how a price is rounded") == ["cart.py"]


@pytest.mark.parametrize("fault", [(500, {}), (200, "<html>"), (200, {"data": []})])
def test_a_failing_endpoint_drops_no_write(fault, caplog):
    with chat_server(fault) as server, opened(server) as memory:
        assert memory.learn(MONEY).written["artifact"] == 1
        assert "Cannot use the embedding model" in caplog.text
        assert files(memory, MONEY.task) == ["cart.py"]
        server.replies[:] = [vectors(4)]
        memory.learn()
        assert files(memory) == ["cart.py"]


def test_nothing_above_the_ceiling_is_sent(memory):
    memory.remember("The merger closes in May.", sensitivity="confidential")
    memory.remember("Deploys need a ticket.")
    with chat_server(vectors(4)) as server, opened(server) as remote:
        remote.learn()
        remote.remember("The merger closes in June.", sensitivity="confidential")
    assert "ticket" in str(server.requests) and "merger" not in str(server.requests)
