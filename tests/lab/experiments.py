"""Small tasks, and a scripted model that works on them, writes lessons about them and embeds them."""

import json
import os
import re
import zlib
from contextlib import contextmanager

import pytest
import tomlkit

from tests.chat_server import chat_server, completion
from tests.scripted_model import script

HIDDEN = 987654
"""In every hidden test, and nowhere else."""
DOMAINS = {"red": ("apple", "cherry", "rose"), "green": ("lime", "moss", "fern"), "blue": ("sky", "sea", "jay")}
_NAME = re.compile(r"def (\w+)\(")


def function(domain, name):
    prompt = f'def {name}(x):\n    """Add one to a {domain} {name}.\n\n    >>> {name}(1)\n    2\n    """\n'
    return {"id": f"{domain}/{name}", "domain": domain, "prompt": prompt, "test": f"assert {name}({HIDDEN}) > {HIDDEN}"}


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_functions(folder, sizes):
    """Returns the configuration's domains."""
    write_rows(
        folder / "tasks.jsonl", [function(own, name) for own, size in sizes.items() for name in DOMAINS[own][:size]]
    )
    return [{"name": domain, "folder": str(folder)} for domain in sizes]


def write_config(path, server, **keys):
    models = {name: {"name": name, "base_url": server.url, "prompt_price": 1000, "reply_price": 2000} for name in "ab"}
    usual = {
        "family": "transfer",
        "agent": "a",
        "models": models,
        "embedding": {"name": "words", "base_url": server.url},
    }
    path.write_text(tomlkit.dumps(usual | keys))
    return path


def embedded(texts):
    def vector(text):
        places = [zlib.crc32(word.encode()) % 64 for word in re.findall(r"[a-z]+", text.lower())]
        return [places.count(place) for place in range(64)]

    return 200, {"data": [{"index": at, "embedding": vector(text)} for at, text in enumerate(texts)]}


def code(prompt):
    """Memory fixes `apple` and breaks `lime`. `cherry` takes two steps. What is wrong passes the visible example."""
    name, has_memory = _NAME.findall(prompt.rpartition("Write the Python function")[2])[0], "<hardwon-memory>" in prompt
    is_wrong = name == ("lime" if has_memory else "apple")
    result = "0" if name == "cherry" and "It failed" not in prompt else "2" if is_wrong else "x + 1"
    return f"Here:\n```python\ndef {name}(x):\n    return {result}\n```"


def insight(prompt):
    """It gives its task away, unless that is the first of its domain."""
    name = next(iter(_NAME.findall(prompt)), "shop")
    subject = "anything" if name in [names[0] for names in DOMAINS.values()] else name
    return {"observation": "It ran", "title": f"Check {subject}", "description": "It may be off", "content": "Run it."}


def guess(prompt):
    name = re.search(r"Check (\w+)", prompt)[1]
    return {"task": "Nobody knows" if name == "anything" else f"def {name}(x): Add one to a {name}"}


@contextmanager
def lab_model(agent=code):
    lessons = script(insight=insight, insights=lambda prompt: {"insights": [insight(prompt)]})

    def reply(prompt):
        if isinstance(prompt, list):
            return embedded(prompt)
        if "Write the Python function" in prompt or "Search results" in prompt:
            answer = agent(prompt)
            return answer if isinstance(answer, tuple) else completion(answer, prompt_tokens=100, completion_tokens=10)
        if "Guess what that task was" in prompt:
            return guess(prompt)
        if "Why did the result change?" in prompt:
            return {"explanation": "It differed", "reason": "anchoring" if '"anchoring"' in prompt else "verification"}
        return lessons(prompt)

    # Every trial opens clients of its own, and each would first load all the certificates, though none is needed.
    with chat_server(reply) as server, pytest.MonkeyPatch.context() as patch:
        patch.delenv("SSL_CERT_FILE", raising=False)
        patch.setenv("SSL_CERT_DIR", os.devnull)
        yield server


def prompts(server, sign=""):
    asked = (request["messages"][0]["content"] for request in server.requests if "messages" in request)
    return [prompt for prompt in asked if sign in prompt]
