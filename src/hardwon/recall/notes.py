"""Find the notes that are relevant to a task or an error, and resolve conflicts between scopes."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from hardwon.core.cue import SUBJECT, Cue, CueTrigger
from hardwon.core.record import Kind, Record
from hardwon.recall.priorities import Floor, Priority, within
from hardwon.recall.record_finder import Finder, Match, QueryEmbedding
from hardwon.signals.error_parsing import find_errors
from hardwon.signals.error_signature import missing_name
from hardwon.signals.search_terms import terms
from hardwon.store.index import NOTES

if TYPE_CHECKING:
    from hardwon.signals.statements import StatementRelation

_NEIGHBOURS = 30
_MAX_WORDS = 64
_MAX_RELATED = 6
# A note that contradicts another shares most of its words, so it is among the first few results for them.
_CANDIDATES_PER_NOTE = 2
# Comparisons are cached, since the standing notes of two scopes are compared again for every task.
_RELATION_CACHE_SIZE = 4096
# The cosine that any two texts about software reach.
_BASELINE_COSINE = 0.15
_MAX_ERRORS = 3
# A phrase is a quotation if its words plus its distinctive words number this many: three distinctive words in a row, or
# four words of which two are distinctive.
_MIN_PHRASE_SCORE = 6
# A long text may share a word by chance, so one more shared word is required per this many words, up to three.
_WORDS_PER_MATCH = 15
# A note's length counts only up to this many words, since a long note has no more subjects than a short one.
_SUBJECT_WORDS = 4
# Words that any task may contain, whatever it is about.
_COMMON = {
    *terms("run work check set call write read show file go keep page project"),
    *("更新", "修改", "修复", "增加", "添加", "需要", "问题", "一个", "使用", "必须"),
}


def for_task(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """Yield the notes on the same subject as the task, by keywords and by embeddings."""
    strength = {
        passage: share / Floor.NOTE_OVERLAP
        for passage, share in _overlaps(finder, finder.query.task, is_loose=True).items()
    }
    if query_embedding:
        cosines = finder.vector_matches(query_embedding, _NEIGHBOURS, NOTES)
        without_vector = set(finder.store.vectors.lacking(strength.keys() - cosines.keys(), query_embedding.model))
        for passage in (strength.keys() | cosines.keys()) - without_vector:
            by_meaning = (cosines.get(passage, 0) - _BASELINE_COSINE) / (Floor.NOTE_COSINE - _BASELINE_COSINE)
            strength[passage] = strength.get(passage, 0) + by_meaning
    yield from _matches(finder, strength)


def for_error(finder: Finder) -> Iterator[Match]:
    """Yield the notes that match the query's error. A note on a root cause usually quotes its error."""
    text = finder.query.error
    lines = [error.line for error in find_errors(text)[:_MAX_ERRORS]] or text.strip().splitlines()[-_MAX_ERRORS:]
    for line in lines:
        overlaps = _overlaps(finder, line, is_loose=False)
        texts, phrases = finder.store.index.texts(overlaps), _phrases(line)
        strength = {
            passage: max(share / Floor.NOTE_OVERLAP_WITH_ERROR, not phrases.isdisjoint(_phrases(texts[passage])))
            for passage, share in overlaps.items()
        }
        yield from (match for match in _matches(finder, strength) if not _is_about_other_name(match.record, line))


def _is_about_other_name(note: Record, line: str) -> bool:
    """Return whether a note is about a different missing program or module, whose error is worded the same."""
    quoted = (missing_name(cue.text) for cue in map(Cue.parse, note.cues) if cue.when is CueTrigger.ERROR)
    name = missing_name(line)
    return bool(name) and any(quoted) and name.lower() not in note.content.lower()


def _phrases(text: str) -> set[tuple[str, ...]]:
    """Return the sequences of words in a text that are too distinctive to appear in another by chance."""
    words = re.findall(r"\w+", text.lower())
    phrases = (tuple(words[start : start + size]) for size in (3, 4) for start in range(len(words) - size + 1))
    return {
        phrase for phrase in phrases if len(phrase) + len(set(terms(" ".join(phrase))) - _COMMON) >= _MIN_PHRASE_SCORE
    }


def overruling(finder: Finder, matches: Sequence[Match]) -> Iterator[Match]:
    """Yield the notes of narrower scope that contradict a match. Each takes the score of the match it overrules."""
    notes = [match for match in matches if match.record.kind is Kind.NOTE]
    for scope, scope_id in finder.store.caller.scopes(finder.query.project):
        if not (wider := [match for match in notes if scope.rank < match.record.scope.rank]):
            continue
        # Search once for all the matches, since a scope seldom has a note on any of them.
        term_sets = [set(terms(match.record.content)) for match in wider]
        limit = _MAX_RELATED + _CANDIDATES_PER_NOTE * len(wider)
        found = finder.store.index.search_notes(scope, scope_id, sorted(set[str]().union(*term_sets)), limit)
        near = [(note, terms(note.content)) for note in finder.records(found, is_cued=True)]
        for match, words in zip(wider, term_sets, strict=True):
            shared = Counter({index: len(words.intersection(note_terms)) for index, (_, note_terms) in enumerate(near)})
            for index, count in shared.most_common(_MAX_RELATED):
                if count and _relation(match.record.content, near[index][0].content) == "contradicts":
                    yield Match(near[index][0], match.score)


def without_overruled(matches: Sequence[Match]) -> list[Match]:
    """Drop each note that a note of narrower scope contradicts or repeats."""
    notes = [(match.record.scope.rank, match.record) for match in matches if match.record.kind is Kind.NOTE]
    narrower = {rank: [note for note_rank, note in notes if note_rank < rank] for rank in dict(notes)}
    overruled = {
        wide.id
        for rank, wide in notes
        if any(_relation(wide.content, narrow.content) != "unrelated" for narrow in narrower[rank])
    }
    return [match for match in matches if match.record.id not in overruled]


def _matches(finder: Finder, strength: dict[int, float]) -> Iterator[Match]:
    """Yield the best notes with a `subject` cue among the passages whose strength is at least 1."""
    links = finder.store.index.links(passage for passage in strength if strength[passage] >= 1)
    of_record = {link.record: strength[link.passage] for link in links}
    notes = [note for note in finder.records(of_record, is_cued=True) if str(SUBJECT) in note.cues]
    for note in sorted(notes, key=lambda note: (-of_record[note.id], note.id))[:_MAX_RELATED]:
        yield Match(note, within(Priority.RELATED_NOTE, 1 - 1 / of_record[note.id]), cue=SUBJECT)


@lru_cache(_RELATION_CACHE_SIZE)
def _relation(wide: str, narrow: str) -> "StatementRelation":
    # Imported lazily: its lexicon is slow to load, and notes of two scopes seldom match together.
    from hardwon.signals.statements import relate

    return relate(wide, narrow, None)


def _overlaps(finder: Finder, text: str, *, is_loose: bool) -> dict[int, float]:
    """Return the word overlap between a text and each matching note's passage.

    That is the share of the shorter text's words that the other has, with rare words counting more.
    """
    term_weights = finder.term_weights(text).without(_COMMON)
    words, weight = term_weights.words, term_weights.weights()
    min_shared = min(1 + len(words) // _WORDS_PER_MATCH, 3) if is_loose else 2
    overlaps = {}
    for passage, note_terms in finder.keyword_matches(term_weights.rarest(_MAX_WORDS), _NEIGHBOURS, NOTES).items():
        shared = [weight[word] / math.log(1 + term_weights.passages) for word in note_terms if word in weight]
        if len(shared) >= min_shared:
            overlaps[passage] = sum(shared) / min(
                len(words), len(note_terms), _SUBJECT_WORDS if is_loose else len(note_terms)
            )
    return overlaps
