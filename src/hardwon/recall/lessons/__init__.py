"""Finding lessons with no model: when a task starts, when the agent is stuck, and before it calls a tool."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from hardwon.core.lesson import Struggle
from hardwon.core.record import Kind, Record
from hardwon.core.run import Outcome
from hardwon.recall.finder import Finder, Match
from hardwon.recall.lessons import pool
from hardwon.recall.lessons.relevance import key_cosine, near, on_debugging, relevance
from hardwon.signals import lessons
from hardwon.signals.errors import find_errors
from hardwon.signals.verdict import tool_error

if TYPE_CHECKING:
    from hardwon.recall.likeness import Meaning

_MOST = 3
# Nine in ten tasks of another kind of work stay under 0.15, against even dozens of lessons.
_FLOOR = 0.18
# A workflow or a summary comes unasked only for nearly the same task, and then just one.
_CONCRETE_FLOOR = 0.7
# A tool's name is a word or two, which any text may happen to hold.
_TOOL_FLOOR = 0.22
# What it adds that a lesson's own run met this error or this tool, was stuck too, or failed.
_SAME_TROUBLE, _ALSO_STUCK, _WARNING = 0.5, 0.1, 0.1
# The scores in a briefing. At the start, what is known of the project comes first.
_AT_START, _MIDWAY, _SPREAD = 0.25, 0.6, 0.2
_STRUGGLES = {
    Struggle.FAILING: "the same error keeps coming back after repeated failed attempts",
    Struggle.CIRCLING: "repeating the same step in a loop, stuck with no progress",
}
_ERROR_LENGTH = 400


def for_task(finder: Finder, meaning: "Meaning | None") -> Iterator[Match]:
    query = finder.query
    debugging = [] if meaning else on_debugging(finder, query.task)
    records = _candidates(finder, [query.task], meaning, debugging)
    scores = relevance(finder, records, query.task, meaning)
    scores |= {record.id: max(scores.get(record.id, 0), _FLOOR) for record in debugging}
    for kind in query.kinds or [Kind.INSIGHT]:
        chosen = _best(finder, meaning, [record for record in records if record.kind is kind], scores, _FLOOR)
        yield from _matches(chosen, scores, _AT_START)
    if not query.kinds:
        concrete = [record for record in records if record.kind is not Kind.INSIGHT]
        yield from _matches(_best(finder, meaning, concrete, scores, _CONCRETE_FLOOR)[:1], scores, _AT_START)


def for_struggle(finder: Finder, how: Struggle, meaning: "Meaning | None") -> Iterator[Match]:
    query = finder.query
    errors = find_errors(tool_error(query.error) or query.error) if query.error else []
    trouble = f"{' '.join(error.line for error in errors) or query.error[-_ERROR_LENGTH:]} {query.command}"
    same = {record.id: record for record in finder.anchored(lessons.error(error.signature) for error in errors)}
    stuck = finder.store.index.anchored(query.project, [lessons.STUCK])
    records = _candidates(finder, [query.task, trouble, _STRUGGLES[how]], meaning, [*same.values()])
    measures = [
        relevance(finder, records, query.task, meaning),
        *(relevance(finder, records, text, None) for text in (trouble, _STRUGGLES[how])),
    ]
    scores = {
        record.id: max(measure[record.id] for measure in measures)
        + _SAME_TROUBLE * (record.id in same)
        + _ALSO_STUCK * (record.id in stuck)
        for record in records
    }
    telling = [
        each for each in records if each.kind is Kind.INSIGHT or query.kinds or scores[each.id] >= _CONCRETE_FLOOR
    ]
    yield from _matches(_best(finder, meaning, telling, scores, _FLOOR), scores, _MIDWAY)


def before_tool(finder: Finder, meaning: "Meaning | None") -> Iterator[Match]:
    """The lessons of runs in which the tool mattered, and the insights that speak of what it does."""
    query = finder.query
    name = query.tool.rpartition("__")[2].replace("_", " ")
    same = {record.id: record for record in finder.anchored([lessons.tool(query.tool)])}
    records = _candidates(finder, [name], None, [*same.values()])
    by_name = relevance(finder, records, name, None)
    named = {each.id for each in records if each.kind is Kind.INSIGHT and by_name[each.id] >= _TOOL_FLOOR}
    records = [record for record in records if record.id in same or record.id in named]
    by_call = relevance(finder, records, f"{name} {query.arguments} {query.task}", meaning)
    scores = {
        record.id: by_call[record.id]
        + _SAME_TROUBLE * (record.id in same)
        + _WARNING * (record.metadata.get("outcome") == Outcome.FAILURE)
        + _WARNING * bool(record.metadata.get("is_contrast"))
        for record in records
    }
    yield from _matches(_best(finder, meaning, records, scores, -1), scores, _MIDWAY)


def _candidates(
    finder: Finder, texts: Sequence[str], meaning: "Meaning | None", anchored: Sequence[Record] = ()
) -> list[Record]:
    """`meaning` is that of the first text."""
    if pool.is_narrowed(finder.query.pool) or finder.store.backlog.recipe():
        found = pool.everything(finder)
    else:
        nearby = (near(finder, text, None if place else meaning) for place, text in enumerate(texts) if text.strip())
        found = list({record.id: record for records in (anchored, *nearby) for record in records}.values())
    return pool.routed(finder, pool.within(finder, found))


def _best(
    finder: Finder, meaning: "Meaning | None", records: Sequence[Record], scores: Mapping[str, float], floor: float
) -> list[Record]:
    """A few that differ."""
    chosen: list[Record] = []
    for record in sorted(records, key=lambda record: (-scores[record.id], record.id)):
        if scores[record.id] < floor or len(chosen) == _MOST:
            break
        if not any(_is_repeat(finder, meaning, record, earlier) for earlier in chosen):
            chosen.append(record)
    return chosen


def _is_repeat(finder: Finder, meaning: "Meaning | None", record: Record, earlier: Record) -> bool:
    """Insights of two audiences are never merged, nor are the lessons of two tries of a task."""
    if record.kind is not earlier.kind:
        return record.topic == earlier.topic  # A run's workflow and its summary tell one story.
    if record.kind is not Kind.INSIGHT:
        ends_alike = record.metadata.get("outcome") == earlier.metadata.get("outcome")
        return (
            record.kind is not Kind.TRAJECTORY
            and ends_alike
            and lessons.is_same_principle(_gist(record), _gist(earlier))
        )
    title, other = (str(each.metadata.get("title", each.id)) for each in (record, earlier))
    cosine = key_cosine(finder, record, earlier, meaning.model) if meaning else None
    principles = lessons.principle(record.metadata), lessons.principle(earlier.metadata)
    return lessons.is_same_principle(title, other, cosine) or lessons.is_same_principle(*principles)


def _gist(record: Record) -> str:
    """Without the words that all lessons of its kind have."""
    return " ".join(str(record.metadata.get(name, "")) for name in ("goal", "actions", "task_summary", "explanation"))


def _matches(records: Sequence[Record], scores: Mapping[str, float], base: float) -> Iterator[Match]:
    return (Match(record, base + _SPREAD * scores[record.id] / (1 + abs(scores[record.id]))) for record in records)
