from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from itertools import count

import pytest

from hardwon import Caller, Memory, Settings
from hardwon.core.model_spending import Spending, Usage
from hardwon.core.times import now
from hardwon.flows.effectiveness.holdout_comparison import ENOUGH
from hardwon.store import open_store
from tests.runs import NO_PYTEST, PASSED, call, edit, recovery, run, sh

NO_YAML = "ModuleNotFoundError: No module named 'yaml'"
SERVE, SERVED = sh("./serve.py", NO_YAML, 1), sh("./serve.py", "ready")
INSTALL = sh("pip install pyyaml", "Successfully installed pyyaml")
FAILS, OWN_RUNNER = sh("pytest tests/test_cart.py", NO_PYTEST, 127), sh("bin/test tests/test_cart.py", PASSED)
_NUMBERS = count()


def work(memory, *steps, task=None, with_ids=True, **more):
    """One conversation, briefed as a hook would brief it and then learned."""
    name = f"conversation-{next(_NUMBERS)}"
    steps = [replace(step, id=f"{name}-{at}") if with_ids else step for at, step in enumerate(steps)]
    done = run(*steps, task=task, conversation=name, id=name, **more)
    conversation = memory.conversation(name)
    conversation.request(done.task)
    for step in steps:
        conversation.observe(step)
    memory.learn(done)
    return done


def standing(memory, kind="pitfall"):
    return next(each for each in memory.stats().records if each.kind == kind)


def tally(memory, kind="pitfall"):
    own = standing(memory, kind)
    return own.given, own.followed, own.worked, own.failed


@pytest.fixture
def taught(memory):
    memory.learn(run(SERVE, INSTALL, SERVED, outcome="success") for _ in range(8))
    return memory


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([SERVE, INSTALL, SERVED], (1, 1, 1, 0)),
        ([SERVE, INSTALL, SERVE], (1, 1, 0, 1)),
        ([SERVE, sh("pip install pyyaml", "ERROR: No matching distribution found for pyyaml", 1)], (1, 1, 0, 1)),
        ([SERVE, sh("PYTHONPATH=vendor ./serve.py", "ready")], (1, 0, 0, 0)),
        ([SERVE, SERVE], (1, 0, 0, 0)),
        ([sh("ls", "serve.py")], (1, 0, 0, 0)),
    ],
)
def test_a_fix_is_given_followed_and_then_works_or_fails(taught, steps, expected, with_ids):
    work(taught, *steps, with_ids=with_ids)
    assert tally(taught) == expected


def test_a_run_s_own_fix_is_not_taken_for_the_advice_when_it_is_learned_again(memory):
    memory.learn(run(SERVE, INSTALL, SERVED))
    done = work(memory, SERVE, sh("PYTHONPATH=vendor ./serve.py", "ready"))
    assert "vendor" in standing(memory).content
    memory.learn(replace(done, steps=[*done.steps, sh("ls", id="one-more")]))
    assert tally(memory) == (1, 0, 0, 0)


def test_a_failure_counts_once_and_is_taken_back_if_the_fix_works_after_all(taught):
    done = work(taught, SERVE, INSTALL, SERVE)
    lowered = standing(taught).confidence
    for more in range(4):
        done = replace(done, steps=[*done.steps, sh("ls", id=f"more-{more}")])
        taught.learn(done)
    assert (tally(taught), standing(taught).confidence) == ((1, 1, 0, 1), lowered)
    taught.learn(replace(done, steps=[*done.steps, replace(INSTALL, id="again"), replace(SERVED, id="through")]))
    assert tally(taught) == (1, 1, 1, 0)
    assert standing(taught).confidence > lowered


def test_a_reworded_pitfall_still_gets_feedback(taught):
    [pitfall] = taught.records.list(kinds="pitfall")
    taught.records.edit(pitfall.id, content="The yaml module comes from the package pyyaml; install that.")
    work(taught, SERVE, INSTALL, SERVED)
    work(taught, SERVE, INSTALL, SERVE)
    assert tally(taught) == (2, 2, 1, 1)


def test_a_record_that_keeps_failing_goes_to_review(taught):
    confidences = [taught.records.list(kinds="pitfall")[0].confidence]
    for _ in range(3):
        assert taught.recall(error=NO_YAML)
        last = work(taught, SERVE, INSTALL, SERVE)
        confidences.append(standing(taught).confidence)
    assert confidences == sorted(set(confidences), reverse=True)
    assert not taught.recall(error=NO_YAML)
    assert [record.id for record in taught.records.pending()] == [standing(taught).id]

    taught.forget(run=last.id, reason="Its machine was broken.")
    assert taught.recall(error=NO_YAML)
    assert tally(taught) == (2, 2, 0, 2)


def test_a_command_that_is_gone_fails_when_followed(memory):
    memory.learn(recovery() for _ in range(6))
    work(memory, OWN_RUNNER)
    work(memory, sh("tox", PASSED))
    work(memory, sh("bin/test tests/test_cart.py", "bash: bin/test: No such file or directory", 127), sh("tox", PASSED))
    assert tally(memory, "command") == (3, 2, 1, 1)


def test_a_command_that_is_gone_goes_to_review_though_nobody_finds_another(memory):
    memory.learn(recovery() for _ in range(6))
    work(memory, sh("bin/test tests/test_tx.py", "bin/test: tests/test_tx.py: No such file or directory", 2))
    assert tally(memory, "command") == (1, 1, 0, 0)
    for _ in range(3):
        work(memory, sh("bin/test tests/test_cart.py", "bash: bin/test: No such file or directory", 127))
    assert tally(memory, "command") == (4, 4, 0, 3)
    assert "Test with" not in memory.recall("Add a coupon").text


def test_advice_on_a_tool_call(memory):
    refused = call("book", "Error: the seat class is sold out", True, flight="A1", seat_class="economy")
    memory.learn(run(refused, call("book", flight="A1", seat_class="business")))
    work(memory, refused, replace(refused, arguments={"flight": "A1", "seat_class": "first"}))
    work(memory, refused, call("book", flight="A1", seat_class="first"))
    assert tally(memory) == (2, 2, 1, 1)


def test_the_figures_of_a_few_conversations(memory):
    task = "Round the prices of the cart"
    memory.learn(run(edit("shop/prices.py", "floor", "round"), task=task))
    search = sh("grep -rn round shop | grep -v test", "shop/prices.py:3:round")
    work(memory, search, edit("shop/prices.py", "round", "ceil"), edit("shop/tax.py", "a", "b"), task=f"{task} up")
    work(memory, search, search, SERVE, task="Translate the imprint")
    stats = memory.stats()
    assert (stats.conversations, stats.runs) == (2, 2)
    assert (stats.hit_rate.value, stats.hit_rate.n) == (0.5, 2)
    assert (stats.failure_hit_rate.value, stats.failure_hit_rate.n) == (0, 1)
    assert stats.search_rounds.value == 1.5
    assert (stats.evidence_recall.value, stats.evidence_recall.n) == (0.5, 2)
    assert [(each.artifact, each.tasks) for each in stats.missed_artifacts] == [("shop/tax.py", 1)]
    assert stats.tokens == 2 * stats.tokens_per_conversation.value > 0
    assert stats.holdout.finding == "off"


def test_stale_and_revised_records(tmp_path):
    (tmp_path / "shop").mkdir()
    (prices := tmp_path / "shop/prices.py").write_text("total = round(price)\n")
    with Memory.open(project="shop", checkout=tmp_path) as memory:
        task = "Round the prices of the cart"
        memory.learn(run(edit("shop/prices.py", "total = price", "total = round(price)"), task=task), recovery())
        memory.conversation("before").request(task)
        prices.write_text("all_new = 1\n")
        memory.conversation("after").request(task)
        memory.records.approve(memory.records.list(kinds="pitfall")[0].id)
        memory.records.edit(memory.records.list(kinds="command")[0].id, content="Test with `make test`.")
        stats = memory.stats()
    assert (stats.stale_rate.value, stats.stale_rate.n) == (0.5, 2)
    assert (stats.revision_rate.value, stats.revision_rate_of_given.value) == (1 / 3, 1 / 2)


def test_only_ones_own_recent_conversations_of_the_project_count(taught, later):
    work(taught, SERVE, INSTALL, SERVED)
    with Memory.open(project="shop", caller=Caller(user="other", role="writer")) as other:
        assert (other.stats().conversations, other.stats().runs) == (0, 0)
    with Memory.open(project="blog") as blog:
        assert (blog.stats().conversations, blog.stats(all_projects=True).runs) == (0, 1)
    later(days=8)
    assert (taught.stats(since="7d").runs, taught.stats(since="9d").runs) == (0, 1)


def test_spending_is_that_of_the_project_and_the_period(memory, home, hardwon):
    today = now().date()
    entries = [(0, "shop", "insight"), (0, "shop", "judge"), (9, "shop", "insight"), (0, "blog", "insight")]
    with closing(open_store(home, memory.settings)) as store, store.write(memory.caller) as transaction:
        for age, project, purpose in entries:
            usage = Usage(calls=1, prompt_tokens=1000, reply_tokens=200, cost=0.25)
            transaction.spending.add(Spending(today - timedelta(age), memory.caller.user, project, "m", purpose, usage))
    assert [memory.stats(**how).spending["cost"] for how in ({"since": "7d"}, {}, {"all_projects": True})] == [
        0.5,
        0.75,
        1,
    ]
    assert "insight  2      0       2,400   0.5000" in hardwon("stats", "--project", "shop").stdout


def test_a_holdout_says_nothing_until_it_has_enough_data(hardwon):
    with Memory.open(project="shop", settings=Settings(embedding_model="none", holdout=0.5)) as memory:
        memory.learn(recovery())

        def one_more():
            name = f"drawn-{next(_NUMBERS)}"
            conversation = memory.conversation(name)
            steps = [OWN_RUNNER] if "bin/test" in conversation.request(f"Chore {name}").text else [FAILS, OWN_RUNNER]
            for step in steps:
                conversation.observe(step)
            memory.learn(run(*steps, conversation=name, task=f"Chore {name}"))

        for _ in range(ENOUGH):
            one_more()
        early = memory.stats().holdout
        assert early.finding == early.comparisons["steps"].finding == "not enough data yet"
        assert early.comparisons["steps"].difference is None
        for _ in range(3 * ENOUGH):
            one_more()
        stats = memory.stats()
    holdout = stats.holdout
    assert holdout.briefed + holdout.withheld == 4 * ENOUGH
    assert {name: own.finding for name, own in holdout.comparisons.items()} == {
        "steps": "lower when briefed",
        "failed_steps": "lower when briefed",
        "tokens": "not enough data yet",
        "success": "no clear difference",
    }
    assert holdout.comparisons["steps"].difference.value == -1
    assert stats.conversations == stats.records[0].given == holdout.briefed
    assert "-1.0 (-1.0 to -1.0, n=80)" in hardwon("stats", "--project", "shop").stdout


def test_the_command(taught, hardwon):
    assert "Not enough data yet" in hardwon("stats", "--project", "shop").stdout
    work(taught, SERVE, INSTALL, SERVE)
    taught.records.give_feedback(standing(taught).id, helped=True, conversation="elsewhere")
    assert "pitfall  1      1         0       1       +1 -0" in hardwon("stats", "--project", "shop").stdout
    assert hardwon("stats", "--all", "--json").json["records"][0]["failed"] == 1
    assert "not a length of time" in hardwon("stats", "--since", "soon", status=2).stderr
