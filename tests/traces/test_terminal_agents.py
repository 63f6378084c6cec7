"""Gemini CLI, OpenCode and Aider."""

import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest

from hardwon.traces import find_logs
from tests.traces.logs import read, write

HEADER = {"sessionId": "s", "projectHash": sha256(b"/srv/shop").hexdigest()}
ASKED = {"id": "u", "type": "user", "content": [{"text": "Fix the cart"}]}


def gemini(key, output, status="success"):
    result = [{"functionResponse": {"response": {"output": output}}}]
    call = {"id": key, "name": "run_shell_command", "args": {"command": "make"}, "status": status}
    return {"id": key, "type": "gemini", "toolCalls": [call | {"result": result}]}


def test_geminis_last_word_on_a_message_wins(runs_of):
    failed = gemini("a", "Output: Error: no\nExit Code: 2\nProcess Group PGID: 1")
    (run,) = runs_of(HEADER, ASKED, gemini("a", "", "executing"), failed, gemini("b", "Output: fine"))
    assert [(step.observation, step.exit_code) for step in run.steps] == [("Error: no", 2), ("fine", 0)]


def test_a_hooks_text_does_not_hide_geminis_exit_code(runs_of):
    output = "Output: no\nExit Code: 2\n\n<hook_context>Use make.</hook_context>"
    (step,) = runs_of(HEADER, ASKED, gemini("a", output))[0].steps
    assert (step.observation, step.exit_code) == ("no", 2)


def test_what_gemini_rewound_is_gone(runs_of):
    (run,) = runs_of(HEADER, ASKED, gemini("a", "kept"), gemini("b", ""), gemini("c", ""), {"$rewindTo": "b"})
    assert [step.observation for step in run.steps] == ["kept"]


def test_geminis_folder_is_confirmed_by_its_hash(runs_of):
    (run,) = runs_of(HEADER, ASKED, gemini("a", "/usr/bin/cc failed on /srv/shop/src/cart.c"))
    assert run.project == "/srv/shop"


STATE = {"status": "completed", "input": {"command": "make"}, "output": "no", "metadata": {"exit": 2}}
MESSAGES = {
    "msg_1": (
        "user",
        [{"type": "text", "text": "Context", "synthetic": True}, {"type": "text", "text": "Fix it"}],
    ),
    "msg_2": ("assistant", [{"type": "tool", "tool": "bash", "callID": "a", "state": STATE}]),
}
INFO = {"id": "ses_1", "directory": "/srv/shop"}


@pytest.fixture
def exported(tmp_path_factory):
    messages = [{"info": {"id": key, "role": role}, "parts": parts} for key, (role, parts) in MESSAGES.items()]
    (run,) = read(write(tmp_path_factory.mktemp("export") / "a.json", {"info": INFO, "messages": messages}))
    assert (run.task, run.steps[0].exit_code) == ("Fix it", 2)
    return run


def test_opencodes_database_reads_like_its_export_and_is_left_alone(tmp_path, exported):
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as database, database:
        database.executescript(
            """PRAGMA journal_mode = WAL;
            CREATE TABLE session (id, directory, parent_id);
            CREATE TABLE message (id, session_id, time_created, data);
            CREATE TABLE part (id, message_id, data);
            INSERT INTO session VALUES ('ses_1', '/srv/shop', NULL);"""
        )
        for key, (role, parts) in MESSAGES.items():
            database.execute("INSERT INTO message VALUES (?, 'ses_1', 0, ?)", [key, json.dumps({"role": role})])
            rows = [(f"{key}{number}", key, json.dumps(part)) for number, part in enumerate(parts)]
            database.executemany("INSERT INTO part VALUES (?, ?, ?)", rows)
        database.commit()
        assert read(tmp_path) == [exported]
    assert read(tmp_path) == [exported]
    assert [path.name for path in tmp_path.iterdir()] == ["opencode.db"]


def test_opencodes_file_tree_reads_like_its_export(tmp_path, exported):
    session = write(tmp_path / "storage/session/project/ses_1.json", INFO)
    for key, (role, parts) in MESSAGES.items():
        write(tmp_path / f"storage/message/ses_1/{key}.json", {"id": key, "role": role})
        for number, part in enumerate(parts):
            write(tmp_path / f"storage/part/{key}/prt_{number}.json", part)
    assert read(tmp_path) == read(session) == [exported]
    (log,) = find_logs([tmp_path])
    before = log.stamp()
    write(tmp_path / "storage/part/msg_2/prt_9.json", {"type": "step-finish"})
    assert log.stamp() != before


# An underscore stands for the two spaces with which Aider ends its own and the user's lines.
AIDER = """
# aider chat started at 2026-01-01 10:00:00

> Model: some-model with diff edit format_

#### /add cart.py_

# aider chat started at 2026-01-01 11:00:00

#### Fix the cart_
#### and test it_

#### A heading of the model's
> Running tests is wise.

cart.py
```python
<<<<<<< SEARCH
total = 0
=======
total = 1
>>>>>>> REPLACE
```

> Tokens: 2.5k sent, 26 received._
> Applied edit to cart.py_
> Running make test_
> 1 failed_
> Add command output to the chat? (Y)es/(N)o [Yes]: y_

#### /ask why did it fail?_

Because.
""".replace("_\n", "  \n")


def test_aiders_lines_are_told_from_the_models_markdown(tmp_path):
    (tmp_path / ".aider.chat.history.md").write_text(AIDER)
    fix, question = read(tmp_path)
    assert (fix.task, question.task) == ("Fix the cart\nand test it", "why did it fail?")
    assert (fix.project, fix.tokens) == (tmp_path.resolve().as_posix(), 2526)
    edit, command = fix.steps
    assert edit.arguments == {"path": "cart.py", "old_str": "total = 0\n", "new_str": "total = 1\n"}
    assert (command.action, command.observation) == ("make test", "1 failed")
