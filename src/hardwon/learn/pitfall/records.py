"""Summarise the evidence on one error into pitfall candidates."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hardwon.core.advice import worked_counts
from hardwon.core.advice.pitfall import AdvisedFix, PitfallAdvice
from hardwon.core.cue import START, Cue, CueTrigger
from hardwon.core.evidence import Candidate, Evidence, IndexKeys
from hardwon.core.machine_name import CONTAINER
from hardwon.core.record import Kind, Type
from hardwon.learn import evidence_counts
from hardwon.learn.pitfall.early_warning_cues import Witness, cues_before, cues_before_guess
from hardwon.learn.pitfall.supported_fixes import NOTABLE_SHARE, PitfallCase, SupportedFix, cases_of, supported_fixes_of
from hardwon.signals import index_anchors

# A similar task may well not hit the same error, so only a close match recalls a pitfall.
_TASK_WEIGHT = 0.5
_UNFIXED = "No fix is known, so it is only reported."


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    """Yield the candidates for one error: separate ones for each risky fix, and per machine if the cause is local."""
    cases = cases_of(evidence)
    remedies = supported_fixes_of(cases)
    if not (remedies and any(case.detail.is_of_machine for case in remedies[0].cases)):
        yield from _candidates(cases, remedies, machine="")
        return
    for machine in sorted(set(map(_machine, cases))):
        own = [case for case in cases if _machine(case) == machine]
        for candidate in _candidates(own, supported_fixes_of(own), machine):
            yield replace(candidate, variant=f"{candidate.variant}@{machine}") if machine else candidate


def _machine(case: PitfallCase) -> str:
    """Return a case's machine, or "" for a container: that is rebuilt for each task, so it belongs to the project."""
    return "" if case.evidence.machine in (CONTAINER, case.evidence.environment) else case.evidence.machine


def _candidates(cases: Sequence[PitfallCase], remedies: Sequence[SupportedFix], machine: str) -> Iterator[Candidate]:
    for remedy in remedies:
        if remedy.fix.risk:
            # A record of its own, so that approving it approves nothing else.
            yield replace(_with_fixes(cases, [remedy], machine), variant=remedy.fix.key)
    safe = [remedy for remedy in remedies if not remedy.fix.risk]
    evidence = [case.evidence for case in cases]
    if safe:
        lead, *others = [remedy for remedy in safe if not remedy.hold] or safe
        yield _with_fixes(cases, [lead, *[other for other in others if _is_alternative(other, lead)][:1]], machine)
    elif evidence_counts.witnesses(evidence) > 1 and all(case.detail.is_open for case in cases):
        candidate = _candidate(cases, PitfallAdvice(error=_error(cases)), evidence)
        yield replace(candidate, hold=_UNFIXED, metadata={**candidate.metadata, "unfixed": True})


def _is_alternative(other: SupportedFix, lead: SupportedFix) -> bool:
    """Return whether a second fix adds something. Two ways to start one program do not."""
    is_notable = len(other.cases) >= NOTABLE_SHARE * len(lead.cases)
    is_for_same_form = len({remedy.cases[0].detail.form for remedy in (other, lead)} - {""}) < 2
    is_of_machine = any(case.detail.is_of_machine for case in lead.cases)
    return is_notable and is_for_same_form and not (other.fix.is_obvious or is_of_machine)


def _with_fixes(cases: Sequence[PitfallCase], remedies: Sequence[SupportedFix], machine: str) -> Candidate:
    lead = remedies[0]
    form = evidence_counts.most_common(case.detail.form for case in lead.cases)
    advice = PitfallAdvice(
        # Two ways to start a missing program fail in different words.
        error=_error([case for case in cases if not form or case.detail.form == form]),
        form=form,
        machine=machine,
        fixes=tuple(map(_advised, remedies)),
    )
    # Every run that looked for a path is evidence that it does not exist.
    candidate = _candidate(cases, advice, lead.evidence if advice.error else [case.evidence for case in cases])
    files = tuple(dict.fromkeys(path for remedy in remedies for path in remedy.fix.artifacts))
    counts: dict[str, int] = {}
    for remedy in remedies:
        worked = evidence_counts.runs(remedy.evidence)
        counts |= worked_counts(remedy.fix.key, worked, worked + remedy.failed_tries)
    return replace(
        candidate,
        counts=counts,
        cues=_cues(cases, advice, lead),
        hold=lead.hold,
        against=lead.failed_tries,
        artifacts=files,
        keys=IndexKeys(
            anchors=candidate.keys.anchors | set(map(index_anchors.artifact, files if advice.error else ())),
            passages={} if advice.form or machine else {evidence.task: _TASK_WEIGHT for evidence in lead.evidence},
        ),
        metadata={**candidate.metadata, "fix": lead.fix.advice, **({"machine": machine} if machine else {})},
    )


def _advised(remedy: SupportedFix) -> AdvisedFix:
    """Return a fix as advice, with its environment and next error if all its runs share them."""
    environments = {case.evidence.environment for case in remedy.cases}
    is_named = not any(re.match(r"/|\w:[/\\]", name) for name in environments)  # A path is just the checkout.
    following = {case.detail.next_error for case in remedy.cases}
    return AdvisedFix(
        remedy.fix.key,
        remedy.fix.advice,
        environment=environments.pop() if remedy.fix.is_local and is_named and len(environments) == 1 else "",
        next_error=following.pop() if len(following) == 1 else "",
    )


def _cues(cases: Sequence[PitfallCase], advice: PitfallAdvice, lead: SupportedFix) -> list[Cue]:
    quotes = [Cue(CueTrigger.ERROR, quote) for quote in sorted({case.detail.quote for case in cases} - {""})[:1]]
    firsts = {case.evidence.witness: case for case in sorted(cases, key=_order, reverse=True)}
    # Nothing can be done beforehand about a flaky step, and one run does not show that an error is to be expected.
    if lead.fix.key == "flaky" or not (advice.form or advice.machine or evidence_counts.witnesses(lead.evidence) > 1):
        return quotes
    if quotes or not (advice.form or advice.machine or lead.fix.setup):
        return [*quotes, START]  # No single command predicts it.
    witnesses = [
        Witness(case.detail.approach, case.evidence.task) for _, case in sorted(firsts.items()) if case.detail.approach
    ]
    if not advice.error:
        return cues_before_guess(advice.form, witnesses)
    is_anywhere = bool(advice.machine) or not advice.form
    return [*quotes, *cues_before(witnesses, is_anywhere=is_anywhere)] if witnesses else quotes


def _order(case: PitfallCase) -> tuple[object, ...]:
    return evidence_counts.recency(case.evidence)[0], case.evidence.places


def _error(cases: Sequence[PitfallCase]) -> str:
    return evidence_counts.most_common(case.detail.error for case in cases)


def _candidate(cases: Sequence[PitfallCase], advice: PitfallAdvice, support: Sequence[Evidence]) -> Candidate:
    topic = cases[0].evidence.topic
    programs = Counter(case.detail.program for case in cases if case.detail.program)
    usual = [program for program, number in programs.items() if number >= NOTABLE_SHARE * len(cases)]
    # Evidence that the first release stored has no approach, and its topic is its signature.
    signatures = {case.detail.signature if case.detail.approach else topic for case in cases} - {""}
    everything = [case.evidence for case in cases]
    times = [item.time.timestamp() for item in everything if item.time]
    return Candidate(
        kind=Kind.PITFALL,
        type=Type.PROCEDURAL,
        topic=topic,
        advice=advice,
        support=support,
        keys=IndexKeys(
            anchors=frozenset(map(index_anchors.program, usual)).union(*map(index_anchors.for_error, signatures))
        ),
        metadata={
            "error": advice.error or f"{cases[0].detail.form} does not exist",
            "signatures": sorted(signatures),
            "subjects": list(next(case.detail.subjects for case in cases if case.detail.error == advice.error)),
            "purpose": evidence_counts.most_common(case.detail.role.value for case in cases),
            "runs": evidence_counts.runs(everything),
            "cost": evidence_counts.witnesses(everything),
            "steps_lost": sum(case.detail.steps_lost for case in cases),
            **({"last_paid": max(times)} if times else {}),
        },
    )
