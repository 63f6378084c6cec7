"""The parts of forgetting that deriving again does not cover: pinned advice, indexed text, and what remains."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import msgspec

from hardwon.core.advice import advice_of
from hardwon.core.record import Record, Status
from hardwon.core.run import Run
from hardwon.flows.learning.evidence import Topic
from hardwon.policy import audited_writes, outdated_records
from hardwon.signals.phrase_erasure import Eraser, texts_in
from hardwon.signals.text_cleaning import count
from hardwon.store import StoredRun, Transaction

# Shorter words occur in any sentence, so they do not identify a run.
_WORD = re.compile(r"\w{4,}")
# The curated fields that make up an approval, and so are unpinned together.
_APPROVAL_FIELDS = ("content", "advice", "confidence", "source")
_MAX_IDS_LISTED = 5

EvidenceWords = Mapping[str, set[str]]
"""The words in each curated record's evidence, by record id."""


def evidence_words_of(store: Transaction, records: Iterable[Record]) -> EvidenceWords:
    """Return the words in the evidence of each curated, learned record, for `unpin` to compare with later."""
    return {record.id: _evidence_words(store, record) for record in records if record.topic and record.curated}


def unpin(store: Transaction, before: EvidenceWords, reason: str) -> set[Topic]:
    """Unpin a record's curated fields if they contain words that are no longer in its evidence.

    Returns the topics to derive again, which rewrites those records from the remaining runs.
    """
    topics = set()
    for record in store.records.get(before):
        lost = before[record.id] - _evidence_words(store, record)
        quoting = {name for name in record.curated if not lost.isdisjoint(_pinned_words(record, name))}
        if not quoting:
            continue
        # Text that a person wrote stays pinned if only the advice behind it quotes the lost words.
        if "content" in quoting or ("advice" in quoting and "content" not in record.curated):
            quoting |= {*_APPROVAL_FIELDS, *(["status"] if record.status is Status.ACTIVE else [])}
        unpinned = replace(record, curated=tuple(name for name in record.curated if name not in quoting))
        audited_writes.commit(store, record, unpinned, "revised", reason)
        topics.add(_topic(record))
    return topics


def erase_outdated(store: Transaction, forgotten: Sequence[Run], scrubbed: Collection[str], reason: str) -> None:
    """Erase the records from earlier learning rules whose runs were forgotten or scrubbed.

    They cannot be derived again without the forgotten text. One that a person keeps active stays, as long as its
    remaining runs contain everything that it quotes.
    """
    gone = {run.id: run for run in forgotten}
    for record in store.records.select():
        former = outdated_records.former_runs(record) if record.topic else ()
        if not any(run in gone or run in scrubbed for run in former):
            continue
        left = store.runs.each(former) if record.status is Status.ACTIVE else []
        lost = _words_of_runs(gone[run] for run in former if run in gone) - _words_of_runs(left)
        if not left or not lost.isdisjoint(_words(record.content.split("`")[1::2])):
            audited_writes.erase(store, record, "withdrawn", reason)


def clear_search_texts(store: Transaction, records: Iterable[Record], erase: Eraser) -> None:
    """Erase forgotten phrases from the task texts under which learned records are indexed."""
    for record in (record for record in records if record.topic):
        keys = store.index.keys_of(record)
        passages = {text if text == record.content else erase(text): weight for text, weight in keys.passages.items()}
        if passages != keys.passages:
            store.index.file(record, replace(keys, passages=passages))
            store.records.put(record)


def notify_replicas(store: Transaction, topics: Iterable[Topic]) -> None:
    """Make replicas fetch these topics' records again. A change to their indexed text alone would not be synced."""
    for topic in topics:
        for record in store.records.on(*topic):
            store.records.put(record)


def remaining_mentions(store: Transaction, phrases: Collection[str], project: str | None) -> Iterator[str]:
    """Yield sentences that name the records and runs which still contain any of the phrases.

    Only the runs of `project` are searched, or all runs if it is None.
    """
    erase = Eraser(phrases)
    if not erase.has_phrases:
        return
    records = [record.id for record in store.records.select() if erase.finds((record.content, record.advice))]
    if records:
        yield f"Some of its words stay in {count(len(records), 'other record')}: {_id_list(records)}."
    runs = (run for run_id in store.runs.ids(project=project) for run in store.runs.each([run_id]))
    runs = (run for run in runs if erase.may_find(msgspec.json.encode(run).decode()))
    if ids := [run.id for run in runs if erase.finds(msgspec.to_builtins(run))]:
        yield f"Some of its words stay in {count(len(ids), 'run')}, where they serve something else: {_id_list(ids)}."


def copies_outside_store(store: Transaction, records: Iterable[str], sources: Sequence[StoredRun]) -> Iterator[str]:
    """Yield sentences about the copies that cannot be erased: rules files, git, logs and backups."""
    promotions = store.audit.last_among(("promoted", "demoted"))
    if rules := [record for record in records if promotions.get(record) == "promoted"]:
        yield f"A rule made from {_id_list(rules)} stays in the repository until `hardwon promote --write`, and in git."
    # Do not reveal the paths of a colleague's logs.
    own = [stored for stored in sources if stored.log and store.caller.speaks_for(stored.owner)]
    if checkouts := {stored.log for stored in own if stored.run.is_commit}:
        yield f"The commits stay in git: {_id_list(checkouts)}."
    if logs := {stored.log for stored in own if not stored.run.is_commit}:
        yield f"The agent's own {'log stays' if len(logs) == 1 else 'logs stay'}: {_id_list(logs)}."
    yield "Backups and exports keep what they hold, and so does a teammate's replica until it next connects."


def _id_list(ids: Collection[str]) -> str:
    return ", ".join(sorted(ids)[:_MAX_IDS_LISTED]) + (", …" if len(ids) > _MAX_IDS_LISTED else "")


def _topic(record: Record) -> Topic:
    return Topic(record.scope_id, record.kind, record.topic)


def _evidence_words(store: Transaction, record: Record) -> set[str]:
    return _words(text for item in store.evidence.on(*_topic(record)) for text in texts_in(item.detail))


def _pinned_words(record: Record, field: str) -> set[str]:
    if field == "advice" and (advice := advice_of(record)):
        return _words(advice.quotes())
    return _words(texts_in(getattr(record, field))) if field in ("content", "cues", "artifacts") else set()


def _words_of_runs(runs: Iterable[Run]) -> set[str]:
    return _words(text for run in runs for text in texts_in(msgspec.to_builtins(run)))


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.casefold())}
