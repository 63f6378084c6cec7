"""A query to a briefing: several ways to find, then one selection and one rendering."""

from collections.abc import Iterator

from hardwon.core.briefing import Briefing
from hardwon.core.record import Record
from hardwon.recall import lookup, notes, pitfalls, similar
from hardwon.recall.finder import Finder, Match
from hardwon.recall.rendering import render
from hardwon.recall.similar import Meaning
from hardwon.signals import rules

__all__ = ["Finder", "Meaning", "brief"]


def brief(finder: Finder, meaning: Meaning | None = None) -> tuple[Briefing, list[Record]]:
    """The briefing, and the records that apply but are left out because the agent has them already."""
    query = finder.query
    best: dict[str, Match] = {}
    for match in sorted(_find(finder, meaning), key=lambda match: -match.score):
        best.setdefault(match.record.id, match)
    news, known = [], []
    for match in notes.without_overruled(list(best.values())):
        if query.loaded and all(rules.holds(text, match.record) for text in query.loaded):
            known.append(match.record)
        else:
            news.append(finder.checked(match))
    return render(news, query.budget), known


def _find(finder: Finder, meaning: Meaning | None) -> Iterator[Match]:
    query = finder.query
    if query.error:
        yield from pitfalls.for_error(finder)
        yield from notes.for_error(finder)
    elif query.command:
        yield from pitfalls.for_command(finder)
    if query.artifacts:
        yield from lookup.for_artifacts(finder)
    if query.is_midway:
        return
    if query.task or not (query.error or query.command or query.artifacts):
        yield from lookup.at_start(finder)
        yield from notes.standing(finder)
    if query.task:
        yield from pitfalls.quoted_in_task(finder)
        yield from lookup.named_in_task(finder)
        warned = lookup.warned_of(finder)
        alike = [match for match in similar.for_task(finder, meaning) if match.record.topic not in warned]
        yield from (*alike, *lookup.partners_of(finder, alike))
        yield from notes.for_task(finder, meaning)
