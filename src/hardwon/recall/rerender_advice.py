"""Render an artifact's record again, to match the artifact's current name and state."""

from dataclasses import replace
from typing import Any

from hardwon.core.advice import advice_of, counts_of, fields_of
from hardwon.core.artifact import State, Use
from hardwon.core.record import Kind, Record


def rerender(record: Record, **changes: Any) -> Record:
    """Return an artifact record with some fields of its advice changed, and its content rendered again.

    Records of other kinds, and those that a person has reworded, are returned unchanged.
    """
    if record.kind is not Kind.ARTIFACT or "content" in record.curated:
        return record
    from hardwon.core.advice.artifact import ArtifactAdvice  # Imported lazily to keep the step hook fast.

    advice, counts = advice_of(record), counts_of(record)
    if not isinstance(advice, ArtifactAdvice):
        # A record from an earlier release has no advice until it is rebuilt, so derive that from its metadata.
        newest = State.read(record.metadata)[0]
        advice = ArtifactAdvice(artifact=newest.artifact, use=newest.use, contribution=newest.contribution)
        counts = {use.value: record.metadata[use] for use in Use if use in record.metadata}
    advice = replace(advice, artifact=record.artifacts[0], **changes)
    return replace(record, content=advice.text(counts), advice=fields_of(advice))
