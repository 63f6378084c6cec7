"""What came of each piece of advice."""

from collections.abc import Sequence

from hardwon.core.advice.command import CommandAdvice
from hardwon.core.artifact import Use
from hardwon.core.effect import Effect
from hardwon.core.record import Kind
from hardwon.core.run import Run
from hardwon.learn import command
from hardwon.learn.act import Act
from hardwon.learn.following import fixes
from hardwon.learn.following.hearing import Given
from hardwon.learn.story import Story
from hardwon.signals import documents
from hardwon.signals.toolchains import LISTERS
from hardwon.signals.tools import is_search


class Conduct:
    """What an agent did in a story, read once for all the advice that it had."""

    def __init__(self, story: Story) -> None:
        self._story, timeline = story, story.timeline
        self._tries = list(command.tries(story))
        self._uses: dict[str, Use] = {}
        starts = {act.place: act.index for act in reversed(timeline.acts)}
        self._reached = {touch.path: act.index for act in reversed(timeline.acts) for touch in act.touches}
        for experience in (each for own in story.experiences.values() for each in own):
            name, use = experience.artifact, experience.use
            if use is not Use.RETURNED:
                self._uses[name] = max(use, self._uses.get(name, use), key=lambda use: use.rank)
                # An artifact that a caller merely says was used has no step.
                first = min((starts[place] for place in experience.places), default=len(timeline.acts))
                self._reached[name] = min(first, self._reached.get(name, first))

    def effect(self, advice: Given) -> Effect:
        match advice.record.kind:
            case Kind.PITFALL:
                return self._of_pitfall(advice)
            case Kind.COMMAND:
                return self._of_command(advice)
            case Kind.ARTIFACT | Kind.PAIR:
                return self._of_artifacts(advice)
        return Effect.UNKNOWN

    def needed(self, run: Run) -> dict[str, Use]:
        """The artifacts that served a run and had to be found: it had not made them, nor met them for another task."""
        story = self._story
        earlier = story.runs[: story.runs.index(run)]
        known = {each.artifact for other in earlier for each in story.experiences[other.id]}
        served = (each for each in story.experiences[run.id] if each.use.served and each.artifact not in known)
        return {each.artifact: each.use for each in served if not story.timeline.has_created(each.artifact)}

    def is_news(self, artifact: str, advice: Given) -> bool:
        """Whether advice named an artifact before the agent came to it."""
        return artifact in advice.record.artifacts and self._reached.get(artifact, -1) >= advice.since

    def failures(self, run: Run) -> list[Act]:
        """One for each failed step."""
        return [act for act in self._story.timeline.acts_of(run) if act.is_blamed]

    def searches(self, run: Run) -> int:
        return len({act.place for act in self._story.timeline.acts_of(run) if _is_search(act)})

    def _of_pitfall(self, advice: Given) -> Effect:
        episodes = (
            episode
            for episode in self._story.episodes
            if any(act.place in advice.answers for act in episode.failures)
            or (episode.topic == advice.record.topic and episode.failures[-1].index >= advice.since)
        )
        effects = [fixes.effect_of(episode, advice.fixes, self._story.timeline) for episode in episodes]
        return _strongest(effects or [Effect.UNHEEDED] * bool(advice.answers))

    def _of_command(self, advice: Given) -> Effect:
        if not isinstance(advice.advice, CommandAdvice):
            return Effect.UNKNOWN
        later = (
            tried for act, purpose, tried in self._tries if purpose == advice.record.topic and act.index >= advice.since
        )
        return _strongest([command.effect_of(tried, advice.advice) for tried in later])

    def _of_artifacts(self, advice: Given) -> Effect:
        """Never a failure: that a file lacked what one task needed says nothing against the note on it."""
        names = advice.record.artifacts
        if not all(name in self._uses for name in names):
            return Effect.NO_BEARING
        led_to = [self._uses[name] for name in names if self.is_news(name, advice)]
        return Effect.WORKED if any(use.served for use in led_to) else Effect.FOLLOWED if led_to else Effect.UNHEEDED


def _strongest(effects: Sequence[Effect]) -> Effect:
    return max(effects, key=lambda effect: effect.rank, default=Effect.NO_BEARING)


def _is_search(act: Act) -> bool:
    if call := act.call:
        return not call.command.piped and bool(LISTERS & {call.tool, call.program})
    return is_search(act.step.tool) or bool(documents.returned(act.step))
