"""A command of the user's choice as the chat model."""

import json
import shlex
import sys
import time
from dataclasses import dataclass

import pytest

from hardwon import Memory, Settings
from hardwon.core.errors import ModelError, UsageError
from hardwon.providers.chat import ChatRequest, ask
from hardwon.providers.command_chat import CommandChat
from tests.runs import PASSED, claude_log
from tests.scripted_model import REPRODUCE, booking


@dataclass
class Count:
    number: int


def command(tmp_path, code):
    (tmp_path / "my agent.py").write_text(f"import json, os, subprocess, sys, time\nprompt = sys.stdin.read()\n{code}")
    return shlex.join([sys.executable, "-S", str(tmp_path / "my agent.py")])


def test_a_command_writes_lessons_and_its_own_calls_are_never_learned(tmp_path):
    seen = tmp_path / "seen.json"
    code = f"json.dump([prompt, dict(os.environ), os.listdir()], open({str(seen)!r}, 'w'))\n"
    code += f"print({json.dumps(REPRODUCE)!r})"
    settings = Settings(embedding_model="none", llm_command=command(tmp_path, code), lesson_kinds=["insight"])
    with Memory.open(project="shop", settings=settings) as memory:
        report = memory.learn(booking("success"))
        assert (report.written["insight"], report.spent.calls) == (1, 1)
        prompt, environment, files = json.loads(seen.read_text())
        assert (environment["HARDWON_DISABLE"], files) == ("1", [])

        (tmp_path / "own.jsonl").write_text(claude_log(prompt, ("a", "pytest", PASSED, 0)))
        again = memory.learn(tmp_path / "own.jsonl")
        assert (again.runs_new, again.spent.calls, again.skipped) == (0, 0, [])


def test_an_echo_of_the_prompt_is_no_answer(tmp_path):
    model = CommandChat(command(tmp_path, "print(prompt, '{\"number\": 3}')"))
    assert ask(model, 'Not {"number": 2}.', Count) == Count(3)


def test_a_failure_names_its_cause(tmp_path):
    with pytest.raises(ModelError, match="exited with 1: Please log in"):
        ask(CommandChat(command(tmp_path, "sys.exit('Please log in')")), "Count.", Count)
    with pytest.raises(ModelError, match="there is no program"):
        ask(CommandChat(str(tmp_path / "absent")), "Count.", Count)
    with pytest.raises(UsageError, match="HARDWON_LLM_COMMAND"):
        CommandChat("agent 'unclosed")


def test_a_command_that_hangs_is_ended_with_its_children(tmp_path):
    beat = tmp_path / "beat"
    code = f"subprocess.run(['sh', '-c', 'while :; do echo >> {beat}; sleep 0.02; done'])"
    with pytest.raises(ModelError, match="HARDWON_LLM_TIMEOUT"):
        ask(CommandChat(command(tmp_path, code), timeout=2), "Count.", Count)
    time.sleep(0.1)
    size = beat.stat().st_size
    time.sleep(0.2)
    assert beat.stat().st_size == size


@pytest.mark.parametrize("name", ["HARDWON_LLM_API_KEY", "HARDWON_TOKEN", "HARDWON_DATABASE_URL"])
def test_the_command_is_not_given_hardwon_s_credentials(tmp_path, monkeypatch, name):
    monkeypatch.setenv(name, "opens-everything")
    model = CommandChat(command(tmp_path, f"print(os.environ.get({name!r}))"))
    assert model.complete(ChatRequest("Who are you?", {}, "test", bool)).text.strip() == "None"


def test_a_command_that_would_bill_a_stray_key_is_warned_of_once(tmp_path, monkeypatch, caplog):
    (program := tmp_path / "claude").write_text("#!/bin/sh\necho '{\"number\": 3}'\n")
    program.chmod(0o755)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    model = CommandChat(f"{shlex.quote(str(program))} -p")
    assert ask(model, "Count.", Count) == ask(model, "Again.", Count)
    assert caplog.text.count("ANTHROPIC_API_KEY is set") == 1
