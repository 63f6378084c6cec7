import os
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from hardwon.cli.app import build
from hardwon.clients import all_clients
from hardwon.core.errors import HardwonError
from tests.agents.clients.machine import Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """No agent of the real machine can be found from here, nor its logs or settings."""
    made = Machine(tmp_path)
    made.repository.commit("Begin", {"src/cart.py": ""})
    for name in [
        name
        for name in os.environ
        if name.startswith(("CLAUDE", "CODEX", "COPILOT", "GEMINI", "GIT_", "OPENCODE", "PI_", "XDG_"))
    ]:
        monkeypatch.delenv(name)
    for name, value in made.environment.items():
        monkeypatch.setenv(name, value)
    for client in all_clients():
        monkeypatch.setattr(client, "policy_folder", str(tmp_path / "etc"))
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def command(machine):
    """Runs a command in this process, with no terminal."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(build(), arguments)
        if not isinstance(result.exception, HardwonError | SystemExit | None):
            raise result.exception
        error = str(result.exception) if isinstance(result.exception, HardwonError) else ""
        assert result.exit_code == status, result.output + error
        return SimpleNamespace(text=result.output + error, stdout=result.stdout)

    return run
