"""Erase one record, and remove its text from the runs that it came from."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from hardwon.core.advice import advice_of
from hardwon.core.advice.command import CommandAdvice
from hardwon.core.evidence import Evidence
from hardwon.core.record import Kind, Record, Scope
from hardwon.core.run import Run
from hardwon.flows.curating import forgetting_cleanup
from hardwon.flows.curating.scrub_forgotten_text import scrub_reasons_and_checkpoints, scrub_stored
from hardwon.flows.learning import reflection_findings
from hardwon.flows.learning.evidence import Topic, way_of
from hardwon.flows.serving import uploads
from hardwon.policy import audited_writes, outdated_records
from hardwon.signals import index_anchors, tombstone_hashes
from hardwon.signals.phrase_erasure import Eraser, texts_in, with_shortened_forms
from hardwon.store import StoredRun, Transaction

# The suffix with which the first release named a rejected call in a note. The run has only the text before it.
_REJECTED_CALL_SUFFIX = re.compile(r" \(about `.*`\)$")


@dataclass
class ErasureTraces:
    """Collects what was affected while records were erased."""

    phrases: set[str] = field(default_factory=set)
    """All the phrases from the erased records."""
    scrubbed: list[Run] = field(default_factory=list)
    """The runs from which text was removed."""
    conversations: set[str] = field(default_factory=set)
    """The conversations that must be learned again, besides those of the scrubbed runs."""
    sources: list[StoredRun] = field(default_factory=list)
    """The runs that the phrases came from."""


def erase_record(store: Transaction, record: Record, reason: str, traces: ErasureTraces) -> None:
    """Erase a record, prevent it from being learned again, and add what this affected to `traces`."""
    (_erase_note if record.kind is Kind.NOTE else _erase_learned)(store, record, reason, traces)


def _erase_note(store: Transaction, note: Record, reason: str, traces: ErasureTraces) -> None:
    """Erase a note, its copies in the same scope, and its text in that scope's runs and checkpoints.

    If the caller is only a writer, this affects only their own runs and checkpoints.
    """
    governs = store.caller.governs(note.scope, note.scope_id)
    wordings = _wordings(store, note)
    sources = _source_runs(store, note, Eraser(wordings))
    scope, scope_id = (note.scope, note.scope_id) if governs else (Scope.USER, store.caller.user)
    store.tombstones.add(
        [tombstone_hashes.of_record(note.id), *(tombstone_hashes.of_note(scope, scope_id, text) for text in wordings)]
    )
    copy_ids = (store.index.anchored_in(note.scope, note.scope_id, index_anchors.statement(text)) for text in wordings)
    for copy in store.records.get({note.id, *chain.from_iterable(copy_ids if governs else ())}):
        audited_writes.erase(store, copy, "forgotten", reason)

    phrases = with_shortened_forms(
        {*wordings, *(reflection_findings.withdraw(store, note, wordings) if governs else ())}
    )
    user = scope_id if scope is Scope.USER else None
    project = note.scope_id if note.scope is Scope.PROJECT else None
    eraser = Eraser(phrases, spares_fragments=True)
    scrub_reasons_and_checkpoints(store, eraser, project=project, user=user)
    uploads.scrub(store, phrases, project=project, owner=user)
    runs = store.runs.ids(project=project, owner=user)
    said_in = {
        run
        for conversation in {stored.run.conversation for stored in sources}
        for run in store.runs.sizes(conversation)
    }
    traces.scrubbed += scrub_stored(store, (run for run in runs if run in said_in), phrases)
    traces.scrubbed += scrub_stored(store, (run for run in runs if run not in said_in), phrases, spares_fragments=True)
    if governs:
        in_scope = (record for record in store.records.select(project) if user in (None, record.owner))
        forgetting_cleanup.clear_search_texts(store, in_scope, eraser)
    traces.phrases |= phrases
    traces.sources += sources


def _wordings(store: Transaction, note: Record) -> set[str]:
    """Return every wording that a note has had, and the statements that it was made from."""
    advice = advice_of(note)
    wordings = {note.content, *(entry.text for entry in store.testimony.on(note.id))}
    wordings |= {*note.metadata.get("wordings", ()), *(advice.quotes() if advice else ())}
    wordings |= {change.before.get("content", "") for change in store.audit.of(note.id) if change.action == "edited"}
    return {*wordings, *(_REJECTED_CALL_SUFFIX.sub("", wording) for wording in wordings)} - {""}


def _source_runs(store: Transaction, note: Record, eraser: Eraser) -> list[StoredRun]:
    """Return the runs in which a note was stated.

    All habits share one topic, so a topic's evidence counts only if it contains the note's words.
    """
    runs = {entry.run for entry in store.testimony.on(note.id) if entry.agrees and entry.run}
    if note.topic and note.scope is Scope.PROJECT:
        runs |= {
            item.run for item in store.evidence.on(note.scope_id, note.kind, note.topic) if eraser.finds(item.detail)
        }
    return list(filter(None, map(store.runs.get, runs)))


def _erase_learned(store: Transaction, record: Record, reason: str, traces: ErasureTraces) -> None:
    """Erase a learned record and its evidence. Text that another record also quotes stays in the runs."""
    topic = Topic(record.scope_id, record.kind, record.topic)
    evidence = store.evidence.on(*topic)
    audited_writes.erase(store, record, "forgotten", reason)
    is_last = not store.records.on(*topic)
    store.tombstones.add([tombstone_hashes.of_record(record.id)])
    if is_last:
        store.tombstones.add(
            tombstone_hashes.of_topic(topic.project, topic.kind, name) for name in _topics_to_block(record, evidence)
        )
        store.evidence.remove(*topic)
    if record.kind is Kind.ARTIFACT:
        for pair in store.records.select(record.scope_id, [Kind.PAIR]):
            if record.topic in pair.artifacts:
                _erase_learned(store, pair, reason, traces)
    # A pair quotes only its artifacts' names, which are erased with the artifacts' own records.
    quoted = (
        set() if record.kind is Kind.PAIR else {*_quotes(record), *_text_from_evidence(evidence, with_fixes=is_last)}
    )
    others = store.records.select(record.scope_id, set(Kind) - {Kind.TRAJECTORY})
    exclusive = {phrase for phrase in quoted if not any(phrase in other.content for other in others)}
    runs = {run for item in evidence for run in (item.run, *(place.run for place in item.places))}
    runs.update(outdated_records.former_runs(record))
    versions = {item.detail.get("version", "") for item in evidence if record.kind is Kind.ARTIFACT}
    uploads.scrub(store, exclusive, project=record.scope_id)
    traces.scrubbed += scrub_stored(store, runs, exclusive, versions)
    traces.phrases |= quoted
    for stored in filter(None, map(store.runs.get, runs)):
        traces.sources.append(stored)
        if record.kind is Kind.COMMAND:  # These runs may show other commands for the same purpose.
            traces.conversations.add(stored.run.conversation)


def _topics_to_block(record: Record, evidence: Sequence[Evidence]) -> set[str]:
    """Return the topics that must not be learned again. For a command, these cover only the forms that it advised."""
    if record.kind is not Kind.COMMAND:
        return {record.topic}
    advice = advice_of(record)
    forms = {way.form for way in advice.ways} if isinstance(advice, CommandAdvice) else set(_code_in(record.content))
    details = (item.detail for item in evidence)
    return {
        way_of(record.topic, detail) for detail in details if forms & {detail.get("form"), detail.get("plain_form")}
    }


def _quotes(record: Record) -> set[str]:
    """Return the text that a record quotes from runs.

    In a person's wording, and in a record from an earlier release, the quotes are the parts in backticks.
    """
    advice = advice_of(record)
    is_rendered = advice is not None and "content" not in record.curated
    quotes = [*(advice.quotes() if advice else ()), *(() if is_rendered else _code_in(record.content))]
    return {*quotes, *map(_before_placeholder, quotes)}


def _text_from_evidence(evidence: Iterable[Evidence], *, with_fixes: bool) -> Iterator[str]:
    """Yield the text that findings copied from their runs. A record with pinned text may no longer show all of it."""
    for detail in (item.detail for item in evidence):
        yield from filter(None, [detail.get("error"), *(snippet["text"] for snippet in detail.get("snippets", ()))])
        if with_fixes:
            yield from (_before_placeholder(code) for text in texts_in(detail.get("fix")) for code in _code_in(text))


def _code_in(text: str) -> list[str]:
    return text.split("`")[1::2]


def _before_placeholder(command: str) -> str:
    """Cut a command at its first placeholder, such as `<test file>`, since no run contains one."""
    return command.split(" <", maxsplit=1)[0]
