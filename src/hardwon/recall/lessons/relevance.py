"""Score how relevant lessons are to a text. Scores are on the scale of a cosine, even without embeddings."""

import math
import re
from collections.abc import Collection, Sequence

from hardwon.core.lesson import KEY_WEIGHT
from hardwon.core.record import Kind, Record
from hardwon.recall.record_finder import Finder, QueryEmbedding
from hardwon.signals.search_terms import terms
from hardwon.store.index import LESSONS, TASKS

_NEIGHBOURS = 40
_MAX_WORDS = 48
_KEYWORD_WEIGHT = 0.5
# Unrelated texts score this much higher by keywords than by embeddings, so it is subtracted.
_KEYWORD_BASELINE = 0.08
# Shorter passages count as this long, so that a two-word key does not fully match every task that has both words.
_MIN_PASSAGE_TERMS = 4
_DEFECT = re.compile(
    r"\b(?:bugs?|debug\w*|fix(?:es|ing)?|crash\w*|exceptions?|tracebacks?|regressions?|\w*errors?|fail(?:s|ing|ures?)"
    r"|reproduc\w+|root cause)\b",
    re.IGNORECASE,
)
_DEBUGGING = "debug reproduce failure error traceback regression cause test"


def near(finder: Finder, text: str, query_embedding: QueryEmbedding | None) -> list[Record]:
    """Return the lessons that the index finds for a text, so that not all lessons need to be scored."""
    rarest, passages = finder.term_weights(text).rarest(_MAX_WORDS), set[int]()
    for partition in (LESSONS, TASKS) if Kind.TRAJECTORY in finder.query.kinds else (LESSONS,):
        passages.update(
            finder.keyword_matches(rarest, _NEIGHBOURS, partition),
            finder.vector_matches(query_embedding, _NEIGHBOURS, partition),
        )
    records = finder.records(link.record for link in finder.store.index.links(passages))
    return [record for record in records if "origins" in record.metadata]


def on_debugging(finder: Finder, task: str) -> list[Record]:
    """Return the insights whose title is about debugging, if the task reports a defect.

    A keyword search would miss them, since they seldom share a word with such a task.
    """
    found = near(finder, _DEBUGGING, None) if _DEFECT.search(task) else []
    return [record for record in found if _DEFECT.search(record.metadata.get("title", ""))]


def relevance(
    finder: Finder, records: Collection[Record], text: str, query_embedding: QueryEmbedding | None
) -> dict[str, float]:
    """Return each record's relevance to a text, by id.

    That is the score of its best passage: its key, its content, or a task that it came from.
    """
    if not records:
        return {}
    links, words = finder.store.index.links_for(record.id for record in records), set(terms(text))
    terms_of = finder.store.index.terms({link.passage for link in links})
    cosines = _cosines(finder, terms_of, query_embedding) if query_embedding else {}
    best = dict.fromkeys((record.id for record in records), 0.0)
    for link in links:
        overlap = _overlap(words, terms_of[link.passage])
        if link.passage in cosines:
            score = cosines[link.passage] + _KEYWORD_WEIGHT * overlap
        else:
            # Word overlap is lower than the cosine for related texts. The square root brings it to that scale.
            score = math.sqrt(overlap) - _KEYWORD_BASELINE
        best[link.record] = max(best[link.record], score * link.weight)
    return best


def keys(finder: Finder, records: Collection[Record]) -> dict[str, int]:
    """Return the id of each record's key passage, by record id."""
    links = finder.store.index.links_for(record.id for record in records)
    return {link.record: link.passage for link in links if link.weight == KEY_WEIGHT}


def key_cosines(finder: Finder, records: Collection[Record], query_embedding: QueryEmbedding) -> dict[str, float]:
    """Return the cosine between the query and each record's key, for the records whose key has a vector."""
    key_of = keys(finder, records)
    cosines = _cosines(finder, key_of.values(), query_embedding)
    return {record: cosines[key] for record, key in key_of.items() if key in cosines}


def key_cosine(finder: Finder, one: Record, other: Record, model: str) -> float | None:
    """Return the cosine between two records' keys, or None if either has no vector."""
    passages = list(keys(finder, [one, other]).values())
    vectors = finder.store.vectors.of(passages, model)
    known = [vectors[passage] for passage in passages if passage in vectors]
    return float(known[0] @ known[1]) if len(known) == 2 else None


def _cosines(finder: Finder, passages: Collection[int], query_embedding: QueryEmbedding) -> dict[int, float]:
    vectors = finder.store.vectors.of(passages, query_embedding.model)
    return {passage: float(vector @ query_embedding.vector) for passage, vector in vectors.items()}


def _overlap(words: set[str], passage_terms: Sequence[str]) -> float:
    """Return the cosine between two sets of terms."""
    shared = len(words.intersection(passage_terms))
    # A single shared word is treated as chance, unless it is the whole query.
    return (
        shared / math.sqrt(len(words) * max(len(passage_terms), _MIN_PASSAGE_TERMS))
        if shared > 1 or (shared and len(words) == 1)
        else 0
    )
