"""Split a run into passages for the search index."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from hardwon.core.lazy_regex import regex
from hardwon.core.run import Run, Step
from hardwon.core.search_results import PASSAGE_LENGTH
from hardwon.signals.error_parsing import find_errors
from hardwon.signals.text_cleaning import shorten
from hardwon.signals.tool_classification import ToolPurpose, purpose_of


class Section(IntEnum):
    """The part of a run that a passage comes from. The index stores these numbers."""

    TOPIC = auto()
    """The beginning of the request. It is never returned as a hit, but helps to find the run's other passages."""
    REQUEST = auto()
    PRIVATE = auto()
    """What the user typed besides the request. It is not shown to colleagues."""
    ANSWER = auto()
    REMARK = auto()
    """What the agent said between its steps."""
    REPORT = auto()
    """A plan, a subagent's findings, or the text of a commit or a pull request that the agent wrote."""
    ERROR = auto()
    COMMIT = auto()
    RECORD = auto()


class Passage(NamedTuple):
    section: Section
    text: str
    step: int | None = None


USER, AGENT = "User: ", "Agent: "
# A request up to this long is joined to the start of its answer. Alone, it would match questions but answer none.
_SHORT_REQUEST = 300
_TOPIC_LENGTH = 400
_COMMAND_LENGTH, _ERROR_LENGTH, _BEFORE_ERROR = 160, 560, 200
# Where to split a text, best first: before a heading, between paragraphs, lines, sentences and words.
_BREAKS = tuple(map(regex, (r"\n+(?=#+ )", r"\n\s*\n", r"\n", r"(?<=[.!?])\s|(?<=[。！？])", r"\s")))
# Codex ends an answer with such lines, which are directives for its own user interface.
_DIRECTIVE = regex(r"^::[a-z-]+\{.*\}$", re.MULTILINE)
# Claude Code ends a subagent's report with its id and its token usage.
_TRAILER = regex(r"^agentId: .*$|<usage>[^<]*</usage>", re.MULTILINE)
_REPORTING_TOOLS = frozenset({"task", "agent", "taskoutput", "wait_agent", "askuserquestion", "request_user_input"})
_WRITES_PROSE = regex(r"\b(git commit|(gh|glab) (pr|mr|issue) (create|comment|edit))\b.*\n.*\n")
# A pipe or a polled session hides the exit code. Such output is read for errors only if it has one of these words.
_FAILURE_WORDS = ("rror", "FAIL", "panic", "fatal", "Traceback", "Exception", "not found")
_READS_FILES = regex(r"(?:cd \S+ && )?(?:cat|sed|rg|grep|nl|head|tail|find|ls|git (?:diff|show|log|grep))\b")


def passages(run: Run) -> list[Passage]:
    """Return a run's distinct passages: what the user typed, what the agent said, and the errors that it met."""
    if run.is_commit:
        found: Iterable[Passage] = (Passage(Section.COMMIT, text) for text in split(run.task))
    else:
        found = (*_request_and_answer(run), *_remarks(run), *_from_steps(run))
    distinct: dict[str, Passage] = {}
    for passage in found:
        distinct.setdefault(passage.text, passage)
    topic = run.task.partition("\n")[0] if run.is_commit else run.task
    return [Passage(Section.TOPIC, topic[:_TOPIC_LENGTH]), *distinct.values()]


def split(text: str, label: str = "") -> Iterator[str]:
    """Split a text into passages at its most natural breaks, and prefix each with `label`."""
    text, room = text.strip(), PASSAGE_LENGTH - len(label)
    while text:
        end = _split_point(text, room)
        yield label + text[:end].rstrip()
        text = text[end:].lstrip()


def _split_point(text: str, room: int) -> int:
    """Return the best index at which to end a passage of at most `room` characters, and at least half that."""
    if len(text) <= room:
        return len(text)
    for pattern in _BREAKS:
        if ends := [found.start() for found in pattern.finditer(text, room // 2, room)]:
            return ends[-1]
    return room


def _request_and_answer(run: Run) -> Iterator[Passage]:
    request, answer = run.task.strip(), _DIRECTIVE.sub("", run.answer).strip()
    asker = AGENT if run.thread else USER
    if request and answer and len(request) <= _SHORT_REQUEST:
        opening = f"{asker}{request}\n\n{AGENT}"
        end = _split_point(answer, PASSAGE_LENGTH - len(opening))
        yield Passage(Section.ANSWER, opening + answer[:end].rstrip())
        request, answer = "", answer[end:]
    yield from (Passage(Section.REQUEST, text) for text in split(request, asker))
    yield from (Passage(Section.ANSWER, text) for text in split(answer, AGENT))
    for message in run.said:
        if message.strip() not in run.task:
            yield from (Passage(Section.PRIVATE, text) for text in split(message, USER))


def _remarks(run: Run) -> Iterator[Passage]:
    """Yield what the agent said between its steps.

    Successive remarks are joined, since a single remark often makes no sense without the one before.
    """
    joined, first = "", 0
    for number, step in enumerate(run.steps, 1):
        for text in split(step.reasoning, AGENT):
            if joined and len(longer := f"{joined}\n\n{text.removeprefix(AGENT)}") <= PASSAGE_LENGTH:
                joined = longer
                continue
            if joined:
                yield Passage(Section.REMARK, joined, first)
            joined, first = text, number
    if joined:
        yield Passage(Section.REMARK, joined, first)


def _from_steps(run: Run) -> Iterator[Passage]:
    seen_errors: set[str] = set()
    for number, step in enumerate(run.steps, 1):
        for words in (step.heard, step.objection):
            yield from (Passage(Section.REQUEST, text, number) for text in split(words, USER))
        yield from (Passage(Section.REPORT, text, number) for text in split(_report(step)))
        if (line := _error_line(step)) and line not in seen_errors:
            seen_errors.add(line)
            yield Passage(Section.ERROR, _error_text(step, line, run.steps[number : number + 1], run.answer), number)


def _report(step: Step) -> str:
    if step.tool.lower() in _REPORTING_TOOLS and not (step.error or step.refused):
        return _TRAILER.sub("", step.observation)
    if isinstance(plan := step.arguments.get("plan"), str):
        return plan
    return step.action if _WRITES_PROSE.search(step.action) else ""


def _error_line(step: Step) -> str:
    if step.refused or not (step.action or step.tool == "exec" or purpose_of(step) is ToolPurpose.SERVICE):
        return ""
    has_failed = step.error or bool(step.exit_code)
    if not has_failed:
        is_hidden = (step.exit_code is None or "|" in step.action) and not _READS_FILES.match(step.action)
        if not (is_hidden and any(word in step.observation for word in _FAILURE_WORDS)):
            return ""
    errors = find_errors(step.observation, failed=has_failed)
    return errors[0].line if errors else ""


def _error_text(step: Step, line: str, following: Iterable[Step], answer: str) -> str:
    """Return an error's passage: the command, the lines around the error, and what the agent said or ran next."""
    output = step.observation
    at = output.find(line[:40])
    start = output.rfind("\n", 0, max(at - _BEFORE_ERROR, 0)) + 1
    start = start if at - start <= 2 * _BEFORE_ERROR else at
    excerpt = line if at < 0 else output[start:]
    excerpt = excerpt[: max(at - start, 0) + _split_point(excerpt[max(at - start, 0) :], _ERROR_LENGTH - _BEFORE_ERROR)]
    text = f"$ {shorten(step.action or step.tool, _COMMAND_LENGTH)}\n{excerpt.strip()}"
    reaction = next((later.reasoning or (later.action and f"$ {later.action}") for later in following), answer).strip()
    if reaction:
        text += f"\n\n{AGENT}"
        text += reaction[: _split_point(reaction, PASSAGE_LENGTH - len(text))]
    return text
