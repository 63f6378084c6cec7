"""Choose the records and lines of rules files that are relevant to a conversation, for the reflection prompt."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from hardwon.core.cue import START, Cue, CueTrigger
from hardwon.core.record import Kind, Record, SourceKind, Status
from hardwon.learn.reflection.conversation_digest import DigestExchange, escape_tags
from hardwon.learn.reflection.findings import NOTE
from hardwon.signals import rules_file_block
from hardwon.signals.cue_matching import CueContext, anchors_of, call_of
from hardwon.signals.search_terms import terms
from hardwon.signals.text_cleaning import shorten
from hardwon.signals.token_count import count_tokens

_RECORD_LENGTH, _RULE_LENGTH = 320, 240
_MAX_CUES = 5
# Lines with fewer words are headings, fences and the like.
_MIN_RULE_WORDS = 4
# The cues that can be too broad. An error cue is as specific as its error, and the start cue has its own limit.
_DROPPABLE_TRIGGERS = (CueTrigger.REQUEST, CueTrigger.COMMAND, CueTrigger.FILE)


class RelatedRecord(NamedTuple):
    """An existing record that the model may be shown with a conversation."""

    record: Record
    fired: tuple[str, ...]
    """Its cues that fired in the conversation and that may be dropped if they keep firing needlessly."""
    is_newer: bool
    """Whether it was stated after the conversation."""

    def line(self, handle: str) -> str:
        """Return the record's line in the prompt."""
        record = self.record
        is_doubtful = record.status is Status.PENDING or record.source.kind is SourceKind.TASK_SUMMARY
        marks = {"unconfirmed": is_doubtful, "newer": self.is_newer, "fired": bool(self.fired)}
        label = ", ".join(name for name, holds in marks.items() if holds)
        cues = f" [{' | '.join(record.cues[:_MAX_CUES])}]" if record.cues else ""
        return escape_tags(f"{handle}{f' ({label})' if label else ''}: {_text(record)}{cues}")


def choose(
    records: Iterable[Record], newer: Collection[str], part: Sequence[DigestExchange], room: int
) -> dict[str, RelatedRecord]:
    """Return the records that are most relevant to a conversation and fit in `room` tokens, by handle.

    The order depends only on their words, so the same records give the same prompt in any store.
    """
    candidates = sorted(records, key=_text)
    occasions = _occasions(part)
    overlaps = _overlaps([_text(record) for record in candidates], part)
    met = {episode.topic for exchange in part for episode in exchange.analysis.episodes}
    ranked = []
    for record, overlap in zip(candidates, overlaps, strict=True):
        fired = _fired(record, occasions)
        is_note, is_relevant = record.kind is Kind.NOTE, bool(fired) or record.topic in met
        # The overlap is at most 1. A note that is left out may be written a second time, so notes come first.
        score = overlap + 0.5 * is_relevant + 0.2 * (str(START) in record.cues) + 0.3 * is_note
        droppable = tuple(
            str(cue) for cue in fired if cue.when in _DROPPABLE_TRIGGERS and record.topic.startswith(NOTE)
        )
        if is_note or is_relevant or str(START) in record.cues:
            ranked.append((score, RelatedRecord(record, droppable, record.id in newer)))
    ranked.sort(key=lambda each: -each[0])
    fitting = _fitting([related.line("R00") for _, related in ranked], room)
    return {f"R{number}": ranked[at][1] for number, at in enumerate(fitting, 1)}


def listed(related: Mapping[str, RelatedRecord]) -> str:
    return "\n".join(each.line(handle) for handle, each in related.items())


def rules_extract(texts: Iterable[str], part: Sequence[DigestExchange], room: int) -> str:
    """Return the most relevant lines of the rules files that fit in `room` tokens, in their original order."""
    whole = dict.fromkeys(shorten(line, _RULE_LENGTH) for text in texts for line in text.splitlines())
    lines = [line for line in whole if len(line.split()) >= _MIN_RULE_WORDS or not line.isascii()]
    overlaps = _overlaps(lines, part)
    ranked = sorted(range(len(lines)), key=lambda at: -overlaps[at])
    chosen = sorted(ranked[place] for place in _fitting([lines[at] for at in ranked], room))
    return escape_tags("\n".join(lines[at] for at in chosen))


def _text(record: Record) -> str:
    return shorten(rules_file_block.rule_of(record), _RECORD_LENGTH)


def _fitting(lines: Sequence[str], room: int) -> list[int]:
    """Return the indexes of the lines that fit, taken greedily in order."""
    places = []
    for at, line in enumerate(lines):
        if (tokens := count_tokens(f"{line}\n")) <= room:
            places.append(at)
            room -= tokens
    return places


def _overlaps(texts: Sequence[str], part: Sequence[DigestExchange]) -> list[float]:
    """Return the share of each text's words that the user's messages and the failures contain, weighted by rarity."""
    failures = (summary for exchange in part for summary in exchange.failures)
    errors = (
        f"{shorten(summary.call, _RULE_LENGTH)} {summary.error.line if summary.error else ''}" for summary in failures
    )
    said = set(terms("\n".join((*(text for exchange in part for text in exchange.typed), *errors))))
    wordings = [terms(text) for text in texts]
    frequencies = Counter(word for words in wordings for word in words)
    weight = {word: math.log(1 + len(texts) / times) for word, times in frequencies.items()}
    # Add to the denominator, so that a short text cannot win by a single word.
    least = 2 * math.log(1 + len(texts))
    return [
        sum(weight[word] for word in words if word in said) / (least + sum(weight[word] for word in words))
        for words in wordings
    ]


def _occasions(part: Sequence[DigestExchange]) -> list[tuple[CueContext, set[str]]]:
    """Return each moment at which a cue could have fired, with its index anchors."""
    summaries = [summary for exchange in part for summary in exchange.turns]
    occasions = [
        *(CueContext(request=text) for exchange in part for text in exchange.typed),
        *(CueContext(call=call) for call in dict.fromkeys(call_of(summary.step) for summary in summaries)),
        *(CueContext(error=summary.step.observation) for summary in summaries if summary.has_failed),
        CueContext(files={path for summary in summaries for path in summary.paths}),
    ]
    return [(occasion, occasion.anchors()) for occasion in occasions]


def _fired(record: Record, occasions: Sequence[tuple[CueContext, set[str]]]) -> list[Cue]:
    keys = anchors_of(record.cues)
    near = (occasion for occasion, anchors in occasions if not keys.isdisjoint(anchors))
    return sorted({cue for occasion in near for cue in occasion.fired(record.cues)})
