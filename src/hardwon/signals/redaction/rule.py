"""The types from which redaction rules are built."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

Label = Literal["secret", "email", "phone", "card", "identity"]

MARKER = r"\[redacted:[a-z]+\]"

# A word boundary. In escaped or coloured log text, `\n` or the `m` of a colour code touches the next word.
START = r"(?:\\[nrt]|\x1b\[[\d;]*m|\b)"


class PatternMatch(NamedTuple):
    """A pattern's match, with the text before and after it on its line."""

    before: str
    value: str
    after: str
    name: str = ""
    """What the pattern's group `name` matched, if it has one."""

    def follows(self, pattern: str) -> bool:
        return re.search(f"(?:{pattern})$", self.before, re.ASCII) is not None

    def precedes(self, pattern: str) -> bool:
        return re.match(pattern, self.after, re.ASCII) is not None


class Rule(NamedTuple):
    """A pattern that finds sensitive text, and the checks that confirm a match."""

    label: Label
    pattern: str
    """An RE2 pattern whose capture is redacted. Of several groups, that is the last one that matched."""
    accept: Callable[[PatternMatch], bool] = lambda hit: True
    prefilter: str = ""
    """A pattern for a part of every match. It replaces `pattern` in the RE2 set, to keep the automaton small."""
    locate: Callable[[PatternMatch], tuple[int, int] | None] | None = None
    """For a pattern that ends before the value: returns the value's span in the text after the match, or None."""
