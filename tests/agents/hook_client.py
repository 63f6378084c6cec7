"""Sends the hook what an agent would."""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from hardwon.agents.hook.entry_point import Hook


@dataclass
class Client:
    """Each call gives the text that the hook added, or "". It runs in this process, unless it is `real`."""

    root: Path
    session: str = "session-one"
    real: bool = False
    arguments: tuple[str, ...] = ()
    more: dict = field(default_factory=dict)

    def payload(self, event, **fields):
        return {"session_id": self.session, "cwd": str(self.root), "hook_event_name": event, **self.more, **fields}

    def raw(self, data):
        if not self.real:
            return Hook(self.arguments).answer(data)
        command = [sys.executable, "-m", "hardwon", "hook", *self.arguments]
        done = subprocess.run(command, input=data, capture_output=True, check=True)
        assert done.stderr == b""
        return done.stdout

    def send(self, event, **fields):
        if not (output := self.raw(json.dumps(self.payload(event, **fields)).encode())):
            return ""
        answer = json.loads(output)
        text = answer["hookSpecificOutput"]["additionalContext"]
        # Any other key could block a call or change its result, and Codex would drop the text.
        assert answer == {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
        assert 0 < len(text.encode()) < 10_000
        return text

    def ask(self, prompt):
        return self.send("UserPromptSubmit", prompt=prompt)

    def tool(self, name, response=None, **given):
        return self.send("PostToolUse", tool_name=name, tool_input=given, tool_response=response or {})

    def read(self, path):
        return self.tool("Read", {"type": "text", "file": {}}, file_path=str(self.root / path))

    def shell(self, command, output=""):
        return self.tool("Bash", {"stdout": output, "stderr": "", "interrupted": False}, command=command)

    def fail(self, command, output, code=1, **fields):
        error = f"Exit code {code}\n{output}"
        return self.send("PostToolUseFailure", tool_name="Bash", tool_input={"command": command}, error=error, **fields)
