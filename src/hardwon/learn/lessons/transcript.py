"""A run as a model reads it. A long one is cut with care: its errors, its recoveries and its ending stay."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from hardwon.core.run import Run
from hardwon.learn.step_summary import StepSummary
from hardwon.signals.source_and_test_files import is_test
from hardwon.signals.text_cleaning import head_and_tail, shorten
from hardwon.signals.token_count import count_tokens

# The characters that a step's call and its output may each have. All steps are shortened before any is left out.
_LENGTHS = (4000, 1500, 700, 350, 200, 120)
# Reasoning is the first thing to go.
_LENGTH_FOR_REASONING = 350
_ENDING_STEPS = 2
# The shares of the room that go to the task, to the agent's last words, and to the differences between two runs.
_TASK_SHARE, _ANSWER_SHARE, _DIFFERENCES_SHARE = 0.25, 0.1, 0.2
_SHORTEST_DEED = 60
_CHANGED_LINE = re.compile(r"^(?!--- )[+-].*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class VisibleRun:
    """A run, with the steps of it that a model may see."""

    run: Run
    turns: Sequence[StepSummary]


def transcript(subject: VisibleRun, tokens: int, rival: VisibleRun | None = None) -> str:
    """Within some tokens. The rival is a run that passed the task which the subject failed."""
    task = f"Task: {_clipped(subject.run.task, int(tokens * _TASK_SHARE))}"
    if rival is None:
        facts = _clipped(" ".join(_habits(subject.turns)), int(tokens * _DIFFERENCES_SHARE))
        work = _work("Steps:", subject, tokens - count_tokens(task) - count_tokens(facts) - 2)
        return "\n".join((task, work, facts)).strip()
    own, rivals = distinguishing_steps(subject, rival), distinguishing_steps(rival, subject)
    differences = _differences({"failed": own, "passing": rivals}, int(tokens * _DIFFERENCES_SHARE))
    room = tokens - count_tokens(task) - count_tokens(differences) - 3
    passed = _work("Steps of the run that PASSED:", rival, room // 2, [turn.number for turn in rivals.values()])
    room -= count_tokens(passed)
    failed = _work("Steps of the run that FAILED:", subject, room, [turn.number for turn in own.values()])
    return "\n".join((task, failed, passed, differences)).strip()


def distinguishing_steps(subject: VisibleRun, other: VisibleRun) -> dict[str, StepSummary]:
    """What one run did that bears on its result and that the other did not, each with the step that last did it."""
    own, others = _deeds(subject), _deeds(other)
    unmatched = [turn for deed, turn in others.items() if deed not in own]
    found = {}
    for deed, turn in own.items():
        if deed not in others:
            # Of two calls to one tool, only the arguments that differ are news.
            twins = [set(twin.arguments) for twin in unmatched if twin.step.tool == turn.step.tool]
            shared = max((twin & set(turn.arguments) for twin in twins), key=len, default=set())
            news = sorted((argument for argument in turn.arguments if argument not in shared), key=len)
            is_twin = turn.changes_service and shared and news
            found[f"called {turn.step.tool} with {', '.join(news)}" if is_twin else deed] = turn
    return found


def _habits(turns: Sequence[StepSummary]) -> Iterator[str]:
    """How the agent worked. The cut steps no longer show it, and a small model would not see it anyway."""
    # Whether a file is the fix or a test of it is told by its name.
    edits = [turn.number for turn in turns if not all(map(is_test, turn.edits))]
    trials = [turn for turn in turns if turn.runs_own_code or turn.checks]
    if edits:
        read = {path for turn in turns if turn.number < edits[0] for path in turn.paths}
        if any(turn.number < edits[0] for turn in trials):
            yield "The agent ran the code before it changed anything."
        elif any(read.intersection(turn.edits) for turn in turns):  # New code cannot be run beforehand.
            yield "The agent never ran the code before it changed it."
        tallies = [turn.tally for turn in turns if turn.number >= edits[-1] and turn.tally and not turn.tally.is_empty]
        if tallies:
            yield f"After its last change it ran tests, which {'passed' if tallies[-1].is_green else 'failed'}."
        elif any(turn.number >= edits[-1] for turn in trials):
            yield "After its last change it tried the code, but no test suite reported a result."
        else:
            yield "It checked nothing after its last change."
    errors = Counter(turn.error.signature for turn in turns if turn.error)
    if (times := max(errors.values(), default=0)) > 2:
        yield f"It met the same error {times} times."


def _deeds(subject: VisibleRun) -> dict[str, StepSummary]:
    return {
        deed: turn
        for turn in subject.turns
        for deed in (
            *([f"called {turn.call}"] if turn.changes_service and not turn.has_failed else []),
            *(f"changed {path}" for path in turn.edits),
            *(f"ran {program}" for program in turn.checks if not turn.has_failed),
        )
    }


def _differences(sides: Mapping[str, Collection[str]], tokens: int) -> str:
    """Most such failures raise no error, so this is often all there is to see."""
    room = tokens // max(sum(map(bool, sides.values())), 1) - 1
    return "\n".join(
        _clipped(f"Only the {side} run: {'; '.join(shorten(deed, _length(room, len(own))) for deed in own)}", room)
        for side, own in sides.items()
        if own
    )


def _length(tokens: int, texts: int) -> int:
    return max(3 * tokens // texts, _SHORTEST_DEED)


def _work(heading: str, subject: VisibleRun, tokens: int, telling: Collection[int] = ()) -> str:
    answer = _clipped(subject.run.answer, int(tokens * _ANSWER_SHARE))
    ending = [f"Last words: {answer}"] if answer else []

    def text(lines: dict[int, str]) -> str:
        return "\n".join((heading, *_with_gaps(lines, len(subject.run.steps)), *ending))

    for length in _LENGTHS:
        lines = {turn.number: _line(turn, length, is_last=turn is subject.turns[-1]) for turn in subject.turns}
        if count_tokens(text(lines)) <= tokens:
            return text(lines)
    kept: dict[int, str] = {}
    for turn in _by_weight(subject.turns, telling):
        if count_tokens(text(more := {**kept, turn.number: lines[turn.number]})) <= tokens:
            kept = more
    return text(kept)


def _by_weight(turns: Sequence[StepSummary], telling: Collection[int]) -> list[StepSummary]:
    """An error that comes again, and a file that is edited again, say less the second time."""
    first = {turn.error.signature: turn.number for turn in reversed(turns) if turn.error}
    last = {path: turn.number for turn in turns for path in turn.edits}
    last_check = max((turn.number for turn in turns if turn.checks), default=0)
    ending = {turn.number for turn in turns[-_ENDING_STEPS:]}

    def weight(turn: StepSummary) -> tuple[int, ...]:
        return (
            turn is turns[-1],
            turn.number in telling,
            turn.is_turning_point,
            turn.number in ending or turn.number == last_check or turn.number in last.values(),
            turn.number in first.values(),
            turn.changes_service or bool(turn.edits),
            turn.has_failed or bool(turn.checks or turn.step.heard),
            turn.number,
        )

    return sorted(turns, key=weight, reverse=True)


def _line(turn: StepSummary, length: int, *, is_last: bool) -> str:
    step, output = turn.step, _output(turn, 2 * length if is_last else length)
    if turn.error and turn.error.line[:_SHORTEST_DEED] not in output:
        output = shorten(turn.error.line, length)
    state = "REFUSED" if step.refused else "ERROR" if turn.has_failed else ""
    result = " ".join(filter(None, (state, step.objection and shorten(step.objection, length), output)))
    thought = f"({shorten(step.reasoning, length // 2)}) " if step.reasoning and length >= _LENGTH_FOR_REASONING else ""
    line = f"{turn.number}. {thought}{_squeezed(turn.call, length)}{f' -> {result}' if result else ''}"
    # Why a dialogue went wrong is more often in what the user wished than in what a tool returned.
    return f"User: {_squeezed(step.heard, 2 * length)}\n{line}" if step.heard else line


def _output(turn: StepSummary, length: int) -> str:
    text = turn.step.observation
    if len(text) <= length:
        return _squeezed(text, length)
    if text.startswith("diff "):
        return shorten(" ".join(_CHANGED_LINE.findall(text)), length)
    if tally := turn.tally:
        totals = f"tests: {tally.passed} passed, {tally.failed + tally.errors} failed."
        return totals if tally.is_green else f"{totals} {_squeezed(text, length)}"
    return _squeezed(text, length)


def _with_gaps(lines: dict[int, str], steps: int) -> list[str]:
    note = [f"({steps - len(lines)} of {steps} steps are left out.)"] if len(lines) < steps else []
    return [*note, *(lines[number] for number in sorted(lines))] or ["(None.)"]


def _squeezed(text: str, length: int) -> str:
    """On one line. A verdict comes first or last."""
    return " ".join(head_and_tail(" ".join(text.split()), length).split())


def _clipped(text: str, tokens: int) -> str:
    length = 4 * tokens
    while length > 1 and count_tokens(shorten(text, length)) > tokens:
        length = length * 9 // 10
    return shorten(text, length) if length > 1 else ""
