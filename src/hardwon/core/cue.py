"""Cues: the moments at which a record is given to an agent.

A record keeps each as text, just as a person types it: `start`, `request: pull request`, `command: gh pr create`,
`error: no matches found`, `file: *_test.go` or `subject`. `signals.cue_matching` matches them.
"""

from collections.abc import Iterable
from enum import auto
from typing import NamedTuple, Self

from hardwon.core.enum_base import Choice
from hardwon.core.errors import UsageError

# A cue is a few words that a moment holds literally. More than a line would never match.
_LONGEST = 200
_FORMS = "`start`, `request: WORDS`, `command: COMMAND`, `error: TEXT`, `file: PATTERN` or `subject`"


class CueTrigger(Choice):
    START = auto()
    """Once, as a conversation begins. Only the few records that have cost most are given then."""
    REQUEST = auto()
    """A person's request holds all the cue's words, in any order and inflection."""
    COMMAND = auto()
    """The agent ran the cue's program or called that tool, with the cue's other words among the arguments."""
    ERROR = auto()
    """A step failed, and its output holds the cue's text, whatever the paths and numbers."""
    FILE = auto()
    """The agent opened a file that the cue matches, as a line of .gitignore would."""
    SUBJECT = auto()
    """A task or an error is about the same thing as a note, by their words or their meaning."""


class Cue(NamedTuple):
    when: CueTrigger
    text: str = ""

    @classmethod
    def parse(cls, written: str) -> Self:
        name, _, text = written.partition(":")
        name, text = name.strip().lower(), " ".join(text.split())
        if name not in tuple(CueTrigger) or bool(text) == (name in (CueTrigger.START, CueTrigger.SUBJECT)):
            raise UsageError(f"{written!r} is no cue. Write {_FORMS}.")
        if len(text) > _LONGEST:
            raise UsageError(f"The cue {written[:40]!r}... has {len(text)} characters; it may have {_LONGEST}.")
        return cls(CueTrigger(name), text)

    def __str__(self) -> str:
        return f"{self.when}: {' '.join(self.text.split())[:_LONGEST].rstrip()}" if self.text else self.when.value


START, SUBJECT = Cue(CueTrigger.START), Cue(CueTrigger.SUBJECT)


def normalise_cues(cues: Iterable[Cue | str]) -> tuple[str, ...]:
    """Cues as a record keeps them: checked, in one spelling, and each once."""
    given = [cues] if isinstance(cues, str) else cues
    return tuple(dict.fromkeys(str(Cue.parse(str(cue))) for cue in given))
