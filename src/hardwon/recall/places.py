"""Where to look: the artifacts that a task needs, and those that belong with the files in hand."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from hardwon.core.artifact import Relation
from hardwon.core.record import Kind
from hardwon.recall.finder import Finder, Match
from hardwon.recall.partners import partners
from hardwon.signals.mentions import Mentions
from hardwon.signals.requests import subject_of

if TYPE_CHECKING:
    from hardwon.recall.likeness import Meaning
    from hardwon.recall.refining import Prospect

# A request with fewer terms of its own describes no task. Later in a conversation, most requests lean on what was said.
_TERMS_OF_TASK, _TERMS_OF_LATER_TASK = 2, 8
# An artifact is offered if past tasks that used it make up this share of the request. That is right half of the time.
_SURE_VOTE, _SURE_VOTE_LATER = 0.2, 0.35
# A request of this many terms, such as a bug report, says enough for a lower bar: a score by experience (see
# `refining.scoring`) at which the right file is among those offered for seven tasks in ten.
_TERMS_OF_REPORT, _LIKELY = 15, -1.5
_MOST = 4
# The scores only order a briefing: where to look comes after what prevents errors.
_BEST, _STEP, _PARTNER = 0.6, 0.001, 0.5
# Nobody asked for a file's partner, so it takes this many tasks, and this share of the file's own.
_PARTNER_TASKS, _PARTNER_STRENGTH = 3, 0.6


def is_task(request: str, *, is_follow_up: bool) -> bool:
    """Whether a request describes work, and is no chore, nudge or question about what is under way."""
    if is_follow_up and request.rstrip().endswith(("?", "？")):
        return False
    return len(subject_of(request)) >= (_TERMS_OF_LATER_TASK if is_follow_up else _TERMS_OF_TASK)


def for_task(finder: Finder, meaning: "Meaning | None") -> Iterator[Match]:
    """The artifacts that `refine` is sure of, but for those that the task spells out itself."""
    from hardwon.recall import refining  # It needs numpy.

    query = finder.query
    if query.kinds and not query.kinds & {Kind.ARTIFACT, Kind.PAIR}:
        return
    relevant = [own for own in refining.with_partners(finder, refining.prospects(finder, meaning)) if own.is_relevant]
    # Whoever asks for artifacts wants the nearest, and judges for themselves.
    for place, prospect in enumerate((relevant if query.kinds else _sure(finder, relevant))[:_MOST]):
        if prospect.record:
            yield Match(prospect.record, _BEST - _STEP * place, prospect.similar_task)
        if prospect.pair and prospect.pair.metadata["relation"] != Relation.TEST:
            yield Match(prospect.pair, _BEST - _STEP * place)


def _sure(finder: Finder, relevant: Sequence["Prospect"]) -> list["Prospect"]:
    query, mentions = finder.query, Mentions(finder.query.task)
    news = [prospect for prospect in relevant if not mentions.spells_out(prospect.artifact)]
    # A request that spells out files has given the agent its start, as has the conversation before a follow-up.
    needs_start = len(news) == len(relevant) and not query.is_follow_up
    is_report = needs_start and len(subject_of(query.task)) >= _TERMS_OF_REPORT
    least_vote = _SURE_VOTE if needs_start else _SURE_VOTE_LATER
    return [own for own in news if own.vote >= least_vote or (is_report and own.experience >= _LIKELY)]


def beside_files(finder: Finder) -> Iterator[Match]:
    """The pairs that name a file which nearly always changes with one that the agent has opened."""
    own = [
        record for record in finder.whole(finder.about(finder.query.opened)).values() if record.kind is Kind.ARTIFACT
    ]
    for partner in partners(finder, own):
        is_firm = partner.pair.witnesses >= _PARTNER_TASKS and partner.strength >= _PARTNER_STRENGTH
        if is_firm and partner.pair.metadata["relation"] != Relation.TEST:
            yield Match(partner.pair, _PARTNER)
