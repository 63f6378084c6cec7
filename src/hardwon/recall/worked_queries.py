"""Find the SQL query that answered a question like the task, with its tables and their joins."""

from collections.abc import Iterator
from dataclasses import replace

from hardwon.core.advice import advice_of, fields_of
from hardwon.core.advice.worked_query import WorkedQueryAdvice
from hardwon.core.artifact import Relation
from hardwon.core.record import Kind, Record, Sensitivity
from hardwon.recall.priorities import Floor, Priority
from hardwon.recall.record_finder import Finder, Match, QueryEmbedding
from hardwon.recall.similarity import Similarity
from hardwon.signals.redaction import is_redacted
from hardwon.signals.search_terms import terms

# Among the questions within this margin of the nearest, prefer a query that a user corrected or a grade proved.
_TIE_MARGIN = 0.1
# Similarity is capped at 1, which a question that asks for more also reaches. This penalty per differing word breaks
# the tie.
_WORD_PENALTY = 0.0001


def for_task(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """Yield the best worked query for the task, followed by the records of its tables and joins."""
    if near := list(_near(finder, query_embedding)):
        min_score = max(match.score for match in near) - _TIE_MARGIN
        best = max((match for match in near if match.score >= min_score), key=lambda match: _preference(finder, match))
        yield replace(best, score=Priority.WORKED_QUERY)
        yield from (Match(record, Priority.TABLE) for record in _table_records(finder, best.record))


def _near(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """Yield the queries of questions that are similar to the task, each scored by that similarity."""
    similarity, words = Similarity(finder, query_embedding).nearest(), set(terms(finder.query.task))
    links = sorted(finder.links(similarity), key=lambda link: similarity[link.passage])
    nearest = {link.record: link for link in links if similarity[link.passage] >= Floor.CORRECTED_QUERY}
    questions = finder.store.index.texts(link.passage for link in nearest.values())
    for shared in (record for record in finder.records(nearest) if record.kind is Kind.COMMAND):
        link = nearest[shared.id]
        record = _personalised(finder, shared, questions[link.passage])
        if similarity[link.passage] >= Floor.QUERY or words & set(terms(" ".join(record.advice["corrections"]))):
            score = similarity[link.passage] - _WORD_PENALTY * len(words ^ set(terms(questions[link.passage])))
            yield Match(record, score, finder.similar_task(link, questions[link.passage]))


def _preference(finder: Finder, match: Match) -> tuple[object, ...]:
    """Return the sort key for choosing a query: current first, then corrected, proven, similar and recent."""
    record, is_current = match.record, not finder.checked(match).changed
    return is_current, record.metadata["is_corrected"], record.advice["is_proven"], match.score, record.updated


def _personalised(finder: Finder, record: Record, question: str) -> Record:
    """Add the corrections and the literal values of earlier runs to a query, as far as the caller may see them."""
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


def _table_records(finder: Finder, query: Record) -> list[Record]:
    found = finder.merged_by_artifact(finder.about(query.artifacts)).values()
    return [
        record
        for record in found
        if {*record.artifacts} <= {*query.artifacts}
        and (record.kind is Kind.ARTIFACT or record.metadata.get("relation") == Relation.JOIN)
    ]
