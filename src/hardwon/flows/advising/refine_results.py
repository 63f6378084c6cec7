"""Refining a search's results. A model is asked between transactions, so that nobody waits for it but its caller."""

import logging
from collections.abc import Callable, Iterable, Sequence

from hardwon.core.briefing import Query
from hardwon.core.errors import ModelError
from hardwon.core.refined_results import Hit, Hits, Relevance
from hardwon.flows.advising.briefing import note_use, open_finder
from hardwon.flows.context import Context
from hardwon.providers.chat import ChatModel
from hardwon.recall import refining
from hardwon.recall.freshness import CurrentArtifacts
from hardwon.recall.model_relevance import judge

logger = logging.getLogger("hardwon")
# Small models lose count in a longer list.
_MAX_JUDGED = 12


def refine(context: Context, query: Query, limit: int | None, *, pairs: bool, model: ChatModel | None) -> Hits:
    present = CurrentArtifacts(context.files(), query.versions)
    query_embedding = context.embedding.embed_query(context.caller, query.project, query.task)
    with open_finder(context, query, present) as finder:
        candidates = refining.rank_candidates(finder, query_embedding)
    if model and not _judge(context, model, query, candidates):
        model = None
    if pairs:
        settled = {candidate.artifact for candidate in candidates if candidate.is_relevant}
        with open_finder(context, query, present) as finder:
            candidates = refining.with_partners(finder, candidates)
        if model:
            _judge(context, model, query, [each for each in candidates if each.pair and each.artifact not in settled])
    with open_finder(context, query, present) as finder:
        hits = refining.hits(finder, candidates, limit)
    note_use(context, [record for hit in hits for record in hit.records])
    return hits


def unrefined(results: Iterable[str], allowed: Callable[[str], bool] | None, limit: int | None) -> Hits:
    """A search's own results, for when memory is not to be used or cannot be."""
    kept = list(filter(allowed, dict.fromkeys(results)))[:limit]
    return Hits(Hit(artifact=artifact, score=-rank) for rank, artifact in enumerate(kept))


def _judge(context: Context, model: ChatModel, query: Query, candidates: Sequence[refining.ArtifactCandidate]) -> bool:
    """The model is shown only what memory knows. Where it cannot tell, the scores decide. False if it failed."""
    known = [candidate for candidate in candidates if candidate.record][:_MAX_JUDGED]
    notes = [
        " ".join((*(record.content for record in (each.record, each.pair) if record), each.similar_task))
        for each in known
    ]
    try:
        verdicts = judge(model, query.task, notes, context.settings.prompt_tokens) if known else []
    except ModelError as error:
        logger.warning("%s The scores decide instead.", error)
        return False
    for candidate, relevance in zip(known, verdicts, strict=True):
        if relevance is not Relevance.INCONCLUSIVE:
            candidate.relevance = relevance
    return True
