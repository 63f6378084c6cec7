"""A line of work, read once for every kind of record."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from hardwon.core.run import Run
from hardwon.learn.artifact_experience import ArtifactExperience, experiences
from hardwon.learn.error_recovery import Episode, find_episodes
from hardwon.learn.timeline import Timeline


@dataclass(frozen=True, slots=True)
class ThreadAnalysis:
    runs: Sequence[Run]
    timeline: Timeline
    episodes: Sequence[Episode]
    experiences: Mapping[str, Sequence[ArtifactExperience]]
    """For each run's id."""


def analyse_threads(conversation: Sequence[Run]) -> Iterator[ThreadAnalysis]:
    """One for the main line of a conversation, and one for each of its subagents."""
    for thread in dict.fromkeys(run.thread for run in conversation):
        runs = [run for run in conversation if run.thread == thread]
        timeline = Timeline(runs)
        yield ThreadAnalysis(
            runs, timeline, find_episodes(timeline), {run.id: experiences(run, timeline) for run in runs}
        )
