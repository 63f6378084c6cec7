"""Each error of a timeline, followed from its first appearance to what got past it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from hardwon.learn.recovery.attempts import Attempt, compare, is_typo
from hardwon.learn.recovery.calls import call_fix, values_in
from hardwon.learn.recovery.credit import Gap
from hardwon.learn.recovery.fix import Fix
from hardwon.learn.recovery.sql import is_same_question, query_fix, query_of
from hardwon.learn.timeline import Act, Timeline
from hardwon.signals.errors import Error, Nature, read_error
from hardwon.signals.programs import Role
from hardwon.signals.signature import is_vague, without, without_numbers
from hardwon.signals.verdict import State

# A fix may come several requests later, but the search must not grow with the square of a long conversation.
_HORIZON = 400
_HARMLESS_AFTER_DENIAL = re.compile(r"run `(cd \S+ && )?(chmod u?\+x |(ba|z)?sh |python\S* |node )")


@dataclass(slots=True)
class Episode:
    error: Error
    failures: list[Act]
    end: Act | None = None
    """The attempt that got through; None if none did."""
    fix: Fix | None = None
    """None where it is unclear what helped, or where that was no lesson."""
    futile: list[Fix] = field(default_factory=list)
    """What was aimed at the error and left it standing."""
    next_error: Error | None = None

    @property
    def steps_lost(self) -> int:
        """From the first failure up to the step that got through, within one run; else just the failures."""
        first = self.failures[0]
        if self.end and self.end.run is first.run:
            return min(self.end.place.step - first.place.step, 10 * len(self.failures))
        return len(self.failures)


def find_episodes(timeline: Timeline) -> list[Episode]:
    episodes: list[Episode] = []
    followed: set[Act] = set()
    for act in timeline.acts:
        error = act.error
        if error and act not in followed and error.nature is not Nature.SYNTAX or error and query_of(act):
            if act in followed or is_vague(error.signature):
                continue
            episode = Episode(error, [act])
            _follow(episode, timeline)
            followed.update(episode.failures)
            episodes.append(_generalised(episode))
    return episodes


def _follow(episode: Episode, timeline: Timeline) -> None:
    first = episode.failures[0]
    for act in _later(first, timeline):
        if act.error and any(error.signature == episode.error.signature for error in act.verdict.errors):
            if act.call and (tried := Gap(timeline, episode.error, episode.failures, act).aimed_fix()):
                episode.futile.append(tried)
            episode.failures.append(act)
        elif act.verdict.state is State.REFUSED:
            if compare(episode.failures[-1], act, episode.error):
                return  # Whatever follows may be a way round the refusal.
        elif act.took_effect and act.verdict.state is not State.UNKNOWN and not _shows(act, episode.error):
            ended = _try_query if query_of(first) else _try_command if first.call else _try_call
            if ended(episode, act, timeline):
                episode.end = act
                return


def _later(act: Act, timeline: Timeline) -> Iterator[Act]:
    return (
        later for later in timeline.acts[act.index + 1 : act.index + _HORIZON] if later.place != act.place
    )


def _shows(act: Act, error: Error) -> bool:
    """Whether an error is still there, even if only in passing."""
    if any(other.signature == error.signature for other in act.verdict.errors):
        return True
    return act.role is not Role.LOOK and error.line in act.step.observation


def _try_command(episode: Episode, act: Act, timeline: Timeline) -> bool:
    """Ends the episode if the act is an attempt that got through."""
    error = episode.error
    attempts = [
        (how, failed) for failed in reversed(episode.failures) if (how := compare(failed, act, error))
    ]
    if not attempts:
        return False
    how, faulted = min(attempts, key=lambda attempt: attempt[0].value)
    if not act.worked and not _has_moved_on(act):
        return False
    if how is not Attempt.RELATED and is_typo(faulted, act, error):
        return True
    gap = Gap(timeline, error, episode.failures, act)
    if not act.worked:
        # Another error may hide the first, so only a change aimed at the first is believed.
        episode.fix = gap.aimed_fix() if how is not Attempt.ALTERNATIVE else None
        episode.next_error = act.error if episode.fix and how is not Attempt.RELATED else None
        return episode.fix is not None
    if faulted.role is Role.TEST and faulted.worked and not _is_clean_rerun(act, how):
        return False
    episode.fix = _guarded(gap.credit(how, faulted), error)
    return episode.fix is not None or how is Attempt.SAME


def _has_moved_on(act: Act) -> bool:
    return act.error is not None and act.error.nature is not Nature.SYNTAX


def _is_clean_rerun(act: Act, how: Attempt) -> bool:
    """An error inside a test is over only when that test has run again, and all is well."""
    return act.verdict.state is State.PASSED and how in (Attempt.SAME, Attempt.VARIANT)


def _guarded(fix: Fix | None, error: Error) -> Fix | None:
    if (
        fix
        and error.nature is Nature.DENIED
        and not fix.risk
        and not _HARMLESS_AFTER_DENIAL.match(fix.advice)
    ):
        return replace(fix, risk="gets round a denied permission")
    return fix


def _try_query(episode: Episode, act: Act, timeline: Timeline) -> bool:
    failed = episode.failures[-1]
    old, new = query_of(failed), query_of(act)
    if not (new and act.worked and is_same_question(old, new)):
        return False
    if old == new:
        return (_try_command if failed.call else _try_call)(episode, act, timeline)
    episode.fix = _guarded(query_fix(old, new, episode.error), episode.error)
    return True


def _try_call(episode: Episode, act: Act, timeline: Timeline) -> bool:
    failed = episode.failures[-1]
    if act.call or act.step.tool != failed.step.tool or not act.worked:
        return False
    between = timeline.acts[failed.index + 1 : act.index]
    episode.fix = _guarded(call_fix(failed, act, between, episode.error), episode.error)
    return True


def _generalised(episode: Episode) -> Episode:
    """With the values that belong to this run alone taken out of the error."""
    first, line = episode.failures[0], episode.error.line
    if first.call is None and not query_of(first):
        line = without_numbers(without(line, values_in(first.step.arguments)))
    elif query := query_of(first):
        line = without(line, filter(None, re.findall(r"'([^']*)'", query)))
    elif episode.fix:
        line = without(line, episode.fix.values)
    if line != episode.error.line:
        signature = read_error(without(episode.error.line, _values(episode))).signature
        episode.error = replace(episode.error, line=line, signature=signature)
    return episode


def _values(episode: Episode) -> list[str]:
    first = episode.failures[0]
    if query := query_of(first):
        return list(filter(None, re.findall(r"'([^']*)'", query)))
    if first.call is None:
        return [value for value in values_in(first.step.arguments) if without_numbers(value) != "N"]
    return list(episode.fix.values) if episode.fix else []
