"""Select the standing set: the few records that are given once, at the start of a conversation."""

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

# The set is small because it costs tokens in every conversation, relevant or not.
_MAX_RECORDS = 8
# This many learned records are given, however many notes people have asked to remember.
_MIN_LEARNED = 4
# This many of the records with the most witnesses are loaded, and then ranked by cost.
_CANDIDATES = 4 * _MAX_RECORDS
# Records are loaded in pages of this size, until there are enough.
_PAGE_SIZE = 20
_PRIORITIES = {Kind.COMMAND: Priority.COMMAND, Kind.NOTE: Priority.STANDING_NOTE}


def matches(finder: Finder) -> Iterator[Match]:
    """Yield the notes that people asked to remember for every task, and then the costliest learned records."""

    @cache
    def has_conversations(number: int) -> bool:
        # A commit has no steps, and could not have met a pitfall.
        return finder.store.runs.witnesses(finder.query.project, with_steps=True, enough=number) >= number

    entries = finder.at_start()
    asked = list(_asked_for(finder, [entry for entry in entries if entry.is_asked_for]))
    for rank, note in enumerate(asked):
        yield Match(note, Priority.STANDING_NOTE if rank < _MAX_RECORDS else Priority.FURTHER_NOTE, cue=START)

    learned = _load(finder, sorted((entry for entry in entries if not entry.is_asked_for), key=_most_witnesses_first))
    eligible = (
        record
        for record in learned
        if not finder.is_loaded(record) and _is_worth_giving(finder, record, has_conversations)
    )
    candidates = list(islice(eligible, _CANDIDATES))
    # Skip a pitfall if a command's record already warns of its error.
    warned = {topic for record in candidates for topic in record.metadata.get("warns_of", ())}
    ranked = costliest_first([record for record in candidates if record.topic not in warned])
    slots = max(_MAX_RECORDS - sum(not finder.is_loaded(note) for note in asked), _MIN_LEARNED)
    for record in sorted(ranked[:slots], key=_purpose_rank):
        yield Match(record, _PRIORITIES.get(record.kind, Priority.PITFALL), cue=START)


def _asked_for(finder: Finder, entries: Sequence[IndexEntry]) -> Iterator[Record]:
    """Yield as many of the requested notes as could fit the budget. There may be thousands."""
    ids, tokens_left = [entry.id for entry in entries], finder.query.budget
    for note in _load(finder, entries):
        if tokens_left < 0:
            finder.passed_over.update(ids[ids.index(note.id) :])
            return
        yield note
        if (tokens := count_tokens(note.content)) <= finder.query.budget and not finder.is_loaded(note):
            tokens_left -= tokens


def _is_worth_giving(finder: Finder, record: Record, has_conversations: Callable[[int], bool]) -> bool:
    """Return whether a record belongs in the standing set. A pitfall must be common, or recent enough to warn of."""
    if record.kind is not Kind.PITFALL or "cues" in record.curated:
        return True
    form, is_path = record.advice.get("form"), not record.advice.get("error")
    if form and is_path and any("/".join(form.split("/")[-2:]) in text for text in finder.query.loaded):
        return True  # The rules files name the wrong path, so agents will keep trying it.
    if form and not is_path and "last_paid" in record.metadata and not finder.has_lapsed(record):
        return True
    return not has_conversations(int(record.witnesses / Floor.USUAL_PITFALL_SHARE) + 1)


def _load(finder: Finder, entries: Sequence[IndexEntry]) -> Iterator[Record]:
    for start in range(0, len(entries), _PAGE_SIZE):
        ids = [entry.id for entry in entries[start : start + _PAGE_SIZE]]
        yield from sorted(finder.records(ids, is_cued=True), key=lambda record: ids.index(record.id))


def _purpose_rank(record: Record) -> int:
    """Return the sort key that orders commands by purpose. A worked query, which a person may cue here, has none."""
    return (
        CommandPurpose(record.topic).rank if record.kind is Kind.COMMAND and record.topic in list(CommandPurpose) else 0
    )


def _most_witnesses_first(entry: IndexEntry) -> int:
    return -entry.witnesses
