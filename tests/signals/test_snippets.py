import pytest

from hardwon.core.artifact import Snippet, version_of
from hardwon.signals import snippets

TOTAL = Snippet("def total():\n    return 10", line=7)


@pytest.mark.parametrize("form", ["{:6}\t{}", "{:6}→{}", "{}:{}", "{}-{}"])
def test_numbered_lines_become_located_blocks(form):
    lines = [(7, "def total():"), (8, "    return 10"), (9, ""), (10, "RATE = 2"), (30, "LIMIT = 3")]
    output = "\n".join(form.format(*line) for line in lines)
    assert list(snippets.blocks(snippets.numbered(output))) == [
        TOTAL,
        Snippet("RATE = 2", 10),
        Snippet("LIMIT = 3", 30),
    ]


def test_a_patch_gives_the_lines_that_it_adds():
    patch = "+++ b/cart.py\n@@ -6,3 +6,4 @@\n import tax\n-def sum():\n+def total():\n+    return 10\n # End"
    assert list(snippets.blocks(snippets.added(patch))) == [TOTAL]


def test_an_output_that_was_cut_cannot_be_counted():
    assert snippets.counted("first line\n[…]\nlast line", 1) == []


def test_a_snippet_is_found_where_it_moved_to_however_it_is_indented():
    assert snippets.find(TOTAL, "class Cart:\r\n\tdef total():\r\n\t\treturn 10\r\n").line == 2
    assert snippets.find(TOTAL, f"{TOTAL.text}\n\n\n\n\n\n{TOTAL.text}").line == 8
    assert snippets.find(Snippet("It rains.", offset=0), "Today. It rains.").offset == 7


def test_a_changed_snippet_is_not_found():
    assert snippets.find(TOTAL, "def total():\n    return 100") is None


def test_definitions_are_read_in_several_languages():
    code = "  12\tasync def pay():\nexport class Cart {\nfunc (c *Cart) Total() {\npub fn round() {\n# the class of x"
    assert snippets.symbols(code) == ["pay", "Cart", "Total", "round"]


def test_a_version_ignores_line_ends_alone():
    assert version_of("a\r\nb \r\n") == version_of("a\nb") != version_of("a\n b")
