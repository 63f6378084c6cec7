"""Choose the user's words with which a habit is quoted."""

from collections import Counter
from typing import NamedTuple

from hardwon.core.cue import Cue, CueTrigger
from hardwon.learn.habits.clause_splitting import TASK_SPECIFIC, words
from hardwon.learn.habits.request_history import Habit, Phrase

# About 25 tokens. A longer wording is about one task.
_MAX_LENGTH = 120
_PUNCTUATION = " .,;:!?-。，；：！？、"


class HabitQuotation(NamedTuple):
    """The user's words for a habit, as its record quotes them."""

    text: str
    rider: str
    """The part of the text that asks for the habit."""
    order: str
    """The instruction to which the rider is added, if that is a clause of its own."""


def quotation_of(habit: Habit, cues: list[Cue]) -> HabitQuotation | None:
    """Return the most typical wording, preferring those that name the occasion. None if all are task-specific."""
    occasions = [{word.key for word in words(cue.text)} for cue in cues if cue.when is CueTrigger.REQUEST]
    scores: dict[HabitQuotation, tuple[bool, float]] = {}
    counts = Counter(key for phrase in habit.phrases for key in phrase.clause.keys)
    for phrase in habit.phrases:
        near = sorted(phrase.request.phrases, key=lambda other: abs(other.position - phrase.position))[:3]
        host = next((other for keys in occasions for other in near if keys <= other.clause.keys), None)
        text = _with_occasion(phrase, host, occasions) if phrase.is_tail else _spanning(host or phrase, phrase)
        if len(text) <= _MAX_LENGTH and not TASK_SPECIFIC.search(text):
            keys = {word.key for word in words(text)}
            # Each word raises the score if most wordings have it, and lowers it otherwise.
            typicality = sum(counts[key] / len(habit.phrases) - 0.5 for key in keys)
            order = text_of(host) if host and host.position < phrase.position and not phrase.is_tail else ""
            scores[HabitQuotation(text, text_of(phrase), order)] = host is not None, typicality
    return max(sorted(scores), key=scores.__getitem__, default=None)


def _with_occasion(tail: Phrase, host: Phrase | None, occasions: list[set[str]]) -> str:
    """Return a clause's ending, preceded by only those words of the clause that are not task-specific."""
    cue = set().union(*occasions)
    if host and host.position == tail.position and host.clause.content <= cue | tail.clause.keys:
        return text_of(host)
    order = [word.text for word in host.clause.words if word.key in cue - tail.clause.keys] if host else []
    typed = {word.lower(): word for word in text_of(host).split()} if host else {}
    return " ".join((*(typed.get(word, word) for word in order), "…", text_of(tail)))


def text_of(phrase: Phrase) -> str:
    return _spanning(phrase, phrase)


def _spanning(one: Phrase, other: Phrase) -> str:
    first, last = sorted((one, other), key=lambda phrase: phrase.position)
    if first.sentence != last.sentence:
        return f"{text_of(first)} … {text_of(last)}"
    return " ".join(first.sentence[first.clause.start : last.clause.end].strip(_PUNCTUATION).split())
