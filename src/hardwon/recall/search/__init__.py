"""Search a project's history for the passages of conversations, commits and records that answer a question."""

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

# The weight of the terms around an error in pasted output. Paths and stack frames say much less than its own line.
_CONTEXT_WEIGHT = 0.3
# Limits the work for a long pasted text.
_MAX_TERMS = 64
# How many extra passages to load, to make up for duplicates and to find later statements on the same subject.
_EXTRA_PASSAGES = 20
# A passage with less than this share of the best score usually shares only a common word with the question.
_MIN_SCORE_SHARE = 0.25


def search(finder: Finder, sources: Sequence[Indexed], text: str, limit: int) -> SearchResults:
    """Return the passages of `sources` that best answer a question, or that best match a pasted error."""
    scored = PassageCorpus(sources).best(_weighted_terms(text), limit + _EXTRA_PASSAGES)
    candidates = list(_candidates(finder, scored, {source.id for source in sources if not source.kind}))
    return SearchResults(
        ordered(
            (candidate for candidate in candidates if candidate.score >= _MIN_SCORE_SHARE * candidates[0].score), limit
        )
    )


def _weighted_terms(text: str) -> dict[int, float]:
    """Return the hashes of a question's terms, each with its weight."""
    errors = find_errors(text, failed=False) if "\n" in text else []
    weights = dict.fromkeys((term for error in errors for term in term_hashes(error.line)), 1.0)
    for term in term_hashes(text):
        weights.setdefault(term, _CONTEXT_WEIGHT if errors else 1.0)
    return dict(list(weights.items())[:_MAX_TERMS])


def _candidates(finder: Finder, scored: Sequence[ScoredPassage], runs: Collection[str]) -> Iterator[PassageCandidate]:
    # A search also finds records whose confidence is too low for a briefing.
    finder = replace(finder, settings=replace(finder.settings, threshold=0.0))
    records = {
        record.id: record for record in finder.records(passage.source.id for passage in scored if passage.source.kind)
    }
    read_run = cache(finder.store.search.read)
    for passage in scored:
        if not passage.source.kind:
            hit = _from_run(read_run(passage.source.id), passage)
        elif record := records.get(passage.source.id):
            hit = _from_record(record, passage.position)
            # Date a record by its run. An old conversation may be learned today, and must not look like the latest
            # word.
            if hit.run and hit.run in runs and "content" not in record.curated:
                hit = replace(hit, time=read_run(hit.run).time)
        else:
            continue
        yield PassageCandidate(hit, passage.section, passage.score, passage.matched, passage.source.conversation)


def _from_run(run: IndexedRun, scored: ScoredPassage) -> SearchHit:
    topic, passage = run.passages[0], run.passages[scored.position]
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


def _from_record(record: Record, position: int) -> SearchHit:
    reference = record.source.reference
    # Following a renamed file may have made the text shorter than what was indexed.
    passage = record_passages(record)[: position + 1][-1]
    return SearchHit(
        text=passage.text,
        source=PassageSource.RECORD,
        run=reference.removeprefix("run ") if reference.startswith("run ") else None,
        time=record.updated,
        record=record.id,
    )
