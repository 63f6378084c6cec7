"""What a model is shown beside a conversation: the records and the lines of the rules files that bear on it."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from hardwon.core.cue import START, Cue, CueTrigger
from hardwon.core.record import Kind, Record, SourceKind, Status
from hardwon.learn.reflection.conversation_digest import DigestExchange, fenced
from hardwon.learn.reflection.findings import NOTE
from hardwon.signals import rules_file_block
from hardwon.signals.cue_matching import CueContext, anchors_of, call_of
from hardwon.signals.search_terms import terms
from hardwon.signals.text_cleaning import shorten
from hardwon.signals.token_count import count_tokens

_RECORD_LENGTH, _RULE_LENGTH = 320, 240
_MAX_CUES = 5
# Shorter lines are headings, fences and the like.
_SHORTEST_RULE = 4
# The cues that can be too wide. An error's is as narrow as the error, and the start has its own limit.
_LOSABLE = (CueTrigger.REQUEST, CueTrigger.COMMAND, CueTrigger.FILE)


class RelatedRecord(NamedTuple):
    record: Record
    fired: tuple[str, ...]
    """Those of its cues that fire in the conversation, if it can lose them."""
    is_newer: bool
    """It was said after the conversation."""

    def line(self, handle: str) -> str:
        record = self.record
        is_doubtful = record.status is Status.PENDING or record.source.kind is SourceKind.TASK_SUMMARY
        marks = {"unconfirmed": is_doubtful, "newer": self.is_newer, "fired": bool(self.fired)}
        label = ", ".join(name for name, holds in marks.items() if holds)
        cues = f" [{' | '.join(record.cues[:_MAX_CUES])}]" if record.cues else ""
        return fenced(f"{handle}{f' ({label})' if label else ''}: {_text(record)}{cues}")


def choose(
    records: Iterable[Record], newer: Collection[str], part: Sequence[DigestExchange], room: int
) -> dict[str, RelatedRecord]:
    """The records that bear most on a conversation and fit in some tokens, by their handles.

    The order follows from their words alone, so the same memory gives the same prompt in any store.
    """
    candidates = sorted(records, key=_text)
    occasions = _occasions(part)
    overlaps = _overlaps([_text(record) for record in candidates], part)
    met = {episode.topic for exchange in part for episode in exchange.analysis.episodes}
    ranked = []
    for record, overlap in zip(candidates, overlaps, strict=True):
        fired = _fired(record, occasions)
        is_note, bears = record.kind is Kind.NOTE, bool(fired) or record.topic in met
        # The overlap is at most 1. A note that is left out may be written a second time, so notes come first.
        score = overlap + 0.5 * bears + 0.2 * (str(START) in record.cues) + 0.3 * is_note
        losable = tuple(str(cue) for cue in fired if cue.when in _LOSABLE and record.topic.startswith(NOTE))
        if is_note or bears or str(START) in record.cues:
            ranked.append((score, RelatedRecord(record, losable, record.id in newer)))
    ranked.sort(key=lambda each: -each[0])
    fitting = _fitting([related.line("R00") for _, related in ranked], room)
    return {f"R{number}": ranked[at][1] for number, at in enumerate(fitting, 1)}


def listed(related: Mapping[str, RelatedRecord]) -> str:
    return "\n".join(each.line(handle) for handle, each in related.items())


def rules_extract(texts: Iterable[str], part: Sequence[DigestExchange], room: int) -> str:
    """The lines of the rules files that bear most on a conversation and fit in some tokens, in their own order."""
    whole = dict.fromkeys(shorten(line, _RULE_LENGTH) for text in texts for line in text.splitlines())
    lines = [line for line in whole if len(line.split()) >= _SHORTEST_RULE or not line.isascii()]
    overlaps = _overlaps(lines, part)
    ranked = sorted(range(len(lines)), key=lambda at: -overlaps[at])
    chosen = sorted(ranked[place] for place in _fitting([lines[at] for at in ranked], room))
    return fenced("\n".join(lines[at] for at in chosen))


def _text(record: Record) -> str:
    return shorten(rules_file_block.rule_of(record), _RECORD_LENGTH)


def _fitting(lines: Sequence[str], room: int) -> list[int]:
    """The places of the lines that fit, taken in order."""
    places = []
    for at, line in enumerate(lines):
        if (tokens := count_tokens(f"{line}\n")) <= room:
            places.append(at)
            room -= tokens
    return places


def _overlaps(texts: Sequence[str], part: Sequence[DigestExchange]) -> list[float]:
    """For each text, how much of it the person's words and the failures hold, rare words counting more."""
    failures = (turn for exchange in part for turn in exchange.failures)
    troubles = (f"{shorten(turn.call, _RULE_LENGTH)} {turn.error.line if turn.error else ''}" for turn in failures)
    said = set(terms("\n".join((*(text for exchange in part for text in exchange.typed), *troubles))))
    wordings = [terms(text) for text in texts]
    holders = Counter(word for words in wordings for word in words)
    weight = {word: math.log(1 + len(texts) / times) for word, times in holders.items()}
    # A short text must not win by a single word.
    least = 2 * math.log(1 + len(texts))
    return [
        sum(weight[word] for word in words if word in said) / (least + sum(weight[word] for word in words))
        for words in wordings
    ]


def _occasions(part: Sequence[DigestExchange]) -> list[tuple[CueContext, set[str]]]:
    """Each with its anchors."""
    turns = [turn for exchange in part for turn in exchange.turns]
    occasions = [
        *(CueContext(request=text) for exchange in part for text in exchange.typed),
        *(CueContext(call=call) for call in dict.fromkeys(call_of(turn.step) for turn in turns)),
        *(CueContext(error=turn.step.observation) for turn in turns if turn.has_failed),
        CueContext(files={path for turn in turns for path in turn.paths}),
    ]
    return [(occasion, occasion.anchors()) for occasion in occasions]


def _fired(record: Record, occasions: Sequence[tuple[CueContext, set[str]]]) -> list[Cue]:
    keys = anchors_of(record.cues)
    near = (occasion for occasion, anchors in occasions if not keys.isdisjoint(anchors))
    return sorted({cue for occasion in near for cue in occasion.fired(record.cues)})
