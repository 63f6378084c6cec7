"""What holds when several threads and processes use one store."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from hardwon import Caller
from hardwon.core.errors import StoreError
from hardwon.core.evidence import IndexKeys
from hardwon.core.record import Scope
from tests.runs import NO_PYTEST, recovery, sh
from tests.stores import NOW, OWN, file, record


def ids(store):
    with store.read(OWN) as transaction:
        return {one.id for one in transaction.records.select()}


def test_a_failed_write_and_a_rehearsal_leave_nothing(store):
    for ending in (KeyboardInterrupt, LookupError):
        with pytest.raises(ending), store.write(OWN) as transaction:
            transaction.records.put(record("failed"))
            raise ending
    with store.write(OWN, dry_run=True) as transaction:
        transaction.records.put(record("rehearsed"))
        transaction.index.file(record("rehearsed"), IndexKeys(passages={"invoice": 1}))
        assert transaction.index.frequencies(["invoic"]) == (1, {"invoic": 1})
    assert not ids(store)
    with store.read(OWN) as transaction:
        assert transaction.index.frequencies(["invoic"]) == (0, {})


def test_a_read_sees_one_moment_and_waits_for_no_writer(store, connect):
    other = connect()
    with store.read(OWN) as reading:
        with other.write(OWN) as writing:
            writing.records.put(record("new"))
            assert not reading.records.select()
        assert not reading.records.select()
    assert ids(store) == {"new"}


def test_what_a_write_has_read_stays_true(store, connect):
    with store.write(OWN) as transaction:
        transaction.records.put(record("counter", witnesses=0))

    def count(own):
        for _ in range(10):
            with own.write(OWN) as transaction:
                [seen] = transaction.records.get(["counter"])
                transaction.records.put(replace(seen, witnesses=seen.witnesses + 1))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(count, [store, connect(), connect()] * 2))
    with store.read(OWN) as transaction:
        assert transaction.records.get(["counter"])[0].witnesses == 60


def test_a_writer_gives_up_after_its_wait_and_noting_a_use_does_not_wait(store, connect):
    [used], impatient, patient = file(store, ["invoice"]), connect(wait=0.05), connect(wait=3600)
    with store.write(OWN) as transaction:
        transaction.records.put(used)
        with pytest.raises(StoreError, match="try again"), impatient.write(OWN):
            pass
        with pytest.raises(StoreError):
            patient.note_use(OWN, [replace(used, last_accessed=NOW)])
    patient.note_use(Caller(role="reader"), [replace(used, last_accessed=NOW)])
    with impatient.write(OWN) as transaction:
        assert transaction.records.get([used.id])[0].last_accessed == NOW


def test_parallel_steps_of_a_conversation_are_told_a_thing_once(open_memory):
    open_memory().learn(recovery())
    talks, together = [open_memory().conversation("one") for _ in range(4)], threading.Barrier(4)

    def observe(talk):
        together.wait()
        return talk.observe(sh("pytest", NO_PYTEST, 127))

    with ThreadPoolExecutor(4) as threads:
        assert sum("bin/test" in said.text for said in threads.map(observe, talks)) == 1


def test_organizations_can_file_and_drop_the_same_global_text_at_once(store, connect):
    def churn(number):
        own, caller = connect(), Caller(organization=f"number {number}")
        for _ in range(8):
            [shared] = file(own, ["Pin the toolchain"], caller, scope=Scope.GLOBAL, scope_id="")
            with own.write(caller) as transaction:
                transaction.index.file(shared, IndexKeys())

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(churn, range(3)))
    with store.read(OWN) as transaction:
        assert transaction.index.frequencies(["toolchain"]) == (0, {})
