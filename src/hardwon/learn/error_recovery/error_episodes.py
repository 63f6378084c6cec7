"""Each error of a timeline, followed from its first appearance to what got past it."""

from dataclasses import dataclass, field

from hardwon.learn.agent_action import AgentAction
from hardwon.learn.error_recovery.between_attempts import BetweenAttempts
from hardwon.learn.error_recovery.command_corrections import Mistake, find_mistake
from hardwon.learn.error_recovery.fix import Fix
from hardwon.learn.error_recovery.fix_attribution import attribute_fix, targeted_fix
from hardwon.learn.error_recovery.fix_screening import screen_fix
from hardwon.learn.error_recovery.retry_matching import RetryKind, compare, is_typo
from hardwon.learn.error_recovery.script_fixes import candidate_fixes, general_error, misuses_library
from hardwon.learn.error_recovery.sql_fixes import is_same_question, literals_in, query_fix, query_of
from hardwon.learn.error_recovery.tool_call_fixes import call_fix, is_dry_run, names_in, values_in
from hardwon.learn.timeline import Timeline
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import Error, ErrorCategory
from hardwon.signals.error_signature import is_vague, signature, without, without_numbers
from hardwon.signals.step_result import StepStatus

# A fix may come several requests later, but the search must not grow with the square of a long conversation.
_HORIZON = 400
# After this many steps an agent has gone on to other things, however long the error stood.
_MOST_STEPS_LOST = 10
# A typo is mended within a few commands. Later, a word that looks alike is chance.
_TYPO_REACH = 6
# Of the many times that an error may repeat, a later command is compared with the last few.
_COMPARED_FAILURES = 10


@dataclass(slots=True)
class Episode:
    error: Error
    failures: list[AgentAction]
    end: AgentAction | None = None
    """The first attempt that no longer met the error; None if there was none."""
    fix: Fix | None = None
    """None where it is unclear what helped, or where that was no lesson."""
    hunches: list[Fix] = field(default_factory=list)
    """Where there is no fix: the changes to the agent's own script, any one of which may have helped."""
    futile: list[Fix] = field(default_factory=list)
    """What was tried, and left the error standing."""
    next_error: Error | None = None
    """What the attempt met in its place."""
    mistake: Mistake | None = None
    """What was wrong with the command as typed, where the error shows that."""

    @property
    def topic(self) -> str:
        """Names the cause."""
        return self.mistake.topic if self.mistake else self.error.signature

    @property
    def steps_lost(self) -> int:
        """From the first failure up to the step that got through; without one, just the failures."""
        first = self.failures[0]
        if (self.fix or self.hunches) and self.end and self.end.run is first.run:
            return min(self.end.place.step - first.place.step, _MOST_STEPS_LOST * len(self.failures))
        return len(self.failures)


def find_episodes(timeline: Timeline) -> list[Episode]:
    episodes: list[Episode] = []
    followed: set[AgentAction] = set()
    for act in timeline.acts:
        error = act.error
        if error is None or act in followed:
            continue
        if mistake := find_mistake(act, timeline):
            episodes.append(_corrected(act, error, mistake, timeline))
        elif not is_vague(error.signature):
            episodes.append(_generalised(_EpisodeSearch(timeline, Episode(error, [act])).follow(), timeline))
        followed.update(episodes[-1].failures if episodes else ())
    return episodes


def _corrected(failed: AgentAction, error: Error, mistake: Mistake, timeline: Timeline) -> Episode:
    between = timeline.acts[failed.index + 1 : mistake.end.index] if mistake.end else []
    again = [act for act in between if act.error and act.error.signature == error.signature]
    return Episode(error, [failed, *again], end=mistake.end, fix=mistake.fix, mistake=mistake)


@dataclass(slots=True)
class _EpisodeSearch:
    timeline: Timeline
    episode: Episode
    unproven: Fix | None = None
    """What changed before the error gave way to another. It counts once an attempt gets all the way through."""

    def follow(self) -> Episode:
        episode = self.episode
        first = episode.failures[0]
        is_over = self._try_query if query_of(first) else self._try_command if first.call else self._try_call
        for act in self.timeline.acts[first.index + 1 : first.index + _HORIZON]:
            if act.place == episode.failures[-1].place:
                continue
            if act.error and self._is_among(act):
                self._note_repeat(act)
            elif act.result.state is StepStatus.REFUSED and self._attempts(act):
                episode.end = act  # Whatever follows may be a way round the refusal.
                break
            elif (
                act.took_effect and act.result.state is not StepStatus.UNKNOWN and not self._shows(act) and is_over(act)
            ):
                episode.end = episode.end or act
                break
        episode.fix = episode.fix and screen_fix(episode.fix, episode.error, first, episode.end, self.timeline)
        if episode.end and not episode.fix:
            episode.hunches = self._hunches(episode.end)
        return episode

    def _hunches(self, act: AgentAction) -> list[Fix]:
        failed = self.episode.failures[-1]
        if not (misuses_library(failed, self.timeline) and act.is_own and act.took_effect):
            return []
        # If the project was changed too, the script may only have shown the bug that the task is about.
        is_only_change = all(self.timeline.is_scratch(edit.path) for edit in self._gap(act).edits)
        return candidate_fixes(failed, act) if is_only_change else []

    def _is_among(self, act: AgentAction) -> bool:
        if any(error.signature == self.episode.error.signature for error in act.result.errors):
            return True
        # The same error about another of the script's own names is no progress.
        both = self.episode.failures[0], act
        return all(misuses_library(each, self.timeline) for each in both) and len(set(map(general_error, both))) == 1

    def _shows(self, act: AgentAction) -> bool:
        """Whether the error is still there, even if only in passing."""
        return self._is_among(act) or (
            act.role is not CommandPurpose.LOOK and self.episode.error.line in act.step.observation
        )

    def _gap(self, act: AgentAction) -> BetweenAttempts:
        return BetweenAttempts(self.timeline, self.episode.error, self.episode.failures, act)

    def _note_repeat(self, act: AgentAction) -> None:
        if act.call:
            gap, failed = self._gap(act), self.episode.failures[-1]
            is_retry = compare(failed, act, self.episode.error) is RetryKind.SAME
            if tried := attribute_fix(gap, RetryKind.SAME, failed) if is_retry else targeted_fix(gap):
                self.episode.futile.append(tried)
            elif is_retry:
                self.episode.futile += self._hunches(act)
        self.episode.failures.append(act)
        self.episode.end = self.episode.next_error = self.unproven = None

    def _attempts(self, act: AgentAction) -> list[tuple[RetryKind, AgentAction]]:
        """The closest first, and among equals the latest."""
        failures = self.episode.failures[::-1][:_COMPARED_FAILURES]
        found = [(how, failed) for failed in failures if (how := compare(failed, act, self.episode.error))]
        return sorted(found, key=lambda attempt: attempt[0])

    def _try_command(self, act: AgentAction) -> bool:
        episode = self.episode
        has_other_error = act.error is not None and act.error.nature is not ErrorCategory.SYNTAX
        attempts = self._attempts(act) if act.worked or has_other_error else []
        failed = episode.failures[-1]
        if act.index - failed.index <= _TYPO_REACH and is_typo(failed, act, episode.error):
            return True
        if not attempts:
            return False
        how, faulted = attempts[0]
        if not act.worked:
            return self._try_progress(act, how, faulted)
        gap = self._gap(act)
        is_rerun = act.result.state is StepStatus.PASSED and how <= RetryKind.VARIANT
        if faulted.role is CommandPurpose.TEST and faulted.worked and not is_rerun:
            # Other tests that pass say nothing of an error inside this one.
            episode.fix = targeted_fix(gap) if episode.error.nature is not ErrorCategory.ASSERTION else None
            return episode.fix is not None
        episode.fix = self.unproven if episode.end else attribute_fix(gap, how, faulted)
        return bool(episode.fix or episode.end) or how <= RetryKind.VARIANT

    def _try_progress(self, act: AgentAction, how: RetryKind, faulted: AgentAction) -> bool:
        """Another error may just hide the first, so only a change aimed at the first is believed at once."""
        episode = self.episode
        if episode.end or how is RetryKind.ALTERNATIVE:
            return False
        gap = self._gap(act)
        episode.fix = targeted_fix(gap)
        if how is RetryKind.SAME or (episode.fix and how is not RetryKind.RELATED):
            episode.end, episode.next_error = act, act.error
            self.unproven = None if gap.is_quiet else attribute_fix(gap, how, faulted)
        return episode.fix is not None

    def _try_query(self, act: AgentAction) -> bool:
        failed = self.episode.failures[-1]
        old, new = query_of(failed), query_of(act)
        if not (new and act.worked and is_same_question(old, new)):
            return False
        if old == new:
            return self._try_command(act) if failed.call else self._try_call(act)
        self.episode.fix = query_fix(old, new, self.episode.error, act.run.used)
        return True

    def _try_call(self, act: AgentAction) -> bool:
        failed = self.episode.failures[-1]
        if act.call or act.step.tool != failed.step.tool or not act.worked or is_dry_run(act):
            return False
        between = self.timeline.acts[failed.index + 1 : act.index]
        self.episode.fix = call_fix(failed, act, between, self.episode.error)
        return True


def _generalised(episode: Episode, timeline: Timeline) -> Episode:
    """With the values that belong to this run alone taken out of the error."""
    first, error = episode.failures[0], episode.error
    query = query_of(first)
    is_tool_call = first.call is None and not query
    if is_tool_call:
        values = [value for value in values_in(first.step.arguments) if without_numbers(value) != "N"]
        values += names_in(error.line)
    else:
        values = literals_in(query) if query else list(episode.fix.values if episode.fix else ())
    is_of_script = misuses_library(first, timeline) and not (query or episode.fix)
    line = general_error(first) if is_of_script else without(error.line, values)
    episode.error = error._replace(
        line=without_numbers(line) if is_tool_call else line,
        signature=error.signature if line == error.line else signature(line),
        subjects=frozenset(name for name in error.subjects if name in without_numbers(line).lower()),
    )
    return episode
