"""What is stored comes back as it was, and only to those who may see it."""

import stat
from dataclasses import replace

import pytest

from hardwon import Caller, Checkpoint
from hardwon.core.errors import AccessError, NotFoundError, UsageError
from hardwon.core.evidence import Finding, IndexKeys
from hardwon.core.hashing import digest
from hardwon.core.model_spending import Spending, Usage
from hardwon.core.record import Kind, Scope, Status
from hardwon.core.search import Order, Search
from hardwon.store import StoredRun
from tests.runs import NO_PYTEST, recovery, run, sh
from tests.stores import NOW, OWN, record

AWKWARD = ["a\x00b", "a\x01b", "a\x01\x01b", "a\x01\x00\x02", 'it\'s "so" \\ ? :name $1 %s', "{a,b}", "NULL", "结算😀"]
LONG = "".join(map(digest, range(600)))  # It does not compress, and so fits no index entry of PostgreSQL.


def test_what_is_out_of_a_caller_s_reach_does_not_exist(open_memory):
    memory = open_memory()
    memory.learn(recovery(task="Run the cart tests"))
    record = memory.records.list()[0]
    assert open_memory(Caller(user="colleague", role="reader")).recall(error=NO_PYTEST)
    for caller in (Caller(organization="rival"), Caller(projects=("other",)), Caller(ceiling="public")):
        outsider = open_memory(caller)
        assert not outsider.recall("Run the cart tests", error=NO_PYTEST, kinds=["pitfall", "command", "trajectory"])
        assert not outsider.records.list(all_projects=True)
        with pytest.raises(NotFoundError):
            outsider.records.show(record.id)
        with pytest.raises(NotFoundError):
            outsider.runs.get(record.source.reference.removeprefix("run "))


def test_writing_needs_the_right(open_memory):
    for caller in (Caller(role="reader"), Caller(projects=("other",))):
        with pytest.raises(AccessError):
            open_memory(caller).learn(recovery())


def test_the_file_is_private_to_its_owner(memory, home):
    memory.learn(recovery())
    assert {stat.S_IMODE(file.stat().st_mode) & 0o077 for file in (home, *home.iterdir())} == {0}


def test_any_text_comes_back_and_can_be_looked_up(store):
    records = [record(digest(text), content=text, topic=text, metadata={text: text}) for text in (*AWKWARD, LONG)]
    with store.write(OWN) as transaction:
        for one in records:
            transaction.records.put(one)
            transaction.index.file(one, IndexKeys(anchors=frozenset({one.topic}), passages={one.content: 0.1}))
    with store.read(OWN) as transaction:
        for one in records:
            assert transaction.records.on("shop", one.kind, one.topic) == [one]
            assert transaction.index.anchored_in(Scope.PROJECT, "shop", one.topic) == [one.id]
            assert transaction.index.keys_of(one).passages == {one.content: 0.1}
        assert not transaction.records.on("shop", Kind.TRAJECTORY, LONG + "more")
        assert not transaction.index.anchored("shop", [LONG + "more"])


def test_any_text_can_be_looked_up_among_others(store):
    with store.write(OWN) as transaction:
        transaction.tombstones.add(AWKWARD)
        assert transaction.tombstones.marks() == sorted(AWKWARD)
        # SQLite's JSON ends a text at a NUL. What is looked up in this way is an id, a digest or a term.
        for text in (text for text in AWKWARD if "\x00" not in text):
            assert transaction.tombstones.among([text, "absent", "\ud800", "z\x00"]) == {text}
        assert not transaction.tombstones.among([])


def test_a_long_topic_and_a_long_task_id_are_kept(store, open_memory):
    stored = StoredRun(replace(run(sh("ls")), id="one", project="shop"), "one", "local", "witness")
    with store.write(OWN) as transaction:
        transaction.runs.put(stored)
        transaction.evidence.replace("shop", ["one"], [Finding(kind=Kind.ARTIFACT, topic=LONG, run="one", places=())])
        assert [own.topic for own in transaction.evidence.on("shop", Kind.ARTIFACT, LONG)] == [LONG]
    checkpoints = open_memory().checkpoints
    checkpoints.save(Checkpoint(task_id=LONG, task="Go on"))
    assert checkpoints.load(LONG).task == "Go on"


@pytest.mark.parametrize(
    ("fields", "cause"), [({"content": "half \ud83d"}, "no character"), ({"witnesses": 2**63}, "too large")], ids=str
)
def test_a_value_that_cannot_be_stored_is_refused_and_nothing_is_kept(store, fields, cause):
    with pytest.raises(UsageError, match=cause), store.write(OWN) as transaction:
        transaction.records.put(record("good"))
        transaction.records.put(record("bad", **fields))
    with store.read(OWN) as transaction:
        assert not transaction.records.select()


def test_order_and_prefixes_go_by_code_point_in_any_locale(store):
    ids = ["ab-z", "ab_a", "abZ", "aba", "abé", "Abc", "a-b", "ac"]
    with store.write(OWN) as transaction:
        for name in ids:
            transaction.records.put(record(name))
        assert {one.id for one in transaction.records.starting_with("ab")} == set(ids[:5])
        page = transaction.records.search("shop", Search(order=Order.RECENT, limit=5, offset=1))
        assert ([one.id for one in page.records], page.total) == (sorted(ids)[1:6], len(ids))


def test_a_person_s_search_ignores_case_and_has_no_wildcards(store):
    contents = {"x1": "Runs at 100% CPU", "x2": "Runs 1000 tests", "x3": "Москва first", "x4": "a_b", "x5": "a\\b"}
    with store.write(OWN) as transaction:
        for name, content in contents.items():
            transaction.records.put(record(name, content=content))
        transaction.records.put(record("y", status=Status.PENDING, curated=("status",)))

        def found(*words):
            return [one.id for one in transaction.records.search(None, Search(words=words, limit=10**30)).records]

        assert [found("100%"), found("москва"), found("a_b"), found("a\\b")] == [["x1"], ["x3"], ["x4"], ["x5"]]
        assert [found("RUNS"), found("runs", "cpu"), found("x2")] == [["x1", "x2"], ["x1"], ["x2"]]
        counts = {count.status: count.number for count in transaction.records.counts("shop")}
        assert counts == {"active": 5, "pending": 1}
        assert [one.id for one in transaction.records.held()] == ["y"]
        assert [one.id for one in transaction.records.judged("shop")] == ["y"]


def test_runs_without_a_time_come_first_and_then_in_the_order_of_arrival(store):
    with store.write(OWN) as transaction:
        for name, started in (("timed", NOW), ("z", None), ("a", None), ("z", None)):
            own = replace(run(sh("ls")), id=name, project="shop", conversation="talk", started=started)
            transaction.runs.put(StoredRun(own, name, "local", "witness"))
        assert [own.id for own in transaction.runs.conversation("talk")] == ["z", "a", "timed"]
        transaction.model_backlog.add(["a", "z", "timed"])
        transaction.model_backlog.add(["a"])
        assert transaction.model_backlog.waiting() == ["z", "timed", "a"]


def test_spending_adds_up_beyond_32_bits(store):
    entry = Spending(NOW.date(), "local", "shop", "model", "insight", Usage(prompt_tokens=2**31, cost=0.1))
    for _ in range(2):
        with store.side_write(OWN) as transaction:
            transaction.spending.add(entry)
    with store.read(OWN) as transaction:
        assert [own.usage for own in transaction.spending.entries()] == [Usage(prompt_tokens=2**32, cost=0.2)]
