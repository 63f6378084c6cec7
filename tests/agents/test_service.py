import asyncio
import json
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path

import pytest
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough
from llama_index.core.retrievers import BaseRetriever as LlamaRetriever
from llama_index.core.schema import NodeWithScore, TextNode

from hardwon import AsyncMemory, Memory, RefusedError, Run, Settings, UsageError, with_experience
from hardwon.agents import langchain, llamaindex
from tests.chat_server import chat_server
from tests.sql_runs import QUESTION, REVENUE, TABLES, answered, sql, used

PAY = "Who has the highest salary?"


def is_open(table):
    return table != "hr_salaries"


@pytest.fixture
def taught(memory):
    memory.learn(answered(QUESTION, REVENUE, used=used("orders", "regions")), end_user="ann")
    mistake, query = (f"SELECT name, {column} FROM hr_salaries" for column in ("pay", "salary"))
    memory.learn(answered(PAY, mistake, query, used=used("hr_salaries")), end_user="ann")
    return memory


def test_a_task_says_nothing_of_a_closed_table_at_its_start_or_at_a_step(taught):
    def told(question, **options):
        with taught.task(question, end_user="bob", learn=False, **options) as task:
            return task.briefing.text, task.observe(sql("SELECT pay FROM orders")).text

    assert "layoff_planned" in told(PAY)[0] and "salary" in told("Count the parcels")[1]
    assert told(PAY, allowed=is_open) == told("Count the parcels", allowed=is_open) == ("", "")


def test_a_task_checks_versions(taught):
    with taught.task(QUESTION, versions={"orders": "orders(id)"}) as task:
        assert "[Changed since: orders]" in task.briefing.text


def test_a_task_can_end_without_waiting_for_the_model(home):
    with (
        chat_server(lambda request: "{}") as server,
        Memory.open(home, project="shop", settings=settings(server)) as memory,
    ):
        with memory.task(QUESTION, ask_model=False) as task:
            task.observe(sql(REVENUE))
            task.finish("success")
        assert task.learned.runs_new == 1 and not server.prompts
        memory.lessons.distill()
        assert server.prompts


def settings(server):
    return Settings(embedding_model="none", llm_base_url=server.url, llm_model="scripted")


def test_the_model_assesses_relevance_at_a_task_s_start(home, taught):
    def verdict(prompt):
        notes = [line for line in prompt.splitlines() if line[:1].isdigit()]
        return json.dumps({"relevant": [], "irrelevant": [at for at, note in enumerate(notes, 1) if "regions" in note]})

    with chat_server(verdict) as server, Memory.open(home, project="shop", settings=settings(server)) as memory:
        assert "regions" in memory.recall(QUESTION).text and not server.prompts
        with memory.task(QUESTION, judge="model") as task:
            assert "orders" in task.briefing.text and "regions" not in task.briefing.text
        assert memory.recall(QUESTION, judge="model").text == task.briefing.text
        assert "Similar task" not in str(server.prompts)


def test_versions_are_read_only_for_the_artifacts_in_question(taught):
    read = []

    class Corpus(Mapping):
        def __getitem__(self, name):
            read.append(name)
            return {"orders": "orders(id)", "gone": None}.get(name, "text")

        def __iter__(self):
            raise AssertionError("All of the corpus was listed.")

        __len__ = __iter__

    for versions in (Corpus(), Corpus().__getitem__):
        read.clear()
        hits = taught.refine(QUESTION, ["orders", "gone"], versions=versions)
        assert hits[0].freshness == "changed" and "gone" not in [hit.artifact for hit in hits]
        assert len(read) == len(set(read)) <= len(TABLES) + 1


def test_a_function_of_versions_may_not_know_an_id_and_must_give_text(taught):
    assert {hit.freshness for hit in taught.refine(QUESTION, versions={}.__getitem__)} == {"unchecked"}
    with pytest.raises(UsageError, match="gave a int"):
        taught.refine(QUESTION, versions=len)


def test_the_search_wrapper_takes_the_user_and_permissions_of_each_call_and_counts_in_stats(taught):
    search = with_experience(lambda question: ["orders"], taught, allowed=lambda table: table != "regions")
    assert PAY in search(PAY, end_user="ann").text
    assert "hr_salaries" in search(PAY, end_user="bob") and PAY not in search(PAY, end_user="bob").text
    assert search(PAY, end_user="bob", allowed=is_open) == ["orders"] == search(QUESTION, allowed=is_open)
    stats = taught.stats()
    assert (stats.conversations, stats.hit_rate.value) == (5, 0.8) and stats.tokens


def test_a_search_that_takes_the_user_itself_still_gets_them(taught):
    def search(question, end_user, allowed=None):
        return [end_user, *(allowed or ())]

    results = with_experience(search, taught)(PAY, "ann", allowed=["its own"])
    assert results[:2] == ["ann", "its own"] and PAY in results.text


def test_the_langchain_retriever_takes_them_as_keywords_or_from_a_chain_s_config(taught):
    class Base(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return [Document("", id="orders"), Document("", id="hr_salaries")]

    retriever, call = langchain.ExperienceRetriever(retriever=Base(), memory=taught), {"allowed": is_open}
    chain = RunnablePassthrough() | retriever
    assert PAY in str(retriever.invoke(PAY, end_user="ann"))
    for found in (
        retriever.invoke(PAY, **call),
        chain.invoke(PAY, {"configurable": call}),
        asyncio.run(chain.ainvoke(PAY, {"configurable": call})),
    ):
        assert [document.id for document in found] == ["orders"]
    assert taught.stats().conversations == 4


def test_the_llamaindex_retriever_has_a_copy_for_each_user(taught):
    class Base(LlamaRetriever):
        def _retrieve(self, query_bundle):
            return [NodeWithScore(node=TextNode(id_="hr_salaries"))]

    retriever = llamaindex.ExperienceRetriever(Base(), taught)
    assert not retriever.using(end_user="bob", allowed=is_open).retrieve(PAY)
    assert PAY in str(retriever.using(end_user="ann").retrieve(PAY)[0].metadata)
    with pytest.raises(UsageError, match="not user"):
        retriever.using(user="ann")


def test_the_async_front_does_its_work_off_the_loop(taught):
    threads = set()

    def allowed(table):
        threads.add(threading.current_thread())
        return True

    async def serve():
        async with await AsyncMemory.open(project="shop") as memory:
            async with memory.task(QUESTION, allowed=allowed) as task:
                assert "orders" in task.briefing.text
                await task.observe(sql(REVENUE))
                await task.finish("success")
            assert task.learned.runs_new == 1
            assert (await memory.learn(Run(task="Count the regions", used=used("regions")))).runs_new == 1
            assert await memory.refine(QUESTION, allowed=allowed)
            with pytest.raises(RefusedError, match="not running"):
                await memory.task(QUESTION).observe(sql(REVENUE))

    asyncio.run(serve())
    assert threads and threading.current_thread() not in threads


def test_the_example_briefs_each_user_with_what_they_may_see(model, monkeypatch):
    monkeypatch.setenv("HARDWON_EMBEDDING_MODEL", model)
    script = Path(__file__).parents[2] / "examples" / "sql-service" / "agent.py"
    output = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    erring, salaries, revenue, closed, own = output.split("\n\n")
    assert "no such column: o.amount" in erring and "5000" in salaries
    assert all(part in revenue for part in ("- `orders` (", "- `regions` (", "`orders.region_id = regions.id`"))
    assert "o.year = ? AND o.status <> 'cancelled'" in revenue and "[('North', 70), ('South', 30)]" in revenue
    assert not [word for word in ("hr_salaries", "layoff", "Falcon", "2024", "excludes") if word in revenue + closed]
    assert "SELECT" not in closed
    assert "No, revenue excludes cancelled orders." in own and "[('North', 70), ('South', 30)]" in own


def test_a_search_in_the_holdout_keeps_its_own_results(taught):
    with Memory.open(project="shop", settings=Settings(embedding_model="none", holdout=0.999999)) as memory:
        results = with_experience(lambda question: ["hr_salaries", "orders"], memory)(QUESTION, allowed=is_open)
        assert (results, results.text) == (["orders"], "")
        assert [moment.is_withheld for moment in memory.moments()] == [True]
