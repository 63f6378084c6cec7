"""`init` and `uninstall`, as a developer uses them."""

import json
import shutil
import tomllib

import pytest

from hardwon import Memory
from tests.repository import Repository
from tests.runs import NO_PYTEST, PASSED
from tests.traces.logs import Claude, user, write

INIT = ("init", "--yes", "--agent", "claude-code", "--agent", "codex")
CLAUDE_HOOKS, CLAUDE_STATE = "shop/.claude/settings.local.json", "home/.claude.json"
CODEX_HOOKS, CODEX_CONFIG, EXCLUDE = "shop/.codex/hooks.json", "shop/.codex/config.toml", "shop/.git/info/exclude"
THEIRS = '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}, "n": 1.50, "é": "\\u00e9"}'


def snapshot(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def lay(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).mkdir() if text is None else (folder / name).write_bytes(text.encode())


def claude_session(folder, name, cwd):
    where = {"cwd": str(cwd)}
    session = (
        Claude(name).asks(f"Fix {name}", **where).runs("pytest tests", f"Exit code 127\n{NO_PYTEST}", True, **where)
    )
    session.runs("bin/test tests", PASSED, **where).save(folder / "projects" / "any" / f"{name}.jsonl")


def codex_session(folder, name, cwd, **header):
    opening = {"type": "session_meta", "payload": {"id": name, "cwd": str(cwd), **header}}
    request = {"type": "response_item", "payload": user(f"Fix {name}")}
    write(folder / f"sessions/2026/01/05/rollout-{name}.jsonl", opening, request)


def test_it_learns_this_projects_logs_and_shows_the_repeated_mistakes(machine, command, tmp_path):
    root, claude, codex = machine.root, machine.home / ".claude", machine.home / ".codex"
    for name in ("live", "deleted"):
        machine.repository.git("worktree", "add", tmp_path / name)
    shutil.rmtree(tmp_path / "deleted")
    Repository(root / "vendored").git("remote", "set-url", "origin", "https://example.org/other/lib.git")
    ours = [
        root,
        root / "src",
        root / "gone",
        tmp_path / "live/src",
        tmp_path / "deleted",
        root / ".claude/worktrees/a",
    ]
    others = [tmp_path, tmp_path / "shop-two", tmp_path / "elsewhere/shop", root / "vendored", root / "vendored/gone"]
    for number, cwd in enumerate(ours):
        claude_session(claude, f"ours-{number}", cwd)
    for number, cwd in enumerate(others):
        claude_session(claude, f"theirs-{number}", cwd)
        codex_session(codex, f"theirs-{number}", cwd)
    codex_session(codex, "ours-here", root / "src")
    codex_session(codex, "ours-clone", "/gone", git={"repository_url": "git@example.org:acme/shop.git"})
    lay(claude, {"projects/any/junk.jsonl": "\0\1"})

    text = command("init", "--yes").text
    assert "6 of Claude Code, 2 of Codex" in text
    assert all(words in text for words in ("kept making", "pytest: command not found", "bin/test", "/hooks"))
    with Memory.open() as memory:
        assert memory.runs.projects() == {"example.org/acme/shop": 8}


def test_the_agents_own_variables_move_their_folders(machine, command, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "c"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "x"))
    claude_session(tmp_path / "c", "one", machine.root)
    codex_session(tmp_path / "x", "two", machine.root)
    assert "1 of Claude Code, 1 of Codex" in command("init", "--yes").text
    assert (
        "hardwon" in json.loads((tmp_path / "c/.claude.json").read_text())["projects"][str(machine.root)]["mcpServers"]
    )
    assert list(machine.home.iterdir()) == []


def test_without_a_terminal_or_yes_it_only_tells_its_plan(machine, command, tmp_path, home):
    claude_session(machine.home / ".claude", "one", machine.root)
    before = snapshot(tmp_path)
    text = command("init", status=1).text
    assert all(words in text for words in (CLAUDE_HOOKS, CLAUDE_STATE, EXCLUDE, "--yes"))
    assert ".codex" not in text
    assert snapshot(tmp_path) == before
    assert not home.exists()


def test_it_needs_an_agent_and_a_project(machine, command, monkeypatch):
    assert "--agent" in command("init", "--yes", status=1).text
    monkeypatch.chdir(machine.home)
    assert "no project" in command(*INIT, status=1).text


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"shop/.claude": None, EXCLUDE: "*.tmp"},
        dict.fromkeys((CLAUDE_HOOKS, CLAUDE_STATE, CODEX_HOOKS, CODEX_CONFIG, EXCLUDE), ""),
        {CLAUDE_HOOKS: "{}", CODEX_HOOKS: '{ "hooks": { "Stop": [ ] } }\n', CLAUDE_STATE: '{\n\t"projects": {\n\t}\n}'},
        {CLAUDE_HOOKS: THEIRS, CODEX_HOOKS: THEIRS, CODEX_CONFIG: '# Mine\nmodel = "x"  # why\n[mcp_servers]\n# Last'},
        {CLAUDE_HOOKS: "\ufeff" + THEIRS.replace(", ", ",\r\n    "), CODEX_CONFIG: "[mcp_servers.db]\r\nurl = 'u'\r\n"},
        {CODEX_CONFIG: 'mcp_servers = {db = {url = "u"}}\n'},
        {CODEX_CONFIG: 'mcp_servers.db.url = "u"\n'},
    ],
)
def test_init_is_idempotent_and_uninstall_gives_back_the_same_bytes(machine, command, tmp_path, files):
    lay(tmp_path, files)
    before = snapshot(tmp_path)
    command(*INIT)
    installed = snapshot(tmp_path)
    for name in (CLAUDE_HOOKS, CODEX_HOOKS):
        hooks = json.loads(installed[tmp_path / name])["hooks"]
        assert all(" hook --agent " in groups[-1]["hooks"][0]["command"] for groups in hooks.values())
        assert {"SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd"} <= hooks.keys()
    assert tomllib.loads(installed[tmp_path / CODEX_CONFIG].decode())["mcp_servers"]["hardwon"]["args"][-1] == "mcp"
    assert "No settings need to change" in command(*INIT).text
    assert snapshot(tmp_path) == installed
    command("uninstall")
    assert snapshot(tmp_path) == before


def test_git_sees_nothing_new_and_a_committed_file_gets_a_warning(machine, command):
    machine.repository.commit("Share", {".codex/config.toml": 'model = "x"\n'})
    assert "Do not commit" in command(*INIT).text
    assert machine.repository.git("status", "--porcelain") == " M .codex/config.toml\n"


def test_uninstall_keeps_what_was_added_since_and_what_was_made_by_hand(machine, command, tmp_path):
    by_hand = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "hardwon hook"}]}]}}
    state = json.dumps({"projects": {str(machine.root): {"mcpServers": {"hardwon": {"command": "hardwon"}}}}})
    lay(tmp_path, {CLAUDE_HOOKS: json.dumps(by_hand), CLAUDE_STATE: state})
    assert "by hand" in command(*INIT).text
    settings = json.loads((tmp_path / CLAUDE_HOOKS).read_text())
    assert settings["hooks"]["Stop"] == by_hand["hooks"]["Stop"]
    settings["hooks"]["PostToolUse"][0]["hooks"].append(added := {"type": "command", "command": "lint"})
    later = '\n# The database\n[mcp_servers.db]\nurl = "u"\n'
    lay(tmp_path, {CLAUDE_HOOKS: json.dumps(settings), CODEX_CONFIG: (tmp_path / CODEX_CONFIG).read_text() + later})

    command("uninstall")
    hooks = json.loads((tmp_path / CLAUDE_HOOKS).read_text())["hooks"]
    assert hooks == {**by_hand["hooks"], "PostToolUse": [{"hooks": [added]}]}
    assert [(tmp_path / name).read_text() for name in (CLAUDE_STATE, CODEX_CONFIG)] == [state, later]


def test_init_for_another_store_replaces_its_own_entries(machine, command, tmp_path, monkeypatch, home):
    before = snapshot(tmp_path)
    command(*INIT)
    monkeypatch.setenv("HARDWON_HOME", str(home.with_name("it's another")))
    command(*INIT)
    for name in (CLAUDE_HOOKS, CLAUDE_STATE, CODEX_HOOKS, CODEX_CONFIG):
        assert str(home) not in (tmp_path / name).read_text()
    command("uninstall")
    assert snapshot(tmp_path) == before


def test_uninstall_minds_a_broken_file_only_if_it_names_hardwon(machine, command, tmp_path):
    command(*INIT)
    lay(tmp_path, {CLAUDE_HOOKS: "{ // mine\n}"})
    command("uninstall")
    assert not (tmp_path / CODEX_HOOKS).exists()
    lay(tmp_path, {CLAUDE_HOOKS: '{"command": "hardwon hook",'})
    assert "not valid JSON" in command("uninstall", status=1).text


def test_it_says_so_when_no_mistake_was_repeated(machine, command):
    codex_session(machine.home / ".codex", "one", machine.root)
    assert "No mistake has been repeated" in command(*INIT).text


def test_a_linked_file_stays_a_link_with_its_mode(machine, command, tmp_path):
    (target := tmp_path / "dotfile.json").write_text("{}")
    target.chmod(0o640)
    (tmp_path / CLAUDE_STATE).symlink_to(target)
    command(*INIT)
    assert "hardwon" in target.read_text()
    assert (tmp_path / CLAUDE_STATE).is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (CLAUDE_HOOKS, "{ // mine\n}"),
        (CLAUDE_HOOKS, '{"hooks": {"Stop": {}}}'),
        (CLAUDE_STATE, "[]"),
        (CODEX_HOOKS, '{"hooks": null}'),
        (CODEX_CONFIG, "model = "),
        (CODEX_CONFIG, "mcp_servers = 3"),
    ],
)
def test_a_file_that_makes_no_sense_is_left_alone(machine, command, tmp_path, name, text):
    lay(tmp_path, {name: text})
    said = command(*INIT, status=1).text
    assert any(name in line and "left alone" in line for line in said.splitlines())
    assert (tmp_path / name).read_text() == text
    assert all((tmp_path / other).exists() for other in (CLAUDE_HOOKS, CLAUDE_STATE, CODEX_HOOKS, CODEX_CONFIG))
