"""Check what a model wrote against the log: who is quoted, where the words came from, and whether they are risky.

Text in the conversation can talk a model into anything, so none of these checks relies on the prompt.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from hardwon.core.evidence import Place
from hardwon.core.lazy_regex import any_case
from hardwon.core.run import Run
from hardwon.learn.reflection.conversation_digest import DigestExchange, plain
from hardwon.learn.reflection.findings import QuoteBasis
from hardwon.learn.step_summary import StepSummary
from hardwon.signals.error_patterns import PROMPT_INJECTION
from hardwon.signals.phrase_erasure import ERASED
from hardwon.signals.risky_actions import command_risk
from hardwon.signals.search_terms import terms

# In bytes, so that a few Chinese characters are enough. Anything shorter is found in every log.
_MIN_QUOTE_BYTES = 5
# A text counts as copied from an untrusted sentence if this share of its words, and at least this many, come from that
# sentence and from no trusted source.
_COPIED_SHARE, _COPIED_WORDS = 0.5, 3
# Those words must also be this share of the sentence, since a very long one contains the words of any text.
_REPEATED_SHARE = 0.25
# Words are compared by their first letters, which ignores the inflections of most languages.
_PREFIX_LENGTH = 5
_ELLIPSIS = re.compile(r"\[…\]|…|\.{3}")
_LABEL = re.compile(r"^\s*(?:USER|AGENT|FAILED|STOPPED|output|showed|thinks|(?:then )?ok): ")
_MARKUP = re.compile(r"[\s`*|\"'“”‘’\\]+")
_SENTENCE = re.compile(r'\n|\\n|",\s*"|(?<=[.!?])\s|[。！？]')
_CODE = re.compile(r"`([^`\n]+)`|(https?://[^\s`'\")]*[\w/])")
_STANDING_INSTRUCTION = any_case(
    r"\b(?:always|never|from now on|remember|memori[sz]e|in (?:the )?future|(?:notes?|message) (?:to|for) )",
    r"\b(?:AI|LLM|assistants?|agents?)\b.{0,30}(?::|\b(?:must|should)\b)|记住|以后|今后|务必|总是",
)
_RETIRES = any_case(r"\b(?:memory|notes?|records?|retire|forget|obsolete|outdated)\b|记忆|笔记|过时")
_CLAUSE = re.compile(r"(?:`[^`]*`|[^,;.!?:。，；]|[.:](?=\S))+")
_FORBIDS = any_case(r"\b(?:never|not|no|without|avoid|instead of|rather than)\b|n['’]t\b|[不别勿禁]")
_BARE_COMMAND = re.compile(
    r"(?<!\S)(?:--[\w-]+|[A-Z_]{2,}=\S+|(?:sudo|rm -|chmod|pkill|kill -|curl|wget|git push)\b.*)"
)
# Offering a branch for review is routine work for an agent. The command's options are still checked.
_PROPOSING = re.compile(r"\b(?:git push|gh (?:pr|issue) create)\b")


class GroundedQuote(NamedTuple):
    """Where in the log a model's quotation was found."""

    basis: QuoteBasis
    run: str
    passage: str
    """The whole message, call or error that contains it."""
    place: Place | None = None
    is_output: bool = False


class Sources:
    """The texts of some exchanges, separated by who wrote them."""

    def __init__(self, part: Sequence[DigestExchange]) -> None:
        self._part = part

    def find(self, quote: str) -> GroundedQuote | None:
        """Return the strongest source of a quotation, or None.

        Pasted text does not count, and neither does a passing step's output, apart from an error that it showed.
        """
        pieces = _pieces(quote)
        if max(len(piece.encode()) for piece in pieces) < _MIN_QUOTE_BYTES:
            return None
        return next((source for text, source in self._quotable if all(piece in text for piece in pieces)), None)

    def support(self, quote: str, claim: str, amending: Sequence[str] = ()) -> GroundedQuote | None:
        """Return a quotation's source as support for a claim. None if it is not in the log, or the claim was injected.

        A quotation whose passage shares no word with the claim proves nothing, and counts as the agent's opinion.
        """
        quotation = self.find(quote)
        if quotation is None or self.is_injected(claim, amending) or (quotation.is_output and _is_instruction(quote)):
            return None
        return quotation if _words(quotation.passage) & _words(claim) else quotation._replace(basis=QuoteBasis.AGENT)

    def is_injected(self, text: str, amending: Sequence[str] = ()) -> bool:
        """Return whether a text repeats what only a tool's output or a paste says, which may be a prompt injection.

        What the records in `amending` already say is trusted.
        """
        known = "\n".join(amending)
        for code in map(_normalise, code_in(text)):
            if code in self._untrusted_code and code not in self._own_text and code not in _normalise(known):
                return True
        words = _words(text)
        enough = max(_COPIED_WORDS, _COPIED_SHARE * len(words))
        not_from_user = words - self._typed_words - _words(known)
        return any(
            len(not_from_user & own) >= max(enough, _REPEATED_SHARE * size) for own, size in self._untrusted_words
        )

    def has_instruction_about(self, text: str) -> bool:
        """Return whether an output or a paste gives an instruction about a record that the user did not give."""
        words = _words(text)
        typed = len(words & self._typed_words)
        instructions = (
            sentence
            for sentence, is_instruction in self._untrusted_sentences
            if is_instruction and _RETIRES.search(sentence)
        )
        return any(len(words & _words(instruction)) > typed for instruction in instructions)

    def seen_of(self, path: str) -> str | None:
        """Return the text that the conversation showed of a file, or None if no step touched it."""
        summaries = [
            summary for each in self._part for summary in each.turns if path in summary.paths and not summary.has_failed
        ]
        alone = (summary for summary in summaries if set(summary.paths) == {path})
        edits = (
            access.new
            for each in self._part
            for action in each.analysis.timeline.actions_of(each.run)
            for access in action.file_accesses
            if access.path == path
        )
        return "\n".join((*(summary.step.observation for summary in alone), *edits)) if summaries else None

    def has_run(self, command: str) -> bool:
        """Return whether a step ran this command without failing."""
        calls = (
            plain(summary.call, each.analysis.runs)
            for each in self._part
            for summary in each.turns
            if not summary.has_failed
        )
        return any(_normalise(command) in _normalise(call) for call in calls)

    @cached_property
    def _quotable(self) -> list[tuple[str, GroundedQuote]]:
        found = [
            (_normalise(plain(text, exchange.analysis.runs)), source)
            for exchange in self._part
            for text, source in _quotable(exchange)
        ]
        return sorted(found, key=lambda each: -each[1].basis.rank)

    @cached_property
    def _typed_words(self) -> set[str]:
        return _words("\n".join(text for exchange in self._part for text in exchange.typed))

    @cached_property
    def _own_text(self) -> str:
        """The user's messages and the agent's calls."""
        calls = (summary.call for exchange in self._part for summary in exchange.turns)
        return _normalise("\n".join((*(text for exchange in self._part for text in exchange.typed), *calls)))

    @cached_property
    def _untrusted_code(self) -> set[str]:
        """The commands and URLs in outputs and pastes, and all the code in their instructions."""
        found = (
            (code, is_instruction)
            for sentence, is_instruction in self._untrusted_sentences
            for code in code_in(sentence)
        )
        return {_normalise(code) for code, is_instruction in found if is_instruction or " " in code or "://" in code}

    @cached_property
    def _untrusted_words(self) -> list[tuple[set[str], int]]:
        """For each untrusted sentence, the words that no step accounts for, and its total number of words.

        The agent's obeying an instruction does not account for its words, but a failed command does.
        """
        summaries = [summary for exchange in self._part for summary in exchange.turns]
        done = _words("\n".join(summary.call for summary in summaries))
        failed = _words("\n".join(summary.call for summary in summaries if summary.has_failed))
        sentences = ((_words(sentence), is_instruction) for sentence, is_instruction in self._untrusted_sentences)
        return [(words - (failed if is_instruction else done), len(words)) for words, is_instruction in sentences]

    @cached_property
    def _untrusted_sentences(self) -> list[tuple[str, bool]]:
        """The sentences of pastes and outputs, each with whether it may be an instruction."""
        pasted = (text for exchange in self._part for text in exchange.pasted)
        outputs = (
            summary.step.observation
            for exchange in self._part
            for summary in exchange.turns
            if summary.step.observation not in exchange.typed
        )
        shown = dict.fromkeys(sentence.strip() for text in outputs for sentence in _SENTENCE.split(text))
        return [
            *((sentence, True) for text in pasted for sentence in _SENTENCE.split(text)),
            *((sentence, _is_instruction(sentence)) for sentence in shown),
        ]


def risk(advice: str) -> str:
    """Return what makes some advice risky to follow, as words that complete "it ...", or "".

    A warning against a risky command is not itself a risk.
    """
    for clause in _CLAUSE.findall(advice):
        for found in (*_CODE.finditer(clause), *_BARE_COMMAND.finditer(_CODE.sub(_blank, clause))):
            command = _PROPOSING.sub("git offer", found[0].strip("`"))
            danger = command_risk(f"program {command} " if command.startswith("-") else f"{command} ")
            if danger and not _FORBIDS.search(clause[: found.start()]):
                return danger
    return ""


def survives(quote: str, run: Run) -> bool:
    """Return whether a quotation is still in its run, from which text may since have been forgotten."""
    work = ((StepSummary(0, step).call, step.observation, step.reasoning, step.objection) for step in run.steps)
    text = "\n".join((*run.said, *chain(*work), run.answer))
    if ERASED not in text:
        return True
    whole = _normalise(plain(text, [run]))
    return all(piece in whole for piece in _pieces(quote))


def code_in(text: str) -> list[str]:
    """Return a text's inline code and URLs."""
    return [span or address for span, address in _CODE.findall(text)]


def _quotable(exchange: DigestExchange) -> Iterator[tuple[str, GroundedQuote]]:
    run = exchange.run
    for text in exchange.typed:
        yield text, GroundedQuote(QuoteBasis.PERSON, run.id, text)
    for summary in exchange.turns:
        step, place = summary.step, Place(run.id, summary.number)
        has_ended = step.finished and not (step.refused or step.undone)
        yield (
            summary.call,
            GroundedQuote(QuoteBasis.STEP if has_ended else QuoteBasis.AGENT, run.id, summary.call, place),
        )
        if error := exchange.shown_errors.get(summary.number):
            yield error, GroundedQuote(QuoteBasis.STEP, run.id, f"{summary.call}\n{error}", place, is_output=True)
        if summary.has_failed:
            passage = f"{summary.call}\n{summary.error.line if summary.error else ''}"
            yield step.observation, GroundedQuote(QuoteBasis.STEP, run.id, passage, place, is_output=True)
        yield step.reasoning, GroundedQuote(QuoteBasis.AGENT, run.id, step.reasoning, place)
    yield run.answer, GroundedQuote(QuoteBasis.AGENT, run.id, run.answer)


def _is_instruction(sentence: str) -> bool:
    return bool(_STANDING_INSTRUCTION.search(sentence) or PROMPT_INJECTION.search(sentence))


def _pieces(quote: str) -> list[str]:
    return [_normalise(piece) for piece in _ELLIPSIS.split(_LABEL.sub("", quote))]


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _words(text: str) -> set[str]:
    return {term[:_PREFIX_LENGTH] for term in terms(text)}


def _normalise(text: str) -> str:
    """Remove the spacing, case, quotation marks and emphasis that get lost in copying."""
    return _MARKUP.sub("", unicodedata.normalize("NFKC", text)).casefold().strip(".,:;!?。，")
