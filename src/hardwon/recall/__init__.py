"""A query to the matches of a briefing: several ways to find, then one selection."""

from collections.abc import Iterator

from hardwon.core.record import Kind
from hardwon.recall import cued, lookup, notes, pitfalls, places, standing
from hardwon.recall.finder import Finder, Match, Meaning
from hardwon.recall.priorities import Priority
from hardwon.signals import anchors

__all__ = ["Finder", "select"]

_MAX_TOOL_PITFALLS = 2


def select(finder: Finder, meaning: Meaning | None = None) -> tuple[list[Match], list[Match]]:
    """What applies, best first; and what applies but is left out because the agent has it already."""
    found, best = _judged(finder, meaning), dict[str, Match]()
    for match in sorted((*found, *notes.overruling(finder, found)), key=lambda match: -match.score):
        best.setdefault(match.record.id, match)
    news, known = [], []
    for match in notes.without_overruled(list(best.values())):
        if finder.is_loaded(match.record):
            known.append(match)
        else:
            news.append(finder.checked(match))
    return news, known


def _judged(finder: Finder, meaning: Meaning | None) -> list[Match]:
    """Artifacts that come with a task are a search's results, and are judged and completed as those are."""
    query, found = finder.query, list(_find(finder, meaning))
    if query.is_midway or not (query.task and query.artifacts):
        return found
    from hardwon.recall import refining  # It needs numpy.

    return refining.rejudged(finder, meaning, found)


def _find(finder: Finder, meaning: Meaning | None) -> Iterator[Match]:
    query = finder.query
    if query.error:
        yield from pitfalls.for_error(finder)
        yield from notes.for_error(finder)
    elif query.command:
        yield from pitfalls.for_command(finder)
    yield from cued.matches(finder)
    if query.artifacts:
        yield from lookup.for_artifacts(finder)
    if query.opened or query.listed:
        yield from lookup.on_files_in_hand(finder)
        yield from places.beside_files(finder)
    if query.is_midway:
        yield from _midway(finder, meaning)
    elif query.task:
        yield from _for_request(finder, meaning)
    elif not (query.error or query.command or query.artifacts or query.ran or query.opened):
        yield from standing.matches(finder)


def _for_request(finder: Finder, meaning: Meaning | None) -> Iterator[Match]:
    query = finder.query
    if not query.is_follow_up:
        yield from standing.matches(finder)
    yield from pitfalls.quoted_in_task(finder)
    yield from lookup.named_in_task(finder)
    yield from notes.for_task(finder, meaning)
    if finder.store.index.anchored(query.project, [anchors.QUERY]):
        from hardwon.recall import worked_queries  # Few projects have any, and it loads redaction.

        yield from worked_queries.for_task(finder, meaning)
    is_task = places.is_task(query.task, is_follow_up=query.is_follow_up)
    if is_task or query.kinds:
        yield from () if query.artifacts else places.for_task(finder, meaning)
    if (is_task and not query.is_follow_up) or query.kinds:
        from hardwon.recall import lessons, similar  # A step hook has no task, and no time to spare.

        yield from similar.pitfalls_for_task(finder, meaning)
        yield from lessons.for_task(finder, meaning)


def _midway(finder: Finder, meaning: Meaning | None) -> Iterator[Match]:
    from hardwon.recall import lessons

    query = finder.query
    if query.struggle:
        yield from lessons.for_struggle(finder, query.struggle, meaning)
    if query.tool:
        records = finder.anchored([anchors.program(query.tool)])
        fixes = [record for record in records if record.kind is Kind.PITFALL and "fix" in record.metadata]
        yield from (Match(record, Priority.TOOL_PITFALL) for record in fixes[:_MAX_TOOL_PITFALLS])
        yield from lessons.before_tool(finder, meaning)
