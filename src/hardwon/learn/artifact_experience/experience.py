"""What one artifact was to one run."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from hardwon.core.artifact import Form, Snippet, Use
from hardwon.core.evidence import Place
from hardwon.signals.search_terms import terms
from hardwon.signals.snippets import extent_of

_MAX_SNIPPETS = 4
_MAX_NAMES = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class ArtifactExperience:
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
    extent: str = ""
    sought: Sequence[str] = ()
    """For these two, see `State`."""
    quotable: Sequence[str] = ()
    """The texts of those snippets that a briefing may repeat. A tool's output could hold anybody's orders."""
    missing: Sequence[str] = ()
    """The columns that the database said a table does not have, whether or not it served in the end."""
    is_definition: bool = False
    """The text is a table's definition, and so names all its columns."""


def most_relevant_snippets(snippets: Iterable[Snippet], about: str) -> list[Snippet]:
    """Those that share most words with a text."""
    distinct = {snippet.text: snippet for snippet in snippets}.values()
    if len(distinct) < 2:
        return list(distinct)
    return sorted(distinct, key=lambda snippet: -_shared_words(snippet, about))[:_MAX_SNIPPETS]


def are_distinctive(telling: Sequence[Snippet], among: Iterable[Snippet], about: str) -> bool:
    """Whether they were chosen for what they say. If all say as much, they are merely the first."""
    best, next_best = (
        max((_shared_words(snippet, about) for snippet in part), default=0)
        for part in (telling, (snippet for snippet in among if snippet not in telling))
    )
    return best > next_best


def extent_beyond(sample: Sequence[Snippet], text: str) -> str:
    """The text's extent, unless the snippets have all its words and so can vouch for it themselves."""
    held = set(re.findall(r"\w+", " ".join(snippet.text for snippet in sample)))
    return "" if held.issuperset(re.findall(r"\w+", text)) else extent_of(text)


def listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in list(dict.fromkeys(names))[:_MAX_NAMES])


def _shared_words(snippet: Snippet, about: str) -> int:
    return len(_words(about) & _words(snippet.text))


# A run asks of its task for each file, and of a file's snippets twice.
@lru_cache(maxsize=1024)
def _words(text: str) -> frozenset[str]:
    return frozenset(terms(text))
