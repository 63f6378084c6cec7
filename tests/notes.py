"""Logs in which a user gives instructions, and ways to look at what a store made of them."""

import re
import sqlite3

import zstandard

from tests.runs import claude_log


def session(folder, name, *said, day="2026-01-05"):
    """Writes a Claude Code log in which the user says these things, each followed by a step."""
    turns = [turn for n, text in enumerate(said) for turn in (text, (f"{name}{n}", "ls", "a.py", 0))]
    text = claude_log(*turns, session=name).replace("2026-01-05", day)
    path = folder / f"{name}.jsonl"
    path.write_text(re.sub(r'"uuid": "request-', f'"uuid": "{name}-', text))
    return path


def places(home, word):
    """The files and tables that hold a word, compressed or not."""
    found = {path.name for path in home.iterdir() if word.encode() in path.read_bytes()}
    db = sqlite3.connect(home / "hardwon.db")
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        for value in (value for row in db.execute(f"SELECT * FROM {table}") for value in row):
            if isinstance(value, bytes) and value.startswith(b"\x28\xb5\x2f\xfd"):
                value = zstandard.ZstdDecompressor().decompressobj().decompress(value)
            if word.encode() in (value if isinstance(value, bytes) else str(value).encode()):
                found.add(table)
    db.close()
    return found


def notes(memory, *statuses):
    return memory.records.list(kinds=["note"], statuses=statuses)


def first_record(memory, kind):
    return memory.records.list(kinds=[kind])[0]
