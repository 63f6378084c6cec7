"""A machine whose developer uses hardwon and the real clients."""

import json
import re
import sys
from pathlib import Path

from hardwon import Memory
from tests.agents.clients.machine import PROGRAMS, Machine

HARDWON = Path(sys.executable).with_name("hardwon")
_CODEX_FOLDER = PROGRAMS["codex"] and PROGRAMS["codex"].parent
LIST_HOOKS = """
import json, pathlib, sys
from hardwon.agents.setup.codex_trust import listed_hooks
print(json.dumps([hook.raw for hook in listed_hooks(sys.argv[1], pathlib.Path.cwd())]))
"""


def tool(name, option):
    """A script that fails unless it is given an option, which only the first run to use it knows."""
    return f"""#!/bin/sh
[ "$1" = {option} ] || {{ echo "Error: {name} cannot reach the fixture database" >&2; exit 1; }}
echo "===== 3 passed in 0.1s ====="
"""


def told(request):
    """The briefings in a request to the model."""
    return "".join(re.findall(r"<hardwon-memory>\\n(.*?)</hardwon-memory>", json.dumps(request)))


class Developer(Machine):
    @classmethod
    def with_store(cls, folder):
        machine = cls(folder)
        machine.store.mkdir()
        (machine.store / "config.toml").write_text('embedding_model = "none"\n')
        return machine

    def hardwon(self, *arguments, status=0, **options):
        settings = {"HARDWON_HOME": str(self.store), "PATH": f"{self.tools}:{_CODEX_FOLDER}"}
        result = self.isolated(HARDWON, *arguments, **settings, **options)
        assert result.status == status, result.output + result.errors
        return result.output

    def checks(self, status):
        found = json.loads(self.hardwon("doctor", "--json", status=status))["checks"]
        return {check["name"]: check for check in found}

    def trust_codex_hooks(self):
        """What a person's /hooks does."""
        for hook in json.loads(self.isolated(sys.executable, "-c", LIST_HOOKS, PROGRAMS["codex"]).output):
            self.configure_codex(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def works(self, client, task, *commands, cwd=None):
        if client == "claude-code":
            return self.claude_code(task, *(("Bash", {"command": command}) for command in commands), cwd=cwd)
        if client == "codex":
            return self.codex(task, *(("exec_command", {"cmd": command}) for command in commands), cwd=cwd)
        scripts = (f"text(await tools.exec_command({json.dumps({'cmd': command})}))" for command in commands)
        return self.codex(task, *(("exec", script) for script in scripts), model="gpt-6.2-sol", cwd=cwd)

    def runs(self):
        with Memory.open(self.store) as memory:
            memory.export(export := self.home / "export.jsonl")
        lines = map(json.loads, export.read_text().splitlines())
        return [line["stored"]["run"] for line in lines if line["line"] == "run"]
