"""Find the records about given artifacts and files, by exact anchors. No embedding model is needed."""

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
    """Yield the records about the query's artifacts, and their pairs."""
    # Pairs are added by `partners_of` instead, which leaves out artifacts that are paired with everything.
    excluded = {Kind.PAIR} if not finder.query.kinds or Kind.ARTIFACT in finder.query.kinds else set()
    found = finder.merged_by_artifact(finder.about(finder.query.artifacts)).values()
    matches = [Match(record, Priority.ARTIFACT) for record in found if record.kind not in excluded]
    yield from (*matches, *partners_of(finder, matches))


def partners_of(finder: Finder, matches: Sequence[Match]) -> Iterator[Match]:
    """Yield the pairs of the artifacts among `matches`, each scored just below its artifact."""
    by_id = {match.record.id: match for match in matches if match.record.kind is Kind.ARTIFACT}
    found = {partner.pair.id: partner for partner in partners(finder, (match.record for match in by_id.values()))}
    for partner in list(found.values())[:_MAX_PARTNERS]:
        yield Match(partner.pair, Priority.PAIR_FACTOR * by_id[partner.of.id].score)


def for_touched_files(finder: Finder) -> Iterator[Match]:
    """Yield the notes on the files that the agent opened or found, and the pitfalls fixed in those it opened."""
    opened = [
        record for record in finder.about(finder.query.opened) if record.kind is Kind.PITFALL or _is_stated(record)
    ]
    listed = [record for record in finder.about(finder.query.listed) if _is_stated(record)]
    return (Match(record, Priority.ARTIFACT) for record in (*opened, *listed[:_MAX_LISTED]))


def _is_stated(record: Record) -> bool:
    """Return whether a record is a stated note. A learned note may cite a file in passing, so it needs a cue."""
    return record.kind is Kind.NOTE and not record.topic


def named_in_task(finder: Finder) -> Iterator[Match]:
    """Yield the notes on the files that the task mentions."""
    mentions = Mentions(finder.query.task)
    notes = [
        note for note in by_file_name(finder) if note.kind is Kind.NOTE and any(map(mentions.names, note.artifacts))
    ]
    yield from (Match(record, Priority.NAMED_FILE) for record in notes[:_MAX_NAMED_FILES])


def by_file_name(finder: Finder) -> list[Record]:
    """Return the records about the files, in any folder, whose names the task mentions."""
    return finder.anchored(map(index_anchors.file_name, Mentions(finder.query.task).paths))
