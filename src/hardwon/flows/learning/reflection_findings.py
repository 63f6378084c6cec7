"""Preserve reflection's findings when runs are learned again, and derive records from those findings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from hardwon import policy
from hardwon.core.evidence import Candidate, Evidence, Finding
from hardwon.core.note_events import Decision
from hardwon.core.record import Kind, Record, Scope
from hardwon.core.run import Run
from hardwon.flows.context import Context
from hardwon.flows.learning import user_statements
from hardwon.learn import evidence_counts
from hardwon.learn.reflection import findings, grounding, records
from hardwon.learn.reflection.findings import QuoteBasis
from hardwon.policy import admit_learned, retirement
from hardwon.policy.retirement import Retirement
from hardwon.signals import tombstone_hashes
from hardwon.store import Transaction


def carry_over(
    runs: Sequence[Run], earlier: Mapping[str, Sequence[Finding]], found: Sequence[Finding]
) -> Iterator[Finding]:
    """Yield the runs' earlier findings from reflection that still apply.

    A finding is dropped if it quotes forgotten words, or if it is about a pair that the rules have now `found`.
    """
    pairs = {(each.run, each.topic) for each in found if each.kind is Kind.PAIR}
    for run in runs:
        for finding in filter(findings.is_reflected, earlier[run.id]):
            if (run.id, finding.topic) not in pairs and is_still_quoted(finding, run):
                yield finding


def is_still_quoted(finding: Finding, run: Run) -> bool:
    """Return whether the run still contains the finding's quote, which it does not once that has been forgotten."""
    quote = finding.detail.get("quote")
    return not quote or grounding.survives(quote, run)


def decide(
    context: Context, store: Transaction, project: str, topic: str, evidence: Sequence[Evidence]
) -> Iterator[Decision]:
    """Apply the evidence on one reflection topic: write a note, add testimony or retire a record."""
    settings = context.settings.for_project(project)
    if topic.startswith(findings.NOTE):
        candidates = (each for each in records.summarise(evidence) if not _is_forgotten(store, project, each))
        decisions = [policy.maybe_write(store, project, candidate, settings) for candidate in candidates]
        admit_learned.withdraw(store, project, Kind.NOTE, topic, keeping={decision.id for decision in decisions})
        yield from decisions
    elif topic.startswith(findings.TESTIMONY):
        yield from user_statements.decide(context, store, project, evidence, lambda own: map(records.event, own))
    elif topic.startswith(findings.RETIREMENT):
        latest = _retirement(max(evidence, key=evidence_counts.recency)) if evidence else None
        for record in store.records.get([topic.removeprefix(findings.RETIREMENT)]):
            if decision := retirement.apply(store, record, latest):
                yield decision


def withdraw(store: Transaction, note: Record, wordings: Iterable[str]) -> set[str]:
    """Remove reflection's findings about a forgotten note. Return their texts, and the user's words that they quote."""
    topics = [f"{findings.TESTIMONY}{tombstone_hashes.of_statement(text)}" for text in wordings]
    topics += [note.topic] if note.topic.startswith(findings.NOTE) else []
    details: list[Mapping[str, Any]] = []
    for project, topic in product([note.scope_id] if note.scope is Scope.PROJECT else store.runs.projects(), topics):
        if evidence := store.evidence.on(project, Kind.NOTE, topic):
            details += (item.detail for item in evidence)
            store.tombstones.add([tombstone_hashes.of_topic(project, Kind.NOTE, topic)])
            store.evidence.remove(project, Kind.NOTE, topic)
    said = (detail["quote"] for detail in details if detail.get("basis", QuoteBasis.PERSON) == QuoteBasis.PERSON)
    return {*said, *(detail["text"] for detail in details)} - {""}


def _is_forgotten(store: Transaction, project: str, candidate: Candidate) -> bool:
    """Return whether a candidate's text has been forgotten, possibly as the text of another note."""
    scopes = [(Scope.PROJECT, name) for name in store.project_merges.names(project)] + [(Scope.USER, store.caller.user)]
    return bool(store.tombstones.among(tombstone_hashes.of_notes(scopes, candidate.advice.rule())))


def _retirement(item: Evidence) -> Retirement:
    return Retirement(item.run, item.witness, item.time.isoformat() if item.time else "", item.detail["is_replaced"])
