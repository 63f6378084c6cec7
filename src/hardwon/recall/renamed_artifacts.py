"""Merge the records of an artifact that was learned under several names."""

from collections.abc import Sequence
from dataclasses import replace

from hardwon.core.advice import counts_of
from hardwon.core.artifact import State, Use
from hardwon.core.record import Record
from hardwon.recall.freshness import renamed
from hardwon.recall.rerender_advice import rerender


def merge_renamed(records: Sequence[Record]) -> Record:
    """Merge the records of one renamed artifact: keep the newest text and add up the counts."""
    if len(records) == 1:
        return records[0]
    # Prefer a name with capitals, which is the caller's own spelling. A lower-case one may come from parsing SQL.
    name = min(record.artifacts[0] for record in records)
    newest, *older = (renamed(record, record.artifacts[0], name) for record in sorted(records, key=_newest_first))
    uses = [use for use in Use if any(use in record.metadata for record in records)]
    counts = {use.value: sum(record.metadata.get(use, 0) for record in records) for use in uses}
    merged = replace(
        newest,
        witnesses=sum(record.witnesses for record in records),
        metadata={
            **newest.metadata,
            **counts,
            "counts": {**counts_of(newest), **counts},
            **State.as_metadata(state for record in (newest, *older) for state in State.read(record.metadata)),
        },
    )
    return rerender(merged, use=uses[-1])


def _newest_first(record: Record) -> tuple[bool, float, str]:
    """Return a sort key. A record learned under the current name counts as newer than one from a former name."""
    return record.topic != record.artifacts[0], -record.updated.timestamp(), record.id
