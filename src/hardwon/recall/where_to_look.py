"""Suggest where to look: the artifacts that a task needs, and the partners of the files that the agent opened."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from hardwon.core.artifact import Relation
from hardwon.core.briefing import Query
from hardwon.core.lazy_regex import regex
from hardwon.core.record import Kind
from hardwon.recall.paired_artifacts import partners
from hardwon.recall.priorities import Floor, Priority
from hardwon.recall.record_finder import Finder, Match, QueryEmbedding
from hardwon.signals.file_mentions import Mentions
from hardwon.signals.search_terms import terms

if TYPE_CHECKING:
    from hardwon.recall.refining import ArtifactCandidate

_MAX_ARTIFACTS = 4

_URL = regex(r"\[[^\]\s]*\]\(\S+\)|\w+://\S+|(?<!\S)/[\w:-]+(?![\w/.])")
# Words for the routine steps around any change. Most are the same in every developer's language.
_ROUTINE = frozenset(
    terms(
        "git commit push pull pr prs mr merge rebase branch main master origin stage stash squash amend cherry pick "
        "conflict draft open create review comment feedback address reply resolve ci check fail lint format run test "
        "ok okay yes go ahead next continue"
    )
) | {"提交", "推送", "合并", "分支", "继续"}


def is_task(request: str, *, is_follow_up: bool) -> bool:
    """Return whether a request describes new work, and is not a chore, a nudge or a question about current work."""
    if is_follow_up and request.rstrip().endswith(("?", "？")):
        return False
    return len(topic_terms(request)) >= (Floor.LATER_TASK_TERMS if is_follow_up else Floor.TASK_TERMS)


def for_task(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """Yield the artifacts that refining is confident about, except those that the task already names."""
    from hardwon.recall import refining  # Imported lazily, since it loads numpy.

    query = finder.query
    if query.kinds and not query.kinds & {Kind.ARTIFACT, Kind.PAIR}:
        return
    min_vote = 0 if _is_report(query) else Floor.PLACE_VOTE
    ranked = refining.rank_candidates(finder, query_embedding, None if query.kinds else min_vote)
    relevant = [candidate for candidate in refining.with_partners(finder, ranked) if candidate.is_relevant]
    # A caller who asks for artifacts wants the nearest ones, and can judge them, so no floor applies.
    for rank, candidate in enumerate((relevant if query.kinds else _confident(finder, relevant))[:_MAX_ARTIFACTS]):
        if candidate.record:
            yield Match(candidate.record, Priority.PLACE - Priority.STEP * rank, candidate.similar_task)
        if candidate.pair and candidate.pair.metadata["relation"] != Relation.TEST:
            yield Match(candidate.pair, Priority.PLACE - Priority.STEP * rank)


def _confident(finder: Finder, relevant: Sequence["ArtifactCandidate"]) -> list["ArtifactCandidate"]:
    """Return the candidates that the task does not name, and whose evidence is strong enough to give them unasked."""
    query, mentions = finder.query, Mentions(finder.query.task)
    unnamed = [candidate for candidate in relevant if not mentions.spells_out(candidate.artifact)]
    # The floor is higher if the agent already has a starting point: files in the request, or earlier turns.
    needs_start = len(unnamed) == len(relevant) and not query.is_follow_up
    is_report = needs_start and _is_report(query)
    min_vote = Floor.PLACE_VOTE if needs_start else Floor.LATER_PLACE_VOTE
    return [
        candidate
        for candidate in unnamed
        if candidate.vote >= min_vote or (is_report and candidate.experience >= Floor.PLACE_SCORE_FOR_REPORT)
    ]


def _is_report(query: Query) -> bool:
    """Return whether the task is a long first request, such as a bug report."""
    return not query.is_follow_up and len(topic_terms(query.task)) >= Floor.REPORT_TERMS


def beside_files(finder: Finder) -> Iterator[Match]:
    """Yield the pairs that name a file which nearly always changes together with one that the agent opened."""
    records = [
        record
        for record in finder.merged_by_artifact(finder.about(finder.query.opened)).values()
        if record.kind is Kind.ARTIFACT
    ]
    for partner in partners(finder, records):
        is_strong = partner.pair.witnesses >= Floor.PARTNER_TASKS and partner.strength >= Floor.PARTNER_STRENGTH
        if is_strong and partner.pair.metadata["relation"] != Relation.TEST:
            yield Match(partner.pair, Priority.PARTNER)


def topic_terms(request: str) -> list[str]:
    """Return the terms of a request that say what the work is, without routine words, links and slash commands."""
    return [term for term in terms(_URL.sub(" ", request)) if term not in _ROUTINE]
