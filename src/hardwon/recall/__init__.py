"""Find the records that apply to a query, in several ways, and select the matches for its briefing."""

from collections.abc import Iterator

from hardwon.core.record import Kind
from hardwon.recall import conversation_start, cue_matches, exact_lookup, notes, pitfalls, where_to_look
from hardwon.recall.priorities import Priority
from hardwon.recall.record_finder import Finder, Match, QueryEmbedding
from hardwon.signals import index_anchors

__all__ = ["Finder", "select"]

_MAX_TOOL_PITFALLS = 2


def select(finder: Finder, query_embedding: QueryEmbedding | None = None) -> tuple[list[Match], list[Match]]:
    """Return the matches that are new to the agent, best first, and those that its rules files already contain."""
    found, best = _find_and_refine(finder, query_embedding), dict[str, Match]()
    for match in sorted((*found, *notes.overruling(finder, found)), key=lambda match: -match.score):
        best.setdefault(match.record.id, match)
    new, known = [], []
    for match in notes.without_overruled(list(best.values())):
        if finder.is_loaded(match.record):
            known.append(match)
        else:
            new.append(finder.checked(match))
    return new, known


def _find_and_refine(finder: Finder, query_embedding: QueryEmbedding | None) -> list[Match]:
    """Find the matches. Artifacts given with a task are treated as a search's results, and refined in the same way."""
    query, found = finder.query, list(_find(finder, query_embedding))
    if query.is_midway or not (query.task and query.artifacts):
        return found
    from hardwon.recall import refining  # Imported lazily, since it loads numpy.

    return refining.rejudged(finder, query_embedding, found)


def _find(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """Yield the matches from each kind of look-up that the query calls for. A record may match more than once."""
    query = finder.query
    if query.error:
        yield from pitfalls.for_error(finder)
        yield from notes.for_error(finder)
    elif query.command:
        yield from pitfalls.for_command(finder)
    yield from cue_matches.matches(finder)
    if query.artifacts:
        yield from exact_lookup.for_artifacts(finder)
    if query.opened or query.listed:
        yield from exact_lookup.for_touched_files(finder)
        yield from where_to_look.beside_files(finder)
    if query.is_midway:
        yield from _for_running_task(finder, query_embedding)
    elif query.task:
        yield from _for_request(finder, query_embedding)
    elif not (query.error or query.command or query.artifacts or query.ran or query.opened):
        yield from conversation_start.matches(finder)


def _for_request(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """Yield the matches for a user's request."""
    query = finder.query
    if not query.is_follow_up:
        yield from conversation_start.matches(finder)
    yield from pitfalls.quoted_in_task(finder)
    yield from exact_lookup.named_in_task(finder)
    yield from notes.for_task(finder, query_embedding)
    if finder.store.index.anchored(query.project, [index_anchors.QUERY]):
        from hardwon.recall import worked_queries  # Imported lazily: few projects need it, and it is slow.

        yield from worked_queries.for_task(finder, query_embedding)
    is_task = where_to_look.is_task(query.task, is_follow_up=query.is_follow_up)
    if is_task or query.kinds:
        yield from () if query.artifacts else where_to_look.for_task(finder, query_embedding)
    if (is_task and not query.is_follow_up) or query.kinds:
        from hardwon.recall import lessons, similar_task_pitfalls  # Imported lazily to keep the step hook fast.

        yield from similar_task_pitfalls.pitfalls_for_task(finder, query_embedding)
        yield from lessons.for_task(finder, query_embedding)


def _for_running_task(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """Yield the matches for an agent that is stuck, or about to call a tool."""
    from hardwon.recall import lessons

    query = finder.query
    if query.struggle:
        yield from lessons.for_struggle(finder, query.struggle, query_embedding)
    if query.tool:
        records = finder.anchored([index_anchors.program(query.tool)])
        fixes = [record for record in records if record.kind is Kind.PITFALL and "fix" in record.metadata]
        yield from (Match(record, Priority.TOOL_PITFALL) for record in fixes[:_MAX_TOOL_PITFALLS])
        yield from lessons.before_tool(finder, query_embedding)
