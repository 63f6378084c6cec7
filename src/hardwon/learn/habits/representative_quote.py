"""Choosing the words in which a habit is told."""

from collections import Counter
from typing import NamedTuple

from hardwon.core.cue import Cue, CueTrigger
from hardwon.learn.habits.clause_splitting import PARTICULAR, words
from hardwon.learn.habits.request_history import Habit, Phrase

# About 25 tokens. A longer wording is about one task.
_LONGEST = 120
_PUNCTUATION = " .,;:!?-。，；：！？、"


class HabitQuotation(NamedTuple):
    text: str
    rider: str
    """The part of it that asks for the habit."""
    order: str
    """The part that the rider is added to, where that is a clause of its own."""


def quotation_of(habit: Habit, cues: list[Cue]) -> HabitQuotation | None:
    """The wording that is most like the others, among those that name the occasion and no single task."""
    occasions = [{word.key for word in words(cue.text)} for cue in cues if cue.when is CueTrigger.REQUEST]
    merits: dict[HabitQuotation, tuple[bool, float]] = {}
    said = Counter(key for phrase in habit.phrases for key in phrase.clause.keys)
    for phrase in habit.phrases:
        near = sorted(phrase.request.phrases, key=lambda other: abs(other.position - phrase.position))[:3]
        host = next((other for keys in occasions for other in near if keys <= other.clause.keys), None)
        text = _with_occasion(phrase, host, occasions) if phrase.is_tail else _spanning(host or phrase, phrase)
        if len(text) <= _LONGEST and not PARTICULAR.search(text):
            keys = {word.key for word in words(text)}
            # Each word counts for it if most wordings have it, and against it if they do not.
            typicality = sum(said[key] / len(habit.phrases) - 0.5 for key in keys)
            order = text_of(host) if host and host.position < phrase.position and not phrase.is_tail else ""
            merits[HabitQuotation(text, text_of(phrase), order)] = host is not None, typicality
    return max(sorted(merits), key=merits.__getitem__, default=None)


def _with_occasion(tail: Phrase, host: Phrase | None, occasions: list[set[str]]) -> str:
    """The end of a clause, after those words of the order that belong to no single task."""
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
