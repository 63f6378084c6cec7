"""Pitfalls: an error, and what got past it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from hardwon.core.evidence import Candidate, Cues, Evidence, Finding
from hardwon.core.record import Kind, Type
from hardwon.learn import belief
from hardwon.learn.recovery import Episode, Fix
from hardwon.learn.story import Story
from hardwon.signals import anchors
from hardwon.signals.errors import Nature
from hardwon.signals.programs import Role
from hardwon.signals.text import count, shorten

_ERROR_LENGTH = 160
_MAX_FIXES = 2
# A second fix is worth its tokens if it worked at least this often, relative to the first.
_RUNNER_UP_SHARE = 0.2
# A similar task may well not meet the same error, so only a close match brings a pitfall up.
_TASK_WEIGHT = 0.5
_MAX_SHARED_LINES = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class _Detail:
    error: str
    subjects: tuple[str, ...]
    program: str
    """What failed; empty for the agent's own script."""
    times: int
    steps_lost: int
    fix: Fix | None
    futile: tuple[str, ...]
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
        return ""


def extract(story: Story) -> Iterator[Finding]:
    for episode in story.episodes:
        first = episode.failures[0]
        is_open = _is_open(episode, story)
        if not (episode.fix or is_open or episode.error.nature is not Nature.ASSERTION):
            continue
        detail = _Detail(
            error=_quoted(episode.error.line, story.timeline.root),
            subjects=tuple(sorted(episode.error.subjects)),
            program="" if first.is_own else first.call.program if first.call else first.step.tool,
            times=len(episode.failures),
            steps_lost=episode.steps_lost,
            fix=episode.fix and replace(episode.fix, values=()),
            futile=tuple(fix.key for fix in episode.futile),
            next_error=_quoted(episode.next_error.line, story.timeline.root) if episode.next_error else "",
            is_open=is_open,
        )
        acts = [*episode.failures, *filter(None, [episode.end])]
        yield Finding(
            kind=Kind.PITFALL,
            topic=episode.error.signature,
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
    if safe:
        trusted = [remedy for remedy in safe if not remedy.hold] or safe
        floor = _RUNNER_UP_SHARE * len(trusted[0].cases)
        yield _advice(cases, [remedy for remedy in trusted if len(remedy.cases) >= floor][:_MAX_FIXES])
    elif all(case.detail.is_open for case in cases) and sum(case.detail.times for case in cases) > 1:
        seen = f"Seen {count(sum(case.detail.times for case in cases), 'time')} in {count(belief.runs(evidence), 'run')}"
        yield _candidate(cases, f"no known fix. {seen}, and never got past.", evidence)


def _is_open(episode: Episode, story: Story) -> bool:
    first, error = episode.failures[0], episode.error
    if episode.end or error.nature in (Nature.ASSERTION, Nature.SYNTAX, Nature.BUG, Nature.DENIED):
        return False
    if error.nature is Nature.MISSING:
        return True
    raised_in = {story.timeline.locate(file, first) for file in error.files}
    is_own = first.is_own or first.source or raised_in & story.timeline.changed_before(first)
    return not is_own and not (first.role is Role.TEST and first.worked) and first.role is not Role.LINT


def _quoted(line: str, root: str) -> str:
    return shorten(line.replace(f"{root.rstrip('/')}/", "") if root.strip("/") else line, _ERROR_LENGTH)


def _remedies(cases: Sequence[_Case]) -> list[_Remedy]:
    """Those with enough witnesses, the one that worked most often first."""
    groups: dict[tuple[str, str], list[tuple[_Case, Fix]]] = defaultdict(list)
    for case in cases:
        if fix := case.detail.fix:
            groups[fix.key, fix.risk].append((case, fix))
    remedies = []
    for (key, _), group in groups.items():
        agreeing = [case for case, _ in group]
        if fix := _agreed(group):
            tried = {case.evidence.run for case in cases if key in case.detail.futile}
            remedies.append(_Remedy(fix, agreeing, len(tried - {case.evidence.run for case in agreeing})))
    return sorted(remedies, key=lambda remedy: (-len(remedy.cases), remedy.failed_tries, remedy.fix.key))


def _agreed(group: Sequence[tuple[_Case, Fix]]) -> Fix | None:
    """The usual wording of a fix, if it has the witnesses that it needs."""
    fixes = [fix for _, fix in group]
    if (
        all(fix.needs_second_witness for fix in fixes)
        and belief.witnesses(case.evidence for case, _ in group) < 2
    ):
        return None
    advice = belief.most_common(fix.advice for fix in fixes)
    usual = next(fix for fix in fixes if fix.advice == advice)
    if not any(fix.lines for fix in fixes):
        return usual if usual.key != "own script" else None
    by_witness = {case.evidence.witness: fix.lines for case, fix in group}
    votes = Counter(
        line for lines in by_witness.values() for line in lines if re.search(r"\w[(=]|\w = ", line)
    )
    shared = [line for line, number in votes.most_common() if number > 1 and 2 * number >= len(by_witness)]
    shown = " ".join(f"`{shorten(line, _ERROR_LENGTH)}`" for line in shared[:_MAX_SHARED_LINES])
    return replace(usual, advice=f"{advice} {shown}") if shared else None


def _advice(cases: Sequence[_Case], remedies: Sequence[_Remedy]) -> Candidate:
    first, *others = (_sentence(remedy) for remedy in remedies)
    text = " ".join((first, *(f"Or {sentence}" for sentence in others)))
    lead = remedies[0]
    candidate = _candidate(cases, text, lead.evidence)
    files = tuple(dict.fromkeys(path for remedy in remedies for path in remedy.fix.artifacts))
    is_usual = belief.witnesses(lead.evidence) > 1
    return replace(
        candidate,
        hold=lead.hold,
        artifacts=files,
        cues=Cues(
            anchors=candidate.cues.anchors
            | {*map(anchors.artifact, files), *([anchors.START] if is_usual else [])},
            passages={evidence.task: _TASK_WEIGHT for evidence in lead.evidence},
        ),
        metadata={**candidate.metadata, "fix": lead.fix.advice, "fix_key": lead.fix.key},
    )


def _sentence(remedy: _Remedy) -> str:
    worked = belief.runs(remedy.evidence)
    reasons = [
        f"worked in {worked} of {count(worked + remedy.failed_tries, 'run')}: {belief.endings(remedy.evidence)}"
    ]
    if remedy.fix.is_local:
        reasons.append(f"seen in {_environments(remedy.evidence)}")
    following = [case.detail.next_error for case in remedy.cases if case.detail.next_error]
    if following:
        error = belief.most_common(following)
        if 4 * following.count(error) >= worked:
            reasons.append(f"in {following.count(error)} the next error was `{error}`")
    return f"{remedy.fix.advice} ({'; '.join(reasons)})."


def _environments(evidence: Sequence[Evidence]) -> str:
    names = sorted({item.environment for item in evidence} - {""})
    if not names:
        return "an unnamed environment"
    return names[0] if len(names) == 1 else f"{len(names)} environments such as {names[0]}"


def _candidate(cases: Sequence[_Case], text: str, support: Sequence[Evidence]) -> Candidate:
    signature = cases[0].evidence.topic
    error = belief.most_common(case.detail.error for case in cases)
    programs = Counter(case.detail.program for case in cases)
    usual = [program for program, number in programs.items() if program and 4 * number >= len(cases)]
    everything = [case.evidence for case in cases]
    return Candidate(
        kind=Kind.PITFALL,
        type=Type.PROCEDURAL,
        topic=signature,
        content=f"If you see `{error}`: {text}",
        support=support,
        cues=Cues(
            anchors=anchors.error_words(signature) | {anchors.error(signature), *map(anchors.program, usual)}
        ),
        metadata={
            "error": error,
            "subjects": list(next(case.detail.subjects for case in cases if case.detail.error == error)),
            "runs": belief.runs(everything),
            "witnesses": belief.witnesses(everything),
            "steps_lost": sum(case.detail.steps_lost for case in cases),
        },
    )
