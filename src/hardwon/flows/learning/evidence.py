"""Store the findings of runs as evidence, filed by topic."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from hardwon.core.evidence import Finding
from hardwon.core.kinds import KINDS
from hardwon.core.lesson import Recipe
from hardwon.core.record import Kind
from hardwon.core.run import Outcome, OutcomeSource, Run
from hardwon.flows.context import Context
from hardwon.flows.effectiveness import measure_runs
from hardwon.flows.learning import conversation_chunks, reflection_findings
from hardwon.flows.learning.conversation_chunks import Chunk
from hardwon.learn import artifact_descriptions
from hardwon.learn.lessons import findings as lessons
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals import tombstone_hashes
from hardwon.signals.error_signature import signature
from hardwon.signals.phrase_erasure import ERASED
from hardwon.store import Transaction


class Topic(NamedTuple):
    """What a piece of evidence is about. Records are derived from all the evidence on one topic."""

    project: str
    kind: Kind
    name: str


class EvidenceChanges(NamedTuple):
    topics: set[Topic]
    """The topics whose records have to be derived again."""
    briefed: Sequence[ThreadAnalysis] = ()
    """The threads that were given a briefing, whose effect is measured once the records are up to date."""


def _stored_chunks(store: Transaction, runs: Sequence[Run], extracted: Iterable[Chunk]) -> Iterator[Chunk]:
    """Yield the chunks that hold some stored runs. Reuse one from `extracted` if its runs have not changed."""
    by_first_run = {chunk.runs[0].id: chunk for chunk in extracted}
    for chunk in conversation_chunks.of_runs(store, runs):
        predicted = by_first_run.get(chunk.runs[0].id)
        yield predicted if predicted and predicted.runs == chunk.runs else chunk


def add_evidence(
    context: Context, store: Transaction, runs: Sequence[Run], extracted: Iterable[Chunk]
) -> EvidenceChanges:
    """Store the findings of runs that were just stored, and those that they change in the earlier turns."""
    return update_evidence(context, store, _stored_chunks(store, runs, extracted), new={run.id for run in runs})


def update_evidence(
    context: Context, store: Transaction, chunks: Iterable[Chunk], new: Set[str] | None = None
) -> EvidenceChanges:
    """Replace the evidence of the chunks' runs with what the rules find in them now.

    If only the runs in `new` have changed, the topics of any other count only if its findings or outcome differ now.
    """
    store.rebuilds.begin_if_outdated()
    topics: set[Topic] = set()
    briefed: list[ThreadAnalysis] = []
    for chunk in chunks:
        extraction = chunk.extract()
        runs = [_with_outcome(store, run, extraction.tested[run.id]) for run in chunk.runs]
        same = (run.id for run, before in zip(runs, chunk.runs, strict=True) if run is before)
        topics |= _replace_evidence(context, store, runs, extraction.findings, set() if new is None else {*same} - new)
        if measure_runs.was_briefed(store, runs[0]):
            briefed += chunk.analyses
    return EvidenceChanges(topics, briefed)


def rebuild_evidence(context: Context, store: Transaction, extracted: Sequence[Chunk]) -> None:
    """Replace the evidence of some extracted chunks during a rebuild, and defer the topics that it affects."""
    topics: set[Topic] = set()
    for chunk in _stored_chunks(store, [run for predicted in extracted for run in predicted.runs], extracted):
        extraction = chunk.extract()
        # Keep the outcome of a run that has lessons. A model wrote them for that outcome, so a change would drop them.
        runs = [
            run
            if lessons.has_any(store.evidence.of_run(run.id))
            else _with_outcome(store, run, extraction.tested[run.id])
            for run in chunk.runs
        ]
        topics |= _replace_evidence(context, store, runs, extraction.findings)
        store.rebuilds.finish_runs(run.id for run in runs)
    for topic in topics:
        store.evidence.defer(*topic)


def _with_outcome(store: Transaction, run: Run, tested: Outcome) -> Run:
    """Give a run that has no grade the outcome of its own tests."""
    if run.outcome_source.is_grade or run.outcome is tested:
        return run
    run = replace(run, outcome=tested, outcome_source=OutcomeSource.TESTS)
    store.runs.set_outcome(run, run.outcome, run.outcome_source)
    return run


def _replace_evidence(
    context: Context,
    store: Transaction,
    runs: Sequence[Run],
    found: Iterable[Finding],
    unchanged: Set[str] = frozenset(),
) -> set[Topic]:
    """Replace the runs' evidence with new findings, keeping what a model wrote. Return the topics that changed.

    An `unchanged` run whose findings are as before is left alone.
    """
    project = runs[0].project
    earlier = {run.id: store.evidence.of_run(run.id) for run in runs}
    ignores = context.settings.for_project(project).ignores
    # A finding about an artifact quotes from it, so drop the findings about ignored files.
    found = [finding for finding in found if not (finding.kind is Kind.ARTIFACT and ignores(finding.topic))]
    found = [
        *artifact_descriptions.carry_over(found, chain(*earlier.values()), runs),
        *reflection_findings.carry_over(runs, earlier, found),
        *(finding for run in runs for finding in _valid_lessons(store, run, earlier[run.id])),
    ]
    findings = [finding for finding in without_forgotten(store, project, found) if not _is_broken_by_erasure(finding)]
    before, after = (
        _encoded(own for own in each if own.run in unchanged) for each in (chain(*earlier.values()), findings)
    )
    stale = (earlier.keys() - unchanged) | {run for run, _ in before ^ after}
    topics = store.evidence.replace(project, stale, (finding for finding in findings if finding.run in stale))
    return {Topic(project, *topic) for topic in topics}


def _encoded(findings: Iterable[Finding]) -> set[tuple[str, bytes]]:
    """Return each run's id with its findings as JSON, in which form stored and new ones can be compared."""
    by_run = defaultdict(list)
    for finding in findings:
        by_run[finding.run].append(finding)
    return {(run, msgspec.json.encode(own)) for run, own in by_run.items()}


def _valid_lessons(store: Transaction, run: Run, earlier: Sequence[Finding]) -> list[Finding]:
    """Return a run's lessons that are still valid. A run that loses one is queued for the model again."""
    valid = (
        lessons.carry_over(earlier, run, store.model_backlog.recipe() or Recipe.DEFAULT)
        if lessons.has_any(earlier)
        else []
    )
    if sum(map(lessons.is_lesson, valid)) < sum(map(lessons.is_lesson, earlier)):
        store.model_backlog.add([run.id])
    return valid


def without_forgotten(store: Transaction, project: str, findings: Iterable[Finding]) -> list[Finding]:
    """Drop the findings on topics that have been forgotten."""
    names = store.project_merges.names(project)
    hashed = [
        (
            {tombstone_hashes.of_topic(name, finding.kind, topic) for name in names for topic in _topics_of(finding)},
            finding,
        )
        for finding in findings
    ]
    forgotten = store.tombstones.among(tombstone for hashes, _ in hashed for tombstone in hashes)
    return [finding for hashes, finding in hashed if forgotten.isdisjoint(hashes)]


def _topics_of(finding: Finding) -> set[str]:
    """Return the topics under which a finding may have been forgotten. Release 0.1 filed a pitfall by its signature."""
    if finding.kind is Kind.COMMAND:
        return {finding.topic, way_of(finding.topic, finding.detail)}
    if finding.kind is not Kind.PITFALL:
        return {finding.topic}
    error = finding.detail.get("error", "")
    return {finding.topic, finding.detail.get("signature", ""), signature(error)} - {""}


def way_of(purpose: str, detail: Mapping[str, Any]) -> str:
    """Return a topic name for one way to test, build or lint, so that it can be forgotten without the others."""
    return f"{purpose} with {detail.get('launcher', '')}"


def _is_broken_by_erasure(finding: Finding) -> bool:
    """Return whether forgotten words were erased from a rule, which then cannot be followed."""
    return KINDS[finding.kind].is_rule and ERASED in str(finding.detail)
