"""What `init` and `learn` show of a history."""

import os
import pty

from hardwon import Memory
from hardwon.flows.learning.split_projects import find_split_projects
from tests.agents.clients.machine import Machine
from tests.runs import NO_PYTEST, PASSED, claude_log, edit, run

INIT = ("init", "--agent", "claude-code")
RULE = "From now on, always write the changelog in German."


def history(machine, conversations):
    (folder := machine.home / ".claude" / "projects" / "shop").mkdir(parents=True)
    for n in range(conversations):
        turns = (
            f"Round total {n}",
            (f"a{n}", "pytest", NO_PYTEST, 127),
            (f"b{n}", "bin/test", PASSED, 0),
            f"{n}. {RULE}",
        )
        (folder / f"{n}.jsonl").write_text(claude_log(*turns, session=f"session-{n}", cwd=str(machine.root)))


def set_up(tmp_path, conversations):
    machine = Machine(tmp_path)
    machine.repository.commit("Begin", {"src/cart.py": ""})
    history(machine, conversations)
    ours = {name: value for name, value in os.environ.items() if name.startswith("HARDWON_")}
    return machine, {"cwd": machine.root, "env": machine.environment | ours}


def test_init_shows_errors_and_instructions_and_drops_what_the_user_says(tmp_path, hardwon):
    machine, there = set_up(tmp_path, 3)
    ours, theirs = pty.openpty()
    os.write(ours, b"y\nwhat\nk\nd\n" + b"n\n" * 3)
    shown = hardwon(*INIT, stdin=theirs, timeout=120, **there).stdout
    os.close(ours), os.close(theirs)
    errors, instructions = shown.split("What you kept telling them")
    assert "3 conversations" in errors
    assert "bin/test" in errors
    assert "changelog in German" in instructions
    with Memory.open(project=str(machine.root)) as memory:
        assert memory.recall(error=NO_PYTEST)
        assert "German" not in memory.recall("Write the changelog").text


def test_without_a_terminal_it_says_how_to_drop_one(tmp_path, hardwon):
    _, there = set_up(tmp_path, 2)
    assert "`hardwon deprecate ID`" in hardwon(*INIT, "--yes", **there).stdout


def test_it_says_what_to_do_when_it_finds_no_logs(tmp_path, hardwon):
    machine, there = set_up(tmp_path, 0)
    shown = hardwon(*INIT, "--yes", **there).stdout
    assert f"No conversation of this project was found in {machine.home / '.claude'}" in shown
    assert "hardwon learn PATH --project ." in shown


def test_learn_says_how_to_join_the_projects_of_one_repository(tmp_path, hardwon):
    for n, cwd in enumerate(["/Users/ann/code/shop", "/home/bob/shop", "/home/bob/blog"]):
        log = claude_log("Round the total", (f"a{n}", "bin/test", PASSED, 0), session=f"session-{n}", cwd=cwd)
        (tmp_path / f"{n}.jsonl").write_text(log)
    warning = hardwon("learn", *sorted(tmp_path.glob("*.jsonl")), cwd=tmp_path).stderr
    assert "hardwon project merge /home/bob/shop /Users/ann/code/shop" in warning
    assert "blog" not in warning
    assert "merge" not in hardwon("learn", tmp_path / "0.jsonl", "--project", "shop", cwd=tmp_path).stderr


def test_worktrees_of_any_name_are_known_by_their_files(tmp_path):
    trees = {"/gone/a1": "cart tax", "/gone/b2": "cart tax vat", "/gone/c3": "post cart"}
    with Memory.open() as memory:
        for folder, names in trees.items():
            with Memory.open(project=folder) as own:
                own.learn(run(*(edit(f"src/{name}.py", "a", "b") for name in names.split())))
        records = memory.records.list(all_projects=True)
    assert find_split_projects(records, "elsewhere", tmp_path) == {"/gone/b2": ["/gone/a1"]}
