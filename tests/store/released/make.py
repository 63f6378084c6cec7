"""Makes the sample of today's format, in a folder named for its last migration. Run it once, just before a release:

    python -m tests.store.released.make

The SQLite file, the PostgreSQL dump and the export hold the same memory. A released sample is never made again.
"""

import gzip
import hashlib
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hardwon import Checkpoint, Event, Memory, Settings
from hardwon.core import times
from hardwon.core.evidence import RULES_VERSION
from hardwon.store import FILE_NAME, migrations
from hardwon.store.copy_to_postgres import copy
from hardwon.store.postgres import PostgresStore
from hardwon.store.sqlite import SqliteStore
from tests.chat_server import chat_server
from tests.postgres import Postgres, programs
from tests.runs import NO_PYTEST, PASSED, call, claude_log, edit, recovery, run, sh
from tests.scripted_model import booking, fix, script
from tests.team import serving
from tests.uploading import send

FOLDER = Path(__file__).parent
MADE = datetime(2026, 3, 2, 9, tzinfo=UTC)
EMBEDDER = "sample-embedder"
TURNS = (
    "Mend the tax. Always run make lint before committing.",
    ("a", "pytest tests/tax.py", NO_PYTEST, 127),
    ("b", "bin/test tests/tax.py", PASSED, 0),
)
FORGOTTEN = recovery("tox", task="Mend the refunds", id="refunds")
TASK = "The total is wrong after a discount"


def clock(start):
    """It runs, since the audit tells entries apart by their time."""
    offset = start - datetime.now(UTC)
    return lambda zone: datetime.now(zone) + offset


def checksums(number):
    """Of the files of one migration, whatever line endings a checkout gave them."""
    files = sorted(migrations.FOLDER.glob(f"{number:04}.*"))
    return {file.name: hashlib.sha256(file.read_text(encoding="utf-8").encode()).hexdigest() for file in files}


def vectors(texts):
    """An embedder that knows one thing: whether a text is about money."""
    is_money = [any(word in text for word in ("discount", "Cents")) for text in texts]
    return 200, {"data": [{"index": at, "embedding": [+is_, 1 - is_, 0, 0]} for at, is_ in enumerate(is_money)]}


def _learn(memory, log):
    read = call("Read", "def compute_total(price):\n    return price", file_path="/srv/shop/cart.py")
    steps = read, edit("cart.py", "price", "price - discount"), edit("tax.py", "rate", "share"), sh("bin/test", PASSED)
    log.write_text(claude_log(*TURNS))
    memory.learn(fix(), booking("success"), booking("failure", "R2"))
    memory.learn(log, recovery(task="Mend the stock"), FORGOTTEN, ask_model=False)
    memory.learn((run(*steps, task=f"{TASK} {way}", outcome="success") for way in ("code", "rule")), ask_model=False)
    briefed = recovery(task="Mend the invoice", conversation="talk")
    talk = memory.conversation("talk", agent="sample")
    talk.request(briefed.task)
    for step in (*briefed.steps, read):
        talk.observe(step)
    memory.learn(briefed, ask_model=False)


def _govern(memory):
    memory.remember("I prefer short commit messages.")
    memory.remember("订单结算需要先锁定库存。", sensitivity="confidential")
    memory.remember("All times are in UTC.", scope="global")
    memory.remember("Use pnpm, not npm.", artifacts=["package.json"], expires="never")
    memory.remember("Use npm, not pnpm.", source="CI build 9")
    memory.maybe_write(Event(text="The stock service listens on port 8125.", id="sent-once"))
    memory.records.deprecate(memory.remember("Reports are made with Jasper.").id, "Replaced")
    memory.records.archive(memory.remember("Staging is rebuilt every night.").id, "No longer")
    [command] = memory.records.list(kinds="command")
    memory.records.report(command.id, helped=True, reason="It ran", conversation="talk")
    memory.checkpoints.save(Checkpoint(task_id="refactor", plan=("Split the cart",), constraints=("Keep the API",)))
    memory.forget(run=FORGOTTEN.id, reason="Private")


def _fill(home):
    """Returns what cannot be read from the store: the secret of its token, and the id of the upload that waits."""
    with chat_server(script()) as chat, chat_server(vectors) as embedder:
        plain = Settings(embedding_model=EMBEDDER, embedding_base_url=embedder.url)
        with Memory.open(home, project="old-shop", settings=plain) as memory:
            memory.remember("Prices are stored in whole cents.")
            memory.merge_projects("old-shop", "shop")
        with Memory.open(home, project="bank", settings=plain) as memory:
            memory.require_review()
        settings = replace(plain, llm_base_url=chat.url, llm_model="sample-model", llm_prompt_price=1)
        with Memory.open(home, project="shop", settings=settings) as memory:
            _learn(memory, home.parent / "session.jsonl")
            _govern(memory)
        with Memory.open(home, project="shop", settings=plain) as memory:
            memory.learn()
    with serving(home, works=False) as team:
        client = team.client("bob", organization="local", projects=("shop",))
        upload = send(client, [recovery(task="Mend the search", id="waiting")])
        with team.service.store.write(settings.caller) as store:
            store.browser_sessions.add("0" * 64, store.api_tokens.all()[0].id, MADE + timedelta(hours=12))
            store.model_backlog.add(store.runs.ids()[-1:])
            store.connection.execute("UPDATE runs SET log = '/srv/logs/session.jsonl' WHERE log != ''")
        team.service.store.wipe()
    return {"token": client.headers["Authorization"].removeprefix("Bearer "), "upload": upload}


def _dump(home):
    with Postgres() as server:
        url = server.new_database()
        with closing(SqliteStore(home)) as source, closing(PostgresStore(url, home)) as target:
            copy(source, target, lambda *_: None)
        command = [programs() / "pg_dump", "--no-owner", "--no-privileges", url]
        return subprocess.run(command, capture_output=True, check=True).stdout


def main():
    number = migrations.due(0, "")[-1]
    sample = FOLDER / str(number)
    if sample.exists():
        sys.exit(f"{sample} exists. A change to a released format is a new migration.")
    times._clock = clock(MADE)
    os.environ["HARDWON_MACHINE"] = "sample-machine"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        home, export = Path(scratch, "store"), Path(scratch, "export.jsonl")
        facts = {"migrations": checksums(number), "rules": RULES_VERSION, "made": MADE.isoformat(), **_fill(home)}
        with Memory.open(home, project="shop", settings=Settings(embedding_model="none")) as memory:
            memory.export(export)
        with closing(sqlite3.connect(home / FILE_NAME)) as database:
            tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            empty = [name for name in tables if not database.execute(f"SELECT 1 FROM {name}").fetchone()]
        files = {FILE_NAME: (home / FILE_NAME).read_bytes(), "dump.sql": _dump(home), export.name: export.read_bytes()}
    for name, content in files.items():
        for path in (scratch, FOLDER.parents[2]):
            assert str(path).encode() not in content, f"{name} names the folder {path}"
    sample.mkdir()
    for name, content in files.items():
        (sample / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))
    (sample / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
    print(f"Wrote {sample}. Tables without a row: {', '.join(empty)}.")


if __name__ == "__main__":
    main()
