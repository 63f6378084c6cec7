"""One note for an artifact that was learned under several names."""

from collections.abc import Sequence
from dataclasses import replace

from hardwon.core.advice import counts_of
from hardwon.core.artifact import State, Use
from hardwon.core.record import Record
from hardwon.recall.freshness import renamed
from hardwon.recall.rerender_advice import rerender


def merge_renamed(records: Sequence[Record]) -> Record:
    """Merges the records of one renamed artifact: keeps the newest text and adds up the counts."""
    if len(records) == 1:
        return records[0]
    # A name in lower case may be SQL's doing; any other is a caller's own.
    name = min(record.artifacts[0] for record in records)
    newest, *older = (renamed(record, record.artifacts[0], name) for record in sorted(records, key=_age))
    uses = [use for use in Use if any(use in record.metadata for record in records)]
    counts = {use.value: sum(record.metadata.get(use, 0) for record in records) for use in uses}
    whole = replace(
        newest,
        witnesses=sum(record.witnesses for record in records),
        metadata={
            **newest.metadata,
            **counts,
            "counts": {**counts_of(newest), **counts},
            **State.as_metadata(state for record in (newest, *older) for state in State.read(record.metadata)),
        },
    )
    return rerender(whole, use=uses[-1])


def _age(record: Record) -> tuple[bool, float, str]:
    """One that was learned under the present name is newer than one that had to be followed there."""
    return record.topic != record.artifacts[0], -record.updated.timestamp(), record.id
