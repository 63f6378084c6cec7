"""Prepare a record's evidence for display, with the quotations and the steps that it refers to."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from hardwon.core.errors import AccessError, NotFoundError
from hardwon.core.evidence import Evidence, Place
from hardwon.core.record import Record
from hardwon.core.run import Run, Step
from hardwon.flows.curating.records import quotation
from hardwon.memory import Memory
from hardwon.signals.failure_summary import failure_of
from hardwon.signals.tool_classification import path_of


class ShownStep(NamedTuple):
    place: Place
    step: Step
    path: str
    """The file that the tool call used, relative to the project's root."""
    failure: str | None


class ShownEvidence(NamedTuple):
    evidence: Evidence
    quotation: str
    steps: Sequence[ShownStep]


def shown_evidence(memory: Memory, record: Record, evidence: Sequence[Evidence]) -> list[ShownEvidence]:
    """Return each item of evidence with its quotation, and with those of its steps that the caller may see."""
    runs: dict[str, Run] = {}
    for run_id in {place.run for item in evidence for place in item.places}:
        # A caller may have access to a record but not to its runs.
        with suppress(NotFoundError, AccessError):
            runs[run_id] = memory.runs.get(run_id).run

    def steps(item: Evidence) -> list[ShownStep]:
        return [
            ShownStep(place, step, _path(step, run), failure_of(step, record.advice.get("rule_id", "")))
            for place in dict.fromkeys(item.places)
            if (run := runs.get(place.run))
            for step in run.steps[place.step - 1 : place.step]
        ]

    return [ShownEvidence(item, quotation(record, item), steps(item)) for item in evidence]


def _path(step: Step, run: Run) -> str:
    path = "" if step.action else path_of(step)
    return path.removeprefix(f"{run.cwd}/") if run.cwd else path
