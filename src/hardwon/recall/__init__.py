"""A query to a briefing: several ways to find, then one selection and one rendering."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hardwon.core.briefing import Briefing
from hardwon.core.record import Kind, Record
from hardwon.recall import lookup, notes, pitfalls
from hardwon.recall.finder import Finder, Match
from hardwon.recall.rendering import render
from hardwon.signals import anchors

if TYPE_CHECKING:
    from hardwon.recall.likeness import Meaning

__all__ = ["Finder", "brief", "select"]

# What got a call past an error comes before what a model made of a run.
_TOOL_PITFALL = 0.85
_MAX_TOOL_PITFALLS = 2


def brief(finder: Finder, meaning: "Meaning | None" = None) -> tuple[Briefing, list[Record]]:
    """The briefing, and the records that apply but are left out because the agent has them already."""
    news, known = select(finder, meaning)
    unread = finder.passed_over - {record.id for record in (*known, *(match.record for match in news))}
    return render(news, finder.query.budget, unread=len(unread)), known


def select(finder: Finder, meaning: "Meaning | None" = None) -> tuple[list[Match], list[Record]]:
    """The same, best first and before it is rendered."""
    found, best = _judged(finder, meaning), dict[str, Match]()
    for match in sorted((*found, *notes.overruling(finder, found)), key=lambda match: -match.score):
        best.setdefault(match.record.id, match)
    news, known = [], []
    for match in notes.without_overruled(list(best.values())):
        if finder.is_loaded(match.record):
            known.append(match.record)
        else:
            news.append(finder.checked(match))
    return news, known


def _judged(finder: Finder, meaning: "Meaning | None") -> list[Match]:
    """Artifacts that come with a task are a search's results, and are judged and completed as those are."""
    query, found = finder.query, list(_find(finder, meaning))
    if query.is_midway or not (query.task and query.artifacts):
        return found
    from hardwon.recall import refining  # It needs numpy.

    return refining.rejudged(finder, meaning, found)


def _find(finder: Finder, meaning: "Meaning | None") -> Iterator[Match]:
    query = finder.query
    if query.error:
        yield from pitfalls.for_error(finder)
        yield from notes.for_error(finder)
    elif query.command:
        yield from pitfalls.for_command(finder)
    if query.artifacts:
        yield from lookup.for_artifacts(finder)
    if query.is_midway:
        yield from _midway(finder, meaning)
        return
    if query.task or not (query.error or query.command or query.artifacts):
        yield from lookup.at_start(finder)
        yield from notes.standing(finder)
    if query.task:
        from hardwon.recall import lessons, similar  # A step hook has no task, and no time to spare.

        yield from pitfalls.quoted_in_task(finder)
        yield from lookup.named_in_task(finder)
        warned = lookup.warned_of(finder)
        alike = [
            match
            for match in similar.for_task(finder, meaning)
            if match.record.topic not in warned and match.record.kind is not Kind.TRAJECTORY
        ]
        yield from (*alike, *lookup.partners_of(finder, alike))
        yield from notes.for_task(finder, meaning)
        yield from lessons.for_task(finder, meaning)


def _midway(finder: Finder, meaning: "Meaning | None") -> Iterator[Match]:
    from hardwon.recall import lessons

    query = finder.query
    if query.struggle:
        yield from lessons.for_struggle(finder, query.struggle, meaning)
    if query.tool:
        records = finder.anchored([anchors.program(query.tool)])
        fixes = [record for record in records if record.kind is Kind.PITFALL and "fix" in record.metadata]
        yield from (Match(record, _TOOL_PITFALL) for record in fixes[:_MAX_TOOL_PITFALLS])
        yield from lessons.before_tool(finder, meaning)
