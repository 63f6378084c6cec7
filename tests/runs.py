"""Short ways to write the runs and logs that tests learn from."""

import json
from itertools import count

from hardwon import Run, Step

_NUMBERS = count()
PASSED = "===== 3 passed in 0.1s ====="
NO_PYTEST = "bash: pytest: command not found"


def sh(action, observation="", exit_code=0, **more):
    return Step(action=action, observation=observation, exit_code=exit_code, **more)


def call(tool, observation="ok", error=False, **arguments):
    return Step(tool=tool, arguments=arguments, observation=observation, error=error)


def edit(path, old, new):
    return call("Edit", file_path=f"/srv/shop/{path}", old_string=old, new_string=new)


def write(path, text):
    return sh(f"cat > {path} <<'EOF'\n{text}\nEOF")


def traceback(error, *files):
    frames = "".join(f'  File "/srv/shop/{file}", line 3, in <module>\n    go()\n' for file in files)
    return f"Traceback (most recent call last):\n{frames}{error}"


def run(*steps, task=None, **more):
    """Each is an independent witness, unless it is given another's task."""
    return Run(task=task or f"Chore number {next(_NUMBERS)}", steps=steps, **{"cwd": "/srv/shop", **more})


def recovery(fix="bin/test", **more):
    return run(sh("pytest tests/test_cart.py", NO_PYTEST, 127), sh(f"{fix} tests/test_cart.py", PASSED), **more)


def claude_log(*turns, session="session-one", cwd="/srv/shop"):
    """A Claude Code transcript. A turn is a request, or (call id, command, output, exit code)."""
    lines = []

    def add(uuid, role, content):
        stamp = f"2026-01-05T10:{len(lines) // 60:02}:{len(lines) % 60:02}Z"
        record = {"type": role, "uuid": uuid, "parentUuid": None, "sessionId": session, "cwd": cwd, "timestamp": stamp}
        lines.append(json.dumps({**record, "message": {"role": role, "content": content}}))

    for turn in turns:
        if isinstance(turn, str):
            add(f"request-{turn}", "user", turn)
            continue
        name, command, output, code = turn
        call_id = f"toolu_01Xk9QmZ4vRt7LpB2{name}"
        add(
            f"call-{name}",
            "assistant",
            [{"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": command}}],
        )
        text = f"Exit code {code}\n{output}" if code else output
        add(
            f"result-{name}",
            "user",
            [{"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": bool(code)}],
        )
    return "\n".join(lines) + "\n"
