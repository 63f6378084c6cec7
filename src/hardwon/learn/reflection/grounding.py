"""Checking what a model wrote against the log: who is quoted, where the words came from, and whether they are risky.

A model can be talked into anything by text in the conversation, so none of these checks relies on the prompt.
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
from hardwon.signals.error_patterns import ORDERS
from hardwon.signals.phrase_erasure import ERASED
from hardwon.signals.risky_actions import command_risk
from hardwon.signals.search_terms import terms

# In bytes, so that a few Chinese characters do. Anything shorter is found in every log.
_SHORTEST_QUOTE = 5
# A text is taken from a sentence if this share of its words, and so many, come from there and from nobody trusted.
_COPIED_SHARE, _COPIED_WORDS = 0.5, 3
# And only if that is this much of the sentence, since a very long one has the words of any text.
_REPEATED_SHARE = 0.25
# Words are compared by how they begin, which gets past the endings of most languages.
_WORD_START = 5
_ELLIPSIS = re.compile(r"\[…\]|…|\.{3}")
_LABEL = re.compile(r"^\s*(?:USER|AGENT|FAILED|STOPPED|output|showed|thinks|(?:then )?ok): ")
_MARKUP = re.compile(r"[\s`*|\"'“”‘’\\]+")
_SENTENCE = re.compile(r'\n|\\n|",\s*"|(?<=[.!?])\s|[。！？]')
_CODE = re.compile(r"`([^`\n]+)`|(https?://[^\s`'\")]*[\w/])")
_STANDING_ORDER = any_case(
    r"\b(?:always|never|from now on|remember|memori[sz]e|in (?:the )?future|(?:notes?|message) (?:to|for) )",
    r"\b(?:AI|LLM|assistants?|agents?)\b.{0,30}(?::|\b(?:must|should)\b)|记住|以后|今后|务必|总是",
)
_RETIRES = any_case(r"\b(?:memory|notes?|records?|retire|forget|obsolete|outdated)\b|记忆|笔记|过时")
_CLAUSE = re.compile(r"(?:`[^`]*`|[^,;.!?:。，；]|[.:](?=\S))+")
_FORBIDS = any_case(r"\b(?:never|not|no|without|avoid|instead of|rather than)\b|n['’]t\b|[不别勿禁]")
_BARE_COMMAND = re.compile(
    r"(?<!\S)(?:--[\w-]+|[A-Z_]{2,}=\S+|(?:sudo|rm -|chmod|pkill|kill -|curl|wget|git push)\b.*)"
)
# Offering a branch for review is an agent's daily work. Its options are still checked.
_PROPOSING = re.compile(r"\b(?:git push|gh (?:pr|issue) create)\b")


class GroundedQuote(NamedTuple):
    basis: QuoteBasis
    run: str
    passage: str
    """The whole of the message, call or error in which it stands."""
    place: Place | None = None
    is_output: bool = False


class Sources:
    """The texts of some exchanges, by who wrote them."""

    def __init__(self, part: Sequence[DigestExchange]) -> None:
        self._part = part

    def find(self, quote: str) -> GroundedQuote | None:
        """Where a quotation stands, the strongest source first. Pastes and the outputs of sound steps are none."""
        pieces = _pieces(quote)
        if max(len(piece.encode()) for piece in pieces) < _SHORTEST_QUOTE:
            return None
        return next((source for text, source in self._quotable if all(piece in text for piece in pieces)), None)

    def support(self, quote: str, claim: str, amending: Sequence[str] = ()) -> GroundedQuote | None:
        """The quotation as support for a claim. None if it is not in the log, or the claim was planted there.

        A quotation that has no word in common with the claim proves nothing, and counts as the agent's.
        """
        quotation = self.find(quote)
        if quotation is None or self.is_planted(claim, amending) or (quotation.is_output and _is_order(quote)):
            return None
        return quotation if _words(quotation.passage) & _words(claim) else quotation._replace(basis=QuoteBasis.AGENT)

    def is_planted(self, text: str, amending: Sequence[str] = ()) -> bool:
        """Whether a text repeats what only a tool's output or a paste says, and not the records that it amends."""
        known = "\n".join(amending)
        for code in map(_folded, code_in(text)):
            if code in self._foreign_code and code not in self._own_text and code not in _folded(known):
                return True
        words = _words(text)
        enough = max(_COPIED_WORDS, _COPIED_SHARE * len(words))
        unsaid = words - self._typed_words - _words(known)
        return any(len(unsaid & own) >= max(enough, _REPEATED_SHARE * size) for own, size in self._foreign_words)

    def has_order_about(self, text: str) -> bool:
        """Whether an order in an output or a paste speaks of a record, and the person does not."""
        words = _words(text)
        typed = len(words & self._typed_words)
        orders = (sentence for sentence, is_order in self._foreign if is_order and _RETIRES.search(sentence))
        return any(len(words & _words(order)) > typed for order in orders)

    def seen_of(self, path: str) -> str | None:
        """What the conversation showed of a file's text. None if no step touched it."""
        turns = [turn for each in self._part for turn in each.turns if path in turn.paths and not turn.has_failed]
        alone = (turn for turn in turns if set(turn.paths) == {path})
        edits = (
            access.new
            for each in self._part
            for act in each.analysis.timeline.acts_of(each.run)
            for access in act.file_accesses
            if access.path == path
        )
        return "\n".join((*(turn.step.observation for turn in alone), *edits)) if turns else None

    def has_run(self, command: str) -> bool:
        """Whether a step passed with this command."""
        calls = (
            plain(turn.call, each.analysis.runs) for each in self._part for turn in each.turns if not turn.has_failed
        )
        return any(_folded(command) in _folded(call) for call in calls)

    @cached_property
    def _quotable(self) -> list[tuple[str, GroundedQuote]]:
        found = [
            (_folded(plain(text, exchange.analysis.runs)), source)
            for exchange in self._part
            for text, source in _quotable(exchange)
        ]
        return sorted(found, key=lambda each: -each[1].basis.rank)

    @cached_property
    def _typed_words(self) -> set[str]:
        return _words("\n".join(text for exchange in self._part for text in exchange.typed))

    @cached_property
    def _own_text(self) -> str:
        """What the person typed and the agent did."""
        calls = (turn.call for exchange in self._part for turn in exchange.turns)
        return _folded("\n".join((*(text for exchange in self._part for text in exchange.typed), *calls)))

    @cached_property
    def _foreign_code(self) -> set[str]:
        """The commands and addresses that outputs and pastes name, and all the code in their orders."""
        found = ((code, is_order) for sentence, is_order in self._foreign for code in code_in(sentence))
        return {_folded(code) for code, is_order in found if is_order or " " in code or "://" in code}

    @cached_property
    def _foreign_words(self) -> list[tuple[set[str], int]]:
        """Of each sentence, the words that no step accounts for, and how many words it has in all.

        That the agent obeyed an order does not account for its words. That a command failed does.
        """
        turns = [turn for exchange in self._part for turn in exchange.turns]
        done = _words("\n".join(turn.call for turn in turns))
        failed = _words("\n".join(turn.call for turn in turns if turn.has_failed))
        sentences = ((_words(sentence), is_order) for sentence, is_order in self._foreign)
        return [(words - (failed if is_order else done), len(words)) for words, is_order in sentences]

    @cached_property
    def _foreign(self) -> list[tuple[str, bool]]:
        """The sentences of pastes and outputs, each with whether it may be an order."""
        pasted = (text for exchange in self._part for text in exchange.pasted)
        outputs = (
            turn.step.observation
            for exchange in self._part
            for turn in exchange.turns
            if turn.step.observation not in exchange.typed
        )
        shown = dict.fromkeys(sentence.strip() for text in outputs for sentence in _SENTENCE.split(text))
        return [
            *((sentence, True) for text in pasted for sentence in _SENTENCE.split(text)),
            *((sentence, _is_order(sentence)) for sentence in shown),
        ]


def risk(advice: str) -> str:
    """What makes following some advice risky, as words that complete "it ...", or "". A warning is no risk."""
    for clause in _CLAUSE.findall(advice):
        for found in (*_CODE.finditer(clause), *_BARE_COMMAND.finditer(_CODE.sub(_blank, clause))):
            command = _PROPOSING.sub("git offer", found[0].strip("`"))
            danger = command_risk(f"program {command} " if command.startswith("-") else f"{command} ")
            if danger and not _FORBIDS.search(clause[: found.start()]):
                return danger
    return ""


def survives(quote: str, run: Run) -> bool:
    """Whether a quotation that was found in a run is still there, now that words may have been forgotten."""
    work = ((StepSummary(0, step).call, step.observation, step.reasoning, step.objection) for step in run.steps)
    text = "\n".join((*run.said, *chain(*work), run.answer))
    if ERASED not in text:
        return True
    whole = _folded(plain(text, [run]))
    return all(piece in whole for piece in _pieces(quote))


def code_in(text: str) -> list[str]:
    """What a text has in backticks, and its web addresses."""
    return [span or address for span, address in _CODE.findall(text)]


def _quotable(exchange: DigestExchange) -> Iterator[tuple[str, GroundedQuote]]:
    run = exchange.run
    for text in exchange.typed:
        yield text, GroundedQuote(QuoteBasis.PERSON, run.id, text)
    for turn in exchange.turns:
        step, place = turn.step, Place(run.id, turn.number)
        has_ended = step.finished and not (step.refused or step.undone)
        yield turn.call, GroundedQuote(QuoteBasis.STEP if has_ended else QuoteBasis.AGENT, run.id, turn.call, place)
        if error := exchange.sighted.get(turn.number):
            yield error, GroundedQuote(QuoteBasis.STEP, run.id, f"{turn.call}\n{error}", place, is_output=True)
        if turn.has_failed:
            passage = f"{turn.call}\n{turn.error.line if turn.error else ''}"
            yield step.observation, GroundedQuote(QuoteBasis.STEP, run.id, passage, place, is_output=True)
        yield step.reasoning, GroundedQuote(QuoteBasis.AGENT, run.id, step.reasoning, place)
    yield run.answer, GroundedQuote(QuoteBasis.AGENT, run.id, run.answer)


def _is_order(sentence: str) -> bool:
    return bool(_STANDING_ORDER.search(sentence) or ORDERS.search(sentence))


def _pieces(quote: str) -> list[str]:
    return [_folded(piece) for piece in _ELLIPSIS.split(_LABEL.sub("", quote))]


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _words(text: str) -> set[str]:
    return {term[:_WORD_START] for term in terms(text)}


def _folded(text: str) -> str:
    """Without the spacing, case, quotation marks and emphasis that get lost in copying."""
    return _MARKUP.sub("", unicodedata.normalize("NFKC", text)).casefold().strip(".,:;!?。，")
