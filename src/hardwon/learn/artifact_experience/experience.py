"""`ArtifactExperience`, and functions that choose its snippets."""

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
    """How one run used one artifact, and what the run saw of it."""

    artifact: str
    form: Form
    use: Use
    places: Sequence[Place] = ()
    contribution: str = ""
    """What it contributed, or lacked. The rules put only names here, never prose from a tool's output."""
    text: str = ""
    """Its text, for an artifact that is identified by its content."""
    names: Sequence[str] = ()
    """Its symbols or columns, as far as the run saw them."""
    snippets: Sequence[Snippet] = ()
    version: str = ""
    """A hash of its content. Empty unless the run saw all of it."""
    extent: str = ""
    """See `State.extent`."""
    sought: Sequence[str] = ()
    """See `State.sought`."""
    quotable: Sequence[str] = ()
    """The texts of the snippets that a briefing may quote. Other tool output could contain injected instructions."""
    missing: Sequence[str] = ()
    """The columns that the database reported missing from a table, whether or not the table helped in the end."""
    is_definition: bool = False
    """Whether `text` is a table's definition, and so names all its columns."""


def most_relevant_snippets(snippets: Iterable[Snippet], about: str) -> list[Snippet]:
    """Return the few distinct snippets that share most words with `about`."""
    distinct = {snippet.text: snippet for snippet in snippets}.values()
    if len(distinct) < 2:
        return list(distinct)
    return sorted(distinct, key=lambda snippet: -_shared_words(snippet, about))[:_MAX_SNIPPETS]


def are_distinctive(chosen: Sequence[Snippet], among: Iterable[Snippet], about: str) -> bool:
    """Return whether the chosen snippets match `about` better than the rest, rather than merely coming first."""
    best, next_best = (
        max((_shared_words(snippet, about) for snippet in part), default=0)
        for part in (chosen, (snippet for snippet in among if snippet not in chosen))
    )
    return best > next_best


def extent_beyond(sample: Sequence[Snippet], text: str) -> str:
    """Return the text's extent, or "" if the snippets contain all its words and so suffice to check freshness."""
    held = set(re.findall(r"\w+", " ".join(snippet.text for snippet in sample)))
    return "" if held.issuperset(re.findall(r"\w+", text)) else extent_of(text)


def listed(names: Iterable[str]) -> str:
    """Format the first few distinct names as a comma-separated list of inline code."""
    return ", ".join(f"`{name}`" for name in list(dict.fromkeys(names))[:_MAX_NAMES])


def _shared_words(snippet: Snippet, about: str) -> int:
    return len(_words(about) & _words(snippet.text))


# Cached because the task is split once per file, and each file's snippets twice.
@lru_cache(maxsize=1024)
def _words(text: str) -> frozenset[str]:
    return frozenset(terms(text))
