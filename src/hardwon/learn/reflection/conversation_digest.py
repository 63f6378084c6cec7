"""The digest of a conversation: what a model is shown of it, most important parts first, within a budget."""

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

# What is only nice to have is shown up to this size, which with the instructions and the related records keeps a
# usual conversation's call under 8,000 tokens.
_USUAL_TOKENS = 3200
# Where what has to be shown is longer than that anyway, the digest may grow to this multiple of it.
_GROWTH = 1.6
# Lengths in characters.
_BRIEF, _LONG = 500, 8000
_CALL, _LONG_CALL = 150, 400
_OUTPUT, _LONG_OUTPUT = 240, 600
_REMARK = 360
_MAX_FILES = 8
# A fix that takes more steps than this is found by its episode.
_STEPS_AFTER_FAILURE = 3
# The prompt puts the digest between these tags, and nothing in it may close them.
_TAG = re.compile(r"<(?=\s*/?\s*(?:conversation|records|rules)\s*>)", re.IGNORECASE)
_PATH = re.compile(r"[\w~-]*[./][\w./-]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n|(?<=。)")
# Only a hint for ranking: in another language a diagnosis is still shown if it follows an error.
_DIAGNOSIS = re.compile(r"\b(?:fail(?:ed|s|ures?)|because|caused?|turns out|culprit)\b|因为|原因|失败", re.IGNORECASE)
_LINK = re.compile(r"\[([^\]\n]+)\]\([^)\s]+\)")
_SMALL_TALK = frozenset(
    terms("hi hello hey thanks thank thx ok okay yes yep sure good great nice cool looks lgtm go ahead continue bye")
    + terms("你好 谢谢 好的 继续 可以")
)
_PARTS_OF_CODE = (ErrorCategory.ASSERTION, ErrorCategory.SYNTAX, ErrorCategory.BUG)


class Rank(IntEnum):
    """The order in which text is given room."""

    REQUEST = auto()
    WORDS = auto()
    OUTLINE = auto()
    CONCLUSION = auto()
    """Up to here, text is shown if the prompt can hold it; the rest only if the digest is still of usual size."""
    ACTIVITY = auto()
    DETAIL = auto()
    ASIDE = auto()


class DigestLine(NamedTuple):
    versions: Mapping[Rank, str]
    """Each is fuller than those of an earlier rank."""


@dataclass(frozen=True)
class DigestExchange:
    """What is new in one run: a request, the agent's work and its conclusion."""

    run: Run
    analysis: ThreadAnalysis
    turns: Sequence[StepSummary]
    typed: Sequence[str]
    """The person's own words."""
    pasted: Sequence[str]
    sighted: Mapping[int, str]
    """By a step's number, an error that it showed although it passed, as in the log of a CI job."""
    lines: Sequence[DigestLine]

    @property
    def outline_tokens(self) -> int:
        outlines = ([text for rank, text in line.versions.items() if rank <= Rank.OUTLINE] for line in self.lines)
        return sum(count_tokens(texts[-1]) + 1 for texts in outlines if texts)

    @property
    def failures(self) -> list[StepSummary]:
        return [turn for turn in self.turns if turn.has_failed]


def exchanges(
    analyses: Iterable[ThreadAnalysis],
    read: Mapping[str, ReflectionProgress],
    is_withheld: Callable[[Run, Sequence[str]], bool],
) -> Iterator[DigestExchange]:
    """One for each run in `read`, from where it was left. Steps that touched a withheld file are left out."""
    shown: set[str] = set()
    for analysis in analyses:
        writer = _Writer(analysis, shown)
        for before, run in zip([None, *analysis.runs], analysis.runs, strict=False):
            if run.id in read:
                step_summaries = [
                    turn
                    for turn in summarise_steps(run, analysis)[read[run.id].steps :]
                    if not is_withheld(run, _named(turn))
                ]
                yield writer.exchange(
                    run, step_summaries, read[run.id], before if before and before.id not in read else None
                )


def parts(conversation: Iterable[DigestExchange], room: int) -> Iterator[list[DigestExchange]]:
    """As few parts as it takes for the outline of each to fit in some tokens."""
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
    """Whether a step failed or was stopped, or the person said more than small talk."""
    words = {word for exchange in part for text in exchange.typed for word in terms(text)}
    steps = (turn.has_failed or turn.step.refused or turn.step.undone for each in part for turn in each.turns)
    return bool(words - _SMALL_TALK) or any(steps)


def render(part: Sequence[DigestExchange], room: int) -> str:
    """The fullest digest within some tokens."""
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
    return fenced("\n".join(chosen[at] for at in sorted(chosen)).strip())


def fenced(text: str) -> str:
    """Text that cannot close the prompt's tags."""
    return _TAG.sub("[", text)


def plain(text: str, runs: Iterable[Run]) -> str:
    """Text with paths as seen from the runs' checkouts, and links as their words."""
    text = _LINK.sub(r"\1", text)
    # The shortest goes first: a longer one that lies in it is a folder of the project.
    for root in sorted({run.cwd.rstrip("/\\") for run in runs} - {""}, key=lambda root: (len(root), root)):
        text = re.sub(rf"{re.escape(root)}(?:[/\\]+|(?![\w.-]))", _relative, text)
    return text


def _relative(found: re.Match[str]) -> str:
    return "" if found[0].endswith(("/", "\\")) else "."


class _Writer:
    """Writes the lines of one thread. `shown` has the commands and errors that the digest already holds."""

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
        sighted = {turn.number: error for turn in step_summaries if (error := _error_shown(turn))}
        lines += [*self._work(run, step_summaries, sighted), *self._files(step_summaries)]
        if run.answer and not run.thread:
            brief, whole = (self._block("AGENT", run.answer, length) for length in (_BRIEF, _LONG))
            lines.append(DigestLine({Rank.OUTLINE: brief, Rank.CONCLUSION: whole}))
        elif run.answer:
            lines.append(DigestLine({Rank.ASIDE: self._block("SUBAGENT", run.answer, _BRIEF)}))
        typed = [*(own for own, _ in messages), *(_reaction(turn.step) for turn in step_summaries)]
        pastes = [pasted for _, pasted in messages if pasted]
        return DigestExchange(run, self._analysis, step_summaries, list(filter(None, typed)), pastes, sighted, lines)

    def _opening(self, run: Run, read: ReflectionProgress, before: Run | None) -> Iterator[DigestLine]:
        yield DigestLine({Rank.OUTLINE: "\n(a subagent works)"} if run.thread else {Rank.REQUEST: ""})
        if before and before.answer:
            yield DigestLine({Rank.OUTLINE: self._block("EARLIER, THE AGENT", before.answer, _BRIEF)})
        if read != ReflectionProgress() or not (run.said or run.thread):
            yield DigestLine({Rank.OUTLINE: f"TASK: {self._flat(run.task, _CALL)}"})

    def _work(
        self, run: Run, step_summaries: Sequence[StepSummary], sighted: Mapping[int, str]
    ) -> Iterator[DigestLine]:
        acts: dict[int, list[AgentAction]] = defaultdict(list)
        for act in self._analysis.timeline.acts_of(run):
            acts[act.place.step].append(act)
        trouble: StepSummary | None = None
        awaits_fix = False
        for turn in step_summaries:
            step, distance = turn.step, turn.number - trouble.number if trouble else _STEPS_AFTER_FAILURE + 1
            if step.reasoning and not run.thread:
                yield self._remark(step.reasoning, follows_error=distance == 1)
            if reaction := _reaction(step):
                yield DigestLine(
                    {Rank.WORDS: f"  {'STOPPED' if step.objection else 'asked'}: {self._call(turn, _CALL)}"}
                )
                yield self._typed("USER", reaction)
            elif step.refused or step.undone:
                yield DigestLine(
                    {Rank.OUTLINE: f"  {'UNDONE' if step.undone else 'STOPPED'}: {self._call(turn, _CALL)}"}
                )
            elif turn.has_failed:
                if self._is_new(turn.error.signature if turn.error else turn.call):
                    yield self._failure(turn)
                    trouble, awaits_fix = turn, not _is_slip(turn)
            elif turn.number in sighted and self._is_new(sighted[turn.number]):
                error = self._flat(sighted[turn.number], _OUTPUT)
                yield DigestLine({Rank.CONCLUSION: f"  ok: {self._call(turn, _CALL)}\n    showed: {error}"})
                trouble, awaits_fix = turn, False
            elif (run.id, turn.number) in self._recoveries or (
                trouble and awaits_fix and distance <= _STEPS_AFTER_FAILURE and _is_another_try(trouble, turn)
            ):
                label = "ok" if step.finished else "started"
                yield DigestLine({Rank.OUTLINE: f"  then {label}: {self._call(turn, 2 * _CALL)}"})
                awaits_fix = False
            elif line := self._first_use(turn, acts[turn.number]):
                yield line

    def _remark(self, text: str, *, follows_error: bool) -> DigestLine:
        """What the agent said between steps. A diagnosis is worth room; most short remarks announce the next step."""
        if follows_error:
            return DigestLine({Rank.ACTIVITY: f"  thinks: {self._flat(text, _REMARK)}"})
        if diagnosis := " ".join(filter(_DIAGNOSIS.search, _SENTENCE_END.split(text))):
            return DigestLine({Rank.DETAIL: f"  thinks: {self._flat(diagnosis, _REMARK)}"})
        return DigestLine({Rank.ASIDE: f"  thinks: {self._flat(text, _REMARK)}"} if len(text) > _REMARK else {})

    def _files(self, step_summaries: Sequence[StepSummary]) -> Iterator[DigestLine]:
        if edited := list(dict.fromkeys(path for turn in step_summaries for path in turn.edits)):
            yield DigestLine({Rank.OUTLINE: f"  edited: {', '.join(edited[:_MAX_FILES])}"})
        read = dict.fromkeys(path for turn in step_summaries for path in turn.paths if path and path not in edited)
        if kept := [path for path in read if not self._analysis.timeline.is_scratch(path) and self._is_new(path)]:
            yield DigestLine({Rank.DETAIL: f"  read: {', '.join(kept[:_MAX_FILES])}"})

    def _failure(self, turn: StepSummary) -> DigestLine:
        def text(call: int, output: int) -> str:
            complaint = self._flat(_complaint(turn, self._plain, output), output)
            return f"  FAILED: {self._call(turn, call)}\n    output: {complaint}"

        if _is_slip(turn):
            return DigestLine({Rank.DETAIL: text(_CALL, _OUTPUT)})
        return DigestLine({Rank.OUTLINE: text(2 * _CALL, _OUTPUT), Rank.DETAIL: text(_LONG_CALL, _LONG_OUTPUT)})

    def _first_use(self, turn: StepSummary, acts: Sequence[AgentAction]) -> DigestLine | None:
        """A step that passed, if it is the first with its program. A model chooses its cues among these."""
        programs = [
            " ".join((*act.call.launcher, *act.call.subcommand))
            for act in acts
            if act.call and act.role is not CommandPurpose.FILE and act.call.tool not in PLAIN_TOOLS
        ]
        if purpose_of(turn.step) is ToolPurpose.SERVICE:
            programs.append(turn.step.tool)
        if not sum(map(self._is_new, programs)):
            return None
        rank = Rank.DETAIL if all(act.role is CommandPurpose.LOOK for act in acts) else Rank.ACTIVITY
        return DigestLine({rank: f"  {'ok' if turn.step.finished else 'started'}: {self._call(turn, _CALL)}"})

    def _call(self, turn: StepSummary, length: int) -> str:
        if purpose_of(turn.step) in (ToolPurpose.EDIT, ToolPurpose.WRITE, ToolPurpose.PATCH) and turn.paths:
            return f"edit {', '.join(turn.paths[:_MAX_FILES])}"
        # A long command's options may come at its end.
        return " ".join(head_and_tail(" ".join(self._plain(turn.call).split()), length).split())

    def _typed(self, label: str, words: str) -> DigestLine:
        return DigestLine(
            {Rank.REQUEST: self._block(label, words, _BRIEF), Rank.WORDS: self._block(label, words, _LONG)}
        )

    def _pasted(self, text: str) -> DigestLine:
        brief, fuller = (self._block("PASTED", text, length) for length in (_BRIEF, 4 * _BRIEF))
        return DigestLine({Rank.OUTLINE: brief, Rank.ACTIVITY: fuller})

    def _block(self, label: str, text: str, length: int) -> str:
        """Later lines are marked, so that none can pass for another speaker's."""
        lines = head_and_tail(self._plain(text), length).splitlines()
        return f"{label}: " + "\n| ".join(line.strip() for line in lines if line.strip())

    def _flat(self, text: str, length: int) -> str:
        return shorten(self._plain(text), length)

    def _plain(self, text: str) -> str:
        return plain(text, self._analysis.runs)

    def _is_new(self, key: str) -> bool:
        is_new = key not in self._shown
        self._shown.add(key)
        return is_new


def _named(turn: StepSummary) -> list[str]:
    """The files that a step touched, and those that it may have tried to. A failure's output is shown too."""
    return [*turn.paths, *(_PATH.findall(turn.call[:_LONG_CALL]) if turn.has_failed else ())]


def _reaction(step: Step) -> str:
    """What a person said to a call: why they stopped it, or their answer to its question."""
    is_answer = step.tool == "AskUserQuestion" and step.finished and not (step.error or step.refused)
    return step.objection or (step.observation if is_answer else "")


def _is_slip(turn: StepSummary) -> bool:
    """Whether a failure is a mistake in an edit or in the code at hand, which seldom comes again."""
    is_in_code = turn.error is not None and turn.error.nature in _PARTS_OF_CODE and bool(turn.error.files)
    return is_in_code or purpose_of(turn.step) in (ToolPurpose.EDIT, ToolPurpose.WRITE, ToolPurpose.PATCH)


def _is_another_try(failure: StepSummary, turn: StepSummary) -> bool:
    """Whether a step may be what the agent did in place of a failed one, rather than a look around."""
    shared = set(terms(failure.call[:_LONG_CALL])) & set(terms(turn.call[:_LONG_CALL]))
    is_a_look = purpose_of(turn.step) in (ToolPurpose.READ, ToolPurpose.HARNESS)
    return bool(turn.edits or shared) and (not is_a_look or purpose_of(failure.step) is not ToolPurpose.SHELL)


def _error_shown(turn: StepSummary) -> str:
    """A file or a search may hold any text, so only other programs' outputs count."""
    program = turn.step.action.partition(" ")[0]
    if turn.has_failed or turn.paths or not program or program in PLAIN_TOOLS or program == "git":
        return ""
    return next((error.line for error in find_errors(turn.step.observation, failed=False)), "")


def _complaint(turn: StepSummary, relative: Callable[[str], str], length: int) -> str:
    """The output from its error on, or else its end."""
    output = turn.step.observation
    start = output.find(turn.error.line[:40]) if turn.error else -1
    if start < 0:
        return turn.error.line if turn.error else relative(output)[-length:]
    return output[output.rfind("\n", 0, start) + 1 :]
