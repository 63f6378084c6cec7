"""The hook as a process: it is never in the agent's way, and it stays light."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from platformdirs import user_data_dir

from hardwon import Memory
from hardwon.agents.hook import error_log, event_handlers
from hardwon.core.folder_lookup import home_folder
from hardwon.signals.stuck_detection import WINDOW
from hardwon.store import FILE_NAME, step_hook_probe
from tests.agents.hook_client import Client
from tests.repository import Repository
from tests.runs import NO_PYTEST, PASSED, recovery

NOTE = "Amounts in the cart are whole cents."
SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def client(tmp_path):
    repository = Repository(tmp_path / "shop")
    repository.commit("Start", {"cart.py": "CENTS = 100\n", "NEWS.md": "None.\n"})
    with Memory.open(project=str(repository.root)) as memory:
        memory.learn(recovery())
        memory.remember(NOTE, artifacts=["cart.py"])
    return Client(repository.root)


def causes(home):
    return [fault.cause for fault in error_log.recent(home)]


@pytest.mark.parametrize(
    "data", [b"", b"\xff\xfe\0", b"[1]", b"{}", b"[" * 100_000, b'{"hook_event_name": "PostToolUse"}']
)
def test_bad_input_leaves_only_a_trace(client, home, data):
    assert client.raw(data) == b""
    assert causes(home) == ["input"]


@pytest.mark.parametrize("arguments", [("--agent",), ("--agent", "emacs"), ("--fast", "yes"), ("now",)])
def test_wrong_usage_exits_with_0(client, home, arguments):
    assert replace(client, real=True, arguments=arguments).read("cart.py") == ""
    assert causes(home) == ["usage"]


def test_the_payload_of_another_agent_is_let_be(client, home):
    cursor = {"hook_event_name": "postToolUse", "conversation_id": "c1", "workspace_roots": [str(client.root)]}
    assert client.raw(json.dumps(cursor).encode()) == b""
    assert causes(home) == []


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.text(st.characters(), max_size=9)
    | st.sampled_from(["Bash", "Read"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["command", "file_path", "stdout", "content", "edits"]), inner, max_size=2)
    ),
    max_leaves=4,
)
FIELDS = "tool_name tool_input tool_response tool_use_id error prompt source transcript_path agent_id cwd"


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    event=st.sampled_from(["SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure"]),
    fields=st.dictionaries(st.sampled_from(FIELDS.split()), VALUES),
)
def test_fields_of_any_type_meet_no_bug(client, home, event, fields):
    client.send(event, **fields)
    assert error_log.recent(home) == []


def test_a_missing_store_is_not_created(tmp_path, home):
    client = Client(tmp_path)
    for _ in range(3):
        assert client.shell("ls") == ""
    [fault] = error_log.recent(home)
    assert (fault.cause, fault.event, fault.times) == ("no-store", "PostToolUse", 3)
    assert "hardwon init" in fault.remedy
    assert client.ask("Round the total") == ""
    assert not (home / FILE_NAME).exists()


def test_a_damaged_store_leaves_a_trace_and_is_left_as_it_is(client, home):
    (home / FILE_NAME).write_bytes(b"no database" * 999)
    assert client.shell("ls") == client.fail("pytest", NO_PYTEST) == client.ask("Round the total") == ""
    assert causes(home) == ["store"] * 3
    assert (home / FILE_NAME).read_bytes() == b"no database" * 999


def test_what_a_locked_store_kept_back_is_given_later(client, home, monkeypatch):
    monkeypatch.setattr(event_handlers, "WAIT_SECONDS", 0.05)
    with closing(sqlite3.connect(home / FILE_NAME)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert client.read("cart.py") == ""
    assert causes(home) == ["store"]
    assert NOTE in client.read("cart.py")


def test_a_trace_holds_no_secret_and_does_not_last(client, home, monkeypatch):
    (home / "config.toml").write_text(f'budget = "{SECRET}"')
    assert client.read("cart.py") == ""
    [fault] = error_log.recent(home)
    assert fault.cause == "settings"
    assert "budget" in fault.message
    assert SECRET not in fault.message
    monkeypatch.setattr(time, "time", lambda: fault.time + 15 * 24 * 3600)
    assert error_log.recent(home) == []


def test_it_gives_up_at_its_deadline(home):
    code = "from hardwon.agents.hook import entry_point; entry_point._DEADLINE_SECONDS = 0.3; entry_point.main([])"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hook:
        assert hook.wait(30) == 0
        assert hook.stdout.read() == b""
    assert causes(home) == ["timeout"]


def test_the_home_may_be_given_as_an_option(client, home, monkeypatch):
    monkeypatch.delenv("HARDWON_HOME")
    assert NOTE in replace(client, arguments=(f"--home={home}", "--agent", "codex")).read("cart.py")


@pytest.mark.parametrize("chosen", ["", "/srv/data", "relative"])
def test_the_default_home_is_the_platforms(monkeypatch, chosen):
    monkeypatch.delenv("HARDWON_HOME")
    monkeypatch.setenv("XDG_DATA_HOME", chosen)
    assert home_folder() == user_data_dir("hardwon", appauthor=False)


def test_passing_steps_let_a_failure_recede(client, home):
    def failures():
        with closing(sqlite3.connect(home / FILE_NAME)) as store:
            return sum(failed for _, failed in json.loads(store.execute("SELECT moves FROM threads").fetchone()[0]))

    client.fail("pytest", NO_PYTEST)
    for _ in range(WINDOW - 1):
        client.shell("ls")
    assert failures() == 1
    client.shell("ls")
    assert failures() == 0
    assert step_hook_probe.MOVES_KEPT == WINDOW


def test_the_trace_of_a_bug_quotes_nothing(client, home, monkeypatch):
    monkeypatch.setattr(event_handlers, "answer", lambda *_: {}[NOTE])
    assert client.read("cart.py") == ""
    [fault] = error_log.recent(home)
    assert (fault.cause, fault.message.split()[0]) == ("bug", "KeyError")
    assert NOTE not in fault.message


# What the step hook may import. Each addition is paid for on every step of every agent:
# run benchmarks/step_hook.py before you make one.
STANDARD = "_blake2, contextlib, encodings.utf_8_sig, gc, importlib.machinery, json, os, sqlite3, typing"
ON_EVERY_STEP = """
    fnmatch tree_sitter tree_sitter_bash
    hardwon hardwon.cli hardwon.agents hardwon.core hardwon.signals hardwon.store
    hardwon.store.{location,step_hook_probe}
    hardwon.core.{cue,enum_base,errors,folder_lookup,hashing,input_limits,lazy_regex,text_encoding}
    hardwon.agents.hook hardwon.agents.hook.{entry_point,payload,step_fast_path}
    hardwon.clients hardwon.clients.{base,claude_code,codex}
    hardwon.signals.{command_classification,cue_matching,error_parsing,error_patterns,error_signature,file_access}
    hardwon.signals.{finished_step,index_anchors,pass_fail_counts,paths,shell_parsing,tombstone_hashes}
    hardwon.signals.{database_errors,step_result,text_cleaning,tool_classification,toolchains}
"""
NEVER_ON_A_STEP = """
    asyncio click hashlib httpx2 jinja2 logging msgspec numpy onnxruntime openai platformdirs re2 rich sqlglot
    subprocess tempfile typer zstandard
    hardwon.{learn,memory,providers,traces} hardwon.policy.{audited_writes,write_gate}
    hardwon.signals.{redaction,statements}
    hardwon.core.{checkpoint,evidence,search}
"""
# A request is told from a client's notice, and is redacted before it is logged.
FOR_A_REQUEST = "re2 hardwon.signals.redaction hardwon.traces"


def names(listing):
    stems = (word.rstrip("}").partition("{") for word in listing.split())
    return {stem + end for stem, _, ends in stems for end in ends.split(",")}


def imported(code, payload=None):
    # Without `site`, which in an editable install imports much by itself.
    variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-S", "-X", "importtime", "-c", code, "hook"]
    done = subprocess.run(command, input=json.dumps(payload), env=variables, capture_output=True, text=True, check=True)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def step_imports(client, event, **fields):
    output, modules = imported("from hardwon.cli import main; main()", client.payload(event, **fields))
    return output, modules - imported(f"import {STANDARD}")[1]


def test_a_step_with_nothing_to_look_up_imports_only_what_is_listed(client):
    client.read("cart.py")
    step = {"tool_input": {"command": "cat cart.py NEWS.md && pytest"}, "tool_response": {"stdout": PASSED}}
    output, modules = step_imports(client, "PostToolUse", tool_name="Bash", **step)
    assert output == ""
    assert "hardwon.store.step_hook_probe" in modules
    assert {name if name.startswith("hardwon") else name.partition(".")[0] for name in modules} <= names(ON_EVERY_STEP)


def test_a_step_that_answers_imports_nothing_heavy(client):
    step = {"tool_input": {"command": "cat cart.py; pytest"}, "error": f"Exit code 127\n{NO_PYTEST}"}
    output, modules = step_imports(client, "PostToolUseFailure", tool_name="Bash", **step)
    assert "bin/test" in output
    assert NOTE in output
    assert modules & names(NEVER_ON_A_STEP) == set()


def test_small_talk_in_a_conversation_opens_no_store(client):
    client.ask("Round the total")
    output, modules = step_imports(client, "UserPromptSubmit", prompt="Yes, go on.")
    assert output == ""
    assert "hardwon.store.step_hook_probe" in modules
    assert modules & names(f"dataclasses hardwon.store.sqlite {NEVER_ON_A_STEP}") <= {"hardwon.traces"}


def test_a_short_follow_up_imports_no_model_and_nothing_heavy(client):
    client.ask("Round the total")
    output, modules = step_imports(client, "UserPromptSubmit", prompt="commit it")
    assert output == ""
    assert "hardwon.recall" in modules
    assert modules & names(NEVER_ON_A_STEP) <= names(FOR_A_REQUEST)


def test_small_talk_still_notes_where_a_conversation_is(client, home):
    def projects():
        with closing(sqlite3.connect(home / FILE_NAME)) as store:
            return [project for (project,) in store.execute("SELECT project FROM threads ORDER BY updated")]

    client.ask("hello")
    [first] = projects()
    subprocess.run(
        ["git", "-C", client.root, "config", "remote.origin.url", "https://example.org/acme/till"], check=True
    )
    client.ask("go on")
    assert projects() == [first, "example.org/acme/till"]


def test_importing_the_hook_compiles_next_to_no_pattern():
    code = """
import dataclasses, json, pathlib, re
compiled, compile_ = [], re.compile
re.compile = lambda pattern, flags=0: compiled.append(pattern) or compile_(pattern, flags)
from hardwon.agents.hook import event_handlers, small_talk, step_fast_path
print(sum(map(len, compiled)))
"""
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 100  # Characters, of tens of thousands.
