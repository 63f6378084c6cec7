from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from tests.runs import edit, run, sh

NO_YAML = "ModuleNotFoundError: No module named 'yaml'"


def test_a_pitfall_that_few_tasks_meet_waits_for_its_error(memory):
    steps = sh("./serve.py", NO_YAML, 1), sh("pip install pyyaml", "Done"), sh("./serve.py", "ready")
    memory.learn(run(*steps) for _ in range(2))
    memory.learn(run(sh("ls", "serve.py")) for _ in range(7))
    assert "pip install pyyaml" in memory.recall("Translate the imprint").text
    memory.learn(run(sh("ls", "serve.py")) for _ in range(2))
    assert not memory.recall("Translate the imprint").text
    assert "pip install pyyaml" in memory.recall(error=NO_YAML).text


def test_a_file_s_test_is_named_once_the_file_is_in_hand(memory):
    task = "Round the prices of the cart"
    read = sh("cat tests/test_prices.py", "def test_total(): ...")
    memory.learn(run(read, edit("shop/prices.py", "floor", "round"), task=task))
    opening = memory.recall(f"{task} up").text
    assert "shop/prices.py" in opening
    assert "and its test" not in opening
    assert "and its test" in memory.recall(artifacts=["shop/prices.py"]).text


def test_standing_notes_beyond_the_budget_are_counted_and_the_newest_are_given(memory):
    dishes = [f"{first}{last}" for first in ("rye", "oat", "corn", "rice", "spelt", "millet") for last in "bcdfghjk"]
    kept = [memory.remember(f"The `{dish}` recipe comes first.", type="user_preference").record for dish in dishes]
    everything = memory.recall(budget=10_000).items
    briefing = memory.recall(budget=120)
    assert len(everything) == len(dishes)
    assert 0 < len(briefing.items) == len(dishes) - briefing.omitted
    assert [item.id for item in briefing.items] == [note.id for note in kept[::-1][: len(briefing.items)]]


def lessons(memory, number):
    """Pitfalls of the start, of which the nth was met in n + 3 conversations."""
    for n, module in enumerate(
        ["yaml", "toml", "lxml", "attr", "jwt", "pytz", "boto", "redis", "flask", "numpy"][:number]
    ):
        error = f"ModuleNotFoundError: No module named '{module}'"
        steps = sh("./serve.py", error, 1), sh(f"pip install {module}", "Done"), sh("./serve.py", "ready")
        memory.learn(run(*steps, conversation=f"talk {talk}") for talk in range(n + 3))


def test_the_standing_set_is_the_few_that_cost_most_and_is_given_once(memory):
    lessons(memory, 10)
    talk = memory.conversation("one")
    opening = talk.request("Translate the imprint")
    assert len(opening.items) <= 8
    assert "numpy" in opening.text
    assert "yaml" not in opening.text
    assert not talk.request("Translate the privacy notice as well")
    talk.clear()
    assert talk.request("Translate the imprint").text == opening.text


@pytest.mark.parametrize(
    "request_",
    ["commit", "commit this and open a PR", "okay now do 6, 7 and 8", "why are the cart prices rounded down twice?"],
)
def test_a_follow_up_that_is_no_task_gets_no_files(memory, request_):
    memory.learn(run(edit("shop/prices.py", "floor", "round"), task=request_) for _ in range(3))
    talk = memory.conversation("one")
    talk.request("Translate the imprint")
    assert not talk.request(request_)


def test_a_chore_gets_no_files_at_the_start_either(memory):
    memory.learn(run(edit("shop/prices.py", "floor", "round"), task="address the PR feedback") for _ in range(3))
    assert not memory.conversation("one").request("address the PR feedback")


def test_a_warning_lapses_when_its_mistake_is_no_longer_made(memory):
    days = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number) for number in count())
    missing = "zsh: command not found: python"
    steps = sh("python tools/sync.py", missing, 127), sh("python3 tools/sync.py", "Synced")

    def learn(*steps, times=1):
        memory.learn(run(*steps, started=next(days)) for _ in range(times))
        return "python3" in memory.recall("Translate the imprint").text

    assert learn(*steps)
    assert learn(sh("ls", "tools"), times=12)
    assert not learn(sh("ls", "tools"))
    assert "python3" in memory.recall(error=missing).text
    assert learn(*steps)
