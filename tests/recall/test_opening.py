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
