from hardwon.core.run import Run, Step
from hardwon.learn.checkpoint import checkpoint_of
from tests.runs import NO_PYTEST, PASSED, call, edit, run, sh, write


def test_a_checkpoint_has_what_was_done_and_what_is_left():
    todos = [{"content": "Round the total", "status": "completed"}, {"content": "Round the tax", "status": "pending"}]
    first = run(sh("ls"), task="Explain the cart", said=["Explain the cart. Never change the schema."])
    second = run(
        call("TodoWrite", todos=todos),
        sh("ruff check", "All checks passed!"),
        write("/tmp/probe.py", "print(1)"),
        edit("src/cart.py", "a", "b"),
        sh("bin/test", PASSED),
        sh("pytest", NO_PYTEST, 127),
        task="Round the amounts",
        answer="The total is done. Should the tax round up?",
    )
    checkpoint, files = checkpoint_of([first, second], "one")
    assert files == ["src/cart.py"]
    assert checkpoint.task == "Round the amounts"
    assert checkpoint.plan == ("Round the tax",)
    assert checkpoint.finished == ("An earlier request: Explain the cart", "Round the total", "Changed `src/cart.py`")
    assert checkpoint.results == (
        "Before the last edit, `ruff check`: passed",
        "`bin/test`: 3 passed, 0 failed",
        "`pytest`: failed with `pytest: command not found`",
    )
    assert checkpoint.questions == ("Should the tax round up?",)
    assert checkpoint.constraints == ("Never change the schema.",)


def test_plans_are_read_in_each_agents_form():
    codex = call(
        "update_plan", plan=[{"step": "Read", "status": "completed"}, {"step": "Fix", "status": "in_progress"}]
    )
    claude = (
        call("TaskCreate", "Task #7 created successfully", subject="Read"),
        call("TaskCreate", "Task #8 created successfully", subject="Fix"),
        call("TaskUpdate", taskId="7", status="completed"),
    )
    for steps in ((codex,), claude):
        checkpoint, _ = checkpoint_of([run(*steps)], "one")
        assert (checkpoint.finished, checkpoint.plan) == (("Read",), ("Fix",))


def test_a_question_or_a_bare_rejection_is_no_constraint():
    reasons = ("what does lint say now?", "Try again.", "No, use pnpm", "Don't touch the lockfile.")
    steps = [Step(action="npm ci", refused=True, objection=reason) for reason in reasons]
    run = Run(task="Add lodash", said=["Add lodash. Must we pin it? It must load lazily."], steps=steps)
    checkpoint, _ = checkpoint_of([run], "task")
    assert checkpoint.constraints == ("It must load lazily.", "No, use pnpm", "Don't touch the lockfile.")
