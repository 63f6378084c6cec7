"""A shell agent on the OpenAI client that is briefed as it works, and learns from each task.

    OPENAI_API_KEY=... python agent.py MODEL "Run the tests"

It works in the current folder. OPENAI_BASE_URL points it at any compatible server.
"""

import argparse
import json
import subprocess

from openai import OpenAI

from hardwon import Memory, Step, Task

MOST_TURNS = 30
TIMEOUT_SECONDS = 120
SHELL = {
    "type": "function",
    "function": {
        "name": "shell",
        "description": "Run a shell command in the project's folder.",
        "parameters": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
    },
}


def execute(command: str, *, asks: bool) -> Step:
    print(f"$ {command}")
    if asks and input("Run it? [y/N] ").strip().lower() != "y":
        return Step(action=command, observation="The user refused this command.", refused=True)
    try:
        done = subprocess.run(command, shell=True, capture_output=True, errors="replace", timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        return Step(action=command, observation="The command timed out.", error=True)
    return Step(action=command, observation=done.stdout + done.stderr, exit_code=done.returncode)


def use_shell(task: Task, arguments: str, *, asks: bool) -> str:
    try:
        command = str(json.loads(arguments)["command"])
    except (ValueError, KeyError, TypeError):
        return 'The arguments must be {"command": "..."}.'
    # A warning is given once, so the model can insist.
    if warning := task.before(command):
        return f"Not run. Read this, and send the command again if you still want it.\n{warning}"
    step = execute(command, asks=asks)
    return f"Exit code: {step.exit_code}\n{step.observation}\n{task.observe(step)}"


def solve(memory: Memory, model: str, request: str, *, asks: bool) -> str:
    client = OpenAI()
    with memory.task(request, agent="own-loop", model=model) as task:
        messages = [
            {"role": "system", "content": f"Do the task with the shell tool, then say what you did.\n{task.briefing}"},
            {"role": "user", "content": request},
        ]
        for _ in range(MOST_TURNS):
            reply = client.chat.completions.create(model=model, messages=messages, tools=[SHELL]).choices[0].message
            if not reply.tool_calls:
                task.finish(answer=reply.content or "")
                return reply.content or ""
            messages.append(reply)
            for call in reply.tool_calls:
                result = use_shell(task, call.function.arguments, asks=asks)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return f"Gave up after {MOST_TURNS} turns."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("request")
    parser.add_argument("--yes", action="store_true", help="run commands without asking")
    given = parser.parse_args()
    with Memory.open() as memory:
        print(solve(memory, given.model, given.request, asks=not given.yes))
