"""Refine a search's results. The chat model is called between transactions, so that it blocks only its caller."""

from collections.abc import Callable, Iterable, Sequence

from hardwon.core.briefing import Query
from hardwon.core.refined_results import Hit, Hits, Relevance
from hardwon.flows.advising.briefing import note_use, open_finder
from hardwon.flows.context import Context
from hardwon.providers.chat import ChatModel
from hardwon.recall import refining
from hardwon.recall.freshness import CurrentArtifacts
from hardwon.recall.model_relevance import judge

# Small models lose count in a longer list.
_MAX_JUDGED = 12


def refine(context: Context, query: Query, limit: int | None, *, pairs: bool, model: ChatModel | None) -> Hits:
    """Rerank a search's results and attach what memory knows. With `pairs`, add the artifacts paired with them."""
    current = CurrentArtifacts(context.files(), query.versions)
    query_embedding = context.embedding.embed_query(context.caller, query.project, query.task)
    with open_finder(context, query, current) as finder:
        candidates = refining.rank_candidates(finder, query_embedding)
    if model and not _judge(context, model, query, candidates):
        model = None
    if pairs:
        already_relevant = {candidate.artifact for candidate in candidates if candidate.is_relevant}
        with open_finder(context, query, current) as finder:
            candidates = refining.with_partners(finder, candidates)
        if model:
            _judge(
                context,
                model,
                query,
                [each for each in candidates if each.pair and each.artifact not in already_relevant],
            )
    with open_finder(context, query, current) as finder:
        hits = refining.hits(finder, candidates, limit)
    note_use(context, [record for hit in hits for record in hit.records])
    return hits


def unrefined(results: Iterable[str], allowed: Callable[[str], bool] | None, limit: int | None) -> Hits:
    """Return a search's allowed results in their own order, for when memory is disabled or unavailable."""
    artifacts = list(filter(allowed, dict.fromkeys(results)))[:limit]
    return Hits(Hit(artifact=artifact, score=-rank) for rank, artifact in enumerate(artifacts))


def _judge(context: Context, model: ChatModel, query: Query, candidates: Sequence[refining.ArtifactCandidate]) -> bool:
    """Have the model set the relevance of the candidates that have a record. Return False if the model failed.

    The model sees only what memory knows of each. Where it is unsure, the scores decide.
    """
    known = [candidate for candidate in candidates if candidate.record][:_MAX_JUDGED]
    notes = [
        " ".join((*(record.content for record in (each.record, each.pair) if record), each.similar_task))
        for each in known
    ]
    verdicts = judge(model, query.task, notes, context.settings.prompt_tokens)
    if verdicts is None:
        return False
    for candidate, relevance in zip(known, verdicts, strict=True):
        if relevance is not Relevance.INCONCLUSIVE:
            candidate.relevance = relevance
    return True
