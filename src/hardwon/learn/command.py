"""The learner for commands: how a project is tested, built and linted, and what not to try.

A "way" is a program that works for one of these purposes, represented by the cases in which it worked.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import msgspec

from hardwon.core.advice import count_name, worked_counts
from hardwon.core.advice.command import CommandAdvice, FailingCommand, WorkingCommand
from hardwon.core.briefing_effect import Effect
from hardwon.core.cue import START
from hardwon.core.evidence import Candidate, Evidence, Finding, IndexKeys
from hardwon.core.record import Kind, Type
from hardwon.learn import evidence_counts
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.command_generalisation import general_form
from hardwon.learn.error_recovery import Episode, Fix
from hardwon.learn.error_recovery.retry_matching import is_about_command, names_operand
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.learn.timeline import Timeline
from hardwon.signals import index_anchors
from hardwon.signals.command_classification import CommandPurpose, invocations
from hardwon.signals.error_parsing import ErrorCategory
from hardwon.signals.error_signature import is_about_absence
from hardwon.signals.redaction import is_redacted
from hardwon.signals.risky_actions import command_risk
from hardwon.signals.text_cleaning import shorten
from hardwon.signals.toolchains import BUILT_IN_FORMATTERS, COMPILERS, TEST_FILE

_MAX_WAYS = 3
_MAX_WARNINGS = 2
# A program that worked, or failed, in a smaller share of the runs than this is not worth mentioning.
_USUAL_SHARE = 0.1
# A set-up command is included in the advice if this share of the runs needed it first.
_SETUP_SHARE = 0.25
_ERROR_LENGTH = 80


@dataclass(frozen=True, slots=True, kw_only=True)
class _Try:
    """One use of a test, build, lint or format command, as it is stored in a finding."""

    program: str
    launcher: str
    """The program as it was started, with its variables and folder."""
    toolchain: str
    folder: str
    form: str
    plain_form: str
    """The form without flags, for when runs do not agree on them."""
    error: str = ""
    """The error's line, or "" if the command worked."""
    signature: str = ""
    is_wrong_way: bool = False
    """Whether it failed because of how it was run, rather than because of the code."""
    was_given_up: bool = False
    """Whether the agent replaced it with another command that worked."""
    setup: str = ""
    """The commands that had to be run first to make it work."""


@dataclass(frozen=True, slots=True)
class _CommandCase:
    evidence: Evidence
    detail: _Try


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Yield a finding for each distinct test, build, lint or format command of a run."""
    seen = set()
    for action, purpose, detail in tries(analysis):
        dedup_key = action.run.id, purpose, detail.launcher, detail.form, detail.error
        if dedup_key not in seen:
            seen.add(dedup_key)
            yield Finding(
                kind=Kind.COMMAND,
                topic=purpose.value,
                run=action.run.id,
                places=(action.place,),
                detail=msgspec.to_builtins(detail),
            )


def tries(analysis: ThreadAnalysis) -> Iterator[tuple[AgentAction, CommandPurpose, _Try]]:
    """Yield each command that tested, built, linted or formatted, or that shows how not to."""
    failures_by_action = {action: episode for episode in analysis.episodes for action in episode.failures}
    setups = {episode.end: episode for episode in analysis.episodes if episode.end and episode.fix}
    for action in analysis.timeline.actions:
        purpose = _purpose(action, analysis.timeline)
        detail = (
            _to_try(action, analysis.timeline.root, failures_by_action.get(action), setups.get(action))
            if purpose
            else None
        )
        # A command from which a secret was redacted cannot be run.
        if purpose and detail and not is_redacted(detail.form + detail.setup):
            yield action, purpose, detail


def effect_of(tried: _Try, advice: CommandAdvice) -> Effect:
    """Return the effect of advice on one command. A failure counts against it only if started exactly as advised."""
    forms = [way.form.split(" <")[0] for way in advice.ways]
    if tried.error:
        is_same = any(
            f"{_without_dot_slash(form)} ".startswith(f"{_without_dot_slash(tried.launcher)} ") for form in forms
        )
        return Effect.UNHEEDED if not is_same else Effect.FAILED if tried.is_wrong_way else Effect.FOLLOWED
    programs = {posixpath.basename(call.program) for form in forms for call in invocations(form)[-1:]}
    return Effect.WORKED if posixpath.basename(tried.program) in programs else Effect.UNHEEDED


def _without_dot_slash(form: str) -> str:
    return re.sub(r"(?<!\S)\./(?=\w)", "", form)


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    """Yield the candidate for one purpose, if any command has worked for it."""
    cases = [_CommandCase(item, msgspec.convert(item.detail, _Try)) for item in evidence]
    ways = _ways(cases)
    if not ways:
        return
    warnings = _warnings(cases, ways)
    avoid = (
        FailingCommand(name, evidence_counts.most_common(case.detail.error for case in group))
        for name, group in warnings
    )
    counts = {count_name("failed", name): _runs(failures) for name, failures in warnings}
    for way in ways:
        counts |= _counts(way, cases)
    yield Candidate(
        kind=Kind.COMMAND,
        type=Type.PROJECT_KNOWLEDGE,
        topic=evidence[0].topic,
        advice=CommandAdvice(
            purpose=evidence[0].topic,
            ways=tuple(WorkingCommand(_form(way), _setup(way)) for way in ways),
            avoid=tuple(avoid),
        ),
        counts=counts,
        cues=[] if not warnings and all(map(_is_built_in_formatter, ways)) else [START],
        support=[case.evidence for case in ways[0]],
        keys=IndexKeys(anchors=frozenset(index_anchors.program(group[0].detail.program) for _, group in warnings)),
        metadata={"warns_of": sorted({case.detail.signature for _, group in warnings for case in group})},
    )


def _is_built_in_formatter(way: Sequence[_CommandCase]) -> bool:
    """Return whether a command just runs its language's own formatter, which every agent knows."""
    return all(case.detail.program in BUILT_IN_FORMATTERS for case in way) and not _setup(way)


def _purpose(action: AgentAction, timeline: Timeline) -> CommandPurpose | None:
    call, tally = action.call, action.result.tally
    if call is None or action.is_own or call.tool in COMPILERS or timeline.is_in_scratch_folder(f"{action.folder}/"):
        return None
    if action.folder.startswith("$"):  # Only that run's shell knows where this is.
        return None
    if action.purpose.is_check:
        # Running even a scratch test shows how tests are run.
        return action.purpose if action.purpose is CommandPurpose.TEST or not timeline.is_experiment(action) else None
    is_alone = sum(other.purpose is not CommandPurpose.LOOK for other in timeline.step_of(action)) == 1
    return (
        CommandPurpose.TEST
        if action.purpose is CommandPurpose.RUN and tally and tally.ran and is_alone and not action.source
        else None
    )


def _to_try(action: AgentAction, root: str, failure: Episode | None, recovery: Episode | None) -> _Try | None:
    """Describe a command, or return None if it is risky or its failure says nothing about how to run it."""
    call = action.call
    assert call is not None
    # A build that first cleans its own output is an ordinary build.
    if command_risk(" ".join((*call.command.prelude, call.command.text)).replace(" clean ", " ")):
        return None
    plain = general_form(action, root, with_settings=False)
    program = f"{call.launcher[0]} <test file>" if TEST_FILE.search(call.script) else call.program
    attempt = _Try(
        program=program,
        launcher=plain.split(" <")[0],
        toolchain=call.toolchain,
        folder=action.folder,
        form=general_form(action, root),
        plain_form=plain,
    )
    if action.worked:
        return replace(
            attempt, setup=recovery.fix.setup if recovery and _is_reliable(recovery.fix) and recovery.fix else ""
        )
    if failure is None or not (
        _is_wrong_way(failure) or (failure.end is None and failure.error.category is ErrorCategory.OTHER)
    ):
        return None
    return replace(
        attempt,
        error=shorten(failure.error.line, _ERROR_LENGTH),
        signature=failure.error.signature,
        is_wrong_way=_is_wrong_way(failure),
        was_given_up=_is_reliable(failure.fix),
    )


def _is_reliable(fix: Fix | None) -> bool:
    return fix is not None and not fix.risk and not fix.needs_second_witness


def _is_wrong_way(episode: Episode) -> bool:
    """Return whether a failure was caused by how the command was run, not by the code or a pending install."""
    if episode.fix and (_is_reliable(episode.fix) or not episode.fix.is_other_way):
        return episode.fix.is_other_way
    error, failed = episode.error, episode.failures[0]
    is_gone = is_about_absence(error.line) and is_about_command(error, failed) and not names_operand(error, failed)
    # That a command no longer exists needs no second witness, even if its replacement does.
    return is_gone if episode.fix else episode.end is None and (error.category is ErrorCategory.MISSING or is_gone)


def _grouped(cases: Sequence[_CommandCase], key: Callable[[_Try], str]) -> list[list[_CommandCase]]:
    """Group cases by a key, putting the group with the most runs first."""
    groups = defaultdict(list)
    for case in cases:
        groups[key(case.detail)].append(case)
    return [groups[name] for name in sorted(groups, key=lambda name: (-_runs(groups[name]), name))]


def _runs(cases: Sequence[_CommandCase]) -> int:
    return evidence_counts.runs(case.evidence for case in cases)


def _ways(cases: Sequence[_CommandCase]) -> list[list[_CommandCase]]:
    """Return the cases of the program that worked most often for each toolchain and folder."""
    programs = _grouped([case for case in cases if not case.detail.error], lambda way: posixpath.basename(way.program))
    ways: list[list[_CommandCase]] = []
    for group in programs:
        if _runs(group) >= _USUAL_SHARE * _runs(programs[0]) and not any(_do_same_job(group, way) for way in ways):
            ways.append(group)
    return ways[:_MAX_WAYS]


def _do_same_job(first: Sequence[_CommandCase], second: Sequence[_CommandCase]) -> bool:
    """Return whether two programs are alternatives, rather than being for different toolchains or folders."""
    toolchains = {evidence_counts.most_common(case.detail.toolchain for case in way) for way in (first, second)}
    folders = {evidence_counts.most_common(case.detail.folder for case in way) for way in (first, second)}
    return len(toolchains - {""}) < 2 and len(folders - {"."}) < 2


def _form(way: Sequence[_CommandCase]) -> str:
    """Return the commonest form of a command, with its flags only if most runs agree on them."""
    usual = _grouped(way, lambda detail: detail.launcher)[0]
    forms = _grouped(usual, lambda detail: detail.form)
    flags_agree = 2 * _runs(forms[0]) > _runs(usual)
    return (
        forms[0][0].detail.form
        if flags_agree
        else evidence_counts.most_common(case.detail.plain_form for case in usual)
    )


def _setup(way: Sequence[_CommandCase]) -> str:
    setups = [case.detail.setup for case in way if case.detail.setup]
    return evidence_counts.most_common(setups) if len(setups) >= _SETUP_SHARE * _runs(way) else ""


def _counts(way: Sequence[_CommandCase], cases: Sequence[_CommandCase]) -> dict[str, int]:
    form, launchers = _form(way), {case.detail.launcher for case in way}
    tried = _runs([case for case in cases if case.detail.launcher in launchers])
    needed_setup = _runs([case for case in way if case.detail.setup])
    return {**worked_counts(form, _runs(way), tried), count_name("setup", form): needed_setup}


def _warnings(
    cases: Sequence[_CommandCase], ways: Sequence[Sequence[_CommandCase]]
) -> list[tuple[str, list[_CommandCase]]]:
    """Return the programs, or the ways to start a working program, that failed more often than they worked."""
    good = {case.detail.program for way in ways for case in way}
    advised = {_grouped(way, lambda detail: detail.launcher)[0][0].detail.launcher for way in ways}

    def name(detail: _Try) -> str:
        return detail.launcher if detail.program in good else detail.program

    warnings = []
    for failures in _grouped([case for case in cases if case.detail.is_wrong_way], name):
        label = name(failures[0].detail)
        worked = _runs([case for case in cases if not case.detail.error and name(case.detail) == label])
        # A working program may fail only because something is not installed yet, however it is started.
        is_dead_end = failures[0].detail.program not in good and _runs(failures) > 1 and not worked
        is_proven = is_dead_end or any(case.detail.was_given_up for case in failures)
        if is_proven and label not in advised and _runs(failures) > max(worked, _USUAL_SHARE * _runs(cases)):
            launchers = {case.detail.launcher for case in failures}
            is_a_program = failures[0].detail.program in launchers
            warnings.append(
                (
                    label if is_a_program else evidence_counts.most_common(case.detail.launcher for case in failures),
                    failures,
                )
            )
    return warnings[:_MAX_WARNINGS]
