"""Extract findings about errors and their fixes from one conversation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec

from hardwon.core.advice.pitfall import AdvisedFix, PitfallAdvice
from hardwon.core.evidence import Finding, Place
from hardwon.core.record import Kind
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.command_generalisation import general_text
from hardwon.learn.error_recovery import Episode, Fix
from hardwon.learn.error_recovery.wrong_paths import find_wrong_paths
from hardwon.learn.pitfall.early_warning_cues import Approach, approach
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.learn.timeline import Timeline
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import ErrorCategory
from hardwon.signals.error_patterns import ROUTINE
from hardwon.signals.error_signature import is_about_absence
from hardwon.signals.lint_diagnostics import read_diagnostics
from hardwon.signals.step_result import timed_out
from hardwon.signals.text_cleaning import shorten

_ERROR_LENGTH = 160
_NEXT_ERROR_LENGTH = 100


@dataclass(frozen=True, slots=True, kw_only=True)
class PitfallDetail:
    """The detail of a pitfall finding: one occurrence of an error, and what was done about it."""

    error: str
    """The error's line. Empty for a path that does not exist."""
    signature: str = ""
    """The signature by which the error is recognised, which may differ from the topic."""
    quote: str = ""
    """Words by which the error is recognised if it has no single signature."""
    form: str = ""
    """The command or the path that fails."""
    subjects: tuple[str, ...] = ()
    program: str = ""
    """The program or tool that failed. Empty for the agent's own script."""
    role: CommandPurpose
    times: int = 1
    steps_lost: int = 1
    fix: Fix | None
    hunches: tuple[Fix, ...] = ()
    """Possible fixes to the agent's own script; see `Episode.hunches`."""
    futile: tuple[Fix, ...] = ()
    """The fixes that were tried and did not remove the error."""
    next_error: str = ""
    is_open: bool = False
    """Whether the error was never resolved, and was not the agent's own doing."""
    is_of_machine: bool = False
    approach: Approach | None = None


class UnconfirmedFix(NamedTuple):
    """A fix that one conversation suggests but cannot prove."""

    topic: str
    key: str
    text: str
    run: str
    places: tuple[Place, ...]


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Yield a finding for each error episode worth keeping, and for each wrong path."""
    order = {run.id: at for at, run in enumerate(analysis.runs)}
    for topic, actions, detail in _occurrences(analysis):
        steps = {*(action.place for action in actions), *(detail.fix.places if detail.fix else ())}
        places = tuple(sorted(steps, key=lambda place: (order[place.run], place.step)))
        yield Finding(kind=Kind.PITFALL, topic=topic, run=actions[-1].run.id, places=places, detail=_to_stored(detail))


def unconfirmed(analysis: ThreadAnalysis) -> Iterator[UnconfirmedFix]:
    """Yield the fixes that need a second conversation or a model's judgement."""
    for topic, actions, detail in _occurrences(analysis):
        if (fix := detail.fix) and fix.needs_second_witness:
            text = PitfallAdvice(error=detail.error, form=detail.form, fixes=(AdvisedFix(fix.key, fix.advice),)).rule()
            yield UnconfirmedFix(topic, fix.key, text, actions[-1].run.id, tuple(action.place for action in actions))


def judged(fix: UnconfirmedFix, holds: bool) -> Finding:
    """Return a model's judgement of a fix as a finding. It replaces a second witness, or rejects the run's fix."""
    detail = {"judged": fix.key, "holds": holds}
    return Finding(kind=Kind.PITFALL, topic=fix.topic, run=fix.run, places=fix.places, detail=detail)


def is_judgement(finding: Finding) -> bool:
    return finding.kind is Kind.PITFALL and "judged" in finding.detail


def _to_stored(detail: PitfallDetail) -> dict[str, Any]:
    """Convert a detail to plain data, without its fixes' places.

    The store tracks which runs a finding depends on only through the finding's own places.
    """
    stored: dict[str, Any] = msgspec.to_builtins(detail)
    for fix in filter(None, (stored["fix"], *stored["hunches"], *stored["futile"])):
        del fix["places"]
    return stored


def _occurrences(analysis: ThreadAnalysis) -> Iterator[tuple[str, list[AgentAction], PitfallDetail]]:
    timeline = analysis.timeline
    for episode in analysis.episodes:
        if _is_worth_keeping(episode):
            yield episode.topic, [*episode.failures, *filter(None, [episode.end])], _detail(episode, timeline)
    for action, mistake in find_wrong_paths(timeline):
        if mistake.topic:
            detail = PitfallDetail(
                error="", form=mistake.form, role=action.purpose, fix=mistake.fix, approach=approach(action, timeline)
            )
            yield mistake.topic, [action, *filter(None, [mistake.end])], detail


def _is_worth_keeping(episode: Episode) -> bool:
    error = episode.error
    # A linter's diagnostics are learned by `lint_rule` instead.
    first = episode.failures[0]
    is_a_linter = first.purpose in (CommandPurpose.LINT, CommandPurpose.FORMAT) and not episode.mistake
    if not episode.topic or (is_a_linter and (error.files or read_diagnostics(first.step.observation))):
        return False
    is_in_the_code = error.is_diagnostic and not is_about_absence(error.line)
    is_in_the_work = is_in_the_code or error.category in (ErrorCategory.ASSERTION, ErrorCategory.SYNTAX)
    return bool(episode.fix or episode.mistake) or not (is_in_the_work or ROUTINE.search(error.line))


def _detail(episode: Episode, timeline: Timeline) -> PitfallDetail:
    first, error, mistake, root = episode.failures[0], episode.error, episode.mistake, timeline.root
    fix = episode.fix and replace(episode.fix, advice=general_text(episode.fix.advice, ""))
    if fix and "<temp file>" in fix.advice and not fix.risk:
        fix = None  # Nobody can follow it.
    following = episode.next_error.line if episode.next_error else ""
    is_recognised = mistake is None or mistake.is_known_by_error
    return PitfallDetail(
        error=shorten(general_text((mistake and mistake.quote) or error.line, root), _ERROR_LENGTH),
        signature=error.signature if is_recognised else "",
        quote=mistake.quote if mistake and not mistake.form and is_recognised else "",
        form=general_text(mistake.form if mistake else fix.replaces if fix else "", root),
        subjects=tuple(sorted(error.subjects)),
        program="" if first.is_own else first.call.program if first.call else first.step.tool,
        role=first.purpose,
        times=len(episode.failures),
        steps_lost=episode.steps_lost,
        fix=fix,
        hunches=tuple(episode.hunches),
        futile=tuple(dict.fromkeys(episode.futile)),
        next_error=shorten(general_text(following, root), _NEXT_ERROR_LENGTH),
        is_open=_is_open(episode, timeline),
        is_of_machine=bool(mistake and mistake.is_of_machine),
        approach=approach(first, timeline, is_habit=mistake is not None),
    )


def _is_open(episode: Episode, timeline: Timeline) -> bool:
    first, error = episode.failures[0], episode.error
    if episode.end or episode.mistake or timed_out(first.step) or timeline.is_experiment(first):
        return False
    if error.category is ErrorCategory.MISSING:
        return first.purpose is not CommandPurpose.LOOK
    is_about_the_code = first.purpose in (
        CommandPurpose.LINT,
        CommandPurpose.FORMAT,
        CommandPurpose.LOOK,
    ) or timeline.is_own_error(first)
    return error.category in (ErrorCategory.OTHER, ErrorCategory.TRANSIENT) and not is_about_the_code
