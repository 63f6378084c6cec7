"""Where to look: the artifacts that a task needs, and those that belong with the files in hand."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from hardwon.core.artifact import Relation
from hardwon.core.record import Kind
from hardwon.recall.finder import Finder, Match, Meaning
from hardwon.recall.partners import partners
from hardwon.recall.priorities import Floor, Priority
from hardwon.signals.mentions import Mentions
from hardwon.signals.requests import subject_of

if TYPE_CHECKING:
    from hardwon.recall.refining import Prospect

_MOST = 4


def is_task(request: str, *, is_follow_up: bool) -> bool:
    """Whether a request describes work, and is no chore, nudge or question about what is under way."""
    if is_follow_up and request.rstrip().endswith(("?", "？")):
        return False
    return len(subject_of(request)) >= (Floor.LATER_TASK_TERMS if is_follow_up else Floor.TASK_TERMS)


def for_task(finder: Finder, meaning: Meaning | None) -> Iterator[Match]:
    """The artifacts that `refine` is sure of, but for those that the task spells out itself."""
    from hardwon.recall import refining  # It needs numpy.

    query = finder.query
    if query.kinds and not query.kinds & {Kind.ARTIFACT, Kind.PAIR}:
        return
    relevant = [own for own in refining.with_partners(finder, refining.prospects(finder, meaning)) if own.is_relevant]
    # Whoever asks for artifacts wants the nearest, and judges for themselves.
    for place, prospect in enumerate((relevant if query.kinds else _sure(finder, relevant))[:_MOST]):
        if prospect.record:
            yield Match(prospect.record, Priority.PLACE - Priority.STEP * place, prospect.similar_task)
        if prospect.pair and prospect.pair.metadata["relation"] != Relation.TEST:
            yield Match(prospect.pair, Priority.PLACE - Priority.STEP * place)


def _sure(finder: Finder, relevant: Sequence["Prospect"]) -> list["Prospect"]:
    query, mentions = finder.query, Mentions(finder.query.task)
    news = [prospect for prospect in relevant if not mentions.spells_out(prospect.artifact)]
    # A request that spells out files has given the agent its start, as has the conversation before a follow-up.
    needs_start = len(news) == len(relevant) and not query.is_follow_up
    is_report = needs_start and len(subject_of(query.task)) >= Floor.REPORT_TERMS
    least_vote = Floor.PLACE_VOTE if needs_start else Floor.LATER_PLACE_VOTE
    return [
        own for own in news if own.vote >= least_vote or (is_report and own.experience >= Floor.PLACE_SCORE_FOR_REPORT)
    ]


def beside_files(finder: Finder) -> Iterator[Match]:
    """The pairs that name a file which nearly always changes with one that the agent has opened."""
    own = [
        record for record in finder.whole(finder.about(finder.query.opened)).values() if record.kind is Kind.ARTIFACT
    ]
    for partner in partners(finder, own):
        is_firm = partner.pair.witnesses >= Floor.PARTNER_TASKS and partner.strength >= Floor.PARTNER_STRENGTH
        if is_firm and partner.pair.metadata["relation"] != Relation.TEST:
            yield Match(partner.pair, Priority.PARTNER)
