import asyncio
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hardwon import Memory, Settings, Step
from hardwon.core.errors import RefusedError, StoreError, UsageError
from tests.agents.shop import FAILING, FIX, briefings, calls, make_shop, run_agent
from tests.chat_server import chat_server
from tests.runs import NO_PYTEST, PASSED, recovery, sh

FAILURE, SUCCESS = sh("pytest tests/test_cart.py", NO_PYTEST, 127), sh("bin/test tests/test_cart.py", PASSED)
EXAMPLE = Path(__file__).parents[3] / "examples" / "own-loop" / "agent.py"


def damage(home):
    with sqlite3.connect(home / "hardwon.db") as connection:
        connection.executescript("DROP TABLE anchors; DROP TABLE run_bodies")
    connection.close()


def test_one_task_teaches_the_next(memory):
    with memory.task("Fix the cart's total", agent="mine", domain="retail") as first:
        assert not (first.briefing or first.observe(FAILURE) or first.observe(SUCCESS))
        first.finish("success", answer="Fixed.")
    run = memory.runs.get(first.learned.runs[0]).run
    assert (run.outcome, run.answer, run.agent, run.domain, len(run.steps)) == (
        "success",
        "Fixed.",
        "mine",
        "retail",
        2,
    )

    with memory.task("Add coupons") as second:
        told = [second.briefing, second.observe(FAILURE)]
        assert "bin/test" in "".join(map(str, told))
        assert not second.observe(FAILURE)
    assert [moment.trigger for moment in memory.moments(second.conversation)][:2] == ["request", "failure"]


def test_it_can_be_asked_before_a_command(memory):
    with memory.task("Add coupons") as task:
        memory.learn(recovery())
        assert "bin/test" in task.before("pytest tests/test_coupons.py").text
    assert task.learned is None


def test_files_in_a_container_are_named_from_its_folder(memory):
    with memory.task("Add coupons", cwd="/testbed") as task:
        memory.remember("Prices in the cart are whole cents.", artifacts=["src/cart.py"])
        assert "whole cents" in task.observe(sh("cat /testbed/src/cart.py", "total = 0")).text


@pytest.mark.parametrize("kind", [TimeoutError, KeyboardInterrupt])
def test_it_learns_when_the_loop_raises(memory, kind):
    with pytest.raises(kind), memory.task("Fix the cart") as task:
        task.observe(FAILURE)
        task.observe(SUCCESS)
        raise kind
    assert "bin/test" in memory.recall(error=NO_PYTEST).text


def test_a_broken_store_is_told_and_costs_neither_the_loop_nor_its_exception_nor_its_steps(
    memory, home, caplog, tmp_path
):
    damage(home)
    with pytest.raises(TimeoutError, match="the model"), memory.task("Fix the cart") as task:
        assert not (task.observe(FAILURE) or task.observe(SUCCESS))
        raise TimeoutError("the model")
    assert [type(error) for error in task.errors] == [StoreError, StoreError]
    assert "without briefings" in caplog.text
    assert "was not learned" in caplog.text
    with Memory.open(tmp_path, project="shop") as repaired:
        assert repaired.learn(task.run).written["pitfall"] == 1


def test_an_unforeseen_fault_in_learning_does_not_replace_the_loop_s_exception(memory, monkeypatch):
    monkeypatch.setattr(memory, "learn", lambda *_, **__: 1 / 0)
    with pytest.raises(TimeoutError) as caught, memory.task("Fix the cart") as task:
        task.observe(FAILURE)
        raise TimeoutError
    assert "ZeroDivisionError" in caught.value.__notes__[0]
    with pytest.raises(ZeroDivisionError), memory.task("Fix the cart") as task:
        task.observe(FAILURE)


@pytest.mark.parametrize(("learn", "disable"), [(False, False), (True, True)])
def test_learning_can_be_turned_off_and_so_can_all_of_it(memory, learn, disable):
    memory.learn(recovery())
    settings = Settings(embedding_model="none", disable=disable)
    with Memory.open(project="shop", settings=settings) as other, other.task("Add coupons", learn=learn) as task:
        assert ("bin/test" in f"{task.briefing}{task.observe(FAILURE)}") is not disable
    assert memory.runs.projects() == {"shop": 1}


def test_misuse_is_told_at_once(memory):
    with memory.task("Fix the cart") as task:
        with pytest.raises(UsageError, match="takes a Step"):
            task.observe("pytest")
        with pytest.raises(UsageError, match="exit_code"):
            task.observe(Step(action="pytest", exit_code="1"))
        with pytest.raises(UsageError, match="outcome"):
            task.finish("fine")
    with pytest.raises(RefusedError, match="not running"):
        task.observe(FAILURE)
    with pytest.raises(RefusedError, match="runs once"), task:
        pass


def test_threads_share_a_memory_and_its_embedding_model(model):
    memory = Memory.open(project="shop", settings=Settings(embedding_model=model))
    together = threading.Barrier(8)

    def work(number):
        together.wait()
        with memory.task(f"Chore {number}") as task:
            task.observe(FAILURE)
            memory.remember(f"The service s{number} listens on port 80{number}0.")
            memory.refine(f"Chore {number}", ["src/cart.py"])
            task.observe(SUCCESS)
        return task.errors

    with memory, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [[]] * 8
        assert [record.witnesses for record in memory.records.list(kinds="pitfall")] == [8]


def test_parallel_steps_of_one_task_are_all_kept_and_told_once(memory):
    with memory.task("Add coupons") as task, ThreadPoolExecutor(8) as pool:
        memory.learn(recovery())
        told = list(pool.map(task.observe, [FAILURE] * 16))
    assert sum(map(bool, told)) == 1
    assert len(memory.runs.get(task.learned.runs[0]).run.steps) == 16


def test_async_tasks_run_side_by_side_and_a_cancelled_one_is_learned(memory):
    async def work(number, waiting):
        async with memory.task(f"Chore {number}") as task:
            await asyncio.to_thread(task.observe, FAILURE)
            task.observe(SUCCESS)
            await waiting.wait()
            await asyncio.sleep(600 if number == 0 else 0)

    async def main():
        waiting = asyncio.Barrier(5)
        cancelled, *others = (asyncio.create_task(work(number, waiting)) for number in range(5))
        await asyncio.gather(*others)
        cancelled.cancel()
        with pytest.raises(asyncio.CancelledError):
            await cancelled

    asyncio.run(main())
    assert [record.witnesses for record in memory.records.list(kinds="pitfall")] == [5]


def test_the_example_on_the_openai_client_closes_the_loop(tmp_path):
    shop = make_shop(tmp_path / "shop")
    with chat_server(*calls("shell", FAILING, FIX), "It passes.", *calls("shell", FAILING), "Enough.") as server:
        first = run_agent(sys.executable, EXAMPLE, "scripted", "Fix the cart", "--yes", cwd=shop, server=server)
        assert first.stdout.endswith("It passes.\n")
        assert not briefings(server.requests[-1])
        run_agent(sys.executable, EXAMPLE, "scripted", "Add coupons", "--yes", cwd=shop, server=server)
    assert "SHOP_DB=memory" in briefings(server.requests[-1])
