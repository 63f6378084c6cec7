"""`init`'s offer to reflect with the user's agent. A script stands in for the agent; other tests run the real ones."""

import json
import sys

import pytest

from hardwon import Memory, Settings
from hardwon.cli import model_consent
from tests.agents.setup.test_init import claude_session, snapshot
from tests.repository import Repository

INIT = ("init", "--yes", "--agent", "claude-code")
ON = (*INIT, "--model", "claude-code")
AGENT = """\
import json, os, sys
with open(os.path.expanduser("~/prompts"), "a") as file:
    print(json.dumps(sys.stdin.read()), file=file)
print(json.dumps({"type": "result", "result": '{"notes": []}', "usage": {"input_tokens": 900, "output_tokens": 100}}))
"""


@pytest.fixture
def prompts(machine):
    """Gives the prompts that the agent has got. The project has one past conversation."""
    (program := machine.tools / "claude").write_text(f"#!{sys.executable} -S\n{AGENT}")
    program.chmod(0o755)
    claude_session(machine.home / ".claude", "totals", machine.root)
    (file := machine.home / "prompts").touch()
    return lambda: [json.loads(line) for line in file.read_text().splitlines()]


def checks(command, status=0):
    return {check["name"]: check for check in json.loads(command("doctor", "--json", status=status).stdout)["checks"]}


def test_yes_alone_shows_the_offer_and_turns_nothing_on(command, prompts, machine, home):
    text = command(*INIT).text
    assert all(part in text for part in ("what you typed", "Anthropic", "the past 1 conversation", "200,000 a day"))
    assert "Reflection is off" in text and not (home / "config.toml").exists()
    command("learn", str(machine.home / ".claude"))
    assert not prompts()


@pytest.mark.parametrize("answer", [True, False])
def test_only_a_yes_to_its_own_question_turns_it_on(command, prompts, machine, monkeypatch, answer):
    monkeypatch.setattr("hardwon.cli.setup.confirm", lambda question: True)
    monkeypatch.setattr(model_consent, "confirm", lambda question: answer)
    command("init", "--agent", "claude-code")
    command("learn", str(machine.home / ".claude"))
    assert len(prompts()) == answer


def test_the_past_waits_and_its_cost_is_shown(command, prompts):
    assert "Reflection is on" in command(*ON).text and not prompts()
    command("learn")
    assert ["Fix totals" in prompt for prompt in prompts()] == [True]
    assert "1,000 of 200,000 tokens" in command("spending").text
    assert "1,000 of 200,000 tokens" in checks(command)["spending"]["detail"]
    assert "Claude Code reflects" in command(*INIT).text


def test_the_daily_cap_pauses_the_work_and_loses_none(command, prompts, monkeypatch):
    command(*ON)
    monkeypatch.setenv("HARDWON_DAILY_TOKENS", "100")
    command("learn", status=1)
    assert not prompts() and "today's budget" in checks(command)["spending"]["detail"]
    monkeypatch.delenv("HARDWON_DAILY_TOKENS")
    command("learn")
    assert len(prompts()) == 1 and checks(command)["spending"]["status"] == "ok"


def test_a_worker_stops_once_consent_is_withdrawn(command, prompts, machine, home, later):
    claude_session(machine.home / ".claude", "taxes", machine.root)
    command(*ON)
    with (machine.tools / "claude").open("a") as program:
        program.write(f"os.remove({str(home / 'config.toml')!r})")
    later(days=1)
    command("worker", "--once")
    assert len(prompts()) == 1


def test_another_project_is_not_sent(command, prompts, machine, tmp_path):
    other = Repository(tmp_path / "blog")
    other.git("remote", "set-url", "origin", "https://example.org/other/blog.git")
    claude_session(tmp_path / "logs", "drafts", other.root)
    command(*ON)
    command("learn", str(tmp_path / "logs"))
    command("learn", "--distill")
    assert ["Fix totals" in prompt for prompt in prompts()] == [True]


@pytest.mark.parametrize("undo", [(*INIT, "--model", "none"), ("uninstall", "--yes")])
@pytest.mark.parametrize("theirs", [None, "# Mine\r\nbudget = 500", '[projects."{}"]\nbudget = 500 # Mine\n'])
def test_turning_it_off_leaves_no_trace(command, prompts, home, monkeypatch, undo, theirs):
    with Memory.open() as memory:
        if theirs is not None:
            (home / "config.toml").write_bytes(theirs.format(memory.project).encode())
    before = {path: content for path, content in snapshot(home).items() if path.suffix in (".toml", ".txt")}
    command(*ON)
    assert Settings.load(home).for_project(memory.project).chat_agent == "claude-code"
    monkeypatch.setenv("HARDWON_DAILY_TOKENS", "100")
    command("learn", status=1)
    command(*undo)
    assert {path: content for path, content in snapshot(home).items() if path.suffix in (".toml", ".txt")} == before
    with Memory.open() as memory:
        assert not memory.lessons.waiting() and not memory.settings.has_chat_model


def test_settings_that_the_user_wrote_around_it_keep_their_meaning(command, home):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text("projects = { blog = { budget = 300 } }\n")
    command(*ON)
    assert [own.get("llm_agent") for own in Settings.load(home).projects.values()] == [None, "claude-code"]
    (home / "config.toml").unlink()
    command(*ON)
    with (home / "config.toml").open("a") as file:
        file.write("budget = 500\n")
    command("uninstall", "--yes")
    assert list(Settings.load(home).projects.values()) == [{"budget": 500}]


def test_a_chat_model_that_is_set_is_not_replaced(command, prompts, home, monkeypatch):
    monkeypatch.setenv("HARDWON_LLM_COMMAND", "claude -p")
    assert "was not applied" in command(*ON).text
    assert not (home / "config.toml").exists()


def test_an_agent_that_is_missing_is_told_by_init_and_doctor(command):
    assert "`codex` is not on the PATH" in command(*INIT, "--model", "codex").text
    assert "`codex` is not found" in checks(command, status=1)["chat model"]["detail"]
