"""Classify the effect of each piece of advice on what the agent did next."""

from collections.abc import Sequence

from hardwon.core.advice.command import CommandAdvice
from hardwon.core.artifact import Use
from hardwon.core.briefing_effect import Effect
from hardwon.core.record import Kind
from hardwon.core.run import Run
from hardwon.learn import command
from hardwon.learn.advice_outcomes import fix_comparison
from hardwon.learn.advice_outcomes.alignment import GivenAdvice
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals import fetched_documents
from hardwon.signals.tool_classification import is_search
from hardwon.signals.toolchains import LISTERS


class AgentBehaviour:
    """What an agent did in one thread, analysed once and then compared with each piece of advice."""

    def __init__(self, analysis: ThreadAnalysis) -> None:
        self._analysis, timeline = analysis, analysis.timeline
        self._tries = list(command.tries(analysis))
        self._uses: dict[str, Use] = {}
        starts = {action.place: action.index for action in reversed(timeline.actions)}
        self._reached = {
            access.path: action.index for action in reversed(timeline.actions) for access in action.file_accesses
        }
        for experience in (each for own in analysis.experiences.values() for each in own):
            name, use = experience.artifact, experience.use
            if use is not Use.RETURNED:
                self._uses[name] = max(use, self._uses.get(name, use), key=lambda use: use.rank)
                # An artifact that a caller merely says was used has no step.
                first = min((starts[place] for place in experience.places), default=len(timeline.actions))
                self._reached[name] = min(first, self._reached.get(name, first))

    def effect(self, advice: GivenAdvice) -> Effect:
        """Return whether the agent followed a piece of advice, and whether it worked."""
        match advice.record.kind:
            case Kind.PITFALL:
                return self._of_pitfall(advice)
            case Kind.COMMAND:
                return self._of_command(advice)
            case Kind.ARTIFACT | Kind.PAIR:
                return self._of_artifacts(advice)
        return Effect.UNKNOWN

    def needed(self, run: Run) -> dict[str, Use]:
        """Return the artifacts that helped a run and that it had to find, each with its use.

        Those that the agent created, or had already seen in an earlier run of the thread, are left out.
        """
        analysis = self._analysis
        earlier = analysis.runs[: analysis.runs.index(run)]
        known = {each.artifact for other in earlier for each in analysis.experiences[other.id]}
        served = (each for each in analysis.experiences[run.id] if each.use.served and each.artifact not in known)
        return {each.artifact: each.use for each in served if not analysis.timeline.has_created(each.artifact)}

    def was_named_before_use(self, artifact: str, advice: GivenAdvice) -> bool:
        """Return whether advice named an artifact before the agent first used it."""
        return artifact in advice.record.artifacts and self._reached.get(artifact, -1) >= advice.since

    def failures(self, run: Run) -> list[AgentAction]:
        """Return the action to blame for each of a run's failed steps."""
        return [action for action in self._analysis.timeline.actions_of(run) if action.is_blamed]

    def searches(self, run: Run) -> int:
        """Return how many of a run's steps were searches."""
        return len({action.place for action in self._analysis.timeline.actions_of(run) if _is_search(action)})

    def _of_pitfall(self, advice: GivenAdvice) -> Effect:
        episodes = (
            episode
            for episode in self._analysis.episodes
            if any(action.place in advice.answers for action in episode.failures)
            or (episode.topic == advice.record.topic and episode.failures[-1].index >= advice.since)
        )
        effects = [fix_comparison.effect_of(episode, advice.fixes, self._analysis.timeline) for episode in episodes]
        return _strongest(effects or [Effect.UNHEEDED] * bool(advice.answers))

    def _of_command(self, advice: GivenAdvice) -> Effect:
        if not isinstance(advice.advice, CommandAdvice):
            return Effect.UNKNOWN
        later = (
            tried
            for action, purpose, tried in self._tries
            if purpose == advice.record.topic and action.index >= advice.since
        )
        return _strongest([command.effect_of(tried, advice.advice) for tried in later])

    def _of_artifacts(self, advice: GivenAdvice) -> Effect:
        """Return the effect of advice about artifacts.

        It is never a failure: a file that lacked what one task needed does not make its record wrong.
        """
        names = advice.record.artifacts
        if not all(name in self._uses for name in names):
            return Effect.NO_BEARING
        led_to = [self._uses[name] for name in names if self.was_named_before_use(name, advice)]
        return Effect.WORKED if any(use.served for use in led_to) else Effect.FOLLOWED if led_to else Effect.UNHEEDED


def _strongest(effects: Sequence[Effect]) -> Effect:
    return max(effects, key=lambda effect: effect.rank, default=Effect.NO_BEARING)


def _is_search(action: AgentAction) -> bool:
    if call := action.call:
        return not call.command.piped and bool(LISTERS & {call.tool, call.program})
    return is_search(action.step.tool) or bool(fetched_documents.returned(action.step))
