import asyncio
import inspect
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.vectorstores import InMemoryVectorStore
from llama_index.core import Document as LlamaDocument
from llama_index.core import MockEmbedding, VectorStoreIndex
from llama_index.core.schema import MetadataMode

from hardwon import Run, with_experience
from hardwon.agents import langchain, llamaindex
from hardwon.core.errors import UsageError

TABLES = {"orders": "orders(id, total)", "regions": "regions(id, name)", "refunds": "refunds(id)"}
SEARCHED = ("orders", "refunds")
TASK = "Quarterly revenue by region"


@pytest.fixture(autouse=True)
def _experience(memory):
    memory.learn(Run(task="Monthly revenue by region", used={name: TABLES[name] for name in ("orders", "regions")}))


def search(question, top=2):
    return list(SEARCHED[:top])


async def search_later(question, top=2):
    return search(question, top)


def test_a_wrapped_search_keeps_its_signature(memory):
    refined = with_experience(search, memory)
    assert inspect.signature(refined) == inspect.signature(search)
    assert set(refined(question=TASK, top=1)) == {"orders", "regions"}
    assert "`regions`" in refined(TASK).text


def test_an_async_search_stays_async(memory):
    refined = with_experience(search_later, memory, limit=2, allowed=lambda table: table != "orders")
    assert inspect.iscoroutinefunction(refined)
    assert set(asyncio.run(refined(TASK))) == {"regions", "refunds"}
    assert "regions" in asyncio.run(with_experience(lambda question: search_later(question), memory)(TASK))


def test_results_of_any_type_come_back_as_they_were(memory):
    chunks = [("orders", 1), ("orders", 2)]
    unloaded = with_experience(lambda question: chunks, memory, id_of=lambda chunk: chunk[0])(TASK)
    assert (unloaded, len(unloaded.hits)) == (chunks, 2)
    loaded = with_experience(lambda question: chunks, memory, id_of=lambda chunk: chunk[0], load=lambda name: (name, 0))
    assert set(loaded(TASK)) == {*chunks, ("regions", 0)}
    with pytest.raises(UsageError, match="id_of"):
        with_experience(lambda question: chunks, memory)(TASK)


def test_a_broken_store_leaves_the_search_working(memory):
    refined = with_experience(search, memory, allowed=lambda table: table != "orders")
    memory.close()
    assert refined(TASK) == ["refunds"]


def test_langchain(memory):
    store = InMemoryVectorStore(DeterministicFakeEmbedding(size=8))
    store.add_documents([Document(TABLES[name], id=name) for name in SEARCHED])
    retriever = langchain.ExperienceRetriever(
        retriever=store.as_retriever(), memory=memory, load=lambda name: Document(TABLES[name], id=name)
    )
    documents = {document.id: document for document in retriever.invoke(TASK)}
    assert documents["refunds"].page_content == TABLES["refunds"]
    assert documents["regions"].page_content.startswith(f"{TABLES['regions']}\n\n<hardwon-memory>")
    assert documents["regions"].metadata["hardwon_added"]
    chain = retriever | (lambda found: [document.id for document in found])
    assert asyncio.run(chain.ainvoke(TASK)) == list(documents)


def test_llamaindex(memory):
    documents = [LlamaDocument(text=TABLES[name], id_=name) for name in SEARCHED]
    index = VectorStoreIndex.from_documents(documents, embed_model=MockEmbedding(embed_dim=8))
    retriever = llamaindex.ExperienceRetriever(index.as_retriever(), memory)
    found = retriever.retrieve(TASK)
    nodes = {scored.node.ref_doc_id or scored.node_id: scored.node for scored in found}
    assert set(nodes) == set(TABLES)
    assert "regions(id, name)" in nodes["regions"].get_content(MetadataMode.LLM)
    assert "hardwon" not in nodes["orders"].get_content(MetadataMode.EMBED)
    assert found == sorted(found, key=lambda scored: -scored.score)
    assert asyncio.run(retriever.aretrieve(TASK)) == found
    assert all("hardwon" not in node.metadata for node in index.docstore.docs.values())


@pytest.mark.parametrize(("example", "missing"), [("missing-join", "reg_x"), ("second-hop", "doc/eastmere")])
def test_an_example_gets_what_its_search_missed(example, missing):
    script = Path(__file__).parents[2] / "examples" / example / "agent.py"
    output = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    alone, refined = output.split("With experience")
    assert missing not in alone
    assert missing in refined.splitlines()[0]
