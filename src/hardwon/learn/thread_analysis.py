"""The analysis of one thread of a conversation, computed once and shared by all the learners."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from hardwon.core.run import Run
from hardwon.learn.artifact_experience import ArtifactExperience, experiences
from hardwon.learn.error_recovery import Episode, find_episodes
from hardwon.learn.timeline import Timeline


@dataclass(frozen=True, slots=True)
class ThreadAnalysis:
    """The runs of the main agent or of one subagent, with their actions, error episodes and use of artifacts."""

    runs: Sequence[Run]
    timeline: Timeline
    episodes: Sequence[Episode]
    experiences: Mapping[str, Sequence[ArtifactExperience]]
    """The artifacts that each run consulted, by run id."""


def analyse_threads(conversation: Sequence[Run]) -> Iterator[ThreadAnalysis]:
    """Yield an analysis of a conversation's main thread, and one for each of its subagents."""
    for thread in dict.fromkeys(run.thread for run in conversation):
        runs = [run for run in conversation if run.thread == thread]
        timeline = Timeline(runs)
        yield ThreadAnalysis(
            runs, timeline, find_episodes(timeline), {run.id: experiences(run, timeline) for run in runs}
        )
