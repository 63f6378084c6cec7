"""A rule: a pattern, and a judgement of what it matched."""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

Label = Literal["secret", "email", "phone", "card", "identity"]

MARKER = r"\[redacted:[a-z]+\]"

# Logs hold text that was escaped or coloured, where `\n` or the `m` of a colour code touches the next word.
START = r"(?:\\[nrt]|\x1b\[[\d;]*m|\b)"


class PatternMatch(NamedTuple):
    """What a pattern matched, between the text on either side of it on its line."""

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
    label: Label
    pattern: str
    """What it captures is redacted. Of several groups, that is the last one that takes part in a match."""
    accept: Callable[[PatternMatch], bool] = lambda hit: True
    cue: str = ""
    """A part of every match, to look for first where the whole pattern would swell the set's automaton."""
    locate: Callable[[PatternMatch], tuple[int, int] | None] | None = None
    """For a pattern that only leads up to a value: where in the text after the hit the value lies, if anywhere."""
