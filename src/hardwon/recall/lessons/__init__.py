"""Find lessons without a chat model: when a task starts, when the agent is stuck, and before it calls a tool."""

from collections.abc import Iterator, Mapping, Sequence

from hardwon.core.lesson import Struggle
from hardwon.core.record import Kind, Record
from hardwon.core.run import Outcome
from hardwon.recall.lessons import pool
from hardwon.recall.lessons.relevance import key_cosine, near, on_debugging, relevance
from hardwon.recall.priorities import Floor, Priority, within
from hardwon.recall.record_finder import Finder, Match, QueryEmbedding
from hardwon.signals import lesson_matching
from hardwon.signals.error_parsing import find_errors
from hardwon.signals.step_result import tool_error

_MAX_LESSONS = 3
# Bonuses for a lesson whose run met the same error or tool, was also stuck, or failed.
_SAME_ANCHOR_BONUS, _STUCK_BONUS, _FAILURE_BONUS = 0.5, 0.1, 0.1
_STRUGGLE_QUERIES = {
    Struggle.FAILING: "the same error keeps coming back after repeated failed attempts",
    Struggle.CIRCLING: "repeating the same step in a loop, stuck with no progress",
}
_ERROR_LENGTH = 400


def for_task(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """Yield the lessons for the start of a task: by default a few insights, and at most one concrete lesson."""
    query = finder.query
    debugging = [] if query_embedding else on_debugging(finder, query.task)
    records = _candidates(finder, [query.task], query_embedding, debugging)
    scores = relevance(finder, records, query.task, query_embedding)
    scores |= {record.id: max(scores.get(record.id, 0), Floor.INSIGHT) for record in debugging}
    for kind in query.kinds or [Kind.INSIGHT]:
        chosen = _best(
            finder, query_embedding, [record for record in records if record.kind is kind], scores, Floor.INSIGHT
        )
        yield from _matches(chosen, scores, Priority.OPENING_LESSON)
    if not query.kinds:
        concrete = [record for record in records if record.kind is not Kind.INSIGHT]
        yield from _matches(
            _best(finder, query_embedding, concrete, scores, Floor.CONCRETE_LESSON)[:1], scores, Priority.OPENING_LESSON
        )


def for_struggle(finder: Finder, how: Struggle, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """Yield the lessons for a stuck agent, by their relevance to its task, its error and the way it is stuck."""
    query = finder.query
    errors = find_errors(tool_error(query.error) or query.error) if query.error else []
    error_text = f"{' '.join(error.line for error in errors) or query.error[-_ERROR_LENGTH:]} {query.command}"
    same = {record.id: record for record in finder.anchored(lesson_matching.error(error.signature) for error in errors)}
    stuck = finder.store.index.anchored(query.project, [lesson_matching.STUCK])
    records = _candidates(finder, [query.task, error_text, _STRUGGLE_QUERIES[how]], query_embedding, [*same.values()])
    measures = [
        relevance(finder, records, query.task, query_embedding),
        *(relevance(finder, records, text, None) for text in (error_text, _STRUGGLE_QUERIES[how])),
    ]
    scores = {
        record.id: max(measure[record.id] for measure in measures)
        + _SAME_ANCHOR_BONUS * (record.id in same)
        + _STUCK_BONUS * (record.id in stuck)
        for record in records
    }
    eligible = [
        record
        for record in records
        if record.kind is Kind.INSIGHT or query.kinds or scores[record.id] >= Floor.CONCRETE_LESSON
    ]
    yield from _matches(_best(finder, query_embedding, eligible, scores, Floor.INSIGHT), scores, Priority.MIDWAY_LESSON)


def before_tool(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """Yield the lessons of runs in which the tool mattered, and the insights that match the tool's name."""
    query = finder.query
    name = query.tool.rpartition("__")[2].replace("_", " ")
    same = {record.id: record for record in finder.anchored([lesson_matching.tool(query.tool)])}
    records = _candidates(finder, [name], None, [*same.values()])
    by_name = relevance(finder, records, name, None)
    named = {
        record.id for record in records if record.kind is Kind.INSIGHT and by_name[record.id] >= Floor.INSIGHT_ON_TOOL
    }
    records = [record for record in records if record.id in same or record.id in named]
    by_call = relevance(finder, records, f"{name} {query.arguments} {query.task}", query_embedding)
    scores = {
        record.id: by_call[record.id]
        + _SAME_ANCHOR_BONUS * (record.id in same)
        + _FAILURE_BONUS * (record.metadata.get("outcome") == Outcome.FAILURE)
        + _FAILURE_BONUS * bool(record.metadata.get("is_contrast"))
        for record in records
    }
    yield from _matches(_best(finder, query_embedding, records, scores, -1), scores, Priority.MIDWAY_LESSON)


def _candidates(
    finder: Finder, texts: Sequence[str], query_embedding: QueryEmbedding | None, anchored: Sequence[Record] = ()
) -> list[Record]:
    """Return the lessons worth scoring for some texts. `query_embedding` is the embedding of the first text."""
    if pool.is_narrowed(finder.query.pool) or finder.store.model_backlog.recipe():
        found = pool.everything(finder)
    else:
        nearby = (
            near(finder, text, None if index else query_embedding) for index, text in enumerate(texts) if text.strip()
        )
        found = list({record.id: record for records in (anchored, *nearby) for record in records}.values())
    return pool.matching_toolchains(finder, pool.within(finder, found))


def _best(
    finder: Finder,
    query_embedding: QueryEmbedding | None,
    records: Sequence[Record],
    scores: Mapping[str, float],
    floor: float,
) -> list[Record]:
    """Return the few best lessons that reach `floor`, without duplicates."""
    chosen: list[Record] = []
    for record in sorted(records, key=lambda record: (-scores[record.id], record.id)):
        if scores[record.id] < floor or len(chosen) == _MAX_LESSONS:
            break
        if not any(_is_duplicate(finder, query_embedding, record, earlier) for earlier in chosen):
            chosen.append(record)
    return chosen


def _is_duplicate(finder: Finder, query_embedding: QueryEmbedding | None, record: Record, earlier: Record) -> bool:
    """Return whether a lesson says the same as an earlier one.

    The store can hold such duplicates, since it merges neither insights of different scopes nor the lessons of two
    attempts at a task.
    """
    if record.kind is not earlier.kind:
        return record.topic == earlier.topic  # A run's workflow and its summary overlap.
    if record.kind is not Kind.INSIGHT:
        ends_alike = record.metadata.get("outcome") == earlier.metadata.get("outcome")
        return (
            record.kind is not Kind.TRAJECTORY
            and ends_alike
            and lesson_matching.is_same_principle(_distinctive_text(record), _distinctive_text(earlier))
        )
    title, other = (str(each.metadata.get("title", each.id)) for each in (record, earlier))
    cosine = key_cosine(finder, record, earlier, query_embedding.model) if query_embedding else None
    principles = lesson_matching.principle(record.metadata), lesson_matching.principle(earlier.metadata)
    return lesson_matching.is_same_principle(title, other, cosine) or lesson_matching.is_same_principle(*principles)


def _distinctive_text(record: Record) -> str:
    """Return a lesson's text without the boilerplate that all lessons of its kind share."""
    return " ".join(str(record.metadata.get(name, "")) for name in ("goal", "actions", "task_summary", "explanation"))


def _matches(records: Sequence[Record], scores: Mapping[str, float], priority: tuple[float, float]) -> Iterator[Match]:
    return (Match(record, within(priority, scores[record.id] / (1 + abs(scores[record.id])))) for record in records)
