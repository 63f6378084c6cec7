"""`doctor` names each fault, and how to fix it."""

import json
import socket
import sqlite3
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from hardwon.agents.hook.entry_point import Hook
from hardwon.agents.setup import doctor
from hardwon.agents.setup.health_checks import CheckStatus
from hardwon.flows.learning.log_queue import WAITING, Queue, QueuedLog
from hardwon.store import health
from tests.traces.logs import Claude


@pytest.fixture
def faults(command, monkeypatch):
    """What is not well, by the name of its check. The tests of the real clients have it start the MCP server."""
    monkeypatch.setattr(doctor, "_try_server", lambda *_: (CheckStatus.OK, ""))

    def find(status=0):
        report = json.loads(command("doctor", "--json", status=status).stdout)
        found = [check for check in report["checks"] if check["status"] != "ok"]
        assert report["ok"] == (status == 0)
        assert all(check["fix"] for check in found)
        return {check["name"]: f"{check['detail']} {check['fix']}" for check in found}

    return find


@pytest.fixture
def installed(command, faults):
    command("init", "--yes", "--agent", "claude-code")
    assert faults() == {}


def test_before_init_it_says_to_run_that_and_creates_nothing(faults, home):
    assert all("hardwon init" in text for text in faults().values())
    assert not home.exists()


def test_a_damaged_store_and_wrong_settings(installed, faults, home, monkeypatch):
    (home / "hardwon.db").write_text("This is no database, but it is long enough to be taken for one.")
    assert "damaged" in faults(1)["store"]
    monkeypatch.setenv("HARDWON_BUDGET", "plenty")
    assert "HARDWON_BUDGET" in faults(1)["settings"]


def test_memory_left_behind_by_a_new_remote(installed, machine, command, faults):
    machine.repository.git("remote", "remove", "origin")
    command("remember", "Amounts are whole cents.")
    assert faults() == {}
    machine.repository.git("remote", "add", "origin", "git@github.com:acme/store.git")
    _, *merge = faults()["project"].split("`")[1].split()
    assert merge[-1] == "acme/store"
    command(*merge)
    assert faults() == {}


def test_hooks_that_are_off_missing_or_for_another_store(installed, machine, faults, monkeypatch, tmp_path):
    machine.repository.write({".claude/settings.json": '{"disableAllHooks": true}'})
    monkeypatch.setenv("HARDWON_DISABLE", "1")
    assert faults(1).keys() == {"settings", "Claude Code hooks"}
    monkeypatch.setenv("HARDWON_HOME", str(tmp_path / "another"))
    assert all("another installation or store" in faults(1)[f"Claude Code {part}"] for part in ("hooks", "MCP"))
    machine.repository.write({".claude/settings.local.json": "{}"})
    assert "none for SessionStart" in faults(1)["Claude Code hooks"]
    machine.repository.write({".claude/settings.local.json": "{"})
    assert "not valid JSON" in faults(1)["Claude Code"]


def test_without_codex_on_the_path_its_trust_is_read_from_its_settings(machine, command, faults):
    command("init", "--yes", "--agent", "codex")
    assert "No trust is on record" in faults()["Codex trust"]
    key = f"{machine.root}/.codex/hooks.json:stop:0:0"
    machine.configure_codex(
        f'projects."{machine.root}".trust_level = "trusted"\nhooks.state."{key}".trusted_hash = "x"'
    )
    assert "unknown" in faults()["Codex trust"]


def test_a_server_that_does_not_start(machine):
    assert doctor._try_server({"command": "sh", "args": ["-c", "exit 1"]}, machine.root)[0] is CheckStatus.PROBLEM


def test_hook_errors_are_shown_until_they_are_cleared(installed, command, faults):
    assert Hook().answer(b"no JSON") == b""
    assert "1 time" in faults()["hook errors"]
    command("doctor", "--clear")
    assert faults() == {}


def test_a_stalled_queue_and_a_failed_log(installed, command, faults, home, tmp_path):
    Queue(home).put(QueuedLog(str(tmp_path / "log.jsonl"), "shop", "", time.time() - 3600), WAITING)
    assert "hardwon worker" in faults(1)["queue"]
    command("worker", status=1)
    assert "no such file" in faults()["queue"]
    Claude().asks("Fix the cart").save(tmp_path / "log.jsonl")
    assert "Learned 1 log." in command("worker", "--retry").text
    assert faults() == {}


def test_models_that_cannot_be_used(installed, faults, monkeypatch, tmp_path):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    monkeypatch.setenv("HARDWON_EMBEDDING_MODEL", str(tmp_path))
    monkeypatch.setenv("HARDWON_LLM_MODEL", "some")
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        monkeypatch.setenv("HARDWON_LLM_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        threading.Thread(target=server.handle_request, daemon=True).start()
        found = faults(1)
    assert "HARDWON_LLM_API_KEY" in found["chat model"]
    assert "no embedding model" in found["embedding model"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HARDWON_LLM_BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        assert "does not answer" in faults(1)["chat model"]


def test_a_library_of_sqlite_that_is_too_old(installed, faults, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "needs 3.35 or later" in faults(status=1)["store"]


def test_a_store_on_a_network_file_system(installed, faults, home, monkeypatch, tmp_path):
    mounts = f"/dev/sda1 / ext4 rw 0 0\nfiles:/homes {home.resolve().parent} nfs4 rw 0 0\n"
    (tmp_path / "mounts").write_text(mounts)
    monkeypatch.setattr(health, "_MOUNTS", tmp_path / "mounts")
    assert "network file system (nfs4)" in faults()["store"]
