"""Finding by exact anchors. Nothing here needs a model."""

from collections.abc import Iterator, Sequence

from hardwon.core.record import Kind, Record
from hardwon.recall.paired_artifacts import partners
from hardwon.recall.priorities import Priority
from hardwon.recall.record_finder import Finder, Match
from hardwon.signals import index_anchors
from hardwon.signals.file_mentions import Mentions

_MAX_NAMED_FILES = 3
# A search lists many files that the agent will never open.
_MAX_LISTED = 3
_MAX_PARTNERS = 3


def for_artifacts(finder: Finder) -> Iterator[Match]:
    # Pairs come by way of their artifacts, which leaves out those that go with everything.
    unasked = {Kind.PAIR} if not finder.query.kinds or Kind.ARTIFACT in finder.query.kinds else set()
    found = finder.merged_by_artifact(finder.about(finder.query.artifacts)).values()
    matches = [Match(record, Priority.ARTIFACT) for record in found if record.kind not in unasked]
    yield from (*matches, *partners_of(finder, matches))


def partners_of(finder: Finder, matches: Sequence[Match]) -> Iterator[Match]:
    """The pairs of the artifacts among some matches, each just behind its artifact."""
    own = {match.record.id: match for match in matches if match.record.kind is Kind.ARTIFACT}
    found = {partner.pair.id: partner for partner in partners(finder, (match.record for match in own.values()))}
    for partner in list(found.values())[:_MAX_PARTNERS]:
        yield Match(partner.pair, Priority.PAIR_FACTOR * own[partner.of.id].score)


def for_touched_files(finder: Finder) -> Iterator[Match]:
    """The notes on the files that the agent opened or found, and the pitfalls that were fixed in those it opened."""
    opened = [own for own in finder.about(finder.query.opened) if own.kind is Kind.PITFALL or _is_stated(own)]
    listed = [own for own in finder.about(finder.query.listed) if _is_stated(own)]
    return (Match(record, Priority.ARTIFACT) for record in (*opened, *listed[:_MAX_LISTED]))


def _is_stated(record: Record) -> bool:
    """A learned note may cite a file in passing, so it goes by its cues alone."""
    return record.kind is Kind.NOTE and not record.topic


def named_in_task(finder: Finder) -> Iterator[Match]:
    """The notes on the files that a task itself mentions."""
    mentions = Mentions(finder.query.task)
    notes = [own for own in by_file_name(finder) if own.kind is Kind.NOTE and any(map(mentions.names, own.artifacts))]
    yield from (Match(record, Priority.NAMED_FILE) for record in notes[:_MAX_NAMED_FILES])


def by_file_name(finder: Finder) -> list[Record]:
    """The records on the files, in any folder, whose names the task mentions."""
    return finder.anchored(map(index_anchors.file_name, Mentions(finder.query.task).paths))
