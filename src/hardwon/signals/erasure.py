"""Taking forgotten words out of other text."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

ERASED = "[forgotten]"
# Taking shorter words out would garble what is left, and protect nobody.
_SHORTEST_PHRASE = 6
_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
# An agent that repeats an instruction leaves out such words, and a note leaves out those before it: "No, ...".
_MODAL = re.compile(r"^(?:always|never|please|from now on,?|don't|do not)\s+(?=(?:\S+\s+){3})", re.IGNORECASE)
_OPENER_WORDS = 4


class Eraser:
    """Replaces some phrases, whatever their case and spacing, in a text or in every text of a JSON value."""

    def __init__(self, phrases: Iterable[str]) -> None:
        bare = {phrase.strip().rstrip(".!。！…") for phrase in phrases}
        long = sorted((phrase for phrase in bare if len(phrase.encode()) >= _SHORTEST_PHRASE), key=len, reverse=True)
        alternatives = (r"\s+".join(map(re.escape, phrase.split())) for phrase in long)
        self._pattern = re.compile("|".join(alternatives) or "(?!)", re.IGNORECASE)

    def __call__(self, value: Any) -> Any:
        return rewritten(value, lambda text: self._pattern.sub(ERASED, text))


def rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    """A JSON value with a function applied to each of its texts."""
    if isinstance(value, dict):
        return {name: rewritten(member, rewrite) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return [rewritten(member, rewrite) for member in value]
    return rewrite(value) if isinstance(value, str) else value


def with_echoes(statements: Iterable[str]) -> set[str]:
    """Each statement, and the core of it that an agent might repeat."""
    phrases = set()
    for statement in statements:
        phrases.add(statement)
        while statement != (statement := _MODAL.sub("", statement)):
            phrases.add(statement)
    return phrases


def possible_statements(message: str) -> Iterator[str]:
    """The pieces of a message that a note may have been made from."""
    for sentence in {message, *_SENTENCE.split(message)}:
        yield from (sentence.split(maxsplit=skipped)[-1] for skipped in range(_OPENER_WORDS) if sentence.strip())
