"""The query that answered a question like the task, with its tables and their joins."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from hardwon.core.advice import advice_of, fields_of
from hardwon.core.advice.worked_query import WorkedQueryAdvice
from hardwon.core.artifact import Relation
from hardwon.core.record import Kind, Record, Sensitivity
from hardwon.recall.finder import Finder, Match
from hardwon.recall.likeness import Likeness
from hardwon.signals.redaction import is_redacted

if TYPE_CHECKING:
    from hardwon.recall.likeness import Meaning

# Below this likeness, two questions are on one subject at most, and the one's query misleads on the other.
_FLOOR = 0.4
# Among questions this close to the nearest, a query that a user corrected or a grade proved comes first.
_AS_NEAR = 0.1
# The scores only order a briefing: the query says more than the notes on its tables do.
_QUERY, _TABLES = 0.65, 0.58


def for_task(finder: Finder, meaning: "Meaning | None") -> Iterator[Match]:
    likeness = Likeness(finder, meaning).nearest()
    links = sorted(finder.links(likeness), key=lambda link: likeness[link.passage])
    nearest = {link.record: link for link in links if likeness[link.passage] >= _FLOOR}
    found = (record for record in finder.records(nearest) if record.kind is Kind.COMMAND)
    near = {record.id: (record, likeness[nearest[record.id].passage]) for record in found}
    if not near:
        return
    least = max(score for _, score in near.values()) - _AS_NEAR
    record, _ = max((own for own in near.values() if own[1] >= least), key=lambda own: _standing(finder, *own))
    link = nearest[record.id]
    question = finder.store.index.texts([link.passage])[link.passage]
    yield Match(_personalised(finder, record, question), _QUERY, finder.similar_task(link, question))
    yield from (Match(own, _TABLES) for own in _on_tables(finder, record))


def _standing(finder: Finder, record: Record, likeness: float) -> tuple[object, ...]:
    is_current = not finder.checked(Match(record, 0)).changed
    return is_current, record.metadata["is_corrected"], record.advice["is_proven"], likeness, record.updated


def _personalised(finder: Finder, record: Record, question: str) -> Record:
    """Adds the corrections and the values of an earlier run, as far as they are the caller's to see."""
    caller, advice = finder.store.caller, advice_of(record)
    if not isinstance(advice, WorkedQueryAdvice) or record.curated or caller.ceiling is Sensitivity.PUBLIC:
        return record
    evidence = [
        item
        for item in finder.store.evidence.on(finder.query.project, record.kind, record.topic)
        if not (item.is_graded_failure or item.detail["is_rejected"])
        and finder.may_quote(item.owner if item.detail["is_private"] else "")
    ]
    if corrected := [item for item in evidence if item.detail["corrections"]]:
        advice = replace(advice, corrections=tuple(corrected[-1].detail["corrections"]))
    own = [item for item in evidence if item.owner == caller.user and not is_redacted(item.detail["query"])]
    if own:
        advice = replace(advice, query=max(own, key=lambda item: item.detail["question"] == question).detail["query"])
    return replace(record, content=advice.text({}), advice=fields_of(advice))


def _on_tables(finder: Finder, query: Record) -> list[Record]:
    found = finder.whole(finder.about(query.artifacts)).values()
    return [
        record
        for record in found
        if {*record.artifacts} <= {*query.artifacts}
        and (record.kind is Kind.ARTIFACT or record.metadata.get("relation") == Relation.JOIN)
    ]
