import pytest

from hardwon.core.errors import UsageError
from tests.runs import recovery


def found(memory, text="", **filters):
    return [record.content for record in memory.records.search(text, **filters).records]


def test_a_search_wants_every_word_in_any_case_and_takes_signs_literally(memory):
    notes = ["Coverage stays at 100% in `cart_total`.", "Änderungen brauchen ein Review.", "数据库迁移必须可以回滚。"]
    ids = [memory.remember(text).id for text in notes]
    for text, place in [
        ("`CART_total` coverage", 0),
        ("%", 0),
        ("_", 0),
        ("änderungen", 1),
        ("迁移", 2),
        (ids[1][:8], 1),
    ]:
        assert found(memory, text) == [notes[place]]
    assert not found(memory, "coverage review")


def test_a_search_filters_orders_and_pages(memory):
    memory.learn(recovery(), recovery())
    note = memory.records.deprecate(memory.remember("Deploys go through staging.").id)
    assert found(memory, statuses=["deprecated"]) == found(memory, order="recent", limit=1) == [note.content]
    assert not found(memory, kinds=["note"], scopes=["user"])
    everything = memory.records.search()
    assert everything.records[0].witnesses == 2
    assert everything.total == len(memory.records.list()) == sum(count.number for count in memory.records.counts())
    page = memory.records.search(limit=2, offset=1)
    assert (page.records, page.total) == (everything.records[1:3], everything.total)


@pytest.mark.parametrize(
    "wrong",
    [{"limit": -1}, {"limit": 1001}, {"offset": -1}, {"order": "best"}, {"text": " ".join(map(str, range(40)))}],
    ids=["negative", "large", "offset", "order", "words"],
)
def test_a_wrong_search_is_refused(memory, wrong):
    with pytest.raises(UsageError):
        memory.records.search(**wrong)
