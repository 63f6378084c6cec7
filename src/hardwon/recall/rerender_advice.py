"""Rendering an artifact's record again, for the artifact as it is now."""

from dataclasses import replace
from typing import Any

from hardwon.core.advice import advice_of, counts_of, fields_of
from hardwon.core.artifact import State, Use
from hardwon.core.record import Kind, Record


def rerender(record: Record, **changes: Any) -> Record:
    """The record with some fields of its advice changed. Other kinds, and a person's own words, stay as they are."""
    if record.kind is not Kind.ARTIFACT or "content" in record.curated:
        return record
    from hardwon.core.advice.artifact import ArtifactAdvice  # The step hook seldom gets here.

    advice, counts = advice_of(record), counts_of(record)
    if not isinstance(advice, ArtifactAdvice):
        # Until it is rebuilt, a record of an earlier release has only its metadata to go by.
        newest = State.read(record.metadata)[0]
        advice = ArtifactAdvice(artifact=newest.artifact, use=newest.use, contribution=newest.contribution)
        counts = {use.value: record.metadata[use] for use in Use if use in record.metadata}
    advice = replace(advice, artifact=record.artifacts[0], **changes)
    return replace(record, content=advice.text(counts), advice=fields_of(advice))
