"""Build the digest of a conversation that a model is shown: its most important parts, within a token budget."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from hardwon.core.run import Run, Step
from hardwon.learn.agent_action import AgentAction
from hardwon.learn.pasted_text import split_message
from hardwon.learn.reflection.findings import ReflectionProgress
from hardwon.learn.step_summary import StepSummary, summarise_steps
from hardwon.learn.thread_analysis import ThreadAnalysis
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.error_parsing import ErrorCategory, find_errors
from hardwon.signals.search_terms import terms
from hardwon.signals.text_cleaning import head_and_tail, shorten
from hardwon.signals.token_count import count_tokens
from hardwon.signals.tool_classification import ToolPurpose, purpose_of
from hardwon.signals.toolchains import PLAIN_TOOLS

# Optional text is shown up to this size. With the instructions and related records, that keeps a typical conversation's
# prompt under 8,000 tokens.
_USUAL_TOKENS = 3200
# If the essential text alone is longer than that, the digest may grow to this multiple of it.
_GROWTH = 1.6
# Lengths in characters.
_BRIEF, _LONG = 500, 8000
_CALL, _LONG_CALL = 150, 400
_OUTPUT, _LONG_OUTPUT = 240, 600
_REMARK = 360
_MAX_FILES = 8
# A fix that comes more steps than this after its failure is found through its episode instead.
_STEPS_AFTER_FAILURE = 3
# The prompt puts the digest between these tags, so text in the digest must not be able to close them.
_TAG = re.compile(r"<(?=\s*/?\s*(?:conversation|records|rules)\s*>)", re.IGNORECASE)
_PATH = re.compile(r"[\w~-]*[./][\w./-]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n|(?<=。)")
# Only a hint for ranking: a diagnosis in another language is still shown if it follows an error.
_DIAGNOSIS = re.compile(r"\b(?:fail(?:ed|s|ures?)|because|caused?|turns out|culprit)\b|因为|原因|失败", re.IGNORECASE)
_LINK = re.compile(r"\[([^\]\n]+)\]\([^)\s]+\)")
_SMALL_TALK = frozenset(
    terms("hi hello hey thanks thank thx ok okay yes yep sure good great nice cool looks lgtm go ahead continue bye")
    + terms("你好 谢谢 好的 继续 可以")
)
_CODE_ERRORS = (ErrorCategory.ASSERTION, ErrorCategory.SYNTAX, ErrorCategory.BUG)


class Rank(IntEnum):
    """The priority of a piece of text in the digest, highest first."""

    REQUEST = auto()
    WORDS = auto()
    OUTLINE = auto()
    CONCLUSION = auto()
    """Text up to this rank is shown if the prompt can hold it; the rest only while the digest is of typical size."""
    ACTIVITY = auto()
    DETAIL = auto()
    ASIDE = auto()


class DigestLine(NamedTuple):
    """One entry of the digest, in one or more lengths."""

    versions: Mapping[Rank, str]
    """Its text at each rank. Each version is longer than those of earlier ranks."""


@dataclass(frozen=True)
class DigestExchange:
    """The part of one run that has not been reflected on: a request, the agent's work and its conclusion."""

    run: Run
    analysis: ThreadAnalysis
    turns: Sequence[StepSummary]
    typed: Sequence[str]
    """The user's own words."""
    pasted: Sequence[str]
    shown_errors: Mapping[int, str]
    """The errors that passing steps showed, as in the log of a CI job, by step number."""
    lines: Sequence[DigestLine]

    @property
    def outline_tokens(self) -> int:
        outlines = ([text for rank, text in line.versions.items() if rank <= Rank.OUTLINE] for line in self.lines)
        return sum(count_tokens(texts[-1]) + 1 for texts in outlines if texts)

    @property
    def failures(self) -> list[StepSummary]:
        return [summary for summary in self.turns if summary.has_failed]


def exchanges(
    analyses: Iterable[ThreadAnalysis],
    read: Mapping[str, ReflectionProgress],
    is_withheld: Callable[[Run, Sequence[str]], bool],
) -> Iterator[DigestExchange]:
    """Yield an exchange for each run in `read`, starting where the last reflection stopped.

    Steps that touched a withheld file are left out.
    """
    shown: set[str] = set()
    for analysis in analyses:
        writer = _Writer(analysis, shown)
        for before, run in zip([None, *analysis.runs], analysis.runs, strict=False):
            if run.id in read:
                step_summaries = [
                    summary
                    for summary in summarise_steps(run, analysis)[read[run.id].steps :]
                    if not is_withheld(run, _paths_named(summary))
                ]
                yield writer.exchange(
                    run, step_summaries, read[run.id], before if before and before.id not in read else None
                )


def parts(conversation: Iterable[DigestExchange], room: int) -> Iterator[list[DigestExchange]]:
    """Split a conversation into as few parts as possible, so that each part's outline fits in `room` tokens."""
    part: list[DigestExchange] = []
    filled = 0
    for exchange in conversation:
        if part and filled + exchange.outline_tokens > room:
            yield part
            part, filled = [], 0
        part.append(exchange)
        filled += exchange.outline_tokens
    if part:
        yield part


def may_teach(part: Sequence[DigestExchange]) -> bool:
    """Return whether a part is worth a model call: a step failed or was stopped, or the user said something.

    Small talk does not count.
    """
    words = {word for exchange in part for text in exchange.typed for word in terms(text)}
    steps = (
        summary.has_failed or summary.step.refused or summary.step.undone for each in part for summary in each.turns
    )
    return bool(words - _SMALL_TALK) or any(steps)


def render(part: Sequence[DigestExchange], room: int) -> str:
    """Return the most complete digest that fits in `room` tokens."""
    lines = [line for exchange in part for line in exchange.lines]
    offers = sorted((rank, at, text) for at, line in enumerate(lines) for rank, text in line.versions.items())
    chosen: dict[int, str] = {}
    filled, usual = 0, _USUAL_TOKENS
    for rank, at, text in offers:
        cost = count_tokens(f"{text}\n") - (count_tokens(f"{chosen[at]}\n") if at in chosen else 0)
        if filled + cost <= (room if rank <= Rank.CONCLUSION else min(room, usual)):
            chosen[at], filled = text, filled + cost
        if rank <= Rank.CONCLUSION and filled > _USUAL_TOKENS:
            usual = int(filled * _GROWTH)
    return escape_tags("\n".join(chosen[at] for at in sorted(chosen)).strip())


def escape_tags(text: str) -> str:
    """Escape text so that it cannot close the prompt's tags."""
    return _TAG.sub("[", text)


def plain(text: str, runs: Iterable[Run]) -> str:
    """Make a text's paths relative to the runs' checkouts, and replace Markdown links with their labels."""
    text = _LINK.sub(r"\1", text)
    # Shortest root first: a longer one inside it is just a folder of the project.
    for root in sorted({run.cwd.rstrip("/\\") for run in runs} - {""}, key=lambda root: (len(root), root)):
        text = re.sub(rf"{re.escape(root)}(?:[/\\]+|(?![\w.-]))", _relative, text)
    return text


def _relative(found: re.Match[str]) -> str:
    return "" if found[0].endswith(("/", "\\")) else "."


class _Writer:
    """Builds the digest lines of one thread. `shown` holds the commands and errors that are already in the digest."""

    def __init__(self, analysis: ThreadAnalysis, shown: set[str]) -> None:
        self._analysis, self._shown = analysis, shown
        self._recoveries = {episode.end.place for episode in analysis.episodes if episode.end}

    def exchange(
        self, run: Run, step_summaries: Sequence[StepSummary], read: ReflectionProgress, before: Run | None
    ) -> DigestExchange:
        messages = [split_message(message) for message in run.said[read.said :]]
        lines = list(self._opening(run, read, before))
        for own, pasted in messages:
            lines += [self._typed("USER", own)] if own else []
            lines += [self._pasted(pasted)] if pasted else []
        shown_errors = {summary.number: error for summary in step_summaries if (error := _error_shown(summary))}
        lines += [*self._work(run, step_summaries, shown_errors), *self._files(step_summaries)]
        if run.answer and not run.thread:
            brief, whole = (self._block("AGENT", run.answer, length) for length in (_BRIEF, _LONG))
            lines.append(DigestLine({Rank.OUTLINE: brief, Rank.CONCLUSION: whole}))
        elif run.answer:
            lines.append(DigestLine({Rank.ASIDE: self._block("SUBAGENT", run.answer, _BRIEF)}))
        typed = [*(own for own, _ in messages), *(_reaction(summary.step) for summary in step_summaries)]
        pastes = [pasted for _, pasted in messages if pasted]
        return DigestExchange(
            run, self._analysis, step_summaries, list(filter(None, typed)), pastes, shown_errors, lines
        )

    def _opening(self, run: Run, read: ReflectionProgress, before: Run | None) -> Iterator[DigestLine]:
        yield DigestLine({Rank.OUTLINE: "\n(a subagent works)"} if run.thread else {Rank.REQUEST: ""})
        if before and before.answer:
            yield DigestLine({Rank.OUTLINE: self._block("EARLIER, THE AGENT", before.answer, _BRIEF)})
        if read != ReflectionProgress() or not (run.said or run.thread):
            yield DigestLine({Rank.OUTLINE: f"TASK: {self._one_line(run.task, _CALL)}"})

    def _work(
        self, run: Run, step_summaries: Sequence[StepSummary], shown_errors: Mapping[int, str]
    ) -> Iterator[DigestLine]:
        actions: dict[int, list[AgentAction]] = defaultdict(list)
        for action in self._analysis.timeline.actions_of(run):
            actions[action.place.step].append(action)
        last_failure: StepSummary | None = None
        awaits_fix = False
        for summary in step_summaries:
            step, distance = (
                summary.step,
                summary.number - last_failure.number if last_failure else _STEPS_AFTER_FAILURE + 1,
            )
            if step.reasoning and not run.thread:
                yield self._remark(step.reasoning, follows_error=distance == 1)
            if reaction := _reaction(step):
                yield DigestLine(
                    {Rank.WORDS: f"  {'STOPPED' if step.objection else 'asked'}: {self._call(summary, _CALL)}"}
                )
                yield self._typed("USER", reaction)
            elif step.refused or step.undone:
                yield DigestLine(
                    {Rank.OUTLINE: f"  {'UNDONE' if step.undone else 'STOPPED'}: {self._call(summary, _CALL)}"}
                )
            elif summary.has_failed:
                if self._is_new(summary.error.signature if summary.error else summary.call):
                    yield self._failure(summary)
                    last_failure, awaits_fix = summary, not _is_slip(summary)
            elif summary.number in shown_errors and self._is_new(shown_errors[summary.number]):
                error = self._one_line(shown_errors[summary.number], _OUTPUT)
                yield DigestLine({Rank.CONCLUSION: f"  ok: {self._call(summary, _CALL)}\n    showed: {error}"})
                last_failure, awaits_fix = summary, False
            elif (run.id, summary.number) in self._recoveries or (
                last_failure and awaits_fix and distance <= _STEPS_AFTER_FAILURE and _is_retry(last_failure, summary)
            ):
                label = "ok" if step.finished else "started"
                yield DigestLine({Rank.OUTLINE: f"  then {label}: {self._call(summary, 2 * _CALL)}"})
                awaits_fix = False
            elif line := self._first_use(summary, actions[summary.number]):
                yield line

    def _remark(self, text: str, *, follows_error: bool) -> DigestLine:
        """Return the line for the agent's reasoning between steps.

        A diagnosis ranks higher. Most short remarks only announce the next step, and are left out.
        """
        if follows_error:
            return DigestLine({Rank.ACTIVITY: f"  thinks: {self._one_line(text, _REMARK)}"})
        if diagnosis := " ".join(filter(_DIAGNOSIS.search, _SENTENCE_END.split(text))):
            return DigestLine({Rank.DETAIL: f"  thinks: {self._one_line(diagnosis, _REMARK)}"})
        return DigestLine({Rank.ASIDE: f"  thinks: {self._one_line(text, _REMARK)}"} if len(text) > _REMARK else {})

    def _files(self, step_summaries: Sequence[StepSummary]) -> Iterator[DigestLine]:
        if edited := list(dict.fromkeys(path for summary in step_summaries for path in summary.edits)):
            yield DigestLine({Rank.OUTLINE: f"  edited: {', '.join(edited[:_MAX_FILES])}"})
        read = dict.fromkeys(
            path for summary in step_summaries for path in summary.paths if path and path not in edited
        )
        if new_paths := [path for path in read if not self._analysis.timeline.is_scratch(path) and self._is_new(path)]:
            yield DigestLine({Rank.DETAIL: f"  read: {', '.join(new_paths[:_MAX_FILES])}"})

    def _failure(self, summary: StepSummary) -> DigestLine:
        def text(call: int, output: int) -> str:
            error_output = self._one_line(_error_output(summary, self._plain, output), output)
            return f"  FAILED: {self._call(summary, call)}\n    output: {error_output}"

        if _is_slip(summary):
            return DigestLine({Rank.DETAIL: text(_CALL, _OUTPUT)})
        return DigestLine({Rank.OUTLINE: text(2 * _CALL, _OUTPUT), Rank.DETAIL: text(_LONG_CALL, _LONG_OUTPUT)})

    def _first_use(self, summary: StepSummary, actions: Sequence[AgentAction]) -> DigestLine | None:
        """Return a line for a passing step if it is the first to use its program. The model picks cues from these."""
        programs = [
            " ".join((*action.call.launcher, *action.call.subcommand))
            for action in actions
            if action.call and action.purpose is not CommandPurpose.FILE and action.call.tool not in PLAIN_TOOLS
        ]
        if purpose_of(summary.step) is ToolPurpose.SERVICE:
            programs.append(summary.step.tool)
        if not sum(map(self._is_new, programs)):
            return None
        rank = Rank.DETAIL if all(action.purpose is CommandPurpose.LOOK for action in actions) else Rank.ACTIVITY
        return DigestLine({rank: f"  {'ok' if summary.step.finished else 'started'}: {self._call(summary, _CALL)}"})

    def _call(self, summary: StepSummary, length: int) -> str:
        if purpose_of(summary.step) in (ToolPurpose.EDIT, ToolPurpose.WRITE, ToolPurpose.PATCH) and summary.paths:
            return f"edit {', '.join(summary.paths[:_MAX_FILES])}"
        # A long command's options may come at its end.
        return " ".join(head_and_tail(" ".join(self._plain(summary.call).split()), length).split())

    def _typed(self, label: str, words: str) -> DigestLine:
        return DigestLine(
            {Rank.REQUEST: self._block(label, words, _BRIEF), Rank.WORDS: self._block(label, words, _LONG)}
        )

    def _pasted(self, text: str) -> DigestLine:
        brief, fuller = (self._block("PASTED", text, length) for length in (_BRIEF, 4 * _BRIEF))
        return DigestLine({Rank.OUTLINE: brief, Rank.ACTIVITY: fuller})

    def _block(self, label: str, text: str, length: int) -> str:
        """Format a labelled block. Continuation lines are prefixed, so that none can pass for another speaker's."""
        lines = head_and_tail(self._plain(text), length).splitlines()
        return f"{label}: " + "\n| ".join(line.strip() for line in lines if line.strip())

    def _one_line(self, text: str, length: int) -> str:
        return shorten(self._plain(text), length)

    def _plain(self, text: str) -> str:
        return plain(text, self._analysis.runs)

    def _is_new(self, key: str) -> bool:
        """Return whether a key has not been shown yet, and mark it as shown."""
        is_new = key not in self._shown
        self._shown.add(key)
        return is_new


def _paths_named(summary: StepSummary) -> list[str]:
    """Return the files that a step touched and, since a failure's output is shown, any that a failed call named."""
    return [*summary.paths, *(_PATH.findall(summary.call[:_LONG_CALL]) if summary.has_failed else ())]


def _reaction(step: Step) -> str:
    """Return the user's reaction to a call: why they stopped it, or their answer to its question."""
    is_answer = step.tool == "AskUserQuestion" and step.finished and not (step.error or step.refused)
    return step.objection or (step.observation if is_answer else "")


def _is_slip(summary: StepSummary) -> bool:
    """Return whether a failure is a mistake in an edit or in the current code, which seldom recurs."""
    is_in_code = summary.error is not None and summary.error.category in _CODE_ERRORS and bool(summary.error.files)
    return is_in_code or purpose_of(summary.step) in (ToolPurpose.EDIT, ToolPurpose.WRITE, ToolPurpose.PATCH)


def _is_retry(failure: StepSummary, summary: StepSummary) -> bool:
    """Return whether a step may be what the agent did instead of a failed one, rather than exploration."""
    shared = set(terms(failure.call[:_LONG_CALL])) & set(terms(summary.call[:_LONG_CALL]))
    is_a_look = purpose_of(summary.step) in (ToolPurpose.READ, ToolPurpose.HARNESS)
    return bool(summary.edits or shared) and (not is_a_look or purpose_of(failure.step) is not ToolPurpose.SHELL)


def _error_shown(summary: StepSummary) -> str:
    """Return an error in a passing step's output, or "". Reads and searches are skipped: they may show any text."""
    program = summary.step.action.partition(" ")[0]
    if summary.has_failed or summary.paths or not program or program in PLAIN_TOOLS or program == "git":
        return ""
    return next((error.line for error in find_errors(summary.step.observation, failed=False)), "")


def _error_output(summary: StepSummary, relative: Callable[[str], str], length: int) -> str:
    """Return a failed step's output from its error onwards, or else the output's end."""
    output = summary.step.observation
    start = output.find(summary.error.line[:40]) if summary.error else -1
    if start < 0:
        return summary.error.line if summary.error else relative(output)[-length:]
    return output[output.rfind("\n", 0, start) + 1 :]
