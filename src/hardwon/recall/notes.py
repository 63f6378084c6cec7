"""Finding the notes that bear on a task or an error, and settling conflicts between scopes."""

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
# A note that contradicts another has most of its words, and so is among the first few found by them.
_RIVALS_PER_NOTE = 2
# The standing notes of two scopes are compared again for every task.
_REMEMBERED_PAIRS = 4096
# What any two texts about software reach.
_CHANCE_COSINE = 0.15
_MAX_ERRORS = 3
# Three telling words in a row, or four words of which two are telling, are a quotation.
_PARTICULAR = 6
# One word in common is chance in a long text: it takes one more for each of this many words, up to three.
_WORDS_PER_MATCH = 15
# A long note is about no more things than a short one.
_SUBJECT_WORDS = 4
# Words that any task may hold, whatever it is about.
_COMMON = {
    *terms("run work check set call write read show file go keep page project"),
    *("更新", "修改", "修复", "增加", "添加", "需要", "问题", "一个", "使用", "必须"),
}


def for_task(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    strength = {
        passage: share / Floor.NOTE_OVERLAP
        for passage, share in _overlaps(finder, finder.query.task, is_loose=True).items()
    }
    if query_embedding:
        cosines = finder.vector_matches(query_embedding, _NEIGHBOURS, NOTES)
        unread = set(finder.store.vectors.lacking(strength.keys() - cosines.keys(), query_embedding.model))
        for passage in (strength.keys() | cosines.keys()) - unread:
            by_meaning = (cosines.get(passage, 0) - _CHANCE_COSINE) / (Floor.NOTE_COSINE - _CHANCE_COSINE)
            strength[passage] = strength.get(passage, 0) + by_meaning
    yield from _matches(finder, strength)


def for_error(finder: Finder) -> Iterator[Match]:
    """A root cause that somebody wrote down quotes its error, with or without quotation marks."""
    text = finder.query.error
    lines = [error.line for error in find_errors(text)[:_MAX_ERRORS]] or text.strip().splitlines()[-_MAX_ERRORS:]
    for line in lines:
        overlaps = _overlaps(finder, line, is_loose=False)
        texts, phrases = finder.store.index.texts(overlaps), _phrases(line)
        strength = {
            passage: max(share / Floor.NOTE_OVERLAP_WITH_ERROR, not phrases.isdisjoint(_phrases(texts[passage])))
            for passage, share in overlaps.items()
        }
        yield from (match for match in _matches(finder, strength) if not _misses_another(match.record, line))


def _misses_another(note: Record, line: str) -> bool:
    """Whether a note is on another missing program or module than the error, which is worded just the same."""
    quoted = (missing_name(cue.text) for cue in map(Cue.parse, note.cues) if cue.when is CueTrigger.ERROR)
    name = missing_name(line)
    return bool(name) and any(quoted) and name.lower() not in note.content.lower()


def _phrases(text: str) -> set[tuple[str, ...]]:
    """The runs of words in a text that are too particular for another to have by chance."""
    words = re.findall(r"\w+", text.lower())
    runs = (tuple(words[at : at + size]) for size in (3, 4) for at in range(len(words) - size + 1))
    return {run for run in runs if len(run) + len(set(terms(" ".join(run))) - _COMMON) >= _PARTICULAR}


def overruling(finder: Finder, matches: Sequence[Match]) -> Iterator[Match]:
    """The narrower notes that contradict any of the matches, and so apply wherever it does."""
    notes = [match for match in matches if match.record.kind is Kind.NOTE]
    for scope, scope_id in finder.store.caller.scopes(finder.query.project):
        if not (wider := [match for match in notes if scope.rank < match.record.scope.rank]):
            continue
        # One search for all, since a scope seldom has a note on any of them.
        wordings = [set(terms(match.record.content)) for match in wider]
        limit = _MAX_RELATED + _RIVALS_PER_NOTE * len(wider)
        found = finder.store.index.search_notes(scope, scope_id, sorted(set[str]().union(*wordings)), limit)
        near = [(note, terms(note.content)) for note in finder.records(found, is_cued=True)]
        for match, words in zip(wider, wordings, strict=True):
            shared = Counter({at: len(words.intersection(held)) for at, (_, held) in enumerate(near)})
            for at, count in shared.most_common(_MAX_RELATED):
                if count and _relation(match.record.content, near[at][0].content) == "contradicts":
                    yield Match(near[at][0], match.score)


def without_overruled(matches: Sequence[Match]) -> list[Match]:
    """Where notes of two scopes disagree, or say the same, the narrower one speaks."""
    notes = [(match.record.scope.rank, match.record) for match in matches if match.record.kind is Kind.NOTE]
    narrower = {rank: [note for own, note in notes if own < rank] for rank in dict(notes)}
    overruled = {
        wide.id
        for rank, wide in notes
        if any(_relation(wide.content, narrow.content) != "unrelated" for narrow in narrower[rank])
    }
    return [match for match in matches if match.record.id not in overruled]


def _matches(finder: Finder, strength: dict[int, float]) -> Iterator[Match]:
    links = finder.store.index.links(passage for passage in strength if strength[passage] >= 1)
    of_record = {link.record: strength[link.passage] for link in links}
    notes = [note for note in finder.records(of_record, is_cued=True) if str(SUBJECT) in note.cues]
    for note in sorted(notes, key=lambda note: (-of_record[note.id], note.id))[:_MAX_RELATED]:
        yield Match(note, within(Priority.RELATED_NOTE, 1 - 1 / of_record[note.id]), cue=SUBJECT)


@lru_cache(_REMEMBERED_PAIRS)
def _relation(wide: str, narrow: str) -> "StatementRelation":
    # Its lexicon takes long to load, and notes of two scopes seldom meet.
    from hardwon.signals.statements import relate

    return relate(wide, narrow, None)


def _overlaps(finder: Finder, text: str, *, is_loose: bool) -> dict[int, float]:
    """For each note, the share of the shorter of the two texts that the other holds, rare words counting more."""
    wording = finder.term_weights(text).without(_COMMON)
    words, weight = wording.words, wording.weights()
    least_shared = min(1 + len(words) // _WORDS_PER_MATCH, 3) if is_loose else 2
    overlaps = {}
    for passage, held in finder.keyword_matches(wording.rarest(_MAX_WORDS), _NEIGHBOURS, NOTES).items():
        shared = [weight[word] / math.log(1 + wording.passages) for word in held if word in weight]
        if len(shared) >= least_shared:
            overlaps[passage] = sum(shared) / min(len(words), len(held), _SUBJECT_WORDS if is_loose else len(held))
    return overlaps
