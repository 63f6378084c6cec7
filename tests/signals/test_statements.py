import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardwon.core.record import Type
from hardwon.signals.statements import StatementRelation, applies_to_every_task, gist, reason_to_reject, relate, type_of


def labelled(name):
    """Each line of a file with the label of its section. A line that the rules are known to miss starts with `?`."""
    for line in (Path(__file__).parent / "statements" / name).read_text("utf-8").splitlines():
        if section := re.fullmatch(r"\[([a-z_, -]+)\]", line):
            label = section[1]
        elif line and not line.startswith("#"):
            yield label, line.removeprefix("? ").replace("\\n", "\n"), line.startswith("? ")


@pytest.mark.parametrize(("label", "text", "_"), list(labelled("statements.txt")))
def test_a_statement_is_refused_for_its_reason_or_kept_as_its_type(label, text, _):
    kind, _, reach = label.partition(", ")
    if kind in list(Type):
        assert (reason_to_reject(text), type_of(text), applies_to_every_task(text)) == ("", kind, bool(reach))
    else:
        assert label in reason_to_reject(text)


@pytest.mark.parametrize(("label", "pair", "is_missed"), list(labelled("pairs.txt")))
def test_a_pair_is_related_as_labelled_or_else_left_apart(label, pair, is_missed):
    assert relate(*pair.split(" | "), None) == (StatementRelation.UNRELATED if is_missed else label)


@pytest.mark.parametrize("pair", [pair for label, pair, _ in labelled("pairs.txt") if label == "contradicts"])
def test_no_likeness_merges_a_contradiction(pair):
    old, new = pair.split(" | ")
    assert StatementRelation.SAME not in (relate(old, new, 1.0), relate(new, old, 1.0))
    assert gist(old) != gist(new)


def test_a_high_likeness_vouches_for_words_that_no_table_lists():
    old, new = "The staging server is at staging.example.com", "Staging is hosted on staging.example.com"
    assert [relate(old, new, cosine) for cosine in (None, 0.6, 0.92)] == ["unrelated", "unrelated", "same"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Money is stored in cents", "We store monetary amounts as cents"),
        ("Migrations live in db/migrations", "Database migrations are kept in the db/migrations folder"),
    ],
)
def test_less_likeness_will_do_where_the_words_explain_each_difference(old, new):
    assert [relate(old, new, cosine) for cosine in (None, 0.6, 0.78)] == ["unrelated", "unrelated", "same"]


@pytest.mark.parametrize("pair", [pair for label, pair, _ in labelled("pairs.txt") if label == "unrelated"])
def test_a_moderate_likeness_merges_no_parallel_facts(pair):
    assert relate(*pair.split(" | "), 0.84) is StatementRelation.UNRELATED


@given(st.text(), st.text(alphabet="not use 不要前后，,.`-1 "))
def test_any_text_can_be_read(one, other):
    for text in (one, other):
        reason_to_reject(text), type_of(text), applies_to_every_task(text), gist(text)
        assert relate(text, text, None) is StatementRelation.SAME
    relate(one, other, 0.9)


def test_a_long_word_after_a_move_does_not_stall_the_reading():
    assert relate("Use pnpm", f"We moved from npm to {'x' * 2000} and then some more") is StatementRelation.UNRELATED
