"""Conversations to reflect on, and a scripted model that reflects on them."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from hardwon import Run
from tests.chat_server import chat_server
from tests.runs import sh
from tests.scripted_model import opened

NOTHING = {"notes": []}
CHANGELOG = "hm, the changelog line is missing again"
NO_SCHEMA = "error: relation orders does not exist"


def turn(said, *steps, day=1, minute=0, name=None, answer="Done.", **more):
    """One request of the conversation of some day."""
    name, time = name or f"day-{day}", datetime(2026, 3, day, 9, minute, tzinfo=UTC)
    fields = {"cwd": "/srv/shop", "format": "claude-code", "started": time, "ended": time + timedelta(seconds=30)}
    return Run(
        task=said, said=[said], steps=steps, answer=answer, id=f"{name}-{minute}", conversation=name, **fields | more
    )


def seeding(day=1, output=NO_SCHEMA):
    steps = sh("bin/seed", output, 1), sh("bin/seed --with-schema", "seeded 40 rows")
    return turn("fill the demo database", *steps, day=day)


def note(text="Add a line to `CHANGELOG.md` with every fix.", quote="the changelog line is missing", **more):
    return {
        "type": "convention",
        "text": text,
        "reason": "Asked twice",
        "cues": ["request: fix"],
        "quote": quote,
    } | more


def notes(*written, **more):
    return {"notes": list(written), **more}


def about(words, action, quote, **more):
    """A reply about the record whose line in the prompt holds some words."""
    return lambda prompt: notes({"action": action, "records": [handle(prompt, words)], "quote": quote, **more})


def handle(prompt, words):
    return re.search(rf"^([RU]\d+)\b.*{re.escape(words)}", prompt, re.MULTILINE)[1]


def reflected(memory, *statuses):
    return [record for record in memory.records.list(kinds="note", statuses=statuses) if "category" in record.advice]


@contextmanager
def reflecting(*replies, **settings):
    with chat_server(*replies or [NOTHING]) as server, opened(server, **settings) as memory:
        yield server, memory
