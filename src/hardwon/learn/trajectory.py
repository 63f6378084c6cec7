"""Trajectories: a task with its actions and trimmed observations, without the reasoning."""

from collections.abc import Iterator, Sequence

from hardwon.core.advice.trajectory import TrajectoryAdvice
from hardwon.core.evidence import Candidate, Evidence, Finding, IndexKeys
from hardwon.core.lesson import KEY_WEIGHT
from hardwon.core.record import Kind, Type
from hardwon.core.run import Outcome
from hardwon.learn.course import Turn, origin, turns
from hardwon.learn.story import Story
from hardwon.signals import lessons
from hardwon.signals.downloads import runs_download
from hardwon.signals.programs import invocations
from hardwon.signals.sql import is_sql
from hardwon.signals.text import shorten
from hardwon.signals.tools import path_of

# Sized so that one trajectory fits a briefing of the default budget. The stored run keeps every step.
_MAX_STEPS = 10
_TASK_LENGTH = 160
_ACTION_LENGTH = 70
# A query's first words say little: its tables and joins come later.
_QUERY_LENGTH = 200
_OBSERVATION_LENGTH = 50


def extract(story: Story) -> Iterator[Finding]:
    for run in story.runs:
        if run.steps and not run.is_commit:
            course = turns(run, story)
            detail = {"steps": _outline(course, is_private=run.is_private), "origin": origin(run, course)}
            yield Finding(kind=Kind.TRAJECTORY, topic=run.id, run=run.id, detail=detail)


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    run = evidence[0]
    basis = "" if run.outcome is Outcome.UNKNOWN or run.outcome_source.is_grade else ", going by its own tests"
    task = shorten(run.task, _TASK_LENGTH)
    yield Candidate(
        kind=Kind.TRAJECTORY,
        type=Type.EPISODIC,
        topic=run.topic,
        advice=TrajectoryAdvice(task=task, outcome=run.outcome, basis=basis, steps=run.detail["steps"]),
        support=evidence,
        keys=IndexKeys(anchors=frozenset({lessons.ANY}), passages={run.task: KEY_WEIGHT}),
        metadata={"origins": [run.detail["origin"]]},
    )


def in_full(task: str, course: Sequence[Turn], outcome: Outcome, *, is_opinion: bool) -> TrajectoryAdvice:
    """Every action and every observation."""
    basis = " (in a model's opinion)" if is_opinion and outcome is not Outcome.UNKNOWN else ""
    steps = (f"{turn.number}. {turn.call}\n→ {turn.step.observation.strip()}" for turn in course)
    return TrajectoryAdvice(task=task, outcome=outcome, basis=basis, steps="\n".join(steps))


def _outline(course: Sequence[Turn], *, is_private: bool) -> str:
    """The steps that say most: errors and their ends, edits of the project, then the last ones."""

    def weight(turn: Turn) -> tuple[int, int]:
        return 3 if turn.edits else 2 if turn.is_turning_point else int(
            bool(turn.checks or turn.is_blamed)
        ), turn.number

    kept = sorted(sorted(course, key=weight)[-_MAX_STEPS:], key=lambda turn: turn.number)
    lines = [f"{turn.number}. {_impersonal_line(turn) if is_private else _line(turn)}" for turn in kept]
    if len(kept) < len(course):
        lines.append(f"({len(kept)} of {len(course)} steps)")
    return "\n".join(lines)


def _impersonal_line(turn: Turn) -> str:
    """An end user's step, which everybody may see: what was called, and no value or result."""
    step = turn.step
    programs = ", ".join(call.program for call in invocations(step.action)) if not is_sql(step.action) else "SQL"
    return (programs if step.action else f"{step.tool}({', '.join(step.arguments)})") + " → failed" * turn.has_failed


def _line(turn: Turn) -> str:
    step, error = turn.step, turn.error.line if turn.error else ""
    if runs_download(step.action):  # Nobody reviews a trajectory, and an agent may follow it.
        return "(a command that runs a download)"
    action = step.action or f"{step.tool}({path_of(step) or ', '.join(turn.arguments)})"
    room = (
        _QUERY_LENGTH if any(is_sql(str(text)) for text in (step.action, *step.arguments.values())) else _ACTION_LENGTH
    )
    last_line = step.observation.rstrip().rpartition("\n")[2].strip("=- ")
    # What a tool returns is somebody's data; its errors are not.
    result = shorten(error or (last_line if step.action else ""), _OBSERVATION_LENGTH)
    return shorten(action, room) + (f" → {result}" if result else "")
