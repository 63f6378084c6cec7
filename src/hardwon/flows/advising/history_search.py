"""Search the stored runs and records."""

from collections.abc import Sequence

from hardwon.core.briefing import Query
from hardwon.core.caller import Caller
from hardwon.core.search_results import SearchResults
from hardwon.core.times import now
from hardwon.flows.advising.briefing import open_finder
from hardwon.flows.context import Context
from hardwon.recall import search as searching
from hardwon.recall.freshness import CurrentArtifacts
from hardwon.recall.record_finder import Finder
from hardwon.store.search import Indexed

# Small enough to take a fraction of a second, since other writers may have to wait for each batch.
_INDEX_BATCH_SIZE = 100


def search(context: Context, text: str, limit: int) -> SearchResults:
    """Search a project's runs and records, first indexing any that are not indexed yet.

    A search does not count as a use of the records.
    """
    query, current = Query(project=context.project, budget=0), CurrentArtifacts(context.files(), {})
    with open_finder(context, query, current) as finder:
        sources = _sources(finder)
        if not (missing := [source for source in sources if source.terms is None]):
            return searching.search(finder, sources, text, limit)
    _index(context, missing)
    with open_finder(context, query, current) as finder:
        return searching.search(finder, _sources(finder), text, limit)


def _sources(finder: Finder) -> list[Indexed]:
    index, project = finder.store.search, finder.query.project
    return [*index.records(project, now()), *index.runs(project)]


def _index(context: Context, sources: Sequence[Indexed]) -> None:
    # Write as an internal caller, so that a search by a user who may only read can also fill the index.
    caller = Caller(user="(search)", organization=context.caller.organization)
    for start in range(0, len(sources), _INDEX_BATCH_SIZE):
        batch = sources[start : start + _INDEX_BATCH_SIZE]
        with context.store.write(caller) as store:
            for run in store.runs.intact([source.id for source in batch if not source.kind]):
                store.search.put_run(run)
            for record in store.records.get(source.id for source in batch if source.kind):
                store.search.put_record(record)
