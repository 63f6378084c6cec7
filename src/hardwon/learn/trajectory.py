"""Trajectories: a task with its actions and trimmed observations, without the reasoning."""

from collections.abc import Iterator, Sequence

from hardwon.core.evidence import Candidate, Cues, Evidence, Finding
from hardwon.core.record import Kind, Type
from hardwon.core.run import Outcome, Run, Step
from hardwon.learn.story import Story
from hardwon.signals.programs import Role
from hardwon.signals.text import shorten
from hardwon.signals.tools import path_of
from hardwon.signals.verdict import State

# Sized so that one trajectory fits a briefing of the default budget. The stored run keeps every step.
_MAX_STEPS = 10
_TASK_LENGTH = 160
_ACTION_LENGTH = 70
_OBSERVATION_LENGTH = 50


def extract(story: Story) -> Iterator[Finding]:
    for run in story.runs:
        if run.steps and not run.is_commit:
            yield Finding(kind=Kind.TRAJECTORY, topic=run.id, run=run.id, detail={"steps": _outline(run, story)})


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    run = evidence[0]
    ending = {
        Outcome.SUCCESS: "succeeded",
        Outcome.FAILURE: "failed",
        Outcome.UNKNOWN: "has no known outcome",
    }
    basis = "" if run.outcome is Outcome.UNKNOWN or run.outcome_source.is_grade else ", going by its own tests"
    heading = f"A run that {ending[run.outcome]}{basis}. Task: {shorten(run.task, _TASK_LENGTH)}"
    yield Candidate(
        kind=Kind.TRAJECTORY,
        type=Type.EPISODIC,
        topic=run.topic,
        content=f"{heading}\n{run.detail['steps']}",
        support=evidence,
        cues=Cues(passages={run.task: 1.0}),
    )


def _outline(run: Run, story: Story) -> str:
    """The steps that say most: errors and their ends, edits of the project, then the last ones."""
    acts = [act for act in story.timeline.acts if act.run is run]
    turning = {
        act.place for episode in story.episodes if episode.fix for act in (episode.failures[0], episode.end) if act
    }
    weight = dict.fromkeys(range(1, len(run.steps) + 1), 0)
    results = {}
    for act in acts:
        edits = act.role is Role.FILE and any(not story.timeline.is_scratch(touch.path) for touch in act.touches)
        rank = 3 if edits else 2 if act.place in turning else 1 if act.role.is_check or act.error else 0
        weight[act.place.step] = max(weight[act.place.step], rank)
        if act.verdict.state is State.FAILED and act.verdict.error:
            results[act.place.step] = act.verdict.error.line
    kept = sorted(sorted(weight, key=lambda number: (-weight[number], -number))[:_MAX_STEPS])
    lines = [f"{number}. {_line(run.steps[number - 1], results.get(number, ''))}" for number in kept]
    if len(kept) < len(run.steps):
        lines.append(f"({len(kept)} of {len(run.steps)} steps)")
    return "\n".join(lines)


def _line(step: Step, error: str) -> str:
    action = step.action or f"{step.tool}({path_of(step) or ', '.join(step.arguments)})"
    last_line = step.observation.rstrip().rpartition("\n")[2].strip("=- ")
    # What a tool returns is somebody's data; its errors are not.
    result = shorten(error or (last_line if step.action else ""), _OBSERVATION_LENGTH)
    return shorten(action, _ACTION_LENGTH) + (f" → {result}" if result else "")
