"""A query to a briefing: several ways to find, then one selection and one rendering."""

from collections.abc import Iterator

from hardwon.core.briefing import Briefing, Query
from hardwon.core.settings import Settings
from hardwon.recall import lookup, similar
from hardwon.recall.finder import Finder, Match
from hardwon.recall.rendering import render
from hardwon.recall.similar import Meaning
from hardwon.store import Transaction

__all__ = ["Meaning", "brief"]


def brief(store: Transaction, query: Query, settings: Settings, meaning: Meaning | None = None) -> Briefing:
    best: dict[str, Match] = {}
    for match in sorted(_find(Finder(store, query, settings), meaning), key=lambda match: -match.score):
        best.setdefault(match.record.id, match)
    return render(list(best.values()), query.budget)


def _find(finder: Finder, meaning: Meaning | None) -> Iterator[Match]:
    query = finder.query
    if query.error:
        yield from lookup.for_error(finder)
    elif query.command:
        yield from lookup.for_command(finder)
    if query.artifacts:
        yield from lookup.for_artifacts(finder)
    if query.task or not (query.error or query.command or query.artifacts):
        yield from lookup.at_start(finder)
    if query.task:
        yield from lookup.named_in_task(finder)
        yield from similar.for_task(finder, meaning)
