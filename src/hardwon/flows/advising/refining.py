"""Refining a search's results. A model is asked between transactions, so that nobody waits for it but its caller."""

import logging
from collections.abc import Callable, Iterable, Sequence

from hardwon.core.briefing import Query
from hardwon.core.errors import ModelError
from hardwon.core.refinement import Hit, Hits, Relevance
from hardwon.flows.advising.briefing import finding, note_use
from hardwon.flows.context import Context
from hardwon.providers.chat import ChatModel
from hardwon.recall import refining
from hardwon.recall.freshness import Present
from hardwon.recall.judging import judge

logger = logging.getLogger("hardwon")
# Small models lose count in a longer list.
_MAX_JUDGED = 12


def refine(context: Context, query: Query, limit: int | None, *, pairs: bool, model: ChatModel | None) -> Hits:
    present = Present(context.files(), query.versions)
    meaning = context.embedding.meaning(context.caller, query.project, query.task)
    with finding(context, query, present) as finder:
        prospects = refining.prospects(finder, meaning)
    if model and not _judge(context, model, query, prospects):
        model = None
    if pairs:
        settled = {prospect.artifact for prospect in prospects if prospect.is_relevant}
        with finding(context, query, present) as finder:
            prospects = refining.with_partners(finder, prospects)
        if model:
            _judge(context, model, query, [each for each in prospects if each.pair and each.artifact not in settled])
    with finding(context, query, present) as finder:
        hits = refining.hits(finder, prospects, limit)
    note_use(context, [record for hit in hits for record in hit.records])
    return hits


def unrefined(results: Iterable[str], allowed: Callable[[str], bool] | None, limit: int | None) -> Hits:
    """A search's own results, for when memory is not to be used or cannot be."""
    kept = list(filter(allowed, dict.fromkeys(results)))[:limit]
    return Hits(Hit(artifact=artifact, score=-rank) for rank, artifact in enumerate(kept))


def _judge(context: Context, model: ChatModel, query: Query, prospects: Sequence[refining.Prospect]) -> bool:
    """The model is shown only what memory knows. Where it cannot tell, the scores decide. False if it failed."""
    known = [prospect for prospect in prospects if prospect.record][:_MAX_JUDGED]
    notes = [
        " ".join((*(record.content for record in (each.record, each.pair) if record), each.similar_task))
        for each in known
    ]
    try:
        verdicts = judge(model, query.task, notes, context.settings.prompt_tokens) if known else []
    except ModelError as error:
        logger.warning("%s The scores decide instead.", error)
        return False
    for prospect, relevance in zip(known, verdicts, strict=True):
        if relevance is not Relevance.INCONCLUSIVE:
            prospect.relevance = relevance
    return True
