import pytest

from hardwon.signals.shell_parsing import parse


@pytest.mark.parametrize("start", ["{", "{1..", "{1..2"])
def test_any_character_may_follow_a_brace(start):
    for code in range(0x10000, 0x110000, 0x4001):
        word = f"{start}{chr(code)}}}"
        assert [command.words for command in parse(f"echo {word}")] == [("echo", word)]
