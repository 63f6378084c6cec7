"""Ask a chat model which of a briefing's artifacts and queries are relevant. Call this outside any transaction."""

from hardwon.core.briefing import Query
from hardwon.core.record import Kind
from hardwon.core.refined_results import Relevance
from hardwon.flows.context import Context
from hardwon.providers.chat import ChatModel
from hardwon.recall.model_relevance import judge
from hardwon.recall.record_finder import Match


def filter_by_model(
    context: Context, query: Query, matches: list[Match], nearest: list[Match], model: ChatModel
) -> list[Match]:
    """Drop the matches that the model finds irrelevant, and add those in `nearest` that it finds relevant.

    If the model is unsure or fails, the scores decide.
    """
    chosen = {match.record.id for match in matches}
    offered = [*matches, *(match for match in nearest if match.record.id not in chosen)]
    judged = [
        match for match in offered if match.record.artifacts and match.record.kind in (Kind.ARTIFACT, Kind.COMMAND)
    ]
    notes = [f"{match.record.content} {match.note}".strip() for match in judged]
    verdicts = judge(model, query.task, notes, context.settings.prompt_tokens)
    if verdicts is None:
        return matches
    for match, verdict in zip(judged, verdicts, strict=True):
        if verdict is Relevance.RELEVANT:
            chosen.add(match.record.id)
        elif verdict is Relevance.IRRELEVANT:
            chosen.discard(match.record.id)
    dropped = {
        match.record.artifacts[0]
        for match in judged
        if match.record.kind is Kind.ARTIFACT and match.record.id not in chosen
    }
    return [
        match
        for match in offered
        if (dropped.isdisjoint(match.record.artifacts) if match.record.kind is Kind.PAIR else match.record.id in chosen)
    ]
