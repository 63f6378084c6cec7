"""Follow each error in a timeline from its first occurrence to whatever fixed it."""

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

# How many actions to search. A fix may come several requests later, but the search must not be quadratic in a long
# conversation.
_MAX_ACTIONS_AHEAD = 400
# After this many steps an agent has moved on to other work, however long the error remained.
_MAX_STEPS_LOST = 10
# A typo is corrected within a few commands. After that, a similar word is coincidence.
_MAX_TYPO_DISTANCE = 6
# If an error repeats many times, a later command is compared with only the last few failures.
_COMPARED_FAILURES = 10


@dataclass(slots=True)
class Episode:
    """One error, from its first occurrence through any repeats to the attempt that got past it."""

    error: Error
    failures: list[AgentAction]
    end: AgentAction | None = None
    """The first attempt that no longer hit the error, or None if there was none."""
    fix: Fix | None = None
    """What fixed the error. None if that is unclear, or would not help other runs."""
    hunches: list[Fix] = field(default_factory=list)
    """If there is no `fix`, the changes to the agent's own script, any one of which may have helped."""
    futile: list[Fix] = field(default_factory=list)
    """The fixes that were tried and did not remove the error."""
    next_error: Error | None = None
    """The different error that the last attempt hit instead, if any."""
    mistake: Mistake | None = None
    """What was wrong with the command as typed, if the error shows that."""

    @property
    def topic(self) -> str:
        """The identifier of the error's cause."""
        return self.mistake.topic if self.mistake else self.error.signature

    @property
    def steps_lost(self) -> int:
        """The number of steps from the first failure to the fix or, without a fix, the number of failures."""
        first = self.failures[0]
        if (self.fix or self.hunches) and self.end and self.end.run is first.run:
            return min(self.end.place.step - first.place.step, _MAX_STEPS_LOST * len(self.failures))
        return len(self.failures)


def find_episodes(timeline: Timeline) -> list[Episode]:
    """Return an episode for each error in a timeline, except those too vague to recognise again."""
    episodes: list[Episode] = []
    followed: set[AgentAction] = set()
    for action in timeline.actions:
        error = action.error
        if error is None or action in followed:
            continue
        if mistake := find_mistake(action, timeline):
            episodes.append(_episode_of_mistake(action, error, mistake, timeline))
        elif not is_vague(error.signature):
            episodes.append(_generalise(_EpisodeSearch(timeline, Episode(error, [action])).follow(), timeline))
        followed.update(episodes[-1].failures if episodes else ())
    return episodes


def _episode_of_mistake(failed: AgentAction, error: Error, mistake: Mistake, timeline: Timeline) -> Episode:
    between = timeline.actions[failed.index + 1 : mistake.end.index] if mistake.end else []
    again = [action for action in between if action.error and action.error.signature == error.signature]
    return Episode(error, [failed, *again], end=mistake.end, fix=mistake.fix, mistake=mistake)


@dataclass(slots=True)
class _EpisodeSearch:
    """The search through the actions after a failure for the end of its episode.

    Each `_try_*` method examines one later action, updates the episode, and returns whether the search is over.
    """

    timeline: Timeline
    episode: Episode
    unproven: Fix | None = None
    """What changed before a different error replaced this one. It becomes the fix once an attempt fully succeeds."""

    def follow(self) -> Episode:
        """Scan the later actions, fill in the episode and return it."""
        episode = self.episode
        first = episode.failures[0]
        is_over = self._try_query if query_of(first) else self._try_command if first.call else self._try_call
        for action in self.timeline.actions[first.index + 1 : first.index + _MAX_ACTIONS_AHEAD]:
            if action.place == episode.failures[-1].place:
                continue
            if action.error and self._has_same_error(action):
                self._record_repeat(action)
            elif action.result.status is StepStatus.REFUSED and self._attempts(action):
                episode.end = action  # Stop here: whatever follows may be a way around the refusal.
                break
            elif (
                action.took_effect
                and action.result.status is not StepStatus.UNKNOWN
                and not self._still_shows_error(action)
                and is_over(action)
            ):
                episode.end = episode.end or action
                break
        episode.fix = episode.fix and screen_fix(episode.fix, episode.error, first, episode.end, self.timeline)
        if episode.end and not episode.fix:
            episode.hunches = self._find_hunches(episode.end)
        return episode

    def _find_hunches(self, action: AgentAction) -> list[Fix]:
        failed = self.episode.failures[-1]
        if not (misuses_library(failed, self.timeline) and action.is_own and action.took_effect):
            return []
        # If the project was changed too, the script may only have shown the bug that the task is about.
        is_only_change = all(self.timeline.is_scratch(edit.path) for edit in self._gap(action).edits)
        return candidate_fixes(failed, action) if is_only_change else []

    def _has_same_error(self, action: AgentAction) -> bool:
        if any(error.signature == self.episode.error.signature for error in action.result.errors):
            return True
        # The same error about another of the script's own names counts as a repeat.
        both = self.episode.failures[0], action
        return all(misuses_library(each, self.timeline) for each in both) and len(set(map(general_error, both))) == 1

    def _still_shows_error(self, action: AgentAction) -> bool:
        """Return whether an action's output still contains the error, even if the action did not fail with it."""
        return self._has_same_error(action) or (
            action.purpose is not CommandPurpose.LOOK and self.episode.error.line in action.step.observation
        )

    def _gap(self, action: AgentAction) -> BetweenAttempts:
        return BetweenAttempts(self.timeline, self.episode.error, self.episode.failures, action)

    def _record_repeat(self, action: AgentAction) -> None:
        if action.call:
            gap, failed = self._gap(action), self.episode.failures[-1]
            is_retry = compare(failed, action, self.episode.error) is RetryKind.SAME
            if tried := attribute_fix(gap, RetryKind.SAME, failed) if is_retry else targeted_fix(gap):
                self.episode.futile.append(tried)
            elif is_retry:
                self.episode.futile += self._find_hunches(action)
        self.episode.failures.append(action)
        self.episode.end = self.episode.next_error = self.unproven = None

    def _attempts(self, action: AgentAction) -> list[tuple[RetryKind, AgentAction]]:
        """Return the failures that an action retries, the closest kind of retry first and then the latest."""
        failures = self.episode.failures[::-1][:_COMPARED_FAILURES]
        found = [
            (retry_kind, failed) for failed in failures if (retry_kind := compare(failed, action, self.episode.error))
        ]
        return sorted(found, key=lambda attempt: attempt[0])

    def _try_command(self, action: AgentAction) -> bool:
        episode = self.episode
        has_other_error = action.error is not None and action.error.category is not ErrorCategory.SYNTAX
        attempts = self._attempts(action) if action.worked or has_other_error else []
        failed = episode.failures[-1]
        if action.index - failed.index <= _MAX_TYPO_DISTANCE and is_typo(failed, action, episode.error):
            return True
        if not attempts:
            return False
        retry_kind, retried = attempts[0]
        if not action.worked:
            return self._try_progress(action, retry_kind, retried)
        gap = self._gap(action)
        is_rerun = action.result.status is StepStatus.PASSED and retry_kind <= RetryKind.VARIANT
        if retried.purpose is CommandPurpose.TEST and retried.worked and not is_rerun:
            # Other tests passing says nothing about an error inside this one.
            episode.fix = targeted_fix(gap) if episode.error.category is not ErrorCategory.ASSERTION else None
            return episode.fix is not None
        episode.fix = self.unproven if episode.end else attribute_fix(gap, retry_kind, retried)
        return bool(episode.fix or episode.end) or retry_kind <= RetryKind.VARIANT

    def _try_progress(self, action: AgentAction, retry_kind: RetryKind, retried: AgentAction) -> bool:
        """Handle a retry that hit a different error.

        The new error may only be hiding the first, so only a change that targeted the first is accepted at once.
        """
        episode = self.episode
        if episode.end or retry_kind is RetryKind.ALTERNATIVE:
            return False
        gap = self._gap(action)
        episode.fix = targeted_fix(gap)
        if retry_kind is RetryKind.SAME or (episode.fix and retry_kind is not RetryKind.RELATED):
            episode.end, episode.next_error = action, action.error
            self.unproven = None if gap.is_unchanged else attribute_fix(gap, retry_kind, retried)
        return episode.fix is not None

    def _try_query(self, action: AgentAction) -> bool:
        failed = self.episode.failures[-1]
        old, new = query_of(failed), query_of(action)
        if not (new and action.worked and is_same_question(old, new)):
            return False
        if old == new:
            return self._try_command(action) if failed.call else self._try_call(action)
        self.episode.fix = query_fix(old, new, self.episode.error, action.run.used)
        return True

    def _try_call(self, action: AgentAction) -> bool:
        failed = self.episode.failures[-1]
        if action.call or action.step.tool != failed.step.tool or not action.worked or is_dry_run(action):
            return False
        between = self.timeline.actions[failed.index + 1 : action.index]
        self.episode.fix = call_fix(failed, action, between, self.episode.error)
        return True


def _generalise(episode: Episode, timeline: Timeline) -> Episode:
    """Remove run-specific values from an episode's error, and return the episode."""
    first, error = episode.failures[0], episode.error
    query = query_of(first)
    is_tool_call = first.call is None and not query
    if is_tool_call:
        values = [value for value in values_in(first.step.arguments) if without_numbers(value) != "N"]
        values += names_in(error.line)
    else:
        values = literals_in(query) if query else list(episode.fix.values if episode.fix else ())
    is_script_error = misuses_library(first, timeline) and not (query or episode.fix)
    line = general_error(first) if is_script_error else without(error.line, values)
    episode.error = error._replace(
        line=without_numbers(line) if is_tool_call else line,
        signature=error.signature if line == error.line else signature(line),
        subjects=frozenset(name for name in error.subjects if name in without_numbers(line).lower()),
    )
    return episode
