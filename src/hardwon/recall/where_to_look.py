"""Where to look: the artifacts that a task needs, and those that belong with the files in hand."""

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

_MOST = 4

_URL = regex(r"\[[^\]\s]*\]\(\S+\)|\w+://\S+|(?<!\S)/[\w:-]+(?![\w/.])")
# The routine around any change. Most of these words are the same in every developer's language.
_ROUTINE = frozenset(
    terms(
        "git commit push pull pr prs mr merge rebase branch main master origin stage stash squash amend cherry pick "
        "conflict draft open create review comment feedback address reply resolve ci check fail lint format run test "
        "ok okay yes go ahead next continue"
    )
) | {"提交", "推送", "合并", "分支", "继续"}


def is_task(request: str, *, is_follow_up: bool) -> bool:
    """Whether a request describes work, and is no chore, nudge or question about what is under way."""
    if is_follow_up and request.rstrip().endswith(("?", "？")):
        return False
    return len(topic_terms(request)) >= (Floor.LATER_TASK_TERMS if is_follow_up else Floor.TASK_TERMS)


def for_task(finder: Finder, query_embedding: QueryEmbedding | None) -> Iterator[Match]:
    """The artifacts that `refine` is sure of, but for those that the task spells out itself."""
    from hardwon.recall import refining  # It needs numpy.

    query = finder.query
    if query.kinds and not query.kinds & {Kind.ARTIFACT, Kind.PAIR}:
        return
    least_vote = 0 if query.kinds or _is_report(query) else Floor.PLACE_VOTE
    ranked = refining.rank_candidates(finder, query_embedding, least_vote)
    relevant = [own for own in refining.with_partners(finder, ranked) if own.is_relevant]
    # Whoever asks for artifacts wants the nearest, and judges for themselves.
    for place, candidate in enumerate((relevant if query.kinds else _sure(finder, relevant))[:_MOST]):
        if candidate.record:
            yield Match(candidate.record, Priority.PLACE - Priority.STEP * place, candidate.similar_task)
        if candidate.pair and candidate.pair.metadata["relation"] != Relation.TEST:
            yield Match(candidate.pair, Priority.PLACE - Priority.STEP * place)


def _sure(finder: Finder, relevant: Sequence["ArtifactCandidate"]) -> list["ArtifactCandidate"]:
    query, mentions = finder.query, Mentions(finder.query.task)
    news = [candidate for candidate in relevant if not mentions.spells_out(candidate.artifact)]
    # A request that spells out files has given the agent its start, as has the conversation before a follow-up.
    needs_start = len(news) == len(relevant) and not query.is_follow_up
    is_report = needs_start and _is_report(query)
    least_vote = Floor.PLACE_VOTE if needs_start else Floor.LATER_PLACE_VOTE
    return [
        own for own in news if own.vote >= least_vote or (is_report and own.experience >= Floor.PLACE_SCORE_FOR_REPORT)
    ]


def _is_report(query: Query) -> bool:
    return not query.is_follow_up and len(topic_terms(query.task)) >= Floor.REPORT_TERMS


def beside_files(finder: Finder) -> Iterator[Match]:
    """The pairs that name a file which nearly always changes with one that the agent has opened."""
    own = [
        record
        for record in finder.merged_by_artifact(finder.about(finder.query.opened)).values()
        if record.kind is Kind.ARTIFACT
    ]
    for partner in partners(finder, own):
        is_firm = partner.pair.witnesses >= Floor.PARTNER_TASKS and partner.strength >= Floor.PARTNER_STRENGTH
        if is_firm and partner.pair.metadata["relation"] != Relation.TEST:
            yield Match(partner.pair, Priority.PARTNER)


def topic_terms(request: str) -> list[str]:
    """The terms of a request that tell which work is meant. A link or a slash command tells nothing by its words."""
    return [term for term in terms(_URL.sub(" ", request)) if term not in _ROUTINE]
