"""One note for an artifact that was learned under several names."""

from collections.abc import Sequence
from dataclasses import replace

from hardwon.core.artifact import State, Use
from hardwon.core.record import Record
from hardwon.recall.freshness import renamed
from hardwon.signals.text import count


def merged(records: Sequence[Record]) -> Record:
    """The newest speaks, and tells of the others."""
    if len(records) == 1:
        return records[0]
    # A name in lower case may be SQL's doing; any other is a caller's own.
    name = min(record.artifacts[0] for record in records)
    newest, *older = (renamed(record, record.artifacts[0], name) for record in sorted(records, key=_age))
    uses = [use for use in reversed(Use) if any(use in record.metadata for record in records)]
    earlier = {use: sum(record.metadata.get(use, 0) for record in older) for use in uses}
    told = "; ".join(f"{use.told} in {count(runs, 'run')}" for use, runs in earlier.items() if runs)
    return replace(
        newest,
        content=f"{newest.content} Under another name, it was {told}.",
        witnesses=sum(record.witnesses for record in records),
        metadata={
            **newest.metadata,
            **{use.value: newest.metadata.get(use, 0) + runs for use, runs in earlier.items()},
            **State.as_metadata(state for record in (newest, *older) for state in State.read(record.metadata)),
        },
    )


def _age(record: Record) -> tuple[bool, float, str]:
    """One that was learned under the present name is newer than one that had to be followed there."""
    return record.topic != record.artifacts[0], -record.updated.timestamp(), record.id
