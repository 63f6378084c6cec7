import json

from hypothesis import given
from hypothesis import strategies as st

from hardwon.agents.setup import json_editing

WORDS = st.text('a "\\{}[],:\né', max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(WORDS, VALUES, max_size=3), VALUES, st.sampled_from([None, 0, 4, "\t"]), st.booleans())
def test_adding_changes_one_value_and_removing_restores_the_text(table, value, indent, is_windows):
    text = json.dumps({"first": [table], "last": table}, indent=indent).replace("\n", "\r\n" if is_windows else "\n")
    added = json_editing.add(json_editing.add(text, ("first", 0), "new", value), ("first",), None, value)
    assert json.loads(added) == {"first": [{**table, "new": value}, value], "last": table}
    assert json_editing.remove(json_editing.remove(added, ("first", 0, "new")), ("first", 1)) == text
    assert json.loads(json_editing.remove(added, ("first",))) == {"last": table}
