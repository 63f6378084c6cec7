"""Today's code opens a store of each released format, and finds all of it."""

import gzip
import json
import subprocess
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from unittest.mock import ANY

import pytest

from hardwon import Memory, Settings
from hardwon.core import times
from hardwon.core.evidence import RULES_VERSION
from hardwon.signals.search_terms import terms
from hardwon.store import FILE_NAME, migrations, open_store
from tests.chat_server import chat_server
from tests.postgres import programs
from tests.runs import NO_PYTEST, PASSED, claude_log, recovery
from tests.store.released.make import EMBEDDER, FOLDER, FORGOTTEN, TURNS, checksums, clock, vectors
from tests.team import serving
from tests.uploading import finished

FORMATS = sorted(int(folder.name) for folder in FOLDER.iterdir() if folder.name.isdigit())
DATABASES = ("sqlite", "postgres")


def facts_of(number):
    return json.loads((FOLDER / str(number) / "facts.json").read_text())


def has_older_rules(number):
    return facts_of(number).get("rules", 1) < RULES_VERSION


def unpacked(number, name):
    return gzip.decompress((FOLDER / str(number) / f"{name}.gz").read_bytes())


def by_type(export):
    lines = defaultdict(list)
    for line in map(json.loads, export.splitlines()):
        lines[line["line"]].append(line)
    return lines


def within(new, old):
    """The new value less the fields that later formats have added."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: within(new[name], old[name]) for name in old if name in new}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(within, new, old))
    return new


@pytest.fixture(params=FORMATS)
def number(request, monkeypatch):
    """The clock shows an hour after the sample was made, so nothing in it ever expires."""
    made = datetime.fromisoformat(facts_of(request.param)["made"])
    monkeypatch.setattr(times, "_clock", clock(made + timedelta(hours=1)))
    return request.param


@pytest.fixture(params=[*DATABASES, "export"])
def form(request):
    return request.param


@pytest.fixture
def settings(number, form, home, request, tmp_path, monkeypatch):
    """Those that open the sample."""
    monkeypatch.chdir(tmp_path)
    settings = Settings(embedding_model="none", ceiling="confidential")
    if form == "postgres":
        url = request.getfixturevalue("postgres").new_database()
        restore = [programs() / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", url]
        subprocess.run(restore, input=unpacked(number, "dump.sql"), capture_output=True, check=True)
        return replace(settings, database_url=url)
    if form == "sqlite":
        home.mkdir(mode=0o700)
        (home / FILE_NAME).write_bytes(unpacked(number, FILE_NAME))
    else:
        (tmp_path / "sample.jsonl").write_bytes(unpacked(number, "export.jsonl"))
        with Memory.open(home, project="shop", settings=settings) as memory:
            memory.import_(tmp_path / "sample.jsonl")
    return settings


def test_each_released_format_has_a_sample_and_its_migration_is_not_edited():
    """The newest format may be unreleased, and then has no sample yet. Only one can be."""
    formats = list(migrations.due(0, ""))
    assert FORMATS in (formats, formats[:-1]), "Add to the unreleased migration, or make its sample."
    for number in FORMATS:
        assert checksums(number) == facts_of(number)["migrations"], "Put the change in a new migration."


def test_the_version_of_today_s_export_has_a_sample(memory, tmp_path):
    memory.export(tmp_path / "today.jsonl")
    [today] = by_type((tmp_path / "today.jsonl").read_bytes())["hardwon-export"]
    [latest] = by_type(unpacked(FORMATS[-1], "export.jsonl"))["hardwon-export"]
    assert today["version"] == latest["version"]


def test_all_that_it_held_is_there(number, form, open_memory, tmp_path):
    open_memory().export(tmp_path / "again.jsonl")
    old, new = by_type(unpacked(number, "export.jsonl")), by_type((tmp_path / "again.jsonl").read_bytes())
    assert len({line["record"]["kind"] for line in old["record"]}) >= 9
    del old["hardwon-export"]
    if form == "export":  # An import rebuilds at once; the next test has what that keeps of records.
        del old["record"]
        old["run"] = [{**line, "findings": ANY} for line in old["run"]]
        new["audit"] = [line for line in new["audit"] if line in old["audit"]]
    for name, lines in old.items():
        assert within(new[name], lines) == lines, name


def test_a_rebuild_keeps_every_record_and_what_people_and_models_made_of_it(number, form, open_memory, tmp_path):
    memory = open_memory()
    assert memory.needs_rebuild() == (has_older_rules(number) and form != "export")
    if has_older_rules(number):
        memory.learn()
    else:
        memory.rebuild()
    assert not memory.needs_rebuild()
    memory.export(tmp_path / "again.jsonl")
    new = {line["record"]["id"]: line for line in by_type((tmp_path / "again.jsonl").read_bytes())["record"]}
    for line in by_type(unpacked(number, "export.jsonl"))["record"]:
        old, rebuilt = line["record"], new[line["record"]["id"]]
        kept = ["status", "expires", "created", "updated", "owner", *old["curated"]]
        kept += ["content"] if old["kind"] in ("note", "workflow", "summary", "insight") else []
        assert {name: rebuilt["record"][name] for name in kept} == {name: old[name] for name in kept}
        assert (rebuilt["feedback"], rebuilt["testimony"]) == (line["feedback"], line["testimony"])
        assert rebuilt["record"]["advice"] or rebuilt["record"]["cues"]


def test_it_is_recalled_and_goes_on_learning(open_memory, tmp_path):
    memory = open_memory()
    assert "bin/test" in memory.recall(error=NO_PYTEST).text
    assert "锁定库存" in memory.recall("订单结算锁定库存").text
    assert "cart.py" in memory.recall("The total is wrong after a discount").text
    assert memory.checkpoints.load("refactor").constraints == ("Keep the API",)

    [before] = memory.records.list(kinds="pitfall")
    (tmp_path / "log.jsonl").write_text(claude_log(*TURNS, ("c", "make lint", PASSED, 0)))
    report = memory.learn(tmp_path / "log.jsonl", FORGOTTEN, recovery())
    assert (report.runs_new, report.runs_updated) == (1, 1)
    [after] = memory.records.list(kinds="pitfall")
    assert (after.id, after.witnesses) == (before.id, before.witnesses + 1)
    assert memory.remember("Prices are stored in whole cents.").decision == "merged"
    # This works out again every topic, from the evidence and the runs as they were stored.
    held = {record.id for record in memory.records.list()}
    memory.merge_projects("shop", "acme/shop")
    assert {record.id for record in open_memory().records.list()} == held


@pytest.mark.parametrize("form", DATABASES)
def test_what_no_export_holds_is_there_too(number, home, settings, open_memory):
    memory, facts = open_memory(), facts_of(number)
    assert any(moment.told for moment in memory.moments("talk"))
    assert any(record.worked for record in memory.stats().records)
    with Memory.open(home, project="bank", settings=settings) as bank:
        assert bank.requires_review()
    with chat_server(vectors) as embedder:
        embedding = replace(settings, embedding_model=EMBEDDER, embedding_base_url=embedder.url)
        with Memory.open(home, project="shop", settings=embedding) as other:
            assert "cart.py" in other.recall("Cents go astray", kinds="artifact").text
    with serving(home, settings.database_url) as team:
        client = team.client()
        client.headers["Authorization"] = f"Bearer {facts['token']}"
        assert finished(client, facts["upload"])["runs_new"] == 1


@pytest.mark.parametrize("form", DATABASES)
def test_its_passages_are_indexed_by_today_s_terms(open_memory, home, settings):
    open_memory().learn()
    with closing(open_store(home, settings)) as opened, opened.read(settings.caller) as store:
        passages = {link.passage for link in store.index.links_for(record.id for record in store.records.select())}
        texts = store.index.texts(passages)
        assert store.index.terms(passages) == {passage: terms(text) for passage, text in texts.items()}
        assert store.index.frequencies(["committ", "commit"])[1].keys() == {"commit"}


@pytest.mark.parametrize("form", ["sqlite"])
def test_a_command_rebuilds_it_once_and_says_so(number, settings, hardwon):
    first, second = (hardwon("list", "--project", "shop", "--json") for _ in range(2))
    assert ("rules for learning have changed" in first.stderr, second.stderr) == (has_older_rules(number), "")
    assert all(record["advice"] for record in first.json["records"] if record["kind"] != "note")
    assert hardwon("rebuild", "--json").json["deprecated"] == 0
