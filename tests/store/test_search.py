"""Search by words and by vectors, and what is kept between searches."""

import numpy as np
import pytest

from hardwon import Caller, Memory
from hardwon.core.evidence import IndexKeys
from hardwon.core.hashing import digest
from hardwon.store.index import NOTES
from hardwon.store.sqlite import SqliteStore

ME, RIVAL = Caller(), Caller(organization="rival")
INVOICES, SHIPPING = "Invoices are rounded per line.", "Parcels to Norway need a customs form."
EAST, NORTH = np.array([1, 0], np.float32), np.array([0, 1], np.float32)


@pytest.fixture
def store(memory, home):
    """As another process has it."""
    opened = SqliteStore(home)
    yield opened
    opened.close()


def embed(store, text, vector):
    with store.write(ME) as own:
        own.vectors.put("model", {digest(text): vector})


def nearest(store, vector):
    with store.read(ME) as own:
        found = own.vectors.similarities("shop", "model", vector, 5, NOTES)
        texts = own.index.texts(found)
    return [texts[passage] for passage in found]


def missing(store, caller=ME, model="model"):
    with store.read(caller) as own:
        return list(own.vectors.texts(own.vectors.missing(model)).values())


def test_a_search_by_vectors_follows_what_others_add_and_forget(memory, store):
    first = memory.remember(INVOICES).record
    embed(store, INVOICES, EAST)
    assert nearest(store, NORTH) == [INVOICES]
    memory.remember(SHIPPING)
    assert nearest(store, NORTH) == [INVOICES]
    embed(store, SHIPPING, NORTH)
    assert nearest(store, NORTH) == [SHIPPING, INVOICES]
    assert nearest(store, EAST) == [INVOICES, SHIPPING]
    memory.forget(first.id, reason="It is wrong.")
    assert nearest(store, EAST) == [SHIPPING]


def test_a_text_is_missing_until_it_is_embedded_in_whatever_order(memory, store):
    memory.remember(INVOICES)
    last = memory.remember(SHIPPING).record
    embed(store, SHIPPING, NORTH)
    assert missing(store) == [INVOICES]
    embed(store, INVOICES, None)
    assert missing(store) == []
    assert len(missing(store, model="another")) == 2
    memory.forget(last.id, reason="It is wrong.")
    memory.remember("Refunds take three days.")  # Its passage gets the id of the forgotten one.
    assert missing(store) == ["Refunds take three days."]
    with store.write(ME) as own:
        own.vectors.drop("model")
    assert len(missing(store)) == 2


def test_another_organization_s_texts_are_neither_counted_nor_embedded(memory, store):
    memory.remember(INVOICES)
    with Memory.open(project="shop", caller=RIVAL) as rival:
        rival.remember("Invoices to Norway are in kroner.")
    with store.read(ME) as own:
        assert own.index.frequencies(["invoic", "kroner"]) == (1, {"invoic": 1})
    assert missing(store, RIVAL) == ["Invoices to Norway are in kroner."]


def test_words_too_common_to_be_searched_for_still_rank_what_is_found(memory, store):
    memory.remember(INVOICES)
    [note] = memory.records.list()
    texts = [f"parcel customs {'x' * length}" for length in range(1, 150)]
    with store.write(ME) as own:
        cues = own.index.keys_of(note)
        passages = dict.fromkeys([*texts, "norway ferry timetable", "norway parcel customs"], 1.0)
        own.index.file(note, IndexKeys(passages=passages))
        assert list(own.index.search_words("shop", ["norway", "parcel"], 1, NOTES).values()) == [
            ["norway", "parcel", "custom"]
        ]
        assert own.index.search_words("shop", ["parcel"], 1, NOTES)
        own.index.file(note, cues)
        assert own.index.frequencies(["parcel", "invoic"]) == (1, {"invoic": 1})
