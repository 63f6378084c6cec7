import pytest

from hardwon import Run, Step
from hardwon.core.artifact import Use
from tests.runs import PASSED, call, edit, recovery, run, sh, write


def artifacts(memory):
    return {record.topic: set(record.metadata) & set(Use) for record in memory.records.list(kinds="artifact")}


@pytest.mark.parametrize(
    "step",
    [
        sh("cat src/cart.py"),
        sh("cd src && sed -n '1,40p' cart.py"),
        sh("nl -ba /srv/shop/src/cart.py | sed -n 1,9p"),
        sh("grep -n -A 3 total ./src/cart.py"),
        sh("head -n 5 cart.py", cwd="/srv/shop/src"),
        call("Read", file_path="/srv/shop/src/cart.py"),
        call("str_replace_editor", command="view", path="/srv/shop/src/cart.py"),
    ],
)
def test_a_read_is_seen(memory, step):
    memory.learn(run(step))
    assert artifacts(memory) == {"src/cart.py": {"read"}}


@pytest.mark.parametrize(
    "steps",
    [
        [edit("src/cart.py", "a", "b")],
        [sh("sed -i 's/a/b/' src/cart.py")],
        [write("src/cart.py", "b")],
        [sh("git apply <<'EOF'\n--- a/src/cart.py\n+++ b/src/cart.py\n@@\n-a\n+b\nEOF")],
        [call("apply_patch", input="*** Begin Patch\n*** Update File: src/cart.py\n@@\n-a\n+b\n*** End Patch")],
        [sh("cat src/cart.py"), write("mend.py", "open('src/cart.py', 'w').write('b')"), sh("python mend.py")],
    ],
)
def test_a_change_is_seen(memory, steps):
    memory.learn(run(*steps))
    assert artifacts(memory) == {"src/cart.py": {"changed"}}


def test_scratch_files_and_failed_steps_are_left_out(memory):
    memory.learn(
        run(
            sh("cat src/cart.py"),
            write("try_it.py", "print(1)"),
            sh("python try_it.py"),
            write("/tmp/notes.txt", "x"),
            sh("mkdir repro && touch repro/conf.py"),
            write("tests/test_probe.py", "x"),
            sh("rm tests/test_probe.py"),
            sh("cat src/gone.py", "cat: src/gone.py: No such file or directory", 1),
            call("Edit", "String not found", error=True, file_path="/srv/shop/src/tax.py"),
            write("src/log.py", "A new module."),
        )
    )
    assert set(artifacts(memory)) == {"src/cart.py", "src/log.py"}


def test_windows_paths_give_the_same_ids(memory):
    memory.learn(run(call("Read", file_path="C:\\work\\shop\\src\\cart.py"), cwd="C:\\work\\shop"))
    assert set(artifacts(memory)) == {"src/cart.py"}


def test_files_are_named_from_the_top_of_the_checkout(memory, tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "src").mkdir()
    memory.learn(run(sh("cat cart.py"), cwd=str(tmp_path / "src")))
    assert set(artifacts(memory)) == {"src/cart.py"}


def test_a_caller_may_say_what_served_the_task(memory):
    used = {"orders": "orders(id, region_id, total)"}
    steps = [Step(action="psql -f revenue.sql", observation="(12 rows)", exit_code=0)]
    memory.learn(Run(task="Monthly revenue by region", steps=steps, outcome="success", used=used))
    assert "orders(id, region_id, total)" in memory.recall("Quarterly revenue by region").text


def test_a_trajectory_is_recalled_only_on_request_and_without_reasoning(memory):
    task = "Round the cart total to whole cents"
    memory.learn(run(sh("bin/test", PASSED, reasoning="Hmm, let me think"), task=task), recovery())
    assert "trajectory" not in [item.kind for item in memory.recall(task).items]
    [item] = memory.recall(task, kinds="trajectory").items
    assert "bin/test → 3 passed" in item.content
    assert "Hmm" not in item.content
