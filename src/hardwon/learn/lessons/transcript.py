"""Format a run as a transcript for a model. A long run is shortened, keeping its errors, fixes and ending."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hardwon.core.run import Run
from hardwon.learn.step_summary import StepSummary
from hardwon.signals.source_and_test_files import is_test
from hardwon.signals.text_cleaning import head_and_tail, shorten
from hardwon.signals.token_count import count_tokens

# The limits to try, in characters, for each step's call and output. All steps are shortened before any is left out.
_LENGTHS = (4000, 1500, 700, 350, 200, 120)
# Below this limit, reasoning is left out.
_LENGTH_FOR_REASONING = 350
_ENDING_STEPS = 2
# The shares of the token budget for the task, the agent's final answer, and the differences between two runs.
_TASK_SHARE, _ANSWER_SHARE, _DIFFERENCES_SHARE = 0.25, 0.1, 0.2
_MIN_ACTION_LENGTH = 60
_CHANGED_LINE = re.compile(r"^(?!--- )[+-].*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class VisibleRun:
    """A run, with the steps of it that a model may see."""

    run: Run
    turns: Sequence[StepSummary]


def transcript(subject: VisibleRun, tokens: int, rival: VisibleRun | None = None) -> str:
    """Return a transcript within a token budget. `rival` is a run that passed the task which the subject failed."""
    task = f"Task: {_clip_to_tokens(subject.run.task, int(tokens * _TASK_SHARE))}"
    if rival is None:
        facts = _clip_to_tokens(" ".join(_process_facts(subject.turns)), int(tokens * _DIFFERENCES_SHARE))
        work = _format_steps("Steps:", subject, tokens - count_tokens(task) - count_tokens(facts) - 2)
        return "\n".join((task, work, facts)).strip()
    own, rivals = distinguishing_steps(subject, rival), distinguishing_steps(rival, subject)
    differences = _differences({"failed": own, "passing": rivals}, int(tokens * _DIFFERENCES_SHARE))
    room = tokens - count_tokens(task) - count_tokens(differences) - 3
    passed = _format_steps(
        "Steps of the run that PASSED:", rival, room // 2, [summary.number for summary in rivals.values()]
    )
    room -= count_tokens(passed)
    failed = _format_steps("Steps of the run that FAILED:", subject, room, [summary.number for summary in own.values()])
    return "\n".join((task, failed, passed, differences)).strip()


def distinguishing_steps(subject: VisibleRun, other: VisibleRun) -> dict[str, StepSummary]:
    """Return the key actions that one run took and the other did not, each with the step that last took it."""
    own, others = _key_actions(subject), _key_actions(other)
    unmatched = [summary for action, summary in others.items() if action not in own]
    found = {}
    for action, summary in own.items():
        if action not in others:
            # If both runs called the tool, report only the arguments that differ.
            same_tool_calls = [set(call.arguments) for call in unmatched if call.step.tool == summary.step.tool]
            shared = max((call & set(summary.arguments) for call in same_tool_calls), key=len, default=set())
            differing = sorted((argument for argument in summary.arguments if argument not in shared), key=len)
            is_variant = summary.changes_service and shared and differing
            found[f"called {summary.step.tool} with {', '.join(differing)}" if is_variant else action] = summary
    return found


def _process_facts(turns: Sequence[StepSummary]) -> Iterator[str]:
    """Yield facts about how the agent worked, which shortened steps no longer show and a small model would miss."""
    # Edits of test files, recognised by name, do not count as changes to the code.
    edits = [summary.number for summary in turns if not all(map(is_test, summary.edits))]
    trials = [summary for summary in turns if summary.runs_own_code or summary.checks]
    if edits:
        read = {path for summary in turns if summary.number < edits[0] for path in summary.paths}
        if any(summary.number < edits[0] for summary in trials):
            yield "The agent ran the code before it changed anything."
        elif any(read.intersection(summary.edits) for summary in turns):  # New code cannot be run beforehand.
            yield "The agent never ran the code before it changed it."
        tallies = [
            summary.tally
            for summary in turns
            if summary.number >= edits[-1] and summary.tally and not summary.tally.is_empty
        ]
        if tallies:
            yield f"After its last change it ran tests, which {'passed' if tallies[-1].is_green else 'failed'}."
        elif any(summary.number >= edits[-1] for summary in trials):
            yield "After its last change it tried the code, but no test suite reported a result."
        else:
            yield "It checked nothing after its last change."
    errors = Counter(summary.error.signature for summary in turns if summary.error)
    if (times := max(errors.values(), default=0)) > 2:
        yield f"It met the same error {times} times."


def _key_actions(subject: VisibleRun) -> dict[str, StepSummary]:
    return {
        action: summary
        for summary in subject.turns
        for action in (
            *([f"called {summary.call}"] if summary.changes_service and not summary.has_failed else []),
            *(f"changed {path}" for path in summary.edits),
            *(f"ran {program}" for program in summary.checks if not summary.has_failed),
        )
    }


def _differences(sides: Mapping[str, Collection[str]], tokens: int) -> str:
    """Describe what only one of two runs did. Most such failures raise no error, so this is often the only clue."""
    room = tokens // max(sum(map(bool, sides.values())), 1) - 1
    return "\n".join(
        _clip_to_tokens(
            f"Only the {side} run: {'; '.join(shorten(action, _length(room, len(own))) for action in own)}", room
        )
        for side, own in sides.items()
        if own
    )


def _length(tokens: int, texts: int) -> int:
    return max(3 * tokens // texts, _MIN_ACTION_LENGTH)


def _format_steps(heading: str, subject: VisibleRun, tokens: int, important: Collection[int] = ()) -> str:
    """Format a run's steps within a token budget: first shorten them all, then leave out the least important."""
    answer = _clip_to_tokens(subject.run.answer, int(tokens * _ANSWER_SHARE))
    ending = [f"Last words: {answer}"] if answer else []

    def text(lines: dict[int, str]) -> str:
        return "\n".join((heading, *_with_gaps(lines, len(subject.run.steps)), *ending))

    for length in _LENGTHS:
        lines = {
            summary.number: _line(summary, length, is_last=summary is subject.turns[-1]) for summary in subject.turns
        }
        if count_tokens(text(lines)) <= tokens:
            return text(lines)
    selected: dict[int, str] = {}
    for summary in _by_importance(subject.turns, important):
        if count_tokens(text(more := {**selected, summary.number: lines[summary.number]})) <= tokens:
            selected = more
    return text(selected)


def _by_importance(turns: Sequence[StepSummary], important: Collection[int]) -> list[StepSummary]:
    """Sort steps by importance. Only an error's first occurrence and a file's last edit rank high."""
    first = {summary.error.signature: summary.number for summary in reversed(turns) if summary.error}
    last = {path: summary.number for summary in turns for path in summary.edits}
    last_check = max((summary.number for summary in turns if summary.checks), default=0)
    ending = {summary.number for summary in turns[-_ENDING_STEPS:]}

    def weight(summary: StepSummary) -> tuple[int, ...]:
        return (
            summary is turns[-1],
            summary.number in important,
            summary.is_turning_point,
            summary.number in ending or summary.number == last_check or summary.number in last.values(),
            summary.number in first.values(),
            summary.changes_service or bool(summary.edits),
            summary.has_failed or bool(summary.checks or summary.step.heard),
            summary.number,
        )

    return sorted(turns, key=weight, reverse=True)


def _line(summary: StepSummary, length: int, *, is_last: bool) -> str:
    step, output = summary.step, _output(summary, 2 * length if is_last else length)
    if summary.error and summary.error.line[:_MIN_ACTION_LENGTH] not in output:
        output = shorten(summary.error.line, length)
    state = "REFUSED" if step.refused else "ERROR" if summary.has_failed else ""
    result = " ".join(filter(None, (state, step.objection and shorten(step.objection, length), output)))
    thought = f"({shorten(step.reasoning, length // 2)}) " if step.reasoning and length >= _LENGTH_FOR_REASONING else ""
    line = f"{summary.number}. {thought}{_one_line(summary.call, length)}{f' -> {result}' if result else ''}"
    # Why a dialogue went wrong shows more often in what the user asked than in what a tool returned.
    return f"User: {_one_line(step.heard, 2 * length)}\n{line}" if step.heard else line


def _output(summary: StepSummary, length: int) -> str:
    text = summary.step.observation
    if len(text) <= length:
        return _one_line(text, length)
    if text.startswith("diff "):
        return shorten(" ".join(_CHANGED_LINE.findall(text)), length)
    if tally := summary.tally:
        totals = f"tests: {tally.passed} passed, {tally.failed + tally.errors} failed."
        return totals if tally.is_green else f"{totals} {_one_line(text, length)}"
    return _one_line(text, length)


def _with_gaps(lines: dict[int, str], steps: int) -> list[str]:
    note = [f"({steps - len(lines)} of {steps} steps are left out.)"] if len(lines) < steps else []
    return [*note, *(lines[number] for number in sorted(lines))] or ["(None.)"]


def _one_line(text: str, length: int) -> str:
    """Return the start and end of a text on one line, since that is where results are reported."""
    return " ".join(head_and_tail(" ".join(text.split()), length).split())


def _clip_to_tokens(text: str, tokens: int) -> str:
    length = 4 * tokens
    while length > 1 and count_tokens(shorten(text, length)) > tokens:
        length = length * 9 // 10
    return shorten(text, length) if length > 1 else ""
