"""Print a record with its evidence and history, as text or as JSON."""

from collections.abc import Sequence
from typing import Any

import msgspec

from hardwon import Memory, Step
from hardwon.cli.output import say, say_json, say_table
from hardwon.core.evidence import Evidence
from hardwon.core.record import Change, Kind, Record
from hardwon.core.run import OutcomeSource
from hardwon.flows.curating.records import Dossier, quotation
from hardwon.signals.failure_summary import failure_of
from hardwon.signals.text_cleaning import count, shorten, title
from hardwon.signals.tool_classification import path_of

_STEP_LENGTH = 100
_EVIDENCE_SHOWN = 8


def say_dossier(memory: Memory, record_id: str, *, as_json: bool) -> None:
    """Look up a record, and print it with its evidence, feedback and history."""
    dossier = memory.records.show(record_id)
    if as_json:
        evidence = [*map(_evidence_json, dossier.evidence), *dossier.testimony]
        more = {"evidence": evidence, "feedback": dossier.feedback, "history": dossier.history}
        say_json({**msgspec.to_builtins(dossier.record), **more})
    else:
        _say_as_text(dossier, memory)


def history_rows(entries: Sequence[Change]) -> list[list[str]]:
    """Return one table row for each audit entry: its time, user, action and reason."""
    return [
        [f"{entry.time.astimezone():%Y-%m-%d %H:%M}", entry.user, entry.action, entry.reason + _differences(entry)]
        for entry in entries
    ]


def _differences(entry: Change) -> str:
    """Format the fields that an audit entry changed, as ` [name: before → after]`."""
    # Every change moves the expiry, so it is shown only for an edit.
    names = [name for name in entry.after if name in entry.before and (name != "expires" or entry.action == "edited")]
    # The audit log keeps only a source's kind, so a source that changed may look the same on both sides.
    names = [name for name in names if entry.before[name] != entry.after[name]]
    sides = ((name, *(shorten(str(side[name]), 40) for side in (entry.before, entry.after))) for name in names)
    return "".join(f" [{name}: {before} → {after}]" for name, before, after in sides)


def _evidence_json(evidence: Evidence) -> dict[str, Any]:
    steps = [place._asdict() for place in evidence.places]
    return {**msgspec.to_builtins(evidence), "task": title(evidence.task), "places": steps}


def _say_as_text(dossier: Dossier, memory: Memory) -> None:
    record = dossier.record
    say(f"{record.content}\n")
    rows = [
        ["Id", record.id],
        ["Kind", f"{record.kind} ({record.type})"],
        ["Scope", f"{record.scope} {record.scope_id}"],
        [
            "Status",
            f"{record.status}. {record.metadata['held']}" if "held" in record.metadata else record.status,
        ],
        ["Reason", record.advice.get("reason", "") if record.kind is Kind.NOTE else ""],
        ["Cues", "; ".join(record.cues)],
        ["Confidence", f"{record.confidence:.2f}"],
        ["Source", str(record.source)],
        ["Sensitivity", record.sensitivity],
        ["Last used", f"{record.last_accessed.astimezone():%Y-%m-%d}" if record.last_accessed else ""],
        ["Expires", f"{record.expires.astimezone():%Y-%m-%d %H:%M}" if record.expires else "never"],
        ["Artifacts", ", ".join(record.artifacts)],
    ]
    say_table([row for row in rows if row[1]])

    if dossier.evidence:
        say(f"\nEvidence from {count(len({item.run for item in dossier.evidence}), 'run')}, the latest first:")
    for evidence in dossier.evidence[::-1][:_EVIDENCE_SHOWN]:
        _say_evidence(record, evidence, memory)
    if len(dossier.evidence) > _EVIDENCE_SHOWN:
        say(f"  and {len(dossier.evidence) - _EVIDENCE_SHOWN} more; --json gives all.")
    if dossier.testimony:
        say("\nEvidence:")
    for entry in dossier.testimony:
        said = f"“{entry.text}”" if entry.text else "approved it" if entry.agrees else "said otherwise"
        say(f"  {entry.time.astimezone():%Y-%m-%d} {entry.user}, {entry.source}: {said}")
    if dossier.feedback:
        say("\nFeedback:")
    for feedback in dossier.feedback[-_EVIDENCE_SHOWN:]:
        verdict = "approved it" if feedback.source.is_a_person else "it helped" if feedback.helped else "it was wrong"
        why = f": “{feedback.reason}”" if feedback.reason else ""
        say(f"  {feedback.time.astimezone():%Y-%m-%d} {feedback.user}, {feedback.source}: {verdict}{why}")

    say("\nHistory:")
    say_table(history_rows(dossier.history), indent="  ")


def _say_evidence(record: Record, evidence: Evidence, memory: Memory) -> None:
    stored = {run: memory.runs.get(run) for run in {evidence.run, *(place.run for place in evidence.places)}}
    basis = " by its tests" if evidence.outcome_source is OutcomeSource.TESTS else ""
    say(f"  run {evidence.run} ({evidence.outcome}{basis}): {title(evidence.task)}")
    if log := stored[evidence.run].log:
        say(f"    from {log}")
    if quote := quotation(record, evidence):
        say(f"    quoted: {quote}")
    for place in evidence.places:
        other = "" if place.run == evidence.run else f" of run {place.run}"
        step = stored[place.run].run.steps[place.step - 1]
        say(f"    step {place.step}{other}: {_step_line(step, record.advice.get('rule_id', ''))}")


def _step_line(step: Step, rule: str) -> str:
    """Format a step as its action, followed by its error if it failed."""
    action = shorten(step.action or f"{step.tool} {path_of(step)}", _STEP_LENGTH)
    error = failure_of(step, rule)
    return f"{action} → {shorten(error, _STEP_LENGTH)}" if error else action
