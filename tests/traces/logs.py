"""Small logs for the tests, and the way to read them back."""

import json
from uuid import NAMESPACE_URL, uuid5

from hardwon.traces import Grades, find_logs


def write(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read(*paths, warnings=None):
    """The runs in the paths. A warning is a failure unless the test collects them."""
    told = [] if warnings is None else warnings
    runs = [run for log in find_logs(paths) for run in log.runs(told.append)]
    assert warnings is not None or not told
    return runs


def outcomes(path):
    grades = Grades()
    return [grades.find(log, run.instance) or run.outcome for log in find_logs([path]) for run in log.runs(print)]


def random_id(seed):
    return str(uuid5(NAMESPACE_URL, str(seed)))


def mini(instance="acme__shop-7", task="Fix the cart", result="<returncode>0</returncode>\n<output>\nok</output>"):
    messages = [
        {"role": "user", "content": task},
        {"role": "assistant", "content": "THOUGHT: Look.\n\n```bash\nmake test\n```"},
        {"role": "user", "content": result},
    ]
    return {"trajectory_format": "mini-swe-agent-1", "instance_id": instance, "messages": messages}


def atif(*steps, **fields):
    task = {"source": "user", "message": "Repair the build of the service"}
    return {"schema_version": "ATIF-v1.6", "agent": {"name": "some"}, "steps": [task, *steps], **fields}


def user(text):
    return {"role": "user", "content": text}


def calls(tool, arguments, key="call_1"):
    function = {"name": tool, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": key, "function": function}]}


def result(content, key="call_1"):
    return {"role": "tool", "tool_call_id": key, "content": content}


class Claude:
    """Writes a Claude Code session, record by record."""

    def __init__(self, session="one"):
        self.session = session
        self.records = []

    def add(self, kind, message, **fields):
        record = {
            "type": kind,
            "uuid": random_id((self.session, len(self.records))),
            "parentUuid": self.records[-1]["uuid"] if self.records else None,
            "sessionId": self.session,
            "cwd": "/srv/shop",
            "message": message,
        }
        self.records.append(record | fields)
        return self

    def asks(self, text, **fields):
        return self.add("user", user(text), **fields)

    def says(self, text, **fields):
        return self.add("assistant", {"content": [{"type": "text", "text": text}]}, **fields)

    def runs(self, command, output="ok", is_error=False, **fields):
        key = "toolu_" + random_id((self.session, len(self.records))).replace("-", "")
        call = {"type": "tool_use", "id": key, "name": "Bash", "input": {"command": command}}
        self.add("assistant", {"content": [call]}, **fields)
        answer = {"type": "tool_result", "tool_use_id": key, "content": output, "is_error": is_error}
        return self.add("user", {"content": [answer]}, **fields)

    def save(self, path):
        return write(path, *self.records)
