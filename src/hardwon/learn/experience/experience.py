"""What one artifact was to one run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hardwon.core.artifact import Form, Snippet, Use
from hardwon.core.evidence import Place
from hardwon.signals.terms import terms

_MAX_SNIPPETS = 4
_MAX_NAMES = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Experience:
    artifact: str
    form: Form
    use: Use
    places: Sequence[Place] = ()
    contribution: str = ""
    """What it gave, or lacked. Rules put names here, and never the prose of a tool's output."""
    text: str = ""
    """What it says, for an artifact that is known by its text."""
    names: Sequence[str] = ()
    """Its symbols or columns, as far as the run saw them."""
    snippets: Sequence[Snippet] = ()
    version: str = ""
    """Empty unless the run shows all of it."""


def most_telling(snippets: Iterable[Snippet], about: str) -> list[Snippet]:
    """Those that share most words with a text."""
    words = set(terms(about))
    distinct = {snippet.text: snippet for snippet in snippets}.values()
    return sorted(distinct, key=lambda snippet: -len(words.intersection(terms(snippet.text))))[:_MAX_SNIPPETS]


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in list(dict.fromkeys(names))[:_MAX_NAMES])
