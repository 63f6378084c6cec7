"""Pitfalls: an error, and what got past it."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from hardwon.core.evidence import Candidate, Evidence, Finding, IndexKeys
from hardwon.core.record import Kind, Type
from hardwon.learn import belief
from hardwon.learn.recovery import Episode, Fix
from hardwon.learn.story import Story
from hardwon.signals import anchors
from hardwon.signals.errors import Nature
from hardwon.signals.programs import Role
from hardwon.signals.text import count, shorten
from hardwon.signals.verdict import timed_out

_ERROR_LENGTH = 160
_NEXT_ERROR_LENGTH = 100
_MAX_FIXES = 2
# An agent that meets an error twice has merely tried again.
_TIMES_IN_ONE_RUN = 3
# A second fix, a next error or a failing program is worth a mention from this share of the runs on.
_NOTABLE_SHARE = 0.25
# A similar task may well not meet the same error, so only a close match brings a pitfall up.
_TASK_WEIGHT = 0.5


@dataclass(frozen=True, slots=True, kw_only=True)
class _Detail:
    error: str
    subjects: tuple[str, ...]
    program: str
    """What failed; empty for the agent's own script."""
    role: Role
    times: int
    steps_lost: int
    fix: Fix | None
    hunches: tuple[Fix, ...] = ()
    futile: tuple[Fix, ...]
    next_error: str
    is_open: bool
    """It stood to the end, and was not the agent's own doing."""


@dataclass(frozen=True, slots=True)
class _Case:
    evidence: Evidence
    detail: _Detail


@dataclass(frozen=True, slots=True)
class _Remedy:
    """The runs that agree on a fix."""

    fix: Fix
    cases: Sequence[_Case]
    failed_tries: int

    @property
    def evidence(self) -> list[Evidence]:
        return [case.evidence for case in self.cases]

    @property
    def hold(self) -> str:
        if self.fix.risk:
            return f"The fix {self.fix.risk}, so a person should approve it."
        if all(evidence.is_graded_failure for evidence in self.evidence):
            return "The fix was seen only in runs that failed."
        if self.failed_tries > len(self.cases):
            return "The fix has failed more often than it has worked."
        return ""


def extract(story: Story) -> Iterator[Finding]:
    root = story.timeline.root
    for episode in story.episodes:
        first, error = episode.failures[0], episode.error
        if not episode.fix and error.nature in (Nature.ASSERTION, Nature.SYNTAX):
            continue
        detail = _Detail(
            error=_quoted(error.line, root, _ERROR_LENGTH),
            subjects=tuple(sorted(error.subjects)),
            program="" if first.is_own else first.call.program if first.call else first.step.tool,
            role=first.role,
            times=len(episode.failures),
            steps_lost=episode.steps_lost,
            fix=episode.fix,
            hunches=tuple(episode.hunches),
            futile=tuple(dict.fromkeys(episode.futile)),
            next_error=_quoted(episode.next_error.line, root, _NEXT_ERROR_LENGTH) if episode.next_error else "",
            is_open=_is_open(episode, story),
        )
        acts = [*episode.failures, *filter(None, [episode.end])]
        yield Finding(
            kind=Kind.PITFALL,
            topic=error.signature,
            run=acts[-1].run.id,
            places=tuple(act.place for act in acts),
            detail=msgspec.to_builtins(detail),
        )


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    cases = [_Case(item, msgspec.convert(item.detail, _Detail)) for item in evidence]
    remedies = _remedies(cases)
    for remedy in remedies:
        if remedy.fix.risk:
            # A record of its own, so that approving it approves nothing else.
            yield replace(_advice(cases, [remedy]), variant=remedy.fix.key)
    safe = [remedy for remedy in remedies if not remedy.fix.risk]
    times = sum(case.detail.times for case in cases)
    if safe:
        lead, *others = [remedy for remedy in safe if not remedy.hold] or safe
        notable = [remedy for remedy in others if len(remedy.cases) >= _NOTABLE_SHARE * len(lead.cases)]
        yield _advice(cases, [lead, *notable][:_MAX_FIXES])
    elif (belief.runs(evidence) > 1 or times >= _TIMES_IN_ONE_RUN) and all(case.detail.is_open for case in cases):
        seen = f"Seen {count(times, 'time')} in {count(belief.runs(evidence), 'run')}"
        futile = [fix.setup for case in cases for fix in case.detail.futile if fix.setup and not fix.risk]
        tried = f"; `{belief.most_common(futile)}` did not help" if futile else ""
        yield _candidate(cases, f"no known fix. {seen}, and never got past{tried}.", evidence)


def advised(text: str, evidence: Sequence[Evidence]) -> frozenset[str]:
    """The keys of the fixes that a pitfall's text spells out in full."""
    details = (msgspec.convert(item.detail, _Detail) for item in evidence)
    wordings = {(fix.key, fix.advice) for detail in details for fix in (detail.fix, *detail.hunches) if fix}
    return frozenset(key for key, words in wordings if re.search(rf"(: |Or ){re.escape(words)}( \(|\.?$)", text))


def _is_open(episode: Episode, story: Story) -> bool:
    first, error = episode.failures[0], episode.error
    if episode.end or timed_out(first.step) or story.timeline.is_experiment(first):
        return False
    if error.nature is Nature.MISSING:
        return True
    is_a_finding = first.role in (Role.LINT, Role.FORMAT) or story.timeline.is_own_error(first)
    return error.nature in (Nature.OTHER, Nature.TRANSIENT) and not is_a_finding


def _quoted(line: str, root: str, length: int) -> str:
    return shorten(line.replace(f"{root.rstrip('/')}/", "") if root.strip("/") else line, length)


def _remedies(cases: Sequence[_Case]) -> list[_Remedy]:
    """Those with the witnesses that they need, the one that worked most often first."""
    groups: dict[tuple[str, str], list[tuple[_Case, Fix]]] = defaultdict(list)
    for case in cases:
        if fix := case.detail.fix:
            groups[fix.key, fix.risk].append((case, fix))
    groups |= _shared_hunch(cases)
    remedies = []
    for (key, _), group in groups.items():
        agreeing, fixes = [case for case, _ in group], [fix for _, fix in group]
        if belief.witnesses(case.evidence for case in agreeing) > 1 or not all(
            fix.needs_second_witness for fix in fixes
        ):
            wording = belief.most_common(fix.advice for fix in fixes)
            tried = {case.evidence.run for case in cases if any(fix.key == key for fix in case.detail.futile)}
            failed_tries = len(tried - {case.evidence.run for case in agreeing})
            remedies.append(_Remedy(next(fix for fix in fixes if fix.advice == wording), agreeing, failed_tries))
    return sorted(remedies, key=lambda remedy: (-len(remedy.cases), remedy.failed_tries, remedy.fix.key))


def _shared_hunch(cases: Sequence[_Case]) -> dict[tuple[str, str], list[tuple[_Case, Fix]]]:
    """The change that most rewritten scripts have in common, if there is one."""
    groups: dict[tuple[str, str], list[tuple[_Case, Fix]]] = defaultdict(list)
    for case in cases:
        for hunch in case.detail.hunches:
            groups[hunch.key, hunch.risk].append((case, hunch))
    support = {key: belief.witnesses(case.evidence for case, _ in group) for key, group in groups.items()}
    rewriters = belief.witnesses(case.evidence for case in cases if case.detail.hunches)
    commonest = sorted(support, key=lambda key: (-support[key], key))[:1]
    return {key: groups[key] for key in commonest if 2 * support[key] >= rewriters}


def _advice(cases: Sequence[_Case], remedies: Sequence[_Remedy]) -> Candidate:
    lead = remedies[0]
    candidate = _candidate(cases, " Or ".join(map(_sentence, remedies)), lead.evidence)
    files = tuple(dict.fromkeys(path for remedy in remedies for path in remedy.fix.artifacts))
    error = candidate.metadata["error"]
    is_usual = belief.witnesses(lead.evidence) > 1
    more_anchors = {*map(anchors.artifact, files), *([anchors.START] if is_usual else [])}
    return replace(
        candidate,
        hold=lead.hold,
        against=lead.failed_tries,
        artifacts=files,
        keys=IndexKeys(
            anchors=candidate.keys.anchors | more_anchors,
            passages={evidence.task: _TASK_WEIGHT for evidence in lead.evidence},
        ),
        metadata={**candidate.metadata, "fix": lead.fix.advice, "rule": f"If you see `{error}`: {lead.fix.advice}."},
    )


def _sentence(remedy: _Remedy) -> str:
    worked = belief.runs(remedy.evidence)
    reasons = [f"worked in {worked} of {count(worked + remedy.failed_tries, 'run')}{belief.endings(remedy.evidence)}"]
    if remedy.fix.is_local:
        reasons.append(f"seen in {_environment(remedy.evidence)}")
    if following := [case.detail.next_error for case in remedy.cases if case.detail.next_error]:
        error = belief.most_common(following)
        times = following.count(error)
        if times >= _NOTABLE_SHARE * worked:
            reasons.append(f"{f'in {times} ' if worked > 1 else ''}it led to `{error}`")
    return f"{remedy.fix.advice} ({'; '.join(reasons)})."


def _environment(evidence: Sequence[Evidence]) -> str:
    names = sorted({item.environment for item in evidence} - {""})
    if len(names) < 2:
        return f"the environment {names[0]}" if names else "an environment that the log does not name"
    shared = posixpath.commonprefix(names)
    return f"the environments {shared}*" if 2 * len(shared) > len(names[0]) else f"environments such as {names[0]}"


def _candidate(cases: Sequence[_Case], text: str, support: Sequence[Evidence]) -> Candidate:
    signature = cases[0].evidence.topic
    error = belief.most_common(case.detail.error for case in cases)
    programs = Counter(case.detail.program for case in cases if case.detail.program)
    usual = [program for program, number in programs.items() if number >= _NOTABLE_SHARE * len(cases)]
    everything = [case.evidence for case in cases]
    return Candidate(
        kind=Kind.PITFALL,
        type=Type.PROCEDURAL,
        topic=signature,
        content=f"If you see `{error}`: {text}",
        support=support,
        keys=IndexKeys(anchors=anchors.for_error(signature) | set(map(anchors.program, usual))),
        metadata={
            "error": error,
            "subjects": list(next(case.detail.subjects for case in cases if case.detail.error == error)),
            "purpose": belief.most_common(case.detail.role.value for case in cases),
            "runs": belief.runs(everything),
            "steps_lost": sum(case.detail.steps_lost for case in cases),
        },
    )
