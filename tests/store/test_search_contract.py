"""Finding passages by their words and by their vectors."""

from functools import partial

import pytest

from hardwon.core.evidence import IndexKeys
from hardwon.core.hashing import digest
from hardwon.core.record import Scope
from hardwon.signals.search_terms import terms
from tests.stores import OWN, RIVAL, directions, embed, file, nearest


def found(store, text, limit=10):
    with store.read(OWN) as transaction:
        passages = transaction.index.search_words("shop", terms(text), limit)
        texts = transaction.index.texts(passages)
    return [texts[passage] for passage in passages]


def test_rare_words_and_short_passages_rank_first(store):
    texts = ["refund coupon", "coupon", "coupon banner layout footer", "refund", "refund totals", "refund mails"]
    file(store, [*texts, "shipping"])
    assert found(store, "refund coupon", 3) == ["refund coupon", "coupon", "refund"]
    assert set(found(store, "refund coupon")) == set(texts)
    assert not found(store, "zebra")


def test_words_of_any_script_are_found(store):
    texts = ["订单结算需要先锁定库存", "請求書の番号は連番です", "Überweisung prüfen", "ต้องล็อกสต็อก", "parseHTTPHeader"]
    file(store, texts)
    asked = ["锁定库存", "請求書", "überweisung", "สต็อก", "header"]
    assert [found(store, text) for text in asked] == [[text] for text in texts]


def test_a_passage_of_very_many_words_is_kept(store):
    text = " ".join(f"w{number}x" for number in range(36_000))
    file(store, [text])
    assert found(store, "w7x") == [text]


def test_another_organization_s_words_change_nothing_but_its_global_ones_are_found(store):
    file(store, ["refund totals", "coupon totals"])

    def seen():
        with store.read(OWN) as transaction:
            counts = transaction.index.frequencies(terms("refund coupon merger"))
        return counts, found(store, "refund coupon merger")

    before = seen()
    file(store, [f"refund merger plan{number}" for number in range(20)], RIVAL)
    assert seen() == before == ((2, {"refund": 1, "coupon": 1}), ["refund totals", "coupon totals"])
    file(store, ["merger checklist"], RIVAL, scope=Scope.GLOBAL, scope_id="")
    assert found(store, "merger") == ["merger checklist"]


def test_word_counts_follow_other_processes_and_stay_with_their_organization(store, connect):
    def counts(caller=OWN):
        with store.read(caller) as transaction:
            return transaction.index.frequencies(["refund", "coupon"])

    [record] = file(store, ["refund totals"])
    assert counts() == (1, {"refund": 1})
    # As many passages as before, with other words.
    with connect().write(OWN) as transaction:
        transaction.index.file(record, IndexKeys(passages={"coupon totals": 1}))
    assert counts() == (1, {"coupon": 1})
    file(connect(), ["refund mails"], RIVAL)
    assert [counts(RIVAL), counts()] == [(1, {"refund": 1}), (1, {"coupon": 1})]

    with store.write(OWN, dry_run=True) as transaction:
        transaction.index.file(record, IndexKeys(passages={"refund banner": 1}))
        assert transaction.index.frequencies(["refund", "coupon"]) == (1, {"refund": 1})
    assert counts() == (1, {"coupon": 1})


def test_a_short_list_from_a_deep_search_is_the_beginning_of_the_long_one(store):
    file(store, [f"refund coupon {'totals ' * (number % 2)}plan{number}x" for number in range(150)])
    with store.read(OWN) as transaction:
        search = partial(transaction.index.search_words, "shop", terms("refund coupon totals plan8x"))
        assert list(search(2, depth=10)) == list(search(10))[:2]


def test_a_text_leaves_the_index_with_its_last_record(store):
    [kept, gone], vectors = file(store, ["refund totals", "refund zanzibar"]), directions(2, 8)
    embed(store, ["refund totals", "refund zanzibar"], vectors)
    with store.write(OWN) as transaction:
        transaction.index.file(gone, IndexKeys())
    embed(store, ["refund zanzibar"], vectors[1:])
    with store.read(OWN) as transaction:
        assert transaction.index.frequencies(["refund", "zanzibar"]) == (1, {"refund": 1})
        assert list(nearest(transaction, vectors[1], 5)) == list(transaction.index.keys_of(kept).passages)


def test_each_model_has_vectors_of_its_own_width(store):
    texts, widths = [f"task{number}" for number in range(5)], {"tiny": 2, "it's: ?usual": 384, "wide": 3072, "x": 4096}
    file(store, texts)
    for model, width in widths.items():
        embed(store, texts, directions(5, width), model=model)
    with store.read(OWN) as transaction:
        for model, width in widths.items():
            vectors = directions(5, width)
            cosines = sorted(zip(texts, vectors @ vectors[3], strict=True), key=lambda pair: -pair[1])[:3]
            near = nearest(transaction, vectors[3], 3, model=model)
            assert (list(near), near) == (list(dict(cosines)), pytest.approx(dict(cosines), abs=1e-5))
            assert transaction.vectors.width(model) == width
            [passage] = transaction.vectors.similarities("shop", model, vectors[3], 1)
            assert (transaction.vectors.of([passage], model)[passage] == vectors[3]).all()
        assert not nearest(transaction, directions(1, 2)[0], 3, project="other", model="tiny")
    with store.read(RIVAL) as transaction:
        assert not transaction.vectors.exist("shop", "tiny")
        assert not nearest(transaction, directions(1, 2)[0], 3, model="tiny")


def test_a_text_is_missing_until_the_model_has_had_it(store):
    def missing(model="model"):
        with store.read(OWN) as transaction:
            return set(transaction.vectors.missing(model))

    file(store, ["first", "unreadable", "third"])
    file(store, ["theirs"], RIVAL)
    embed(store, ["unreadable", "third"], [None, *directions(1, 8)])
    assert missing() == {digest("first")}
    embed(store, ["first"], directions(1, 8))
    file(store, ["later"])
    file(store, ["first"], scope_id="other")
    assert missing() == {digest("later")}
    with store.write(OWN) as transaction:
        passages = transaction.index.search_words("shop", terms("first unreadable later"), 5)
        lacking = transaction.index.texts(transaction.vectors.lacking(passages, "model"))
        assert set(lacking.values()) == {"unreadable", "later"}
        assert transaction.vectors.exist("other", "model")
        transaction.vectors.drop("model")
        assert transaction.vectors.width("model") is None
    assert missing() == missing("another") == set(map(digest, ["first", "unreadable", "third", "later"]))
