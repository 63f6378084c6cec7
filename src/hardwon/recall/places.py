"""Where to look: the artifacts that a task needs, and those that belong with the files in hand."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hardwon.core.artifact import Relation
from hardwon.core.record import Kind
from hardwon.recall.finder import Finder, Match
from hardwon.recall.partners import partners
from hardwon.signals.mentions import Mentions
from hardwon.signals.requests import subject_of

if TYPE_CHECKING:
    from hardwon.recall.likeness import Meaning

# A request with fewer terms of its own describes no task. Later in a conversation, most requests lean on what was said.
_TERMS_OF_TASK, _TERMS_OF_LATER_TASK = 2, 5
# The least score by experience (see `refining.scoring`) at which an artifact is offered with no search behind it.
_SURE, _SURE_LATER = -1.5, 2.5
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
    """The artifacts that `refine` is sure of, but for those that the task names itself."""
    from hardwon.recall import refining  # It needs numpy.

    query, mentions = finder.query, Mentions(finder.query.task)
    if query.kinds and not query.kinds & {Kind.ARTIFACT, Kind.PAIR}:
        return
    floor = _SURE_LATER if query.is_follow_up else _SURE
    judged = refining.with_partners(finder, refining.prospects(finder, meaning))
    # Whoever asks for artifacts wants the nearest, and judges for themselves.
    sure = [each for each in judged if each.is_relevant and (query.kinds or each.experience >= floor)]
    news = [each for each in sure if query.kinds or not mentions.names(each.artifact)]
    for place, prospect in enumerate(news[:_MOST]):
        if prospect.record:
            yield Match(prospect.record, _BEST - _STEP * place, prospect.similar_task)
        if prospect.pair and prospect.pair.metadata["relation"] != Relation.TEST:
            yield Match(prospect.pair, _BEST - _STEP * place)


def beside_files(finder: Finder) -> Iterator[Match]:
    """The pairs that name a file which nearly always changes with one that the agent has opened."""
    own = [
        record for record in finder.whole(finder.about(finder.query.opened)).values() if record.kind is Kind.ARTIFACT
    ]
    for partner in partners(finder, own):
        is_firm = partner.pair.witnesses >= _PARTNER_TASKS and partner.strength >= _PARTNER_STRENGTH
        if is_firm and partner.pair.metadata["relation"] != Relation.TEST:
            yield Match(partner.pair, _PARTNER)
