"""A developer's machine in a temporary folder: a home, a repository, and no agent on the PATH."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from tests.repository import Repository

_HERE = Path(__file__).parent
# The packages' launchers need Node.js or an install script; the programs that they launch need nothing.
PROGRAMS = {
    "claude-code": next(_HERE.glob("node_modules/@anthropic-ai/claude-code-linux-*/claude"), None),
    "codex": next(_HERE.glob("node_modules/@openai/codex-linux-*/vendor/*/bin/codex"), None),
    "copilot-cli": next(_HERE.glob("node_modules/@github/copilot-linux-*/copilot"), None),
    "opencode": min(_HERE.glob("node_modules/opencode-linux-*/bin/opencode"), default=None),
    "gemini-cli": next(_HERE.glob("node_modules/@google/gemini-cli/bundle/gemini.js"), None),
    "pi": next(_HERE.glob("node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js"), None),
}
# pi needs a newer one than many systems have.
_NODE = _HERE / ".node" / "bin" / "node"
_UNSHARE = ["--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
_TOOLS = ("sh", "bash", "env", "git", "cat", "ls")
_OWN_SERVERS = ("mcp__hardwon", "mcp__plugin_hardwon_hardwon")
MODEL_SERVER = "http://127.0.0.1:18080"
_CODEX_CONFIG = f"""\
model_provider = "scripted"
approval_policy = "never"

[model_providers.scripted]
name = "scripted"
base_url = "{MODEL_SERVER}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[analytics]
enabled = false

[features]
plugins = false
"""


def lack(*clients):
    """Why these real clients, by default Claude Code and Codex, cannot be run here, if so."""
    for name in clients or ("claude-code", "codex"):
        if not PROGRAMS[name] or (PROGRAMS[name].suffix == ".js" and not _NODE.exists()):
            return f"needs {name} for Linux in tests/agents/clients; `make clients` installs it"
    if not shutil.which("unshare") or subprocess.run(["unshare", *_UNSHARE, "true"], capture_output=True).returncode:
        return "needs `unshare` and the right to make user, network and process namespaces"
    return ""


class Machine:
    def __init__(self, folder):
        self.home, self.store, self.tools = folder / "home", folder / "the store", folder / "bin"
        for made in (self.home, self.tools, folder / "tmp"):
            made.mkdir()
        for tool in _TOOLS:
            (self.tools / tool).symlink_to(shutil.which(tool))
        self.repository = Repository(folder / "shop")
        self.root = self.repository.root
        self.environment = {
            "HOME": str(self.home),
            "PATH": str(self.tools),
            "TMPDIR": str(folder / "tmp"),
            "SHELL": str(self.tools / "bash"),
        }

    def isolated(self, *command, script=(), reply="Done.", cwd=None, **variables):
        """Runs a command where it can reach the scripted model and nothing else, and waits for all that it started."""
        job = {
            "command": [*map(str, command)],
            "environment": self.environment | variables,
            "script": script,
            "reply": reply,
        }
        done = subprocess.run(
            [shutil.which("unshare"), *_UNSHARE, sys.executable, "-I", _HERE / "scripted_model.py"],
            input=json.dumps(job),
            capture_output=True,
            text=True,
            cwd=cwd or self.root,
            env={},
        )
        assert done.returncode == 0, done.stderr
        result = SimpleNamespace(**json.loads(done.stdout))
        assert not result.has_survivors
        return result

    def claude_code(self, task, *script, cwd=None, options=()):
        allowed = ("--permission-mode", "default", "--allowedTools", "Bash", "Agent", *_OWN_SERVERS)
        variables = {
            "ANTHROPIC_BASE_URL": MODEL_SERVER,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        return self._requests(
            PROGRAMS["claude-code"], "-p", task, *options, *allowed, script=script, cwd=cwd, **variables
        )

    def codex(self, task, *script, model="gpt-5.5", cwd=None):
        command = PROGRAMS["codex"], "exec", "--model", model, "--sandbox", "danger-full-access", task
        return self._requests(*command, script=script, cwd=cwd)

    def gemini_cli(self, task, *script, cwd=None):
        variables = {
            "GOOGLE_GEMINI_BASE_URL": MODEL_SERVER,
            "GEMINI_API_KEY": "none",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        self._configure(".gemini/settings.json", settings)
        command = _NODE, PROGRAMS["gemini-cli"], "--model", "gemini-2.5-flash", "--yolo", "--prompt", task
        return self._requests(*command, script=script, cwd=cwd, **variables)

    def copilot_cli(self, task, *script, cwd=None):
        variables = {
            "COPILOT_PROVIDER_BASE_URL": f"{MODEL_SERVER}/v1",
            "COPILOT_MODEL": "scripted",
            "COPILOT_OFFLINE": "true",
            "COPILOT_ALLOW_ALL": "true",
        }
        return self._requests(PROGRAMS["copilot-cli"], "--prompt", task, script=script, cwd=cwd, **variables)

    def opencode(self, task, *script, cwd=None):
        options = {"baseURL": f"{MODEL_SERVER}/v1", "apiKey": "none"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}
        variables = {
            "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"scripted": provider}}),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        }
        # It installs a package in each folder of settings, and offline would go on trying for a minute.
        for folder in (self.home / ".config/opencode", *self.root.glob(".opencode")):
            (folder / "node_modules").mkdir(parents=True, exist_ok=True)
            lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
            (folder / "package-lock.json").write_text(json.dumps(lock))
        command = PROGRAMS["opencode"], "run", "--model", "scripted/scripted", task
        return self._requests(*command, script=script, cwd=cwd, **variables)

    def pi(self, task, *script, cwd=None):
        provider = {"baseUrl": f"{MODEL_SERVER}/v1", "api": "openai-completions", "apiKey": "none"}
        self._configure(
            ".pi/agent/models.json", {"providers": {"scripted": provider | {"models": [{"id": "scripted"}]}}}
        )
        command = _NODE, PROGRAMS["pi"], "--offline", "--approve", "--model", "scripted/scripted", "--print", task
        return self._requests(*command, script=script, cwd=cwd)

    def _configure(self, name, settings):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))

    def configure_codex(self, text=_CODEX_CONFIG):
        config = self.home / ".codex" / "config.toml"
        config.parent.mkdir(exist_ok=True)
        with config.open("a") as file:
            file.write(text)

    def _requests(self, *command, **options):
        result = self.isolated(*command, **options)
        assert result.status == 0, result.output + result.errors
        return result.requests
