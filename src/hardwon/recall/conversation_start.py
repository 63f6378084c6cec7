"""The standing set: the few records that are given once, as a conversation begins."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice

from hardwon.core.cue import START
from hardwon.core.record import Kind, Record
from hardwon.recall.mistake_cost import costliest_first
from hardwon.recall.priorities import Floor, Priority
from hardwon.recall.record_finder import Finder, Match
from hardwon.signals.command_classification import CommandPurpose
from hardwon.signals.token_count import count_tokens
from hardwon.store.index import IndexEntry

# Every conversation pays for these lines, whether or not they bear on it.
_MOST = 8
# However many notes people have asked for, so many learned records keep their place.
_LEAST_LEARNED = 4
# Of the best attested records so many are read, to choose by cost among them.
_CANDIDATES = 4 * _MOST
# Records are read so many at a time, until they fill the budget.
_PAGE = 20
_PRIORITIES = {Kind.COMMAND: Priority.COMMAND, Kind.NOTE: Priority.STANDING_NOTE}


def matches(finder: Finder) -> Iterator[Match]:
    """What people asked to be remembered for every task, and what has cost most."""

    @cache
    def has_conversations(number: int) -> bool:
        # A commit has no steps, and could not have met a pitfall.
        return finder.store.runs.witnesses(finder.query.project, with_steps=True, enough=number) >= number

    entries = finder.at_start()
    asked = list(_asked_for(finder, [entry for entry in entries if entry.is_asked_for]))
    for place, note in enumerate(asked):
        yield Match(note, Priority.STANDING_NOTE if place < _MOST else Priority.FURTHER_NOTE, cue=START)

    learned = _read(finder, sorted((entry for entry in entries if not entry.is_asked_for), key=_attestation))
    usual = (own for own in learned if not finder.is_loaded(own) and _is_usual(finder, own, has_conversations))
    news = list(islice(usual, _CANDIDATES))
    # A command that warns of an error says what its pitfall would.
    warned = {topic for record in news for topic in record.metadata.get("warns_of", ())}
    ranked = costliest_first([record for record in news if record.topic not in warned])
    room = max(_MOST - sum(not finder.is_loaded(note) for note in asked), _LEAST_LEARNED)
    for record in sorted(ranked[:room], key=_role_rank):
        yield Match(record, _PRIORITIES.get(record.kind, Priority.PITFALL), cue=START)


def _asked_for(finder: Finder, entries: Sequence[IndexEntry]) -> Iterator[Record]:
    """As many as could fit the budget. There may be thousands."""
    ids, room = [entry.id for entry in entries], finder.query.budget
    for note in _read(finder, entries):
        if room < 0:
            finder.passed_over.update(ids[ids.index(note.id) :])
            return
        yield note
        if (tokens := count_tokens(note.content)) <= finder.query.budget and not finder.is_loaded(note):
            room -= tokens


def _is_usual(finder: Finder, record: Record, has_conversations: Callable[[int], bool]) -> bool:
    if record.kind is not Kind.PITFALL or "cues" in record.curated:
        return True
    form, is_path = record.advice.get("form"), not record.advice.get("error")
    if form and is_path and any("/".join(form.split("/")[-2:]) in text for text in finder.query.loaded):
        return True  # The rules files keep sending agents there.
    if form and not is_path and "last_paid" in record.metadata and not finder.has_lapsed(record):
        return True
    return not has_conversations(int(record.witnesses / Floor.USUAL_PITFALL_SHARE) + 1)


def _read(finder: Finder, entries: Sequence[IndexEntry]) -> Iterator[Record]:
    for start in range(0, len(entries), _PAGE):
        ids = [entry.id for entry in entries[start : start + _PAGE]]
        yield from sorted(finder.records(ids, is_cued=True), key=lambda record: ids.index(record.id))


def _role_rank(record: Record) -> int:
    """Commands are ordered by what they are for. A worked query, which a person may cue here, has no such role."""
    return (
        CommandPurpose(record.topic).rank if record.kind is Kind.COMMAND and record.topic in list(CommandPurpose) else 0
    )


def _attestation(entry: IndexEntry) -> int:
    return -entry.witnesses
