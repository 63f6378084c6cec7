"""`init`, `uninstall` and `doctor` for each agent, in one project and in all of them."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from hardwon import Memory, clients
from hardwon.agents import worker
from hardwon.agents.hook import initial_learning
from hardwon.agents.hook.entry_point import Hook
from hardwon.agents.hook.settings_entries import hooks_in
from hardwon.agents.setup import doctor
from hardwon.agents.setup.health_checks import CheckStatus
from hardwon.agents.setup.install_target import InstallTarget, is_our_hook
from hardwon.flows.learning.log_queue import Queue
from tests.agents.setup.test_init import claude_session, lay, snapshot
from tests.repository import Repository
from tests.traces.logs import Claude, write
from tests.traces.test_other_clients import copilot, pi, text

ALL = [word for name in clients.MODULES for word in ("--agent", name)]
ORDER = "Never run the migrations against the shared database."
THEIRS = {
    "shop/.github/workflows/ci.yml": "on: push\n",
    "shop/.gemini/settings.json": '// Mine\n{\n  "ui": {/* "}" */ "theme": "http://x"} // Dark\n}\n',
    "home/.gemini/settings.json": '{"hooks": { // None so far\r\n}}',
    "shop/.cursor/hooks.json": '{"version": 1, "hooks": {"stop": [{"command": "say done"}]}}',
    "shop/.pi/extensions": None,
    "home/.cursor/hooks.json": '{"version": 1}',
    "home/.copilot/mcp-config.json": '{"mcpServers": {}}',
    "home/.claude/settings.json": '{"model": "opus"}',
    "home/.config/opencode/plugins/mine.js": "",
}


@pytest.fixture
def checks(command, monkeypatch):
    monkeypatch.setattr(doctor, "_try_server", lambda *_: (CheckStatus.OK, ""))
    return lambda status=0: {
        own["name"]: own for own in json.loads(command("doctor", "--json", status=status).stdout)["checks"]
    }


@pytest.fixture
def no_worker(monkeypatch):
    monkeypatch.setattr(Queue, "start_worker", lambda queue: None)
    monkeypatch.setattr(initial_learning, "_WAIT_SECONDS", 0)


def ask(root, *arguments, session="one"):
    payload = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": session,
        "cwd": str(root),
        "prompt": "Add migrations",
    }
    return Hook(("--agent", "claude-code", *arguments)).answer(json.dumps(payload).encode()).decode()


def other_repository(folder):
    repository = Repository(folder)
    repository.git("remote", "set-url", "origin", f"https://example.org/acme/{folder.name}.git")
    return repository.root


def stored_runs():
    with Memory.open() as memory:
        return memory.runs.projects()


@pytest.mark.parametrize("files", [{}, THEIRS])
@pytest.mark.parametrize("scope", [(), ("--global",)])
def test_doctor_finds_each_set_up_and_uninstall_leaves_no_trace(machine, command, checks, tmp_path, files, scope):
    lay(tmp_path, files)
    before, project = snapshot(tmp_path), snapshot(machine.root)
    command("init", "--yes", *ALL, *scope)
    assert (snapshot(machine.root) == project) == bool(scope)
    assert "No settings need to change" in command("init", "--yes", *ALL).text
    found = checks()
    assert [name for name, check in found.items() if check["status"] != "ok"] == ["Codex trust"]
    assert all({f"{client.title} hooks", f"{client.title} plugin"} & found.keys() for client in clients.all_clients())
    command("uninstall")
    assert snapshot(tmp_path) == before


def test_git_sees_none_of_the_new_files(machine, command):
    command("init", "--yes", *ALL)
    assert machine.repository.git("status", "--porcelain") == ""


def test_a_plugin_that_was_written_by_hand_stays(machine, command, tmp_path):
    lay(tmp_path, {"shop/.pi/extensions/hardwon.js": "// Mine"})
    assert "by hand" in command("init", "--yes", "--agent", "pi").text
    command("uninstall")
    assert (machine.root / ".pi/extensions/hardwon.js").read_text() == "// Mine"


def test_a_link_that_the_repository_brings_along_is_not_written_through(machine, command, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (machine.root / ".gemini").symlink_to(tmp_path / "elsewhere")
    machine.repository.commit("Link")
    assert "leads out" in command("init", "--yes", "--agent", "gemini-cli", status=1).text
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_init_learns_each_agents_logs_of_this_project_alone(machine, command, tmp_path):
    (data := machine.home / ".local/share/opencode").mkdir(parents=True)
    with closing(sqlite3.connect(data / "opencode.db")) as database, database:
        database.executescript(
            "CREATE TABLE session (id, directory, parent_id); CREATE TABLE message (id, session_id, data);"
            "CREATE TABLE part (id, message_id, data)"
        )
        for name, folder in (("ours", machine.root), ("theirs", other_repository(tmp_path / "blog"))):
            task = f"Fix {name}"
            database.execute("INSERT INTO session VALUES (?, ?, NULL)", (f"ses_{name}", str(folder)))
            database.execute("""INSERT INTO message VALUES (?, ?, '{"role": "user"}')""", (name, f"ses_{name}"))
            database.execute("INSERT INTO part VALUES (1, ?, ?)", (name, json.dumps({"type": "text", "text": task})))
            events, entries = copilot(("user.message", {"content": f"{task} first"})), pi(text("user", f"{task} next"))
            events[0]["data"]["context"]["cwd"] = entries[0]["cwd"] = str(folder)
            write(machine.home / f".copilot/session-state/{name}/events.jsonl", *events)
            write(machine.home / f".pi/agent/sessions/{name}/log.jsonl", *entries)
            header, request = {"sessionId": name, "projectHash": "x"}, {"id": "m", "type": "user", "content": task}
            write(machine.home / f".gemini/tmp/{name}/chats/session.jsonl", header, request)
            (machine.home / f".gemini/tmp/{name}/.project_root").write_text(str(folder))
            slug = re.sub(r"[\W_]+", "-", str(folder)).strip("-")
            message = {"role": "user", "message": text("user", task)}
            write(machine.home / f".cursor/projects/{slug}/agent-transcripts/{name}/{name}.jsonl", message)
    said = command("init", "--yes", *ALL).text
    assert "1 of Gemini CLI, 1 of Copilot CLI, 1 of OpenCode, 1 of pi, 1 of Cursor" in said
    assert stored_runs() == {"example.org/acme/shop": 5}


def test_init_takes_the_runs_that_worked_here_wherever_their_conversation_began(machine, command, tmp_path):
    other_repository(tmp_path / "blog")
    above, here = {"cwd": str(tmp_path)}, {"cwd": str(machine.root)}
    log = Claude("above").asks("Test the shop", **above).runs("cd shop && make", **above)
    log.asks("Test the blog", **above).runs("cd blog && make", **above).save(
        machine.home / ".claude/projects/a/1.jsonl"
    )
    log = Claude("here").asks("Test the blog again", **here).runs("cd ../blog && make", **here)
    log.save(machine.home / ".claude/projects/b/2.jsonl")
    command("init", "--yes")
    assert stored_runs() == {"example.org/acme/shop": 1, "example.org/acme/blog": 2}


def test_with_global_a_projects_past_is_learned_when_it_is_first_used(
    machine, command, tmp_path, home, monkeypatch, no_worker
):
    private = other_repository(tmp_path / "private")
    claude_session(machine.home / ".claude", "one", machine.root)
    claude_session(machine.home / ".claude", "two", private)
    monkeypatch.chdir(machine.home)
    command("init", "--global", "--yes", "--exclude", str(private))
    assert ask(machine.root, "--scope", "user") == ask(private, "--scope", "user") == ""
    assert [(entry.project, entry.reason) for entry in worker.work(home)] == [("example.org/acme/shop", "")]
    assert stored_runs() == {"example.org/acme/shop": 1}
    assert "bin/test" in ask(machine.root, "--scope", "user", session="two")
    assert worker.work(home) == []
    assert not (home / "hook-faults").exists()


def test_an_exclusion_that_would_leave_nothing_out_is_pointed_out(machine, command, tmp_path, home, monkeypatch):
    (tmp_path / "work").mkdir()
    other_repository(tmp_path / "work" / "private")
    exclude = "init", "--global", "--yes", "--agent", "pi", "--exclude"
    monkeypatch.chdir(machine.home)
    assert "no folder ../typo" in command(*exclude, "../typo", status=1).text
    assert not (home / "config.toml").exists()
    assert "no repository" in command(*exclude, str(tmp_path / "work")).text


def test_a_project_is_excluded_by_its_bare_folder_name_and_init_there_says_so(machine, command, monkeypatch):
    monkeypatch.chdir(machine.root.parent)
    command("init", "--global", "--yes", "--agent", "pi", "--exclude", machine.root.name)
    monkeypatch.chdir(machine.root)
    assert "the hooks are off for example.org/acme/shop" in command("init", "--yes").text


def test_init_in_a_project_leaves_the_global_hooks_of_a_store_with_a_longer_name(machine, command, home, monkeypatch):
    monkeypatch.setenv("HARDWON_HOME", f"{home}-work")
    command("init", "--global", "--yes", "--agent", "pi", "--agent", "cursor")
    before = snapshot(machine.home)
    monkeypatch.setenv("HARDWON_HOME", str(home))
    command("init", "--yes", "--agent", "pi", "--agent", "cursor")
    assert snapshot(machine.home) == before
    assert (machine.root / ".cursor/hooks.json").exists()


def test_the_first_request_waits_a_moment_for_the_past_to_be_learned(machine, monkeypatch):
    monkeypatch.setattr(initial_learning, "_WAIT_SECONDS", 120)
    claude_session(machine.home / ".claude", "one", machine.root)
    assert "bin/test" in ask(machine.root, "--scope", "plugin")


def test_of_the_projects_hook_the_users_and_the_plugins_only_the_nearest_answers(machine, command, tmp_path, no_worker):
    command("remember", ORDER)
    machine.repository.git("worktree", "add", worktree := tmp_path / "worktree")
    sessions = map(str, range(99))

    def answering():
        asked = {scope: ask(worktree, "--scope", scope, session=next(sessions)) for scope in ("user", "plugin")}
        return [scope for scope, answer in asked.items() if ORDER in answer]

    assert "plugin" in answering()
    command("init", "--yes", "--agent", "claude-code")
    command("init", "--yes", "--agent", "claude-code", "--global")
    assert answering() == []
    assert ORDER in ask(worktree)
    assert "uninstall --global" in command("uninstall").text
    assert answering() == ["user"]


@pytest.mark.parametrize(("agent", "event"), [("codex", "UserPromptSubmit"), ("gemini-cli", "BeforeAgent")])
def test_the_users_hook_answers_where_the_agent_does_not_load_the_projects(machine, command, tmp_path, agent, event):
    command("init", "--yes", "--agent", agent)
    command("remember", ORDER)
    machine.repository.git("worktree", "add", tmp_path / "worktree")

    def answer(folder):
        payload = {"hook_event_name": event, "session_id": "one", "cwd": str(folder), "prompt": "Add migrations"}
        return Hook(("--agent", agent, "--scope", "user")).answer(json.dumps(payload).encode()).decode()

    assert answer(machine.root) == ""
    assert ORDER in answer(tmp_path / "worktree" if agent == "codex" else machine.root / "src")


def test_the_hooks_of_the_first_release_are_kept_and_only_lack_the_new_events(machine, command, checks):
    command("init", "--yes", "--agent", "claude-code")
    settings = json.loads((path := machine.root / ".claude/settings.local.json").read_text())
    assert re.fullmatch(
        r"\S+/hardwon hook --agent claude-code --home \S+", settings["hooks"]["Stop"][0]["hooks"][0]["command"]
    )
    del settings["hooks"]["SubagentStart"], settings["hooks"]["StopFailure"]
    path.write_text(json.dumps(settings))
    assert checks()["Claude Code hooks"]["status"] == "warning"
    command("init", "--yes", "--agent", "claude-code")
    assert checks()["Claude Code hooks"]["status"] == "ok"


@pytest.mark.parametrize(
    ("agent", "name", "policy"),
    [
        ("claude-code", "etc/managed-settings.json", '{"allowManagedHooksOnly": true}'),
        ("claude-code", "etc/managed-settings.d/10-hooks.json", '{"allowManagedHooksOnly": true}'),
        ("claude-code", "home/.claude/remote-settings.json", '{"disableAllHooks": true}'),
        ("copilot-cli", "home/.copilot/settings.json", '{"disableAllHooks": true}'),
        ("codex", "etc/requirements.toml", "allow_managed_hooks_only = true"),
        ("gemini-cli", "home/.gemini/settings.json", '{"hooksConfig": {"enabled": false}}'),
    ],
)
def test_doctor_names_a_policy_that_keeps_the_hooks_from_running(command, checks, tmp_path, agent, name, policy):
    command("init", "--yes", "--agent", agent)
    lay(tmp_path, {name: policy})
    check = checks(status=1)[f"{clients.client_named(agent).title} hooks"]
    assert name in check["detail"] + check["fix"]


def test_the_projects_settings_override_the_users_in_enabling_the_plugin_and_its_hooks(checks, tmp_path):
    users, projects = "home/.claude/settings.json", "shop/.claude/settings.json"
    lay(tmp_path, {users: '{"enabledPlugins": {"hardwon@hardwon": true}, "disableAllHooks": true}'})
    assert "turned off" in checks(status=1)["Claude Code hooks"]["detail"]
    lay(tmp_path, {projects: '{"disableAllHooks": false}'})
    assert "from the plugin" in checks()["Claude Code hooks"]["detail"]
    lay(tmp_path, {projects: '{"enabledPlugins": {"hardwon@hardwon": false}}'})
    assert "not set up" in checks()["Claude Code"]["detail"]


def test_a_new_client_is_set_up_and_checked_from_its_own_description(command, checks, tmp_path, monkeypatch):
    class NewAgent(clients.Client):
        name, title, program, home_folder = "new", "New", "new", ".new"
        logs, events = (), ("Stop",)
        project_hooks = project_servers = ".new/settings.json"
        user_hooks = user_servers = "settings.json"
        trust_steps, user_hooks_need_trust, settings_allow_comments = "Type /trust.", True, True

        def hook_switches(self, checkout):
            return [(self.hooks_file(None), ("runHooks",), False)]

    monkeypatch.setattr(clients, "all_clients", lambda: [NewAgent()])
    lay(tmp_path, {"home/.new/settings.json": '// Mine\n{"runHooks": false}'})
    assert "Type /trust." in command("init", "--yes", "--global").text
    assert "Take runHooks out" in checks(status=1)["New hooks"]["fix"]


def test_on_windows_no_hook_begins_with_a_bare_quoted_path(machine, home, monkeypatch):
    monkeypatch.setattr("hardwon.agents.setup.install_target._launcher", lambda: ["C:/Users/Ann Lee/hardwon.exe"])
    targets = [InstallTarget(clients.client_named(name), machine.root, home) for name in ("claude-code", "gemini-cli")]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        claude, gemini = hooks = [target.hook("SessionStart") for target in targets]
    assert (claude["command"], claude["args"][0]) == ("C:/Users/Ann Lee/hardwon.exe", "hook")
    assert gemini["command"].startswith('& "C:/Users/Ann Lee/hardwon.exe" hook')
    found = hooks_in({"hooks": {"Stop": [{"hooks": hooks}]}}, "Stop").values()
    assert [is_our_hook(hook) for hook in found] == [True, True]


def test_a_projects_python_path_does_not_shadow_what_the_installed_hook_imports(machine, command, home):
    command("init", "--yes", "--agent", "claude-code")
    command("remember", ORDER)
    machine.repository.write({f"lib/{name}.py": "raise SystemExit(3)" for name in ("json", "sqlite3", "msgspec")})
    line = InstallTarget(clients.client_named("claude-code"), machine.root, home).hook("UserPromptSubmit")["command"]
    payload = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": "one",
        "cwd": str(machine.root),
        "prompt": "Migrate",
    }
    variables = machine.environment | {"PYTHONPATH": "lib", "HARDWON_EMBEDDING_MODEL": "none"}
    done = subprocess.run(["sh", "-c", line], input=json.dumps(payload), env=variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert ORDER in done.stdout
