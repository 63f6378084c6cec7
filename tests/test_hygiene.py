"""What hardwon prints cannot steer a terminal, what it writes is private, and it can be imported on any system."""

import ast
import json
import os
import re
import stat
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hardwon as package
from hardwon import Memory
from hardwon.cli import main
from hardwon.core.errors import RefusedError
from hardwon.flows.learning.log_queue import Queue
from hardwon.signals.text_cleaning import printable
from tests.agents.hook_client import Client
from tests.runs import NO_PYTEST, recovery
from tests.traces.logs import Claude, write

# Clears the screen, writes to the clipboard, turns red by a C1 control, reverses the line, and backs up.
HOSTILE = "\x1b[2J\x1b]52;c;QQ==\x07\x9b31m\u202e[bold red]\x08"
CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
UNIX_ONLY = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}


@pytest.fixture
def printed(monkeypatch, capsys):
    """Runs a command in this process, and gives all that it printed."""
    monkeypatch.setattr("logging.Logger.addHandler", lambda logger, handler: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hardwon", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        assert ended.value.code in (0, 1)
        return "".join(capsys.readouterr())

    return run


@given(st.text(st.sampled_from("\x1b[]()\\\x07\x9b\x9d\u202e\r\n;1mB é")))
def test_no_text_keeps_a_control(text):
    assert not CONTROL.search(printable(text))


def test_no_command_replays_an_escape(tmp_path, monkeypatch, printed):
    folder = tmp_path / f"shop{HOSTILE}"
    log = Claude(f"one{HOSTILE}").asks(f"Fix the cart {HOSTILE}")
    log.runs(f"pytest '{HOSTILE}'", f"Exit code 127\n{NO_PYTEST} {HOSTILE}", is_error=True).runs("bin/test", "3 passed")
    write(folder / "log.jsonl", *(record | {"cwd": str(folder)} for record in log.records))
    (folder / "damaged.jsonl").write_text("{" + HOSTILE)
    monkeypatch.chdir(folder)
    outputs = [printed("learn", folder), printed("remember", f"Use pnpm here {HOSTILE}")]
    assert Client(folder, session=f"two{HOSTILE}").ask("Which pnpm runs the tests?")
    shows = [("show", record["id"]) for record in json.loads(printed("list", "--json"))["records"]]
    commands = [("inspect", folder), ("list",), ("recall", "pnpm"), ("projects",), ("audit",), ("why",), ("stats",)]
    for command in (*commands, *shows, ("show", HOSTILE), ("import", folder / "damaged.jsonl")):
        outputs += [printed(*command), printed(*command, "--json")]
    assert all(outputs)
    assert not [output for output in outputs if CONTROL.search(output)]
    assert "[bold red]" in outputs[0]


def test_json_spells_out_what_it_does_not_replay(tmp_path, printed):
    log = Claude().asks("Fix the cart").save(tmp_path / f"{HOSTILE}.jsonl")
    assert json.loads(printed("inspect", log, "--json"))["runs"][0]["path"] == str(log)


def test_a_folder_whose_name_is_no_text_is_a_project_too(tmp_path, monkeypatch):
    (folder := tmp_path / os.fsdecode(b"caf\xe9")).mkdir()
    monkeypatch.chdir(folder)
    with Memory.open() as memory:
        memory.remember("CI runs on PostgreSQL, not H2.")
        assert "PostgreSQL" in memory.recall("Does CI use H2?").text


def test_all_that_is_written_is_its_owners_alone(tmp_path, home, monkeypatch, request, printed):
    monkeypatch.setattr(Queue, "start_worker", lambda queue: None)
    earlier = os.umask(0)
    request.addfinalizer(lambda: os.umask(earlier))
    (export := tmp_path / "memory.jsonl").touch(0o644)
    with Memory.open(project=str(tmp_path)) as memory:
        memory.learn(recovery())
        memory.export(export)
        printed("backup", tmp_path / "backup.db")
        Client(tmp_path).send("Stop", transcript_path=str(export))
        Client(tmp_path).raw(b"no JSON")
        written = [export, tmp_path / "backup.db", home, *home.rglob("*")]
        assert {"queue", "hook-faults"} <= {path.parent.name for path in written}
        assert [path for path in written if path.stat().st_mode & 0o077 and path.stat().st_size] == []


def test_an_export_never_takes_the_place_of_a_pipe_or_a_device(tmp_path, memory):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(RefusedError, match="no regular file"):
        memory.export(pipe)
    assert stat.S_ISFIFO(pipe.stat().st_mode)


def test_no_module_needs_one_that_windows_lacks():
    for path in Path(package.__file__).parent.rglob("*.py"):
        for node in ast.parse(path.read_bytes()).body:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            assert not UNIX_ONLY & {*names, getattr(node, "module", None)}, path
