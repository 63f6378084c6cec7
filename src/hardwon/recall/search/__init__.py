"""Searching a project's history: a question to the passages of conversations, commits and records that answer it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache

from hardwon.core.record import Record
from hardwon.core.search_results import PassageSource, SearchHit, SearchResults
from hardwon.recall.record_finder import Finder
from hardwon.recall.search.bm25_scoring import PassageCorpus, ScoredPassage
from hardwon.recall.search.ordering import PassageCandidate, ordered
from hardwon.signals.error_parsing import find_errors
from hardwon.signals.passage_splitting import Section
from hardwon.signals.term_hashes import term_hashes
from hardwon.signals.text_cleaning import title
from hardwon.store.search import Indexed, IndexedRun, record_passages

# In a pasted output, the paths and frames around an error say much less than its own line.
_AROUND_ERROR = 0.3
# It bounds the work for a long paste.
_MOST_TERMS = 64
# Beyond the hits that are asked for, so many are read, to make up for repeats and to find later words on a matter.
_SPARE = 20
# A passage with less than this share of the best one's score only shares a common word with the question.
_WEAKEST = 0.25


def search(finder: Finder, sources: Sequence[Indexed], text: str, limit: int) -> SearchResults:
    """The passages of the sources that best answer a question, or that best match a pasted error."""
    scored = PassageCorpus(sources).best(_question(text), limit + _SPARE)
    candidates = list(_candidates(finder, scored, {source.id for source in sources if not source.kind}))
    return SearchResults(ordered((own for own in candidates if own.score >= _WEAKEST * candidates[0].score), limit))


def _question(text: str) -> dict[int, float]:
    """Its terms, each with how much it counts."""
    errors = find_errors(text, failed=False) if "\n" in text else []
    weights = dict.fromkeys((term for error in errors for term in term_hashes(error.line)), 1.0)
    for term in term_hashes(text):
        weights.setdefault(term, _AROUND_ERROR if errors else 1.0)
    return dict(list(weights.items())[:_MOST_TERMS])


def _candidates(finder: Finder, scored: Sequence[ScoredPassage], runs: Collection[str]) -> Iterator[PassageCandidate]:
    # What is not sure enough to be pushed can still be found.
    finder = replace(finder, settings=replace(finder.settings, threshold=0.0))
    records = {record.id: record for record in finder.records(own.source.id for own in scored if own.source.kind)}
    read_run = cache(finder.store.search.read)
    for own in scored:
        if not own.source.kind:
            hit = _from_run(read_run(own.source.id), own)
        elif record := records.get(own.source.id):
            hit = _from_record(record, own.place)
            # An old conversation may be learned today. Its record must not pass for the latest word on the matter.
            if hit.run and hit.run in runs and "content" not in record.curated:
                hit = replace(hit, time=read_run(hit.run).time)
        else:
            continue
        yield PassageCandidate(hit, own.section, own.score, own.matched, own.source.conversation)


def _from_run(run: IndexedRun, scored: ScoredPassage) -> SearchHit:
    topic, passage = run.passages[0], run.passages[scored.place]
    is_commit = passage.section is Section.COMMIT
    return SearchHit(
        text=passage.text,
        source=PassageSource.COMMIT if is_commit else PassageSource.CONVERSATION,
        run=scored.source.id,
        time=run.time,
        step=passage.step,
        title=title(topic.text),
        commit=run.origin.rpartition(":")[2] if is_commit else None,
    )


def _from_record(record: Record, place: int) -> SearchHit:
    reference = record.source.reference
    # Following a renamed file may have made the text shorter than what was indexed.
    passage = record_passages(record)[: place + 1][-1]
    return SearchHit(
        text=passage.text,
        source=PassageSource.RECORD,
        run=reference.removeprefix("run ") if reference.startswith("run ") else None,
        time=record.updated,
        record=record.id,
    )
