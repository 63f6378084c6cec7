"""Build briefings by published retrieval methods, for experiments.

If a model call fails, the error is raised. Falling back to another method would distort the experiment.
"""

from dataclasses import replace

from hardwon.core.advice import fields_of
from hardwon.core.briefing import Briefing, Query
from hardwon.core.errors import UsageError
from hardwon.core.lesson import LESSON_KINDS, WRITTEN_KINDS, Method, Recipe
from hardwon.core.record import Kind
from hardwon.core.run import Outcome
from hardwon.flows.advising.briefing import note_use, open_finder
from hardwon.flows.context import Context
from hardwon.flows.models.distill_run import subject_of
from hardwon.flows.models.lessons import require_model
from hardwon.flows.models.metering import MeteredChat
from hardwon.learn.lessons.findings import DistillationMarker
from hardwon.learn.trajectory import in_full
from hardwon.recall.freshness import CurrentArtifacts
from hardwon.recall.lessons import published_rankings
from hardwon.recall.lessons.model_assisted import Assistant
from hardwon.recall.record_finder import Match, QueryEmbedding
from hardwon.recall.rendering import fenced, render
from hardwon.signals.token_count import count_tokens

_RERANK_CANDIDATES = 20
_KINDS = {Method.REASONINGBANK: frozenset({Kind.INSIGHT}), Method.AGENTKB: frozenset(WRITTEN_KINDS)}
_INSTRUCTION = (
    "These memories come from earlier tasks. Use them where they help. "
    "At each step, before you act, say which memory you are using, or that you are using none."
)
_GUIDANCE = "This guidance was drawn from {} earlier lessons, {} of them from runs that failed."


def brief(context: Context, query: Query, method: Method, model: MeteredChat | None) -> Briefing:
    """Return the briefing that a published method gives for a query."""
    query = _with_method_defaults(context, query, method)
    context.embedding.embed_missing(context.caller)

    def assistant() -> Assistant:
        return Assistant(require_model(model), context.settings.prompt_tokens, query.task)

    def query_embedding(text: str) -> QueryEmbedding | None:
        return context.embedding.require_query_embedding(context.caller, query.project, text)

    task = query_embedding(query.task)
    is_planned = method not in _KINDS and query.kinds != {Kind.TRAJECTORY}
    plan = query_embedding(assistant().plan()) if is_planned else None
    with open_finder(context, query, CurrentArtifacts(None, {})) as finder:
        if method is Method.REASONINGBANK:
            matches = published_rankings.of_nearest_task(finder, task) if task else []
        elif method is Method.AGENTKB:
            matches = published_rankings.by_blend(finder, task) if task else []
        else:
            matches = published_rankings.by_cosine(
                finder, task, plan, _RERANK_CANDIDATES if method is Method.RERANK else published_rankings.TOP
            )
    matches = [_expand_trajectory(context, match) for match in matches]
    if method is Method.RERANK:
        matches = assistant().rerank(matches)
    note_use(context, [match.record for match in matches])
    if method is Method.REWRITE:
        matches = [assistant().rewrite(match) for match in matches]
    briefing = render(matches, query.budget, _INSTRUCTION)
    if method is Method.AGENTKB and briefing:
        failures = sum(match.record.metadata.get("outcome") == Outcome.FAILURE for match in matches)
        text = fenced(_GUIDANCE.format(len(matches), failures), assistant().refine(matches))
        fits = count_tokens(text) <= query.budget
        return replace(briefing, text=text, tokens=count_tokens(text)) if fits else Briefing(omitted=len(matches))
    return briefing


def _with_method_defaults(context: Context, query: Query, method: Method) -> Query:
    """Check that a method can answer a query, and return the query with the method's defaults filled in."""
    with context.read() as store:
        if store.model_backlog.recipe() is None:
            raise UsageError(
                f"The method {method} needs a pool of its own. Build one with `hardwon pool DIR`, and add --from DIR."
            )
    if not query.task or query.error or query.command or query.artifacts or query.is_midway:
        raise UsageError(f"The method {method} takes a task, and no error, command, artifact or tool.")
    allowed = _KINDS[method] if method is Method.REASONINGBANK else LESSON_KINDS
    if unsupported := query.kinds - allowed:
        raise UsageError(f"The method {method} gives no {min(unsupported)}; it gives: {', '.join(sorted(allowed))}.")
    pool = query.pool._replace(domains=query.pool.domains or method.domains)
    return replace(query, pool=pool, kinds=query.kinds or _KINDS.get(method, LESSON_KINDS))


def _expand_trajectory(context: Context, match: Match) -> Match:
    """Replace a trajectory's outline with all of its steps, which is what these methods give."""
    with context.read() as store:
        stored = store.runs.get(match.record.topic) if match.record.kind is Kind.TRAJECTORY else None
        if stored is None:
            return match
        recipe = store.model_backlog.recipe() or Recipe.DEFAULT
        outcome = DistillationMarker.among(store.evidence.of_run(stored.run.id)).label(stored.run, recipe)
        conversation = store.runs.conversation(stored.run.conversation)
    run, step_summaries = stored.run, subject_of(context, stored.run.id, conversation).turns
    advice = in_full(
        run.task, step_summaries, outcome, is_opinion=recipe.is_published or run.outcome is Outcome.UNKNOWN
    )
    metadata = {**match.record.metadata, "outcome": outcome}
    record = replace(match.record, content=advice.text({}), advice=fields_of(advice), metadata=metadata)
    return replace(match, record=record)
