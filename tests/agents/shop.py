"""A project whose tests need a variable, and a scripted model that finds that out."""

import json
import os
import subprocess
from uuid import uuid4

FAILING, FIX, SUBMIT = "./run-tests", "SHOP_DB=memory ./run-tests", "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
ERROR = "error: environment variable SHOP_DB is not set"
_SCRIPT = f"""\
#!/bin/sh
[ -n "$SHOP_DB" ] || {{ echo "{ERROR}" >&2; exit 1; }}
echo "===== 3 passed in 0.1s =====" | tee passed.txt
"""


def make_shop(folder):
    folder.mkdir(parents=True)
    (folder / "run-tests").write_text(_SCRIPT)
    (folder / "run-tests").chmod(0o755)
    return folder


def calls(tool, *commands):
    """A reply of `chat_server` for each command."""
    return [_reply(tool, command) for command in commands]


def _reply(tool, command):
    function = {"name": tool, "arguments": json.dumps({"command": command})}
    call = {"id": f"call_{uuid4().hex}", "type": "function", "function": function}
    message = {"role": "assistant", "content": "Next.", "tool_calls": [call]}
    return 200, {
        "id": f"chatcmpl-{uuid4().hex}",
        "model": "scripted",
        "choices": [{"index": 0, "finish_reason": "tool_calls", "message": message}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }


def briefings(request):
    """All that hardwon has put into a request to the model."""
    texts = (message.get("content") or "" for message in request["messages"])
    return "".join(text.partition("<hardwon-memory>")[2] for text in texts)


def run_agent(*command, cwd, server, status=0, **variables):
    """In an empty environment, with this test's store and the session's temporary home."""
    environment = {
        **{name: os.environ[name] for name in ("HOME", "HARDWON_HOME", "HARDWON_EMBEDDING_MODEL")},
        "PATH": os.defpath,
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": "none",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "MSWEA_CONFIGURED": "true",
        "MSWEA_COST_TRACKING": "ignore_errors",
        "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",
        "HARBOR_TELEMETRY": "0",
        **variables,
    }
    done = subprocess.run(
        [*map(str, command)], cwd=cwd, env=environment, input="", capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done
