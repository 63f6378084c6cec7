"""The learner for trajectories: a task with its actions and trimmed observations, without the reasoning."""

from collections.abc import Iterator, Sequence

from hardwon.core.advice.trajectory import TrajectoryAdvice
from hardwon.core.evidence import Candidate, Evidence, Finding, IndexKeys
from hardwon.core.lesson import KEY_WEIGHT
from hardwon.core.record import Kind, Type
from hardwon.core.run import Outcome
from hardwon.learn.step_summary import StepSummary, lesson_origin, summarise_steps
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals import lesson_matching
from hardwon.signals.command_classification import invocations
from hardwon.signals.remote_code_detection import runs_download
from hardwon.signals.sql_parsing import is_sql
from hardwon.signals.text_cleaning import shorten
from hardwon.signals.tool_classification import path_of

# Sized so that one trajectory fits a briefing of the default budget. The stored run keeps every step.
_MAX_STEPS = 10
_TASK_LENGTH = 160
_ACTION_LENGTH = 70
# Queries get more room, because their tables and joins come after the first words.
_QUERY_LENGTH = 200
_OBSERVATION_LENGTH = 50


def extract(analysis: ThreadAnalysis) -> Iterator[Finding]:
    """Yield an outline of each run that has steps and is not a commit."""
    for run in analysis.runs:
        if run.steps and not run.is_commit:
            step_summaries = summarise_steps(run, analysis)
            detail = {
                "steps": _outline(step_summaries, is_private=run.is_private),
                "origin": lesson_origin(run, step_summaries),
            }
            yield Finding(kind=Kind.TRAJECTORY, topic=run.id, run=run.id, detail=detail)


def summarise(evidence: Sequence[Evidence]) -> Iterator[Candidate]:
    """Yield the candidate for one run's trajectory."""
    run = evidence[0]
    basis = "" if run.outcome is Outcome.UNKNOWN or run.outcome_source.is_grade else ", going by its own tests"
    task = shorten(run.task, _TASK_LENGTH)
    yield Candidate(
        kind=Kind.TRAJECTORY,
        type=Type.EPISODIC,
        topic=run.topic,
        advice=TrajectoryAdvice(task=task, outcome=run.outcome, basis=basis, steps=run.detail["steps"]),
        support=evidence,
        keys=IndexKeys(anchors=frozenset({lesson_matching.ANY}), passages={run.task: KEY_WEIGHT}),
        metadata={"origins": [run.detail["origin"]]},
    )


def in_full(
    task: str, step_summaries: Sequence[StepSummary], outcome: Outcome, *, is_opinion: bool
) -> TrajectoryAdvice:
    """Return a trajectory with every action and observation, untrimmed."""
    basis = " (in a model's opinion)" if is_opinion and outcome is not Outcome.UNKNOWN else ""
    steps = (f"{summary.number}. {summary.call}\n→ {summary.step.observation.strip()}" for summary in step_summaries)
    return TrajectoryAdvice(task=task, outcome=outcome, basis=basis, steps="\n".join(steps))


def _outline(step_summaries: Sequence[StepSummary], *, is_private: bool) -> str:
    """Return a line for each of the most informative steps: edits, then fixed errors, then checks, then the latest."""

    def weight(summary: StepSummary) -> tuple[int, int]:
        return 3 if summary.edits else 2 if summary.is_turning_point else int(
            bool(summary.checks or summary.is_blamed)
        ), summary.number

    selected = sorted(sorted(step_summaries, key=weight)[-_MAX_STEPS:], key=lambda summary: summary.number)
    lines = [
        f"{summary.number}. {_line_without_values(summary) if is_private else _line(summary)}" for summary in selected
    ]
    if len(selected) < len(step_summaries):
        lines.append(f"({len(selected)} of {len(step_summaries)} steps)")
    return "\n".join(lines)


def _line_without_values(summary: StepSummary) -> str:
    """Describe an end user's step without values or results, since every user may see it."""
    step = summary.step
    programs = ", ".join(call.program for call in invocations(step.action)) if not is_sql(step.action) else "SQL"
    return (programs if step.action else f"{step.tool}({', '.join(step.arguments)})") + " → failed" * summary.has_failed


def _line(summary: StepSummary) -> str:
    """Describe a step on one line: its action, and its error or last line of output."""
    step, error = summary.step, summary.error.line if summary.error else ""
    if runs_download(step.action):  # Nobody reviews a trajectory, and an agent may follow it.
        return "(a command that runs a download)"
    action = step.action or f"{step.tool}({path_of(step) or ', '.join(summary.arguments)})"
    max_length = (
        _QUERY_LENGTH if any(is_sql(str(text)) for text in (step.action, *step.arguments.values())) else _ACTION_LENGTH
    )
    last_line = step.observation.rstrip().rpartition("\n")[2].strip("=- ")
    # A tool's result may be somebody's data, so only its errors are shown.
    result = shorten(error or (last_line if step.action else ""), _OBSERVATION_LENGTH)
    return shorten(action, max_length) + (f" → {result}" if result else "")
