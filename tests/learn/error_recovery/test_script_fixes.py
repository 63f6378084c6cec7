"""Errors that a library raises in the agent's own script, and tests that take too long."""

import pytest

from tests.runs import PASSED, call, edit, run, sh, traceback, write

CREATE = "with engine.begin() as link:\n    link.create_table({})"


def script(model, *more):
    return "\n".join((f"class {model}(Base):\n    pass", *more, f"{model}.objects.count()"))


def no_table(model):
    return f"OperationalError: no such table: demo_{model.lower()}"


def fails(model):
    return sh("python repro.py", traceback(no_table(model), "repro.py", "orm/backend.py"), 1)


def rewrite(model, *added, between=(), **more):
    first, second = (write("repro.py", script(model, *lines)) for lines in ((), added))
    return run(first, fails(model), second, *between, sh("python repro.py", "0"), **more)


def fixes(memory, *statuses):
    return [record.metadata.get("fix") for record in memory.records.list(kinds="pitfall", statuses=statuses)]


def test_the_change_that_rewritten_scripts_share_is_the_fix(memory):
    memory.learn(rewrite("Book", CREATE.format("Book"), "warm_up()"), rewrite("Song", "seed()", CREATE.format("Song")))
    assert fixes(memory) == ["in your script, add code like `with engine.begin() as link:` `link.create_table(<name>)`"]
    assert "create_table" in memory.recall(error=no_table("Invoice")).text


def test_one_task_cannot_tell_which_change_helped(memory):
    memory.learn(rewrite(model, CREATE.format(model), task="Count them") for model in ("Book", "Song"))
    assert not fixes(memory)


def test_a_change_that_few_of_the_scripts_share_is_chance(memory):
    memory.learn(rewrite("Book", f"{name}()") for name in ("seed", "seed", "flush", "reload", "prime"))
    assert not fixes(memory)


def test_printing_more_is_no_fix(memory):
    memory.learn(rewrite(model, "print('create(now)')", "exit(0)") for model in ("Book", "Song"))
    assert not fixes(memory)


def test_a_script_gets_no_credit_when_the_project_changed_too(memory):
    mend = edit("orm/backend.py", "old", "new"), edit("orm/a.py", "old", "new"), edit("orm/b.py", "old", "new")
    memory.learn(rewrite(model, CREATE.format(model), between=mend) for model in ("Book", "Song"))
    assert not fixes(memory)


def test_the_same_error_about_another_name_is_no_recovery(memory):
    steps = write("repro.py", script("Book")), fails("Book"), write("repro.py", script("Song", "seed()")), fails("Song")
    memory.learn(run(*steps), run(*steps))
    assert "seed" not in memory.recall(error=no_table("Book")).text


@pytest.mark.parametrize("line", ["shutil.rmtree('data')", "connect(verify=False)"])
def test_drastic_code_waits_for_a_person(memory, line):
    memory.learn(rewrite("Book", line), rewrite("Song", line))
    assert not fixes(memory, "active")
    assert line in fixes(memory, "pending")[0]


def test_a_script_may_be_mended_with_an_edit(memory):
    def edited(model):
        mend = edit("repro.py", "    pass", f"    pass\ncreate_all({model})")
        created = call("Write", file_path="/srv/shop/repro.py", content=script(model))
        return run(created, fails(model), mend, sh("python repro.py", "0"))

    memory.learn(edited("Book"), edited("Song"))
    assert fixes(memory) == ["in your script, add code like `create_all(<name>)`"]


def test_a_line_that_had_to_come_later(memory):
    error = "ConfigError: models were loaded before the settings"
    early = traceback(error, "repro.py", "orm/apps.py").replace("go()", "import shop.models", 1)
    steps = (
        write("repro.py", "import orm\nimport shop.models\norm.setup()"),
        sh("python repro.py", early, 1),
        write("repro.py", "import orm\norm.setup()\nimport shop.models"),
        sh("python repro.py", "fine"),
    )
    memory.learn(run(*steps), run(*steps))
    assert fixes(memory) == ["in your script, put lines like `import shop.models` after `orm.setup()`"]


@pytest.mark.parametrize(
    ("then", "learned"),
    [
        (
            "pytest tests/test_all.py -k cart",
            ["run only the tests that concern the task: `pytest <test file> -k <names>`"],
        ),
        ("pytest tests/test_other.py -k cart", []),
    ],
)
def test_tests_that_take_too_long_are_narrowed(memory, then, learned):
    memory.learn(run(sh("pytest tests/test_all.py", "....", 124), sh(then, PASSED)))
    assert fixes(memory) == learned
