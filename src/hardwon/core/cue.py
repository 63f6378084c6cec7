"""Cues: the conditions under which a record is given to an agent.

A record stores each cue as text, just as a person types it: `start`, `request: pull request`, `command: gh pr create`,
`error: no matches found`, `file: *_test.go` or `subject`. `signals.cue_matching` matches them.
"""

from collections.abc import Iterable
from enum import auto
from typing import NamedTuple, Self

from hardwon.core.enum_base import Choice
from hardwon.core.errors import UsageError

# A cue is a few words that must occur literally. More than a line would never match.
_MAX_LENGTH = 200
_FORMS = "`start`, `request: WORDS`, `command: COMMAND`, `error: TEXT`, `file: PATTERN` or `subject`"


class CueTrigger(Choice):
    """The type of event that a cue matches."""

    START = auto()
    """The start of a conversation. Only a few records are given then: those that have cost the most."""
    REQUEST = auto()
    """A user's request contains all the cue's words, in any order and inflection."""
    COMMAND = auto()
    """The agent ran the cue's program or called that tool, with the cue's other words among the arguments."""
    ERROR = auto()
    """A step failed, and its output contains the cue's text, ignoring paths and numbers."""
    FILE = auto()
    """The agent opened a file that the cue matches, as a line of .gitignore would."""
    SUBJECT = auto()
    """A task or an error is about the same thing as a note, by their words or their meaning."""


class Cue(NamedTuple):
    """A trigger, with the text that the event must match."""

    when: CueTrigger
    text: str = ""

    @classmethod
    def parse(cls, written: str) -> Self:
        """Parse a cue such as `command: git push`. Raise UsageError if it is malformed or too long."""
        name, _, text = written.partition(":")
        name, text = name.strip().lower(), " ".join(text.split())
        if name not in tuple(CueTrigger) or bool(text) == (name in (CueTrigger.START, CueTrigger.SUBJECT)):
            raise UsageError(f"{written!r} is not a valid cue. Write {_FORMS}.")
        if len(text) > _MAX_LENGTH:
            raise UsageError(f"The cue {written[:40]!r}... has {len(text)} characters; it may have {_MAX_LENGTH}.")
        return cls(CueTrigger(name), text)

    def __str__(self) -> str:
        return f"{self.when}: {' '.join(self.text.split())[:_MAX_LENGTH].rstrip()}" if self.text else self.when.value


START, SUBJECT = Cue(CueTrigger.START), Cue(CueTrigger.SUBJECT)


def normalise_cues(cues: Iterable[Cue | str]) -> tuple[str, ...]:
    """Validate cues, and return them as a record stores them: in canonical spelling and without duplicates."""
    given = [cues] if isinstance(cues, str) else cues
    return tuple(dict.fromkeys(str(Cue.parse(str(cue))) for cue in given))
