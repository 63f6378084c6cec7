"""How far lessons bear on a text. The scale is that of a cosine, also where there are only words."""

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
_WORTH_OF_WORDS = 0.5
# By words alone, unrelated texts come this much nearer than by meaning.
_CHANCE_OF_WORDS = 0.08
# A key of two words is not the same as every task that holds both.
_LEAST_WORDS = 4
_DEFECT = re.compile(
    r"\b(?:bugs?|debug\w*|fix(?:es|ing)?|crash\w*|exceptions?|tracebacks?|regressions?|\w*errors?|fail(?:s|ing|ures?)"
    r"|reproduc\w+|root cause)\b",
    re.IGNORECASE,
)
_DEBUGGING = "debug reproduce failure error traceback regression cause test"


def near(finder: Finder, text: str, query_embedding: QueryEmbedding | None) -> list[Record]:
    """The lessons that the index finds for a text, which spares scoring all of them."""
    rarest, passages = finder.term_weights(text).rarest(_MAX_WORDS), set[int]()
    for partition in (LESSONS, TASKS) if Kind.TRAJECTORY in finder.query.kinds else (LESSONS,):
        passages.update(
            finder.keyword_matches(rarest, _NEIGHBOURS, partition),
            finder.vector_matches(query_embedding, _NEIGHBOURS, partition),
        )
    records = finder.records(link.record for link in finder.store.index.links(passages))
    return [record for record in records if "origins" in record.metadata]


def on_debugging(finder: Finder, task: str) -> list[Record]:
    """The insights whose title is about debugging, if the task reports a defect. They seldom share a word."""
    found = near(finder, _DEBUGGING, None) if _DEFECT.search(task) else []
    return [record for record in found if _DEFECT.search(record.metadata.get("title", ""))]


def relevance(
    finder: Finder, records: Collection[Record], text: str, query_embedding: QueryEmbedding | None
) -> dict[str, float]:
    """For each record's id, by the best of its links: its key, what it says, and the tasks that it came from."""
    if not records:
        return {}
    links, words = finder.store.index.links_for(record.id for record in records), set(terms(text))
    held = finder.store.index.terms({link.passage for link in links})
    cosines = _cosines(finder, held, query_embedding) if query_embedding else {}
    best = dict.fromkeys((record.id for record in records), 0.0)
    for link in links:
        overlap = _overlap(words, held[link.passage])
        if link.passage in cosines:
            score = cosines[link.passage] + _WORTH_OF_WORDS * overlap
        else:
            # Related texts share fewer words than they share meaning.
            score = math.sqrt(overlap) - _CHANCE_OF_WORDS
        best[link.record] = max(best[link.record], score * link.weight)
    return best


def keys(finder: Finder, records: Collection[Record]) -> dict[str, int]:
    """For each record's id, the passage that is its key."""
    links = finder.store.index.links_for(record.id for record in records)
    return {link.record: link.passage for link in links if link.weight == KEY_WEIGHT}


def key_cosines(finder: Finder, records: Collection[Record], query_embedding: QueryEmbedding) -> dict[str, float]:
    """For the records whose key has a vector."""
    key_of = keys(finder, records)
    cosines = _cosines(finder, key_of.values(), query_embedding)
    return {record: cosines[key] for record, key in key_of.items() if key in cosines}


def key_cosine(finder: Finder, one: Record, other: Record, model: str) -> float | None:
    passages = list(keys(finder, [one, other]).values())
    vectors = finder.store.vectors.of(passages, model)
    known = [vectors[passage] for passage in passages if passage in vectors]
    return float(known[0] @ known[1]) if len(known) == 2 else None


def _cosines(finder: Finder, passages: Collection[int], query_embedding: QueryEmbedding) -> dict[int, float]:
    vectors = finder.store.vectors.of(passages, query_embedding.model)
    return {passage: float(vector @ query_embedding.vector) for passage, vector in vectors.items()}


def _overlap(words: set[str], held: Sequence[str]) -> float:
    shared = len(words.intersection(held))
    # One word in common is chance, unless it is all that was asked.
    return (
        shared / math.sqrt(len(words) * max(len(held), _LEAST_WORDS))
        if shared > 1 or (shared and len(words) == 1)
        else 0
    )
